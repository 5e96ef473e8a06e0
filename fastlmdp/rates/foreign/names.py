"""What names say: which column has which *role*, such as episode or regret, and a run's seed."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ...formats.text_table import INDEX, column_key
from ...support.errors import InputError, unknown

ROLES = ("episode", "regret", "seed", "learner", "blind_regret")
FILE = "file"  # stands for the file's name where a column is asked for
SEPARATORS = "-_ ./"

# Each is a series of patterns, the likeliest first, for names without their punctuation.
_OTHER_NAMES = {
    "episode": [
        r"(n|num|numberof|total)?(episodes?|rounds?|ep)(index|idx|number|num|no|id|k|t)?",
        r"t|(n|num|total|global)?(time)?steps?t?|iter(ation)?s?|pulls|samples",
        r"(time)?horizont?|k|n",
        r"time|epochs?|trials?",
    ],
    "regret": [
        r"(mean|avg|average)?(cum(ulative|ulated|ul|sum)?|accumulated)(pseudo|expected)?reg(rets?)?"
        r"(mean)?|regrets?cum(ulative|sum)?",
        r"(total|final|pseudo)?regrets?",
        r"(?!.*(std|err|sem?$|sd$|var|ci$|low|upp|high|min|max|simple|blind|bound|\d)).*regret.*",
        r"value",  # as TensorBoard writes it
    ],
    "seed": [
        r"(random|rng|run|env)?seeds?(id)?",
        r"(run|rep|repeat|repetition|replicate|replication|trial|sim|simulation)s?"
        r"(id|index|idx|number|num|no)?",
    ],
    "learner": [r"(algorithm|algo|alg|agent|method|policy|strategy|learner)s?(name)?"],
}
SETTING = (  # words that name a parameter
    r"lr|rate|eta|alpha|beta|gamma|delta|eps|epsilon|lambda|sigma|tau|gap|temperature|scale|"
    r"noise|dim|size|n|num|env|environment|task|instance"
)
SEED_WITH_NUMBER = re.compile(  # but no setting such as n_sim=100, overrun2 or sim0.5
    r"(?i)(?<!\bn_)(?<!_n_)(?<!num_)(seed|(?-i:(?<![a-z])|(?=[A-Z]))(?:run|rep|trial|sim))"
    r"[\W_]*(\d+)(?!\.?\d)"
)
BESIDE_CURVES = re.compile(  # columns of a wide table that are not curves
    r"(^|_)(min|max|std|sd|sem?|stderr|err(or)?|var|ci|low(er)?|upper|high|step|\w*time|elapsed)$"
)


@dataclass(frozen=True)
class Options:
    """What the user says of a file."""

    columns: Mapping[str, str] = field(default_factory=dict)  # by role; `column_key` tidies them
    wide: str | None = None  # "seed" or "learner": what each column of regrets stands for
    per_episode: bool = False
    is_regret: bool = True  # else the column in the role of regret is another metric
    axes: Collection[str] = ()  # columns that the fit is to run over, so they are parameters

    @classmethod
    def parse(cls, pairs: Sequence[str], wide: str | None, per_episode: bool) -> "Options":
        columns = {}
        for pair in pairs:
            role, _, name = pair.partition("=")
            if not name:
                raise InputError(f"--column takes ROLE=NAME, as in episode=round, not {pair!r}")
            if column_key(role) not in ROLES:
                raise unknown("role in --column", role, ROLES)
            columns[column_key(role)] = column_key(name)
        if wide not in (None, "seed", "learner"):
            raise unknown("value of --wide", str(wide), ["seed", "learner"])
        return cls(columns, wide, per_episode)


def named_like(role: str, keys: Collection[str], patterns: slice = slice(None)) -> list[str]:
    """The column names in `keys` that match the first of a role's `patterns` to match any."""
    for pattern in _OTHER_NAMES[role][patterns]:
        if found := [key for key in keys if re.fullmatch(pattern, re.sub(r"[\W_]", "", key))]:
            return found
    return []


def stem_and_seed(name: str, names: Sequence[str], flag: str | None) -> tuple[str, int | None]:
    """Split a name such as ucb-seed3 into its stem and its seed, which is None if it has none.

    A name with two possible seeds is refused if there is a `flag` that would settle it.
    """
    found = list(SEED_WITH_NUMBER.finditer(name))
    # Prefer a match with the word "seed", and then one that is not in all the `names`.
    found = [one for one in found if one[1].lower() == "seed"] or found
    found = [one for one in found if not all(one[0] in other for other in names)] or found
    if len(seeds := {(one[1].lower(), int(one[2])) for one in found}) > 1 and flag:
        either = " or ".join(one[0] for one in found)
        raise InputError(f"the seed of {name} could be {either}. Call one seed, or pass {flag}")
    if len(seeds) != 1:
        return name, None
    return name.replace(found[0][0], "").strip(SEPARATORS), int(found[0][2])


def find_roles(name: str, keys: Sequence[str], options: Options) -> dict[str, str]:
    """The column in `keys` of each role that the file `name` has. A wide table has no regret."""
    roles = dict(options.columns)
    for role, key in roles.items():
        if key not in keys and not (key == FILE and role in ("seed", "learner")):
            raise InputError(f"{name}: {unknown(f'column for the {role}', key, keys)}")
        if role in ("seed", "learner") and key in (roles.get("episode"), roles.get("regret")):
            raise InputError(f"{name}: {key} holds the curves, so it cannot be the {role} too")

    def free() -> list[str]:
        return [key for key in keys if key not in roles.values()]

    # A column that is called cumulative is trusted over a plain `regret` beside it.
    if not options.per_episode and len(found := named_like("regret", free(), slice(1))) == 1:
        roles.setdefault("regret", found[0])
    roles = {role: role for role in ROLES if role in free()} | roles
    if options.wide:
        roles.pop("regret", None)
    for role in ("episode", "regret", "seed", "learner"):
        # With the usual three names, a column such as `algorithm` is a parameter like any other.
        usual = all(roles.get(one, one) == one for one in ROLES[:3]) and not options.wide
        if role in roles or (role == "regret" and options.wide) or (role == "learner" and usual):
            continue
        found = named_like(role, free())
        if len(found) > 1 and role != "learner":
            wide = ", or --wide if each is a curve" if role == "regret" else ""
            raise InputError(
                f"{name}: the {role} could be in {' or '.join(found)}. "
                f"Say which with --column {role}=NAME{wide}"
            )
        if len(found) == 1:
            roles[role] = found[0]
    if options.wide and INDEX in keys:  # a first column without a name
        roles.setdefault("episode", INDEX)
    if "episode" not in roles:
        raise InputError(
            f"{name} has no column of episodes. Episodes must go down the rows: name their column "
            f"with --column episode=NAME. Its header has: {', '.join(keys[:12])}"
        )
    return roles
