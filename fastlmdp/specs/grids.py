"""A spec's tables of parameters, each as a list of typed grid values.

An *axis* is one parameter's list of values, under the name of its column in the results. A
parameter x of [true_instance] has the axis true_x, which applies to the truth and not to the class.
A *box* is a class that [unknown] gives by a range for each of some real parameters.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..families import find_family
from ..families.box import Box
from ..formats.files import ModelFile
from ..result_folder.points import Axes, points_of
from ..result_folder.traits import Traits
from ..support.errors import InputError, unknown
from ..support.parameters import Count, Parameters, Real, Text, typed

MOST_POINTS = 10**4

_SCALAR = bool | int | float | str


@dataclass(frozen=True)
class Grid:
    """A table of a spec. A *grid point* has one value from each of its axes."""

    name: str  # of the family or the learner
    axes: Axes
    traits: Traits = field(default_factory=Traits)
    defaults: dict[str, Any] = field(default_factory=dict)  # by parameter
    true_keys: dict[str, str] = field(default_factory=dict)  # the parameter of each true_ axis
    renamed: dict[str, str] = field(default_factory=dict)  # the parameter of each renamed axis
    # An unknown's axis has the truth's values. `box_size` models stand in for the box at a time.
    unknown: dict[str, Any] = field(default_factory=dict)  # the range of each
    box_size: int | None = None
    drawn: tuple[str, ...] = ()  # the unknowns with no axis, whose true values each seed draws

    @property
    def size(self) -> int:
        return math.prod(map(len, self.axes.values()))

    def points(self, names: Iterable[str] | None = None) -> Iterator[dict[str, Any]]:
        """Every grid point, or every combination of the axes in `names`."""
        return points_of(
            {name: self.axes[name] for name in (self.axes if names is None else names)}
        )

    def first_points(self, varied: Collection[str]) -> list[dict[str, Any]]:
        """A few grid points to check: two values of each `varied` axis, and one of the others."""
        few = {name: values[: 1 + (name in varied)] for name, values in self.axes.items()}
        return list(Grid(self.name, few).points())

    def with_axes_named(self, axis_of: Mapping[str, str]) -> "Grid":
        """The same grid, in which each parameter of `axis_of` has the axis that it names."""
        tuned, prefix = self.traits.tuned, self.traits.prefix_axis
        traits = replace(
            self.traits,
            tuned=[axis_of.get(name, name) for name in tuned],
            prefix_axis=prefix and axis_of.get(prefix, prefix),
        )
        axes = {axis_of.get(name, name): values for name, values in self.axes.items()}
        renamed = {axis: name for name, axis in axis_of.items() if axis != name}
        return replace(self, axes=axes, traits=traits, renamed=renamed)

    def arguments(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """A learner's settings, under the names of its parameters."""
        return {self.renamed.get(axis, axis): value for axis, value in point.items()}

    def without_defaults(self, point: Mapping[str, Any]) -> dict[str, Any]:
        defaults = self.defaults.items()
        return dict(one for one in self.arguments(point).items() if one not in defaults)

    def of_class(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The family's arguments for the learner's class."""
        hidden = {*self.true_keys, *self.unknown}
        return {name: value for name, value in point.items() if name not in hidden}

    def box_of(self, arguments: Mapping[str, Any]) -> Box:
        return Box(find_family(self.name).build, self.unknown, arguments, self.box_size)  # type: ignore[arg-type]

    def of_truth(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The family's arguments for the class that the truth is taken from."""
        changed = {key: point[axis] for axis, key in self.true_keys.items() if axis in point}
        return self.of_class(point) | changed


def require_keys(table: Any, prefix: str, needed: list[str], optional: list[str]) -> None:
    if not isinstance(table, Mapping):
        raise InputError(f"{prefix.rstrip('.')} must be a table, not {table!r}")
    for key in table:
        if key not in needed + optional:
            raise unknown("key", f"{prefix}{key}", (prefix + known for known in needed + optional))
    for key in needed:
        if key not in table:
            raise InputError(f"{prefix}{key} is missing")


def given_axes(
    table: Mapping[str, Any], section: str, parameters: Parameters, folder: Path
) -> Axes:
    """The checked axes that a table lists. A parameter that takes many files gets one value."""
    prefix, axes = f"{section}.", {}
    for name, value in table.items():
        kind = getattr(parameters.named.get(name), "annotation", None)
        values = grid_values(prefix + name, value, whole=parameters.is_whole(name))
        if kind in (ModelFile, tuple[ModelFile, ...]):
            files = [
                ModelFile.read(typed(prefix + name, path, Text | Path), folder) for path in values
            ]
            values = files if kind is ModelFile else [tuple(files)]
        elif any(isinstance(one, Path) for one in values):
            raise InputError(f"{prefix}{name} becomes a column of the results, so give it as text")
        else:
            values = [parameters.check(name, one, prefix) for one in values]
        axes[name] = list(dict.fromkeys(values))  # files are equal if their contents are
    return axes


def grid_of(
    table: Mapping[str, Any], section: str, title: str, parameters: Parameters, folder: Path,
    drawn: Collection[str] = (),  # unknowns that each seed draws, so they get no axis
) -> Grid:  # fmt: skip
    """A table's grid, with scalar and None defaults. Its key `title` has the name, and no axis."""
    given = {name: value for name, value in table.items() if name != title}
    axes, defaults = given_axes(given, section, parameters, folder), {}
    parameters.defaults(axes | dict.fromkeys(drawn), f"{section}.")  # refuses a missing one
    for name, one in parameters.named.items():
        is_stored = isinstance(one.default, _SCALAR | None) and one.default == one.default  # no NaN
        if name not in (title, *drawn) and is_stored:
            defaults[name] = one.default
            with suppress(InputError):  # typed like a given value, so that both make the same run
                defaults[name] = parameters.check(name, one.default)
            axes.setdefault(name, [defaults[name]])
    axes = dict(sorted(axes.items()))
    return Grid(table[title], axes, defaults=defaults)


def grid_values(key: str, value: Any, whole: bool) -> list[Any]:
    """Expand one value, a geometric range, or a list of either. `whole` rounds a range's points."""
    if isinstance(value, Mapping):
        require_keys(value, f"{key}.", ["from", "to", "points"], [])
        low, high = (typed(f"{key}.{end}", value[end], Real) for end in ("from", "to"))
        if np.sign(low) * np.sign(high) <= 0:
            raise InputError(
                f"{key} is a geometric range, so it cannot go from {low:g} to {high:g}. "
                "List 0, and a range for each sign"
            )
        count = typed(f"{key}.points", value["points"], Annotated[Count, Field(le=MOST_POINTS)])
        points = [float(f"{point:.12g}") for point in np.geomspace(low, high, count)]
        return [round(point) for point in points] if whole else points
    values = list(value) if isinstance(value, list | tuple | range | np.ndarray) else [value]
    if not values:
        raise InputError(f"{key} is an empty list")
    values = [
        point
        for one in values
        for point in (grid_values(key, one, whole) if isinstance(one, Mapping) else [one])
    ]
    for one in values:
        if not isinstance(one, _SCALAR | np.generic | Path | None):
            raise InputError(f"{key} must hold numbers, text or true/false, not {one!r}")
    return values
