"""What a learner is started with: a truth in a class, a number of episodes, and randomness."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..columns import PER_DECADE
from ..errors import InputError
from ..inference.blank import Blank
from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Words
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass
from ..model.policy import Policy
from ..planning.plans import plan_under
from .account import POLICY_GAP, Account, checkpoints, episodes_played, new_account
from .truth import Truth

_MOST_REGRET = 1e300  # a fit adds up a million of them


@dataclass
class Run:
    truth: Truth
    episodes: int
    order: Ints  # the seed's order of the models, which breaks ties
    rng: Words
    per_decade: int = PER_DECADE  # checkpoints
    account: Account | None = field(default=None, init=False)  # None while it is still planning
    undrawn: Callable[[], int] = field(default_factory=lambda: int, init=False)  # of those charged

    @property
    def models(self) -> ModelClass:
        return self.truth.models

    @property
    def drawn(self) -> int:
        """The episodes so far."""
        return episodes_played(self.account) - self.undrawn() if self.account else 0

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
        marks = checkpoints(self.episodes, self.per_decade)
        self.account = new_account(
            marks, truth.best, truth.best_blind, truth.optimum_gap, truth.index
        )
        breathe()  # a forecast times the run from here
        return self.account

    def measures(self, account: Account, informed: bool = True) -> Floats:
        """Of a finished run with a list, which recommends the plan of its likeliest model."""
        account.measures[:, POLICY_GAP] = self.truth.gaps_of_plans(account.likeliest, informed)
        return account.measures


def tie_order(models: int, base_seed: int, seed: int) -> Ints:
    return np.random.default_rng([base_seed, seed, 0]).permutation(models).astype(np.int32)
