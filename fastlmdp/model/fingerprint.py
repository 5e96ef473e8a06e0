"""A few numbers that tell whether two classes have the same models, up to rounding.

A hash would differ between processors, whose last digits do. So the sizes are hashed, and the
chances and the rewards are each added up with fixed random weights.
"""

import hashlib
import math
from typing import Any

import numpy as np

from ..kernels.jit import Floats
from .model_class import ModelClass

_ROUNDING = 2.0**-42  # of a sum's size: a thousand times the error of a last digit


def fingerprint(models: ModelClass) -> list[Any]:
    """The hash, then [sum, the difference that counts as rounding] for chances and for rewards.
    Row r of model i is pool[base[r] + variants[column[r], i]], weighed by by_model[i] * by_row[r].
    The first len(layout.target) rows are chances in each context, and the rest are mean rewards."""
    layout, (pool, base, column, variants) = models.layout, models.tables
    rng = np.random.default_rng(0)
    by_model, by_row = _weights(rng, len(models)), _weights(rng, len(base), pool.shape[1])
    # A vector of the pool gets the weights of all models that share it.
    by_variant = [np.bincount(own, by_model) for own in variants]
    # Each row comes once for each of its variants, which the place within its run then numbers.
    rows = np.repeat(np.arange(len(base)), [len(by_variant[one]) for one in column])
    vectors = pool[base[rows] + np.arange(len(rows)) - np.searchsorted(rows, rows)]
    weights = np.concatenate([by_variant[one] for one in column])[:, None] * by_row[rows]
    is_chance, size = rows < len(layout.target), math.sqrt(len(models) * len(base))
    sums = [_sum(vectors[own], weights[own], size) for own in (is_chance, ~is_chance)]
    return [_hash(models), *sums]


def _weights(rng: np.random.Generator, *shape: int) -> Floats:
    """Random weights of either sign, between 1 and 2 in size."""
    draws = 2 * rng.random(shape) - 1
    return draws + np.sign(draws)


def _sum(values: Floats, weights: Floats, size: float) -> list[float]:
    """The weighted sum, rounded to a power of two, and that power. `size` scales its error."""
    largest = float(np.abs(values).max()) or 1.0
    step = 2.0 ** round(math.log2(_ROUNDING * size) + math.log2(largest))
    return [round(float((values / step * weights).sum())) * step, step]


def _hash(models: ModelClass) -> str:
    *exact, payoffs = models.layout  # whole numbers, then rewards, which rounding may change
    members = [
        (one.contexts, one._labels.reward is None, one._labels.names) for one in models._members
    ]
    content = [np.asarray(one).tolist() for one in exact], len(payoffs), members, models.candidates
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def are_alike(first: list[Any] | None, second: list[Any] | None) -> bool:
    """For two lists of fingerprints. None stands for classes that have none."""
    if first is None or second is None or len(first) != len(second):
        return first == second
    return all(
        own[0] == other[0] and abs(total - others_total) <= max(step, others_step)
        for own, other in zip(first, second, strict=True)
        for (total, step), (others_total, others_step) in zip(own[1:], other[1:], strict=True)
    )
