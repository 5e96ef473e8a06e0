"""A checked spec: typed values, defaults filled in, and every parameter a list of grid values."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..columns import RESERVED
from ..errors import InputError, unknown
from ..families import Family, find_family
from ..formats.files import ModelFile
from ..learners import find_learner
from ..parameters import Count, EpisodeCount, Parameters, Positive, Seed, checked_window, typed
from ..planning.settings import Planning
from ..plugins import is_plugin, search_in
from ..traits import TUNED_BY_NAME, Traits, traits_by_name
from .spec_files import SpecLike, read_spec

MOST_SEEDS, MOST_POINTS, MOST_RUNS = 10**6, 10**4, 10**7

Text = Annotated[str, Field(strict=True)]
Axes = dict[str, list[Any]]
_SCALAR = bool | int | float | str


@dataclass(frozen=True)
class Grid:
    """A family or a learner, with the values of each of its parameters."""

    name: str
    axes: Axes
    later_defaults: dict[str, Any] = field(default_factory=dict)  # see parameters.LATER
    traits: Traits = field(default_factory=Traits)

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def points(self, names: Iterable[str] | None = None) -> Iterator[dict[str, Any]]:
        names = list(self.axes if names is None else names)
        for values in itertools.product(*(self.axes[name] for name in names)):
            yield dict(zip(names, values, strict=True))


@dataclass(frozen=True)
class Spec:
    episodes: int
    seeds: int
    seed: int
    truth: int | None
    instance: Grid
    learners: list[Grid]
    fit: dict[str, Any]
    planning: Planning
    folders: tuple[str, ...]  # where plug-ins are looked for

    @property
    def plugins(self) -> list[str]:
        return [grid.name for grid in [self.instance, *self.learners] if is_plugin(grid.name)]


def load_spec(given: SpecLike, overrides: Iterable[str] = ()) -> Spec:
    data, folder = read_spec(given, overrides)
    _require_keys(
        data, "", ["episodes", "instance", "learner"], ["seeds", "seed", "truth", "fit", "planning"]
    )
    episodes = typed("episodes", data["episodes"], EpisodeCount)
    seeds = typed("seeds", data.get("seeds", 1), Annotated[Count, Field(le=MOST_SEEDS)])
    seed = typed("seed", data.get("seed", 0), Seed)
    truth = typed("truth", data.get("truth"), Seed | None)
    planning = Planning.checked(data.get("planning", {}))
    folders = (str(folder), str(Path.cwd()))
    tables = data["learner"] if isinstance(data["learner"], list) else [data["learner"]]
    if not tables:
        raise InputError("learner is an empty list: add a [[learner]] table")
    names = [
        _name(data["instance"], "instance", "family"),
        *(_name(one, "learner", "name") for one in tables),
    ]
    if any(map(is_plugin, names)):
        search_in(*folders)
    family = find_family(names[0])
    instance = _grid(data["instance"], "instance", "family", family.parameters, folder)
    learners = [_learner_grid(one, folder) for one in tables]
    runs = seeds * instance.size * sum(grid.size for grid in learners)
    if runs > MOST_RUNS:
        raise InputError(
            f"{runs:,} runs is past the limit of {MOST_RUNS:,}. Reduce seeds or the grids"
        )
    _check_instances(family, instance, truth)
    for grid in learners:
        _check_settings(grid)
        find_learner(grid.name).require_possible(grid.name, planning)
    instance, *learners = _without_unused_later_axes([instance, *learners])
    _refuse_clashes(instance, learners)
    fit = _fit(data.get("fit", {}), family, instance, learners)
    return Spec(episodes, seeds, seed, truth, instance, learners, fit, planning, folders)


def _require_keys(table: Any, prefix: str, needed: list[str], optional: list[str]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"{prefix.rstrip('.')} must be a table, not {table!r}")
    for key in table:
        if key not in needed + optional:
            raise unknown("key", f"{prefix}{key}", (prefix + known for known in needed + optional))
    for key in needed:
        if key not in table:
            raise InputError(f"{prefix}{key} is missing")


def _name(table: Any, section: str, key: str) -> str:
    if not isinstance(table, Mapping):
        raise InputError(f"{section} must be a table with a {key}, not {table!r}")
    if key not in table:
        raise InputError(
            f"{section}.{key} is missing. The table has: {', '.join(table) or 'nothing'}"
        )
    return typed(f"{section}.{key}", table[key], Text)


def _grid(
    table: Mapping[str, Any], section: str, title: str, parameters: Parameters, folder: Path
) -> Grid:
    prefix, axes = f"{section}.", {}
    for name, value in table.items():
        if name == title:
            continue
        kind = getattr(parameters.named.get(name), "annotation", None)
        values = _values(prefix + name, value, whole=parameters.is_whole(name))
        if kind in (ModelFile, tuple[ModelFile, ...]):
            files = [
                ModelFile.read(typed(prefix + name, path, Text | Path), folder) for path in values
            ]
            values = files if kind is ModelFile else [tuple(files)]
        else:
            values = [parameters.check(name, one, prefix) for one in values]
        axes[name] = list(dict.fromkeys(values))
    for name, value in parameters.defaults(axes, prefix).items():
        if name != title and isinstance(value, _SCALAR | None):
            axes[name] = [value]
            with suppress(InputError):  # typed like a given value, so that both make the same run
                axes[name] = [parameters.check(name, value)]
    return Grid(table[title], dict(sorted(axes.items())), parameters.later_defaults)


def _learner_grid(table: Mapping[str, Any], folder: Path) -> Grid:
    learner = find_learner(table["name"])
    grid = _grid(table, "learner", "name", learner.parameters, folder)
    return replace(grid, traits=learner.traits)


def _without_unused_later_axes(grids: list[Grid]) -> Iterator[Grid]:
    """A later parameter that is left at its default has no axis, and so no column."""
    for grid in grids:
        alike = [other for other in grids if other.name == grid.name]
        unused = [
            name
            for name, default in grid.later_defaults.items()
            if all(other.axes[name] == [default] for other in alike)
        ]
        yield replace(grid, axes={key: grid.axes[key] for key in grid.axes if key not in unused})


def _values(key: str, value: Any, whole: bool) -> list[Any]:
    """One value, a geometric range, or a list of either."""
    if isinstance(value, Mapping):
        _require_keys(value, f"{key}.", ["from", "to", "points"], [])
        low, high = (typed(f"{key}.{end}", value[end], Positive) for end in ("from", "to"))
        count = typed(f"{key}.points", value["points"], Annotated[Count, Field(le=MOST_POINTS)])
        points = [float(f"{point:.12g}") for point in np.geomspace(low, high, count)]
        return [round(point) for point in points] if whole else points
    values = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not values:
        raise InputError(f"{key} is an empty list")
    values = [
        point
        for one in values
        for point in (_values(key, one, whole) if isinstance(one, Mapping) else [one])
    ]
    for one in values:
        if not isinstance(one, _SCALAR | np.generic | Path | None):
            raise InputError(f"{key} must hold numbers, text or true/false, not {one!r}")
    return values


def _refuse_clashes(instance: Grid, learners: list[Grid]) -> None:
    owners = dict.fromkeys(RESERVED, "a result column")
    for owner, names in [
        (f"a parameter of the family {instance.name}", instance.axes),
        ("a learner's parameter", {name for grid in learners for name in grid.axes}),
    ]:
        for name in names:
            if name.lower() in owners:
                raise InputError(f"{name} is both {owner} and {owners[name.lower()]}. Rename one")
            owners[name.lower()] = owner


def _check_instances(family: Family, instance: Grid, truth: int | None) -> None:
    if family.size is None:
        return
    for point in instance.points(family.sized_by):
        try:
            size = family.size(**point)
        except InputError as error:
            raise type(error)(f"instance: {error}") from None
        if truth is not None and truth >= size:
            raise InputError(f"truth = {truth}, but the class has models 0 to {size - 1}")


def _check_settings(grid: Grid) -> None:
    """Two values of each parameter show any clash between parameters."""
    if check := find_learner(grid.name).check:
        few = Grid(grid.name, {name: values[:2] for name, values in grid.axes.items()})
        for point in few.points():
            check(**point)


def _fit(table: Any, family: Family, instance: Grid, learners: list[Grid]) -> dict[str, Any]:
    _require_keys(table, "fit.", [], ["worst_over", "best_over", "window"])
    known = {name for grid in [instance, *learners] for name in grid.axes}
    fit: dict[str, Any] = {"window": None}
    tuned = [name for grid in learners for name in grid.traits.tuned]
    tuned = list(dict.fromkeys([*tuned, *traits_by_name(instance.name, instance.axes).tuned]))
    for key, default in [("worst_over", family.worst_over), ("best_over", tuned)]:
        names = table.get(key, [name for name in default if name in known])
        fit[key] = typed(f"fit.{key}", [names] if isinstance(names, str) else names, list[Text])
        for name in fit[key]:
            if name not in [*known, *default, *TUNED_BY_NAME]:
                raise unknown(f"parameter in fit.{key}", name, known)
    for key, other in itertools.permutations(["worst_over", "best_over"]):
        if key not in table:
            fit[key] = [name for name in fit[key] if name not in fit[other]]
    if both := set(fit["worst_over"]) & set(fit["best_over"]):
        raise InputError(f"{both.pop()} is in both fit.worst_over and fit.best_over")
    if "window" in table:
        fit["window"] = list(checked_window("fit.window", table["window"]))
    return fit
