"""The posterior over a finite class, from a uniform prior."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints
from .evidence import Evidence

# Either share would come to far less than one of a run's 1e14 episodes.
_CERTAIN = 1e-30  # with less weight than this on all other models, the leader is taken as true
_NEGLIGIBLE = 1e-24  # a model with less of the others' weight than this is left out


class Posterior(NamedTuple):
    """The leader stands apart, since 1 - `lead` rounds to 0 while the doubt still matters."""

    leader: int  # the likeliest model
    lead: float  # its weight
    others: Ints
    weights: Floats  # beside `others`
    rest: float  # their sum

    def draw_others(self, count: int, rng: np.random.Generator) -> Ints:
        """Models drawn by weight, without the leader. There are none once it is certain."""
        if not self.rest:
            return self.others
        return rng.choice(self.others, count, p=self.weights / self.rest)


def leader_of(evidence: Evidence) -> int:
    return int(evidence.order[evidence.scores.take(evidence.order).argmax()])


def posterior_of(evidence: Evidence) -> Posterior:
    leader = leader_of(evidence)
    odds = np.exp(evidence.scores - evidence.scores[leader])
    odds[leader] = 0.0
    rest = odds.sum()
    others = np.flatnonzero(odds > (_NEGLIGIBLE * rest if rest > _CERTAIN else np.inf))
    weights = odds[others] / (1 + rest)
    return Posterior(leader, 1 / (1 + rest), others.astype(np.int32), weights, float(weights.sum()))
