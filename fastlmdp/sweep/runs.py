"""The runs of a spec. A run's id and random stream come from its content, never its position."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.jit import Longs, Words
from ..model.files import ModelFile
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
class Cell:
    """The runs of one learner on one instance: every seed, and every value of `stop`."""

    episodes: int
    root: int
    truth: int | None
    family: str
    instance: dict[str, Any]
    learner: str
    settings: dict[str, Any]  # without `stop`
    stops: tuple[Any, ...]  # (None,) for a learner that has none

    @cached_property
    def stream_key(self) -> int:
        """It ignores `stop`: runs that differ only in it are prefixes of one another."""
        return digest(
            self.episodes,
            self.root,
            self.truth,
            self.family,
            self.instance,
            self.learner,
            self.settings,
        )

    def run_ids(self, seeds: Longs) -> Words:
        """(seeds, stops)."""
        key = self.stream_key
        bases = np.array([digest(key, stop) % 2**64 for stop in self.stops], np.uint64)
        mixed = bases + seeds.astype(np.uint64)[:, None] * np.uint64(0x9E3779B97F4A7C15)
        return mixed ^ (mixed >> np.uint64(31))

    def parameters(self, stop: Any) -> dict[str, Any]:
        return self.settings if stop is None else self.settings | {"stop": stop}

    def describe(self, seed: int, stops: list[Any]) -> str:
        stop = stops[0] if len(stops) == 1 else stops
        values = self.instance | self.parameters(stop)
        shown = ", ".join(
            f"{name}={label(value)}" for name, value in values.items() if value is not None
        )
        return f"{self.learner}, seed={seed} ({shown})"


def _variants(spec: Spec) -> list[tuple[str, dict[str, Any], tuple[Any, ...]]]:
    """Each learner's settings with their stops. Runs that two tables share count once."""
    merged: dict[int, tuple[str, dict[str, Any], dict[Any, None]]] = {}
    for grid in spec.learners:
        for settings in grid.points(name for name in grid.axes if name != "stop"):
            stops = merged.setdefault(digest(grid.name, settings), (grid.name, settings, {}))[2]
            stops.update(dict.fromkeys(grid.axes.get("stop", [None])))
    return [(name, settings, tuple(stops)) for name, settings, stops in merged.values()]


def cells(spec: Spec) -> Iterator[Cell]:
    """Instance by instance, so that each one's plans are built once.

    The instances come in strides across the grid, so that the first ones predict the time left.
    """
    variants, axes, size = _variants(spec), spec.instance.axes, spec.instance.size
    stride = next(
        step for step in itertools.count(round(0.618 * size)) if math.gcd(step, size) == 1
    )
    for i in range(size):
        places = np.unravel_index(i * stride % size, [1, *map(len, axes.values())])[1:]
        instance = {name: axes[name][place] for name, place in zip(axes, places, strict=True)}
        for variant in variants:
            yield Cell(spec.episodes, spec.seed, spec.truth, spec.instance.name, instance, *variant)


def count_runs(spec: Spec) -> int:
    return spec.seeds * spec.instance.size * sum(len(stops) for _, _, stops in _variants(spec))


def missing_runs(
    spec: Spec, shard: tuple[int, int], *settled: IdSet
) -> Iterator[tuple[Cell, Longs, np.ndarray]]:
    """Each cell's seeds with work left in this shard, and which stops each of them lacks."""
    index, shards = shard
    for cell in cells(spec):
        seeds = np.arange((index - 1 - cell.stream_key) % shards, spec.seeds, shards)
        ids = cell.run_ids(seeds)
        lacking = np.ones(ids.shape, np.bool_)
        for known in settled:
            lacking &= ~known.has(ids)
        if lacking.any():
            yield cell, seeds[lacking.any(axis=1)], lacking[lacking.any(axis=1)]
