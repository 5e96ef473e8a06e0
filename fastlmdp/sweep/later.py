"""Parameters that came after a release, or that a plug-in has gained since a folder was begun.

At its default such a parameter stays out of run ids, and has no axis and no column, so that older
folders extend. Specs and manifests are both read into `NamedAxes`, which fills the defaults in.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

Axes = dict[str, list[Any]]


@dataclass(frozen=True)
class NamedAxes:
    """A family or a learner, with the values of each parameter that has a column."""

    name: str
    axes: Axes
    later_defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def all_axes(self) -> Axes:
        """Also those of the parameters that are left at their defaults and have no column."""
        return {name: [value] for name, value in self.later_defaults.items()} | self.axes

    @property
    def required(self) -> set[str]:
        """The parameters that even the oldest stored run has."""
        return self.axes.keys() - self.later_defaults.keys()

    def identifying(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The values of a grid point that enter a run's id."""
        later = self.later_defaults.items()
        return {name: value for name, value in point.items() if (name, value) not in later}


Owner = TypeVar("Owner", bound=NamedAxes)


def stored_axes(
    manifest: Mapping[str, Any], newest: Mapping[str, Any] | None = None
) -> list[NamedAxes]:
    """A manifest's family, then its learners. A `newest` manifest gives the defaults instead."""
    spec, later = manifest["spec"], (newest or manifest).get("later_defaults", {})
    tables = [(spec["instance"], "family"), *((one, "name") for one in spec["learner"])]
    return [
        NamedAxes(own[title], {k: own[k] for k in own if k != title}, later.get(own[title], {}))
        for own, title in tables
    ]


def without_unused_axes(grids: Sequence[Owner]) -> Iterator[Owner]:
    """Drop the axis of each later parameter that all tables of its owner leave at the default."""
    for grid in grids:
        alike = [other for other in grids if other.name == grid.name]
        unused = [
            name
            for name, default in grid.later_defaults.items()
            if all(other.axes.get(name, [default]) == [default] for other in alike)
        ]
        yield replace(grid, axes={key: grid.axes[key] for key in grid.axes if key not in unused})
