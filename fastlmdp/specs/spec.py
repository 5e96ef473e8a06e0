"""A checked spec: typed values, defaults filled in, and every parameter a list of grid values.

Such a list is an *axis*, and a `Grid` has the axes of one table. An *instance* is one choice of the
family's values, and gives a class. With [unknown] that is a *box*, a range for some real
parameters. [true_instance] takes the truth from the class of other values, by axes named true_x.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from ..families import Family, find_family
from ..families.box import SIZE, Size, checked_ranges, value_inside
from ..learners import find_learner
from ..model.layout import require_same_sizes
from ..planning.settings import Planning
from ..plugins.code_digest import Code
from ..plugins.loading import current_code, is_plugin, name_of, registered, search_in
from ..result_folder.columns import LABELS, MEASURES, PER_DECADE, RESERVED, TOTAL, free_name
from ..support.errors import InputError, errors_in
from ..support.parameters import Count, EpisodeCount, Seed, Text, typed
from .files import SpecLike, read_spec, shipped_values
from .grids import Grid, given_axes, grid_of, grid_values, require_keys
from .views import checked_fit, checked_plot, labels_for

MOST_SEEDS, MOST_RUNS, MOST_PER_DECADE = 10**6, 10**7, 100
_OPTIONAL = [
    "seeds", "seed", "truth", "checkpoints", "true_instance", "planning", "fit", "labels", "plot",
    "unknown", "box_size",
]  # fmt: skip

Truths = int | list[int] | Literal["all"] | None  # indices in the class; None: each seed draws one


@dataclass(frozen=True)
class Spec:
    episodes: int | list[int]
    seeds: int  # how many
    seed: int  # the base that all runs' random numbers derive from
    truth: Truths
    checkpoints: int  # for each decade
    instance: Grid  # with the axes of [true_instance]
    learners: list[Grid]
    planning: Planning
    views: dict[str, dict[str, Any]]  # [fit], [labels] and [plot]
    folders: tuple[str, ...]  # where plug-ins are looked for
    code: dict[str, Code]  # of each plug-in
    shipped: dict[str, Any] | None  # what a shipped sweep says before any --set
    # For truth = "all", by the values of `_sizing_axes`.
    class_sizes: dict[tuple[Any, ...], int] = field(default_factory=dict)
    # What identifies its runs beside their parameters. sweep/provenance.py fills these in.
    owners: dict[str, Any] = field(default_factory=dict)  # records of the family and learners
    classes: dict[str, Any] = field(default_factory=dict)  # a plug-in family's fingerprints
    sizes: dict[str, list[Any]] = field(default_factory=dict)  # by instance; models come first

    @property
    def most_models(self) -> int:
        """The largest number of models that a learner's list has, on any instance."""
        return self.instance.box_size or max((own[0] for own in self.sizes.values()), default=0)

    @property
    def grids(self) -> list[Grid]:
        return [self.instance, *self.learners]

    @property
    def plugins(self) -> list[str]:
        return [grid.name for grid in self.grids if is_plugin(grid.name)]

    @property
    def totals(self) -> list[int]:
        """The number of episodes K, or each of them if the spec lists several."""
        return self.episodes if isinstance(self.episodes, list) else [self.episodes]

    def truths(self, instance: Mapping[str, Any]) -> Sequence[int | None]:
        if self.truth == "all":
            return range(self.class_sizes[_sizing(self.instance, instance)])
        return self.truth if isinstance(self.truth, list) else [self.truth]

    @property
    def problems(self) -> int:
        """The number of combinations of instance, truth and K."""
        if self.truth == "all":  # each set of sizes has equally many instances
            truths = sum(self.class_sizes.values()) * self.instance.size // len(self.class_sizes)
            return truths * len(self.totals)
        return len(self.truths({})) * self.instance.size * len(self.totals)


def load_spec(given: SpecLike, overrides: Iterable[str] = (), needs_learner: bool = True) -> Spec:
    return spec_from(*read_spec(given, overrides), given, needs_learner)


def spec_from(data: dict[str, Any], folder: Path, given: SpecLike, needs_learner: bool) -> Spec:
    """`data` was read from what was `given`, and its paths start from the `folder`."""
    data = data if needs_learner else {"learner": []} | data
    require_keys(data, "", ["episodes", "instance", "learner"], _OPTIONAL)
    episodes = _one_or_more("episodes", data["episodes"], EpisodeCount)
    seeds = typed("seeds", data.get("seeds", 1), Annotated[Count, Field(le=MOST_SEEDS)])
    seed, truth = typed("seed", data.get("seed", 0), Seed), _truths(data.get("truth"))
    per_decade = Annotated[Count, Field(le=MOST_PER_DECADE)]
    checkpoints = typed("checkpoints", data.get("checkpoints", PER_DECADE), per_decade)
    planning = Planning.checked(data.get("planning", {}))
    folders = (str(folder), str(Path.cwd()))
    tables = data["learner"]
    if needs_learner and not tables:
        raise InputError("learner is an empty list: add a [[learner]] table")
    names = _names(data["instance"], tables)
    if any(map(is_plugin, names)):
        search_in(*folders)
    code = {name: current_code(name) for name in filter(is_plugin, names)}
    family = find_family(names[0])
    instance = _instance_grid(data, family, folder)
    learners = [_learner_grid(one, folder, instance.drawn) for one in tables]
    instance = _with_true_axes(data.get("true_instance", {}), family, instance, learners, folder)
    spec = Spec(
        episodes, seeds, seed, truth, checkpoints, instance, learners, planning, {}, folders, code,
        shipped_values(given),
    )  # fmt: skip
    _require_few_runs(replace(spec, truth=None) if truth == "all" else spec)
    if instance.unknown:
        _check_box(instance)
    else:
        _check_instances(family, instance, truth)
        _check_true_sizes(family, instance)
    if truth == "all":
        _require_few_runs(spec := replace(spec, class_sizes=class_sizes_of(family, instance)))
    for grid in learners:
        _check_settings(grid)
        find_learner(grid.name).require_possible(grid.name, planning, bool(instance.unknown))
    learners = [_with_free_names(grid, [instance, *learners]) for grid in learners]
    _refuse_clashes(instance, learners)
    worst_over = [
        *family.worst_over,
        *instance.unknown,
        *(["truth"] if isinstance(truth, list | str) else []),
    ]
    views = {
        "fit": checked_fit(data.get("fit", {}), worst_over, instance, learners, seeds),
        "labels": labels_for(data.get("labels", {}), instance, learners),
        "plot": checked_plot(data.get("plot", {})),
    }
    if views["plot"].get("bound"):
        require_boundable(spec)
    return replace(spec, instance=instance, learners=learners, views=views)


def require_boundable(spec: Spec) -> None:
    if spec.instance.true_keys:
        raise InputError(
            "the lower bound is on the worst model of the class, so it takes no [true_instance]"
        )


def _one_or_more(key: str, value: Any, kind: Any) -> Any:
    if not isinstance(value, list | tuple | range | np.ndarray | Mapping):
        return typed(key, value, kind)
    return sorted({typed(key, one, kind) for one in grid_values(key, value, whole=True)})


def _truths(value: Any) -> Any:
    if isinstance(value, str | Mapping) and value != "all":
        raise InputError(f'truth must be an index, a list of them or "all", not {value!r}')
    return value if isinstance(value, str | None) else _one_or_more("truth", value, Seed)


def _require_few_runs(spec: Spec) -> None:
    runs = spec.seeds * spec.problems * sum(grid.size for grid in spec.learners)
    if runs > MOST_RUNS:
        raise InputError(
            f"{runs:,} runs is past the limit of {MOST_RUNS:,}. Reduce seeds or the grids"
        )


def _names(instance: Any, learners: list[Any]) -> list[str]:
    """Of the family and the learners. An object in their tables is replaced by its name."""
    objects = dict[str, Any]()
    places = [(instance, "instance", "family"), *((one, "learner", "name") for one in learners)]
    for table, section, key in places:
        given = _code(table, section, key)
        if callable(given) and objects.setdefault(name_of(given), given) is not given:
            raise InputError(f"two different plug-ins are both named {name_of(given)}. Rename one")
    for table, _, key in places:
        table[key] = registered(table[key])
    return [table[key] for table, _, key in places]


def _code(table: Any, section: str, key: str) -> Any:
    """The name or the object by which a table gives its family or learner."""
    if not isinstance(table, Mapping):
        raise InputError(f"{section} must be a table with a {key}, not {table!r}")
    if key not in table:
        raise InputError(
            f"{section}.{key} is missing. The table has: {', '.join(table) or 'nothing'}"
        )
    return table[key] if callable(table[key]) else typed(f"{section}.{key}", table[key], Text)


def _instance_grid(data: Mapping[str, Any], family: Family, folder: Path) -> Grid:
    table = data["instance"]
    if "unknown" not in data:
        if "box_size" in data:
            raise InputError("box_size is the size of a box's list, so it needs an [unknown] table")
        return grid_of(table, "instance", "family", family.parameters, folder)
    if data.get("truth") is not None:
        raise InputError("truth is a model's number. With [unknown], give its values in [instance]")
    ranges = checked_ranges(data["unknown"], family.parameters)
    drawn = tuple(name for name in ranges if name not in table)
    grid = grid_of(table, "instance", "family", family.parameters, folder, drawn)
    size = typed("box_size", data.get("box_size", SIZE), Size)
    return replace(grid, unknown=ranges, box_size=size, drawn=drawn)


def _check_box(instance: Grid) -> None:
    for axis, name in instance.true_keys.items():
        if name in instance.unknown:
            raise InputError(f"{name} is unknown, so its truth goes in [instance], not in {axis}")
    for name in instance.unknown.keys() & instance.axes.keys():
        for value in instance.axes[name]:
            value_inside(instance.unknown, name, value)  # refuses one outside its range
    instance.box_of(instance.of_class(next(instance.points())))  # it tries the family on the box


def _learner_grid(table: Mapping[str, Any], folder: Path, drawn: Sequence[str]) -> Grid:
    """`drawn` names the unknowns whose true values each seed draws. They are stored as logs."""
    learner = find_learner(table["name"])
    if clashes := {*drawn} & {*learner.traits.logs, *LABELS, "episode", *MEASURES, TOTAL}:
        raise InputError(f"{clashes.pop()} is both an unknown and a result column. Rename it")
    grid = grid_of(table, "learner", "name", learner.parameters, folder)
    return replace(grid, traits=replace(learner.traits, logs=[*learner.traits.logs, *drawn]))


def _with_true_axes(
    table: Any, family: Family, instance: Grid, learners: list[Grid], folder: Path
) -> Grid:
    if not isinstance(table, Mapping):
        raise InputError(f"true_instance must be a table of the family's parameters, not {table!r}")
    axes = given_axes(table, "true_instance", family.parameters, folder)
    taken = [name for grid in [instance, *learners] for name in grid.axes]
    keys = {free_name(f"true_{name}", taken): name for name in axes}
    true_axes = {axis: axes[name] for axis, name in keys.items()}
    return replace(instance, axes=instance.axes | true_axes, true_keys=keys)


def _with_free_names(learner: Grid, grids: list[Grid]) -> Grid:
    """Add underscores to the axis of a built-in parameter whose name a user's parameter has.

    Learners that spell a name alike share its column.
    """
    family, *others = grids
    users = {name for grid in others if is_plugin(grid.name) for name in grid.axes}
    ours = find_learner(learner.name).our_parameters  # of a plug-in, only `batch`
    return learner.with_axes_named(
        {name: free_name(name, [*family.axes, *family.drawn, *users - {name}]) for name in ours}
    )


def _refuse_clashes(instance: Grid, learners: list[Grid]) -> None:
    """Each parameter becomes a column, and SQL ignores letter case. RESERVED is in lower case."""
    owners = dict.fromkeys(RESERVED, "a result column")
    for owner, names in [
        (f"a parameter of the family {instance.name}", instance.axes),
        ("a learner's parameter", {name for grid in learners for name in grid.axes}),
    ]:
        for name in names:
            if name.lower() in owners:
                raise InputError(f"{name} is both {owner} and {owners[name.lower()]}. Rename one")
            owners[name.lower()] = owner


def _sizing_axes(instance: Grid) -> list[str]:
    """The swept axes that the true class's size can depend on. A plug-in has no `size` to tell."""
    family = find_family(instance.name)
    swept = [name for name, values in instance.axes.items() if len(values) > 1]
    if family.size is None:
        return swept
    return [name for name in swept if instance.true_keys.get(name, name) in family.sized_by]


def _sizing(instance: Grid, point: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(point[name] for name in _sizing_axes(instance))


def _sized_points(instance: Grid) -> Iterator[dict[str, Any]]:
    """One grid point for each combination of the axes that set the size of the class."""
    first = {name: values[0] for name, values in instance.axes.items()}
    return (first | point for point in instance.points(_sizing_axes(instance)))


def class_sizes_of(family: Family, instance: Grid) -> dict[tuple[Any, ...], int]:
    return {
        _sizing(instance, point): family.count(instance.name, instance.of_truth(point))
        for point in _sized_points(instance)
    }


def _check_instances(family: Family, instance: Grid, truth: Truths) -> None:
    """Refuse bad values and a `truth` past the class, if the family can count without building."""
    last = max(truth) if isinstance(truth, list) else truth
    for point in _sized_points(instance) if family.size else ():
        sections = {"instance": instance.of_class(point), "true_instance": instance.of_truth(point)}
        for section in list(sections)[: 1 + bool(instance.true_keys)]:
            with errors_in(section):
                size = family.count(instance.name, sections[section])
        if isinstance(last, int) and last >= size:
            raise InputError(f"truth = {truth}, but the class has models 0 to {size - 1}")


def _check_true_sizes(family: Family, instance: Grid) -> None:
    """Refuse a truth with other sizes than the class. Two values of each true axis are tried."""
    if not instance.true_keys:
        return
    points = instance.first_points(instance.true_keys)
    known = family.models(instance.name, instance.of_class(points[0])).layout
    for point in points:
        true = family.models(instance.name, instance.of_truth(point)).layout
        require_same_sizes("true_instance", true, "instance", known)


def _check_settings(grid: Grid) -> None:
    """Refuse settings that clash with each other. Two values of each parameter are tried."""
    if check := find_learner(grid.name).check:
        for point in grid.first_points(grid.axes):
            check(**point)
