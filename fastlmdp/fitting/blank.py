"""A model's sizes and rewards, without its probabilities: what a learner with no candidates knows.

A *factor* is a symbol, a start state or an outcome (s, a, o, s'), and the layout numbers them. A
*guess* θ has a row for each factor and a column for each context, padded to a multiple of WIDE. Its
start rows hold prior × start. Hidden rewards have the shape (M, S, A), and visible ones (O,).
"""

import math

import numpy as np

from ..kernels.jit import Floats
from ..kernels.simd import WIDE
from ..model import layout as layouts
from ..model.episodes import Episodes
from ..model.lmdp import LMDP, Outcomes, sparse_model
from ..model.paths import paths_of
from ..support.errors import InputError
from .em import Problem, normalised


def require_learnable_rewards(like: LMDP, contexts: int, sees_contexts: bool) -> None:
    if like.reward.ndim > 1 and not (sees_contexts and contexts == like.contexts):
        raise InputError(
            "with hidden rewards, episodes cannot say which context pays what. Make the "
            f"rewards visible, or give each episode's context, of the model's {like.contexts}"
        )


class Blank:
    """`contexts` is how many to fit, or None for as many as `like` has. All outcomes may occur."""

    def __init__(self, like: LMDP, contexts: int | None, sees_contexts: bool) -> None:
        self.contexts, self.reward = contexts or like.contexts, like.reward
        require_learnable_rewards(like, self.contexts, sees_contexts)
        self._shape = (like.states, like.actions, like.observations, like.states)
        width = -(-self.contexts // WIDE) * WIDE
        size = 8 * math.prod(self._shape) * width  # numbers: EM holds several tables like θ
        layouts.require_room("The fit", size, "Use fewer states, observations or contexts.")
        self._outcomes = np.arange(math.prod(self._shape))
        sizes = {name: getattr(like.layout, name) for name in (*layouts.SIZES, "payoffs")}
        self.layout = layouts.layout_of(self._outcomes, **sizes)
        self.ones = np.ones((len(self.layout.target), width))  # shaped like θ

    def problem(self, episodes: Episodes) -> Problem:
        """These episodes as EM's input, with a pseudo-count of 1 for each factor and context."""
        paths, weights = paths_of(episodes, self.layout), episodes.counts.astype(float)
        return Problem(self.layout, self.contexts, paths, episodes.lengths, weights, self.ones)

    def random_guess(self, rng: np.random.Generator) -> Floats:
        return normalised(self.layout, self.contexts, rng.exponential(size=self.ones.shape))

    def counts_by_context(self, episodes: Episodes) -> Floats:
        """How often each factor came in each context, for episodes that carry theirs."""
        problem, contexts = self.problem(episodes), np.asarray(episodes.contexts)
        places = problem.paths.astype(np.int64) * self.ones.shape[1] + contexts[:, None]
        weights = np.repeat(problem.weights, places.shape[1])
        counts = np.bincount(places.ravel(), weights, self.ones.size)
        return counts.astype(float).reshape(self.ones.shape)

    def counted(self, counts: Floats) -> LMDP:
        """The model of these counts, with a pseudo-count of 1 for each factor and context."""
        return self.model(normalised(self.layout, self.contexts, counts + 1))

    def model(self, theta: Floats) -> LMDP:
        layout, theta = self.layout, theta[:, : self.contexts]
        starts = theta[layouts.start_factors(layout)].T
        prior, side = starts.sum(axis=1), theta[layouts.symbol_factors(layout)]
        outcomes = Outcomes(self._shape, self._outcomes, theta[layouts.step_factors(layout)])
        by_value = len(layout.payoffs) > 0  # whether observations are known by what they pay
        return sparse_model(
            prior, side, starts / prior[:, None], outcomes, self.reward, layout.horizon, by_value
        )
