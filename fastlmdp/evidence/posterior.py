"""The posterior over a finite class, from a uniform prior."""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, kernel
from .scores import Evidence

# Either of the next two shares would come to far less than one of a run's 1e14 episodes.
_CERTAIN = 1e-30  # with less weight than this on all other models, the leader is taken as true
_NEGLIGIBLE = 1e-24  # a model with less of the others' weight than this is left out
_NARROW = 1 / 8  # of the class; so few models are quicker picked out than passed over
_BLOCK = 1024


class Posterior(NamedTuple):
    """The leader stands apart, since 1 - `lead` rounds to 0 while the doubt still matters."""

    leader: int  # the likeliest model
    lead: float  # its weight
    weights: Floats  # (models,): of the others, so the leader has 0 here
    rest: float  # their sum, which is exactly 0 once the leader is taken as true
    few: Longs | None = None  # the others that have any weight, or None while they are many

    def draw_others(self, count: int, rng: np.random.Generator) -> Ints:
        """Models drawn by weight, without the leader. There are none once it is certain."""
        if not self.rest:
            return np.empty(0, np.int32)
        # First a block, then a model in it, which saves a running sum over the whole class.
        starts = np.arange(0, len(self.weights), _BLOCK)
        starts = starts[_draw(np.add.reduceat(self.weights, starts), rng.random(count))]
        within = [_draw(self.weights[start : start + _BLOCK], rng.random()) for start in starts]
        return (starts + within).astype(np.int32)


def _draw(weights: Floats, fractions: Floats | float) -> Longs:
    sums = weights.cumsum()  # each fraction, from [0, 1), picks an index by weight
    return (sums / sums[-1]).searchsorted(fractions, side="right")


def leader_of(evidence: Evidence) -> int:
    """The model with the highest score (log-likelihood). A tie goes to the most preferred."""
    best = np.flatnonzero(evidence.scores == evidence.scores.max())
    return int(best[evidence.rank[best].argmin()])  # rank 0 is the most preferred


@kernel
def _exponentiate(values: Floats) -> None:
    """NumPy's exp rounds differently with AVX-512, and a last digit can decide between probes."""
    for i in range(len(values)):
        values[i] = math.exp(values[i])


def posterior_of(evidence: Evidence) -> Posterior:
    leader = leader_of(evidence)
    odds = evidence.scores[: len(evidence.order)] - evidence.scores[leader]  # without the padding
    _exponentiate(odds)
    odds[leader] = 0.0
    rest = float(odds.sum())
    negligible = odds <= (_NEGLIGIBLE * rest if rest > _CERTAIN else np.inf)
    odds[negligible] = 0.0
    odds *= (lead := 1 / (1 + rest))
    is_narrow = len(odds) - np.count_nonzero(negligible) < _NARROW * len(odds)
    few = np.flatnonzero(odds) if is_narrow else None
    return Posterior(leader, lead, odds, rest * lead * (rest > _CERTAIN), few)
