"""The runs of a spec. A run has three numbers, and none comes from its place in the spec.

- Its *key* comes from its grid point and seed. A folder holds one run for each key.
- Its *id* comes from all that decides its law, so an edit to the user's code changes it.
- Its *stream* leaves out the code and all defaults, so a new parameter moves no random number.

A learner's *prefix axis* is a parameter, such as `stop`, whose runs begin alike and are played as
one. Its values are called *prefixes*. A *grid point* has one value from each axis of the spec.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..families import find_family
from ..fitting.refitting import bytes_to_keep, require_memory_for
from ..formats.files import ModelFile
from ..kernels.jit import Longs, Words
from ..learners import Learner, find_learner
from ..planning.settings import Planning
from ..result_folder.points import GridPoint, digest, instance_key, with_seeds
from ..result_folder.reading import IdSet
from ..support.notes import note
from .grids import Grid
from .spec import Spec


def identity(value: Any) -> Any:
    """A parameter value as plain data. A file is its content."""
    if isinstance(value, tuple):
        return [identity(one) for one in value]
    return {"sha256": value.digest} if isinstance(value, ModelFile) else value


def label(value: Any) -> Any:
    """A parameter value as it stands in the results."""
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    return value.name if isinstance(value, ModelFile) else value


@dataclass(frozen=True)
class Case:
    """The runs of one learner on one instance: every seed, and every value of its prefix axis."""

    episodes: int
    checkpoints: int  # for each decade
    base_seed: int
    truth: int | None  # an index in the class; None if each seed draws one, and on a box
    planning: Planning
    family: Grid  # without its axes, like `learner`
    instance: dict[str, Any]
    learner: Grid
    settings: dict[str, Any]  # without the prefix axis
    prefixes: tuple[Any, ...]  # the values of that axis; (None,) if there is none
    classes: list[Any] | None  # the fingerprints of a plug-in family's models
    code: int  # a digest of the family's revision, and the learner's revision, code and files

    @cached_property
    def stream(self) -> int:
        """It ignores the prefix axis, so that runs which differ only there begin alike."""
        family = self.family.name, self.family.without_defaults(self.instance)
        family += (self.family.unknown, self.family.box_size) if self.family.unknown else ()  # type: ignore[assignment]
        learner = self.learner.name, self.learner.without_defaults(self.settings)
        problem = self.episodes, self.base_seed, self.truth, self.planning.identity()
        return digest(problem, family, learner) >> 1  # it has to fit a signed column

    @property
    def arguments(self) -> dict[str, Any]:
        return self.learner.arguments(self.settings)

    @property
    def points(self) -> list[GridPoint]:
        """The grid point of each prefix."""
        axis, problem = self.learner.traits.prefix_axis, (self.episodes, self.truth, self.instance)
        tables = (self.settings | ({axis: one} if axis else {}) for one in self.prefixes)
        return [
            GridPoint(*problem, self.learner.name, self.learner.arguments(one)) for one in tables
        ]

    @cached_property
    def point_keys(self) -> Words:
        return np.array([point.key for point in self.points], np.uint64)

    def run_keys(self, seeds: Longs) -> Words:
        """The runs' keys, with a row for each seed and a column for each prefix."""
        return with_seeds(self.point_keys, seeds[:, None])

    def run_ids(self, seeds: Longs) -> Words:
        """The runs' ids, laid out like `run_keys`."""
        sweep = self.base_seed, self.planning.identity(), self.family.name
        sweep += (self.family.box_size,) if self.family.unknown else ()  # type: ignore[assignment]
        return self.run_keys(seeds) ^ np.uint64(digest(sweep, self.classes, self.code))

    def describe(self, seed: int, prefixes: list[Any]) -> str:
        values = {"truth": self.truth} | self.instance | self.settings
        if axis := self.learner.traits.prefix_axis:
            values[axis] = prefixes[0] if len(prefixes) == 1 else prefixes
        shown = ", ".join(
            f"{name}={label(value)}" for name, value in values.items() if value is not None
        )
        return f"{self.learner.name}, seed={seed} ({shown})"


def _variants(spec: Spec) -> list[tuple[Grid, dict[str, Any], tuple[Any, ...]]]:
    """Each learner's settings with their prefixes. Runs that two tables share count once."""
    merged: dict[int, tuple[Grid, dict[str, Any], dict[Any, None]]] = {}
    for grid in spec.learners:
        axis, owner = grid.traits.prefix_axis, replace(grid, axes={})
        for settings in grid.points(name for name in grid.axes if name != axis):
            prefixes = merged.setdefault(digest(grid.name, settings), (owner, settings, {}))[2]
            prefixes.update(dict.fromkeys(grid.axes.get(axis or "", [None])))
    return [(owner, settings, tuple(prefixes)) for owner, settings, prefixes in merged.values()]


def learner_settings(spec: Spec) -> Iterator[tuple[Learner, dict[str, Any]]]:
    """Each learner with each of its settings, but for the prefix axis."""
    learners = {grid.name: find_learner(grid.name) for grid in spec.learners}
    for grid, settings, _ in _variants(spec):
        yield learners[grid.name], grid.arguments(settings)


def give_advice(spec: Spec) -> None:
    for learner, settings in learner_settings(spec):
        if advice := learner.advice(settings):
            note(advice)


def kept_bytes(spec: Spec) -> float:
    """The memory that one run needs for its episodes: the larger of the grid's two far corners."""
    if not any(find_learner(grid.name).keeps_episodes for grid in spec.learners):
        return 0.0
    grid, needs = spec.instance, [0.0]
    for end in (0, -1):
        corner = grid.of_truth({name: values[end] for name, values in grid.axes.items()})
        with suppress(Exception):  # a family that fails does so again in its runs, by their names
            family = find_family(grid.name)
            # A box has no list of models. Its `_probes` are a few, with the centre's first.
            models = (
                grid.box_of(corner)._probes if grid.unknown else family.models(grid.name, corner)
            )
            needs.append(bytes_to_keep(models[0], max(spec.totals)))
    return max(needs)


def require_memory(spec: Spec) -> None:
    require_memory_for(kept_bytes(spec))


def _code_digest(spec: Spec, learner: str, settings: dict[str, Any]) -> int:
    """`files` has the digest of each file that a value of the learner names, by that value."""
    family, own = spec.owners[spec.instance.name], spec.owners[learner]
    files = {name: own["files"][name] for name in settings.values() if name in own["files"]}
    return digest(family["revision"], own["revision"], own["code"], files)


def cases(spec: Spec) -> Iterator[Case]:
    """All cases, instance by instance, so that each one's plans are built once.

    The instances come in strides across the grid, so that the first ones predict the time left.
    """
    variants, axes, size = _variants(spec), spec.instance.axes, spec.instance.size
    family = replace(spec.instance, axes={})
    codes = [_code_digest(spec, grid.name, settings) for grid, settings, _ in variants]
    stride = next(  # coprime to the size, so that every instance comes once
        step for step in itertools.count(round(0.618 * size)) if math.gcd(step, size) == 1
    )
    for i in range(size):
        # The leading 1 lets a family with no parameters have its one instance.
        places = np.unravel_index(i * stride % size, [1, *map(len, axes.values())])[1:]
        instance = {name: axes[name][place] for name, place in zip(axes, places, strict=True)}
        classes = spec.classes.get(instance_key(instance))
        for truth, episodes in itertools.product(spec.truths(instance), spec.totals):
            problem = episodes, spec.checkpoints, spec.seed, truth, spec.planning, family, instance
            yield from (
                Case(*problem, *variant, classes, code)
                for variant, code in zip(variants, codes, strict=True)
            )


def count_runs(spec: Spec) -> int:
    return spec.seeds * spec.problems * sum(len(prefixes) for _, _, prefixes in _variants(spec))


def missing_runs(
    spec: Spec, shard: tuple[int, int], *settled: IdSet
) -> Iterator[tuple[Case, Longs, np.ndarray]]:
    """Each case's seeds with work left in this shard, and a (seeds, prefixes) mask of that work.

    `shard` is (i, n), counted from 1. It has every n-th seed, from a start that varies by case so
    that few seeds still spread over all shards. Runs whose keys are `settled` need no work.
    """
    index, shards = shard
    for case in cases(spec):
        turn = digest(case.truth, case.episodes, case.instance, case.arguments) if shards > 1 else 0
        seeds = np.arange((index - 1 - turn) % shards, spec.seeds, shards)
        keys = case.run_keys(seeds)
        lacking = np.ones(keys.shape, np.bool_)
        for known in settled:
            lacking &= ~known.has(keys)
        if lacking.any():
            yield case, seeds[lacking.any(axis=1)], lacking[lacking.any(axis=1)]


def count_missing(spec: Spec, shard: tuple[int, int], done: IdSet) -> Counter[str]:
    """The number of runs that each learner still lacks in this shard."""
    missing = Counter[str]()
    for case, _, lacking in missing_runs(spec, shard, done):
        missing[case.learner.name] += int(lacking.sum())
    return missing
