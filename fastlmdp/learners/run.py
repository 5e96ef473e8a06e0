"""What a learner is started with: a truth in a class, a number of episodes, and randomness."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..inference.blank import Blank
from ..kernels.jit import Ints, Words
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass
from ..model.policy import Policy
from ..planning.plans import plan_under
from .account import Account, new_account
from .truth import Truth

_MOST_REGRET = 1e300  # a fit adds up a million of them


@dataclass
class Run:
    truth: Truth
    episodes: int
    order: Ints  # the seed's order of the models, which breaks ties
    rng: Words
    account: Account | None = field(default=None, init=False)  # None while it is still planning
    undrawn: Callable[[], int] = field(default=lambda: 0, init=False)  # of the episodes charged

    @property
    def models(self) -> ModelClass:
        return self.truth.models

    def generator(self) -> np.random.Generator:
        """For a learner's own draws in Python."""
        return np.random.default_rng([*self.rng, 0])

    def blank(self, contexts: int | None = None, sees_contexts: bool = False) -> Blank:
        """The problem's sizes and rewards, for a learner with no list."""
        return Blank(self.truth.model, contexts, sees_contexts)

    def plan_for(self, model: LMDP) -> Policy:
        """The informed plan of a learner's own model, under the run's planning."""
        return plan_under(model, True, self.truth.planning, often=True).policy

    def open_account(self) -> Account:
        truth, rewards = self.truth, self.truth.model.vectors[len(self.models.layout.target) :]
        largest = float(np.abs(rewards).max())
        if largest * truth.model.horizon * self.episodes > _MOST_REGRET:
            raise InputError(
                f"with rewards of {largest:.3g}, the regret of {self.episodes:,} episodes can "
                "overflow. Scale the rewards down"
            )
        self.account = new_account(
            self.episodes, truth.best, truth.best_blind, truth.optimum_gap, truth.index
        )
        return self.account


def tie_order(models: int, base_seed: int, seed: int) -> Ints:
    return np.random.default_rng([base_seed, seed, 0]).permutation(models).astype(np.int32)
