"""The values that a sweep's grids lack, to enclose and resolve the worst and the best points.

A `Grid` is a spec's table for the instance or a learner, and an `axis` is one of its parameters.
A fit's `chosen` are its worst and best values at each K, and its `edges` the grids' ends that those
are on or near. A *limit* is an end that a grid cannot pass. `renamed` and `true_keys` give an
axis's name in the spec. `rounded_like` gives distinct nonzero ints for an int, and else 3 digits.
"""

import itertools
import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..learners import find_learner
from ..rates.advice import rounded_like, steps_beyond
from ..rates.data import Data
from ..rates.envelope import ROOM
from ..rates.fit import Fit
from ..rates.question import within
from ..specs.additions import Additions
from ..specs.grids import Grid
from ..specs.request import Request
from ..specs.spec import Spec
from ..support.errors import InputError
from ..sweep.provenance import with_provenance
from ..sweep.tasks import forget_instances

_STEP = 2.0  # the ratio of neighbours in a grid that is fine enough
_ROUNDED_STEP = 1.03 * _STEP
_HALVINGS = 7  # in the search for a family's limit


class Grower:
    """It adds to `additions`, and says in `changes` what it has added."""

    def __init__(self, request: Request, spec: Spec, additions: Additions) -> None:
        self._request, self._spec, self._additions = request, spec, additions
        self.changes = dict[str, None]()  # an ordered set of phrases

    def give_tunings_a_grid(self) -> None:
        """Put a grid around a tuning's one value, or if it has none, around its usual one."""
        for learner in dict.fromkeys(grid.name for grid in self._spec.learners):
            for axis in self._spec.views["fit"]["best_over"]:
                grid, values = self._values(learner, axis)
                if grid is self._spec.instance or len(values) > 1 or axis not in grid.axes:
                    continue
                usual = find_learner(learner).usual.get(grid.renamed.get(axis, axis))
                for centre in values or ([usual(self._spec.totals[-1])] if usual else []):
                    around = rounded_like(centre, centre * _STEP ** np.arange(-2, 3))
                    self._add(grid, axis, around, values, "a grid for")

    def follow(self, fits: Sequence[Fit]) -> None:
        for fit in fits:
            for edge in fit["edges"]:
                self._widen(fit["learner"], edge["name"], edge["value"])
            inside = within(np.array(fit["episodes"]), fit["window"])
            for axis, chosen in fit["chosen"].items():
                points = set(itertools.compress(chosen, inside))
                self._leave_room(fit["learner"], axis, points)
                self._refine(fit["learner"], axis, points)

    def take_back_failures(self, finished: Data) -> bool:
        """Drop added values beyond all with a finished run, and set limits. Says if it did."""
        for grid in [self._spec.instance, *self._spec.learners]:
            for axis in grid.axes.keys() & finished.parameters.keys():
                owner, name = self._place_of(grid, axis)
                added = self._additions.values.get(owner, {}).get(name, [])
                worked = _finished_values(
                    finished, axis, None if grid is self._spec.instance else owner
                )
                for value in [
                    one for one in added if worked and not worked[0] <= one <= worked[-1]
                ]:
                    added.remove(value)
                    self._set_limit(axis, worked[0] if value < worked[0] else worked[-1])
        return bool(self.changes)

    def _set_limit(self, axis: str, value: float) -> None:
        limits = self._additions.limits
        limits[axis] = sorted({*limits.get(axis, []), value})
        self.changes[f"the limit {value:g} of {axis}"] = None

    def _leave_room(self, learner: str, axis: str, chosen: set[Any]) -> None:
        """Noise can make a point near the end look worst, though the worst lies beyond that end."""
        _, values = self._values(learner, axis)
        limits = self._spec.views["fit"].get("limits", {}).get(axis, [])
        inner = chosen & {*values[1:-1]} if axis != "truth" else set()
        for end in values[:1] + values[-1:]:
            if end and end not in limits and any(1 / ROOM < one / end < ROOM for one in inner):
                self._widen(learner, axis, end)

    def _values(self, learner: str, axis: str) -> tuple[Grid, list[Any]]:
        """The table of an axis, and its numbers in order."""
        grids = self._tables(learner, axis)
        return grids[0], _numbers(grids, axis)

    def _tables(self, learner: str, axis: str) -> list[Grid]:
        if axis in self._spec.instance.axes:
            return [self._spec.instance]
        return [grid for grid in self._spec.learners if grid.name == learner]

    def _widen(self, learner: str, axis: str, end: float) -> None:
        """Add values past `end`. If one is refused or there is none, the new end is a limit."""
        grid, values = self._values(learner, axis)
        if end not in values:  # a size, which no spec sets
            return
        end, more = values[values.index(end)], list[Any]()
        # It may end only one of a learner's tables, and lie inside another.
        choices = [values, *(_numbers([one], axis) for one in self._tables(learner, axis))]
        values = next((own for own in choices if steps_beyond(own, end, _STEP)), values)
        wanted = steps_beyond(values, end, _STEP)  # up to four, from the nearest outwards
        for value in wanted:
            if not self._is_accepted(grid, axis, value):
                more.append(self._last_accepted(grid, axis, [end, *more][-1], value))
                break
            more.append(value)
        if more != wanted or not wanted:
            self._set_limit(axis, [end, *more][-1])
        self._add(grid, axis, more, values, "a wider grid of")

    def _last_accepted(self, grid: Grid, axis: str, accepted: Any, refused: Any) -> Any:
        """Bisect for the accepted value that is nearest to `refused`."""
        for _ in range(_HALVINGS):
            (middle,) = rounded_like(accepted, np.array([(accepted + refused) / 2]))
            if self._is_accepted(grid, axis, middle):
                accepted = middle
            else:
                refused = middle
        # A limit is mostly a round number, such as a chance of 1.
        round_one = type(accepted)(float(f"{accepted:.2g}"))
        is_further = min(accepted, refused) <= round_one <= max(accepted, refused)
        return round_one if is_further and self._is_accepted(grid, axis, round_one) else accepted

    def _refine(self, learner: str, axis: str, chosen: set[Any]) -> None:
        grid, values = self._values(learner, axis)
        if axis != "truth":  # an index, with no scale
            self._add(grid, axis, list(_between(values, chosen)), values, "a finer grid of")

    def _add(self, grid: Grid, axis: str, more: list[Any], values: list[Any], words: str) -> None:
        more = [one for one in more if one not in values and self._is_accepted(grid, axis, one)]
        if more:
            self._additions.add(*self._place_of(grid, axis), more)
            self.changes[f"{words} {axis}"] = None

    def _place_of(self, grid: Grid, axis: str) -> tuple[str, str]:
        """The table, and the parameter's own name, under which `Additions` keeps an axis."""
        if grid is not self._spec.instance:
            return grid.name, grid.renamed.get(axis, axis)
        return (
            ("true_instance", grid.true_keys[axis])
            if axis in grid.true_keys
            else ("instance", axis)
        )

    def _is_accepted(self, grid: Grid, axis: str, value: Any) -> bool:
        """Whether a spec can have the value, and the family builds every class with it."""
        (trial := Additions()).add(*self._place_of(grid, axis), [value])
        try:
            spec = self._request.spec(trial)
        except InputError:
            return False
        if grid is not self._spec.instance:
            return True
        instance = replace(spec.instance, axes=spec.instance.axes | {axis: [value]})
        # `sizes` lacks each class that fails to build. A new key keeps these apart in the cache.
        built = with_provenance(replace(spec, instance=instance), uuid.uuid4().hex).sizes
        forget_instances()
        return len(built) == instance.size


def _numbers(grids: list[Grid], axis: str) -> list[Any]:
    values = {one for grid in grids for one in grid.axes.get(axis, [])}
    return sorted(one for one in values if type(one) in (int, float))


def _finished_values(finished: Data, axis: str, learner: str | None) -> list[Any]:
    """The numbers of an axis that have a run, of this learner or of any, in order."""
    (codes, values), names = finished.parameters[axis], finished.learner
    if learner is not None:
        codes = codes[np.array([one == learner for one in names.values])[names.codes]]
    return sorted(values[code] for code in np.unique(codes) if type(values[code]) in (int, float))


def _between(values: list[Any], chosen: set[Any]) -> Iterator[Any]:
    """Values for the wide steps on either side of those that are `chosen`."""
    for pair in itertools.pairwise(values):
        near, far = sorted(pair, key=abs)
        if near * far <= 0:  # a geometric grid never gets to 0, so it has an end here too
            for one in chosen & {*pair} - {0}:
                yield from rounded_like(one, one / _STEP ** np.arange(1, 5))
        elif far / near > _ROUNDED_STEP and chosen & {*pair}:
            steps = math.ceil(math.log(far / near, _ROUNDED_STEP))
            yield from rounded_like(near, np.geomspace(near, far, steps + 1)[1:-1])
