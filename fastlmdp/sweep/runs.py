"""The runs of a spec. A run's id and random stream come from its content, never its position."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..families import find_family
from ..formats.files import ModelFile
from ..inference.refitting import bytes_to_keep, require_memory_for
from ..kernels.jit import Longs, Words
from ..learners import Learner, find_learner
from ..notes import note
from ..planning.settings import Planning
from .grids import Grid
from .results import IdSet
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


def digest(*content: Any) -> int:
    text = json.dumps(content, sort_keys=True, default=identity)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:16], "big")


@dataclass(frozen=True)
class Case:
    """The runs of one learner on one instance: every seed, and every value of its prefix axis."""

    episodes: int
    checkpoints: int  # for each decade
    base_seed: int
    truth: int | None
    planning: Planning
    family: Grid  # without its axes, like `learner`
    instance: dict[str, Any]
    learner: Grid
    settings: dict[str, Any]  # without the prefix axis
    prefixes: tuple[Any, ...]  # the values of that axis; (None,) if there is none

    @cached_property
    def stream_key(self) -> int:
        """The key of the case's random streams.

        It ignores the prefix axis, so that runs which differ only there begin alike.
        """
        return digest(
            self.episodes,
            self.base_seed,
            self.truth,
            self.family.name,
            self.family.identifying(self.instance),
            self.learner.name,
            self.learner.identifying(self.settings),
            *filter(None, [self.planning.identity()]),
        )

    @property
    def arguments(self) -> dict[str, Any]:
        return self.learner.arguments(self.settings)

    @cached_property
    def _prefix_keys(self) -> Words:
        key, axis = self.stream_key, self.learner.traits.prefix_axis or ""
        named = (self.learner.identifying({axis: value}).get(axis) for value in self.prefixes)
        return np.array([digest(key, value) % 2**64 for value in named], np.uint64)

    def run_ids(self, seeds: Longs) -> Words:
        """The id of each run, with a row for each seed and a column for each prefix."""
        mixed = self._prefix_keys + seeds.astype(np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
        return mixed ^ (mixed >> np.uint64(31))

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
    """The memory that one run needs for its episodes, at the two far corners of the grid."""
    if not any(find_learner(grid.name).keeps_episodes for grid in spec.learners):
        return 0.0
    grid, needs = spec.instance, [0.0]
    for end in (0, -1):
        corner = grid.of_truth({name: values[end] for name, values in grid.axes.items()})
        with suppress(Exception):  # a family that fails does so again in its runs, by their names
            model = find_family(grid.name).models(grid.name, corner)[0]
            needs.append(bytes_to_keep(model, max(spec.totals)))
    return max(needs)


def require_memory(spec: Spec) -> None:
    require_memory_for(kept_bytes(spec))


def cases(spec: Spec) -> Iterator[Case]:
    """Instance by instance, so that each one's plans are built once.

    The instances come in strides across the grid, so that the first ones predict the time left.
    """
    variants, axes, size = _variants(spec), spec.instance.axes, spec.instance.size
    family = replace(spec.instance, axes={})
    stride = next(
        step for step in itertools.count(round(0.618 * size)) if math.gcd(step, size) == 1
    )
    for i in range(size):
        places = np.unravel_index(i * stride % size, [1, *map(len, axes.values())])[1:]
        instance = {name: axes[name][place] for name, place in zip(axes, places, strict=True)}
        for truth, episodes in itertools.product(spec.truths(instance), spec.totals):
            problem = episodes, spec.checkpoints, spec.seed, truth, spec.planning, family, instance
            yield from (Case(*problem, *variant) for variant in variants)


def count_runs(spec: Spec) -> int:
    return spec.seeds * spec.problems * sum(len(prefixes) for _, _, prefixes in _variants(spec))


def missing_runs(
    spec: Spec, shard: tuple[int, int], *settled: IdSet
) -> Iterator[tuple[Case, Longs, np.ndarray]]:
    """Each case's seeds with work left in this shard, and which prefixes each of them lacks."""
    index, shards = shard
    for case in cases(spec):
        seeds = np.arange((index - 1 - case.stream_key) % shards, spec.seeds, shards)
        ids = case.run_ids(seeds)
        lacking = np.ones(ids.shape, np.bool_)
        for known in settled:
            lacking &= ~known.has(ids)
        if lacking.any():
            yield case, seeds[lacking.any(axis=1)], lacking[lacking.any(axis=1)]
