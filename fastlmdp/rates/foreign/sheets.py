"""One file or table of curves as plain columns, whatever its format and however it is laid out.

A column's `key` is its tidied name, and its *role* is episode, a metric, seed or learner.
A *wide* table has a column of regrets for each seed or learner, so none has the role of regret.
"""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...formats.columns import Coded, arrow_table, coded, coded_values, combined, constant
from ...formats.signatures import explained
from ...formats.text_table import SUMMARY, NoHeader, TextTable, column_keys, find_table
from ...support.arrow import to_numbers
from ...support.errors import InputError
from ...support.storage import read_bytes
from ..data import METRICS
from .names import BESIDE_CURVES, FILE, SEED_WITH_NUMBER, SETTING, Options, find_roles, named_like
from .runs import marks_whole_runs

_ADVICE = "Save it as CSV or Parquet, with the columns episode, regret and seed"


@dataclass
class Sheet:
    """One table of curves in long form: every column has an entry for each row."""

    episode: np.ndarray
    metrics: dict[str, np.ndarray]
    labels: dict[str, Coded]  # the seed and the learner, if the file has them
    others: dict[str, Coded]  # the columns with no role, which may be parameters
    roles: dict[str, str]  # where the episode, the regret and the labels came from
    notes: list[str] = field(default_factory=list)
    stems: dict[str, Coded] = field(default_factory=dict)  # names of files or runs, less the seed


def read_sheet(path: Path, options: Options) -> Sheet:
    name, data = str(path), read_bytes(path)
    if (stored := arrow_table(path, data)) is not None:
        return from_table(name, stored, options)
    try:
        table = find_table(name, data, lambda keys: _header_score(keys, options))
        return _from_text(table, options)
    except InputError as error:
        layout = (
            f". Episodes must go down the rows. {_ADVICE}" if isinstance(error, NoHeader) else ""
        )
        # If the file is of a known format that is not read here, the error says that instead.
        raise explained(InputError(f"{error}{layout}"), name, data, _ADVICE) from None


def _header_score(keys: list[str], options: Options) -> float:
    """How much a row looks like the header, or 0 if it cannot be. A title may mention regret."""
    if {"episode", "regret"} <= set(keys) and not options.columns:
        return math.inf
    if sum(map(bool, keys)) < 2 and not (len(keys) == 2 and keys[1]):  # as in pandas' ,0
        return 0.0
    known = sum(bool(named_like(role, keys)) for role in ("episode", "regret", "seed", "learner"))
    return 0.5 + known + sum(key in keys for key in options.columns.values())


def _from_text(table: TextTable, options: Options) -> Sheet:
    roles = find_roles(table.name, list(table.columns), options)
    # This drops rows such as "Total". Below, `refuse` raises at the first row that a mask marks.
    table, notes = table.without_summaries([roles["episode"], roles.get("seed")])
    needed = [roles[role] for role in ("episode", *METRICS) if role in roles]
    labelling = [roles.get("seed"), roles.get("learner")]
    enough = 1.0 if "regret" in roles else 0.5  # a curve with a wrong field must be refused
    numeric = [
        key
        for key in table.columns
        if key in needed or (key not in labelling and table.numeric_share(key) >= enough)
    ]
    numbers = dict(zip(numeric, table.numbers(*numeric, missing_ok=True), strict=True))
    episode = roles["episode"]
    table.refuse(episode, ~(numbers[episode] >= 0), "it must be a number from 0 up")
    if any(learners := table.columns.get(roles.get("learner", ""), [])):
        table.refuse(roles["learner"], np.array(learners) == "", "other rows name one")
    labels = {
        key: _labels(texts, numbers.get(key), key == roles.get("seed"), key == roles.get("learner"))
        for key, texts in table.columns.items()
        if key not in needed
    }
    return _arranged(table.name, roles, numbers, labels, options, notes)


def _labels(texts: list[str], numbers: np.ndarray | None, is_seed: bool, is_name: bool) -> Coded:
    """Texts as a coded column. Whole numbers stay exact, as an id may be too long for a float."""
    codes, values = coded_values(texts)
    if not is_name and all(re.fullmatch(r"[+-]?\d{1,40}(\.0+)?", text) for text in values):
        whole = coded_values([int(text.partition(".")[0]) for text in values])
        if numbers is None or (np.array(whole.values, float)[whole.codes[codes]] == numbers).all():
            return Coded(whole.codes[codes], whole.values)
    if numbers is None or is_seed:  # `numbers` are the texts as floats, in a numeric column
        return Coded(codes, values)
    return coded(pa.array(numbers))


def from_table(name: str, table: pa.Table, options: Options) -> Sheet:
    keys = column_keys(table.column_names)
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"{name} needs one column named {key}, and has {keys.count(key)}")
    if len(table) == 0:
        raise InputError(f"{name} has no rows")
    table, roles, numbers = table.rename_columns(keys), find_roles(name, keys, options), {}
    needed = [roles[role] for role in ("episode", *METRICS) if role in roles]
    for key, kind in zip(keys, table.schema.types, strict=True):
        is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
        if key in needed or (is_number and "regret" not in roles):
            try:
                numbers[key] = to_numbers(table[key].cast(pa.float64(), safe=False))
            except pa.ArrowException as error:
                raise InputError(f"{name}: {key} must hold numbers ({error})") from None
    episode = numbers[roles["episode"]]
    if (np.isinf(episode) | (episode < 0)).any():
        raise InputError(f"{name}: {roles['episode']} must be a finite number from 0 up")
    labels = {key: coded(table[key]) for key in keys if key not in needed}
    return _arranged(name, roles, numbers, labels, options, [])


def _arranged(
    name: str, roles: dict[str, str], numbers: dict[str, np.ndarray], columns: dict[str, Coded],
    options: Options, notes: list[str],
) -> Sheet:  # fmt: skip
    """Sort by role the columns that were read as floats (`numbers`) or as labels (`columns`)."""
    episode = numbers[roles["episode"]]
    if FILE in roles.values():
        columns.setdefault(FILE, constant(Path(name).name, len(episode)))
    labels = {role: columns[key] for role, key in roles.items() if role in ("seed", "learner")}
    others = {key: column for key, column in columns.items() if key not in roles.values()}
    metrics = {role: numbers[roles[role]] for role in METRICS if role in roles}
    sheet = Sheet(episode, metrics, labels, others, roles, notes)
    return sheet if "regret" in roles else _lengthened(name, sheet, numbers, options)


def _lengthened(name: str, wide: Sheet, numbers: dict[str, np.ndarray], options: Options) -> Sheet:
    """From a column for each seed or learner to a row for each."""
    role, labels = options.wide, [column.codes for column in wide.labels.values()]
    numeric = [key for key in wide.others if key in numbers and not re.match("unnamed|_", key)]
    # A steady column keeps one value along each run.
    steady = [k for k in numeric if marks_whole_runs(wide.others[k].codes, labels, wide.episode)]
    flat = _flat_curves(wide, steady, options)
    plain = [key for key in numeric if not BESIDE_CURVES.search(key)]
    plain = [key for key in plain if role == "learner" or not SUMMARY.fullmatch(key)]
    seeds = [key for key in plain if SEED_WITH_NUMBER.search(key)]
    curves = [key for key in plain if key not in steady or key in flat]
    if role != "learner" and seeds and (role or len({re.sub(r"\d", "", k) for k in seeds}) == 1):
        role, curves = "seed", seeds
    if not role or not curves:
        raise InputError(
            f"{name} has no column named regret. Name one with --column regret=NAME, or pass "
            "--wide seed or --wide learner if each column is a curve. "
            f"It has: {', '.join([*wide.roles.values(), *wide.others][:12])}"
        )
    if role in wide.labels:
        raise InputError(f"--wide {role} cannot apply: {name} has the {role} in {wide.roles[role]}")
    if unread := [key for key in numeric if key not in curves]:
        wide.notes.append(f"these columns of {name} are not read as curves: {', '.join(unread)}")
    for key in (key for key in curves if key in flat and key not in seeds):
        wide.notes.append(f"the constant {key} is read as a curve. If not, pass --only {key}=VALUE")

    def repeated(columns: dict[str, Coded]) -> dict[str, Coded]:
        return {
            key: Coded(np.tile(codes, len(curves)), values)
            for key, (codes, values) in columns.items()
            if key not in curves and (key in steady or key not in numeric)
        }

    own = Coded(np.repeat(np.arange(len(curves), dtype=np.int32), len(wide.episode)), curves)
    shown = f"{len(curves)} columns from {curves[0]} on"
    return Sheet(
        np.tile(wide.episode, len(curves)),
        {"regret": np.concatenate([numbers[key] for key in curves])},
        repeated(wide.labels) | {role: own},
        repeated(wide.others),
        wide.roles | {"regret": shown, role: "their names"},
        wide.notes,
    )


def _flat_curves(wide: Sheet, steady: list[str], options: Options) -> list[str]:
    """The constant columns that are curves, since the regret of one episode may be constant.

    A column that is needed to tell runs apart is not among them.
    """
    named = [key for key in steady if key in options.axes or re.fullmatch(SETTING, key)]
    known = [*wide.labels.values(), *(wide.others[key] for key in named)]
    runs = combined(np.zeros(len(wide.episode), np.int32), *(column.codes for column in known))
    flat = [key for key in steady if combined(runs, wide.others[key].codes).max() == runs.max()]
    return [key for key in flat if options.per_episode and key not in named]
