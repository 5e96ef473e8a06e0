"""What a learner is started with: a truth in a class, a number of episodes, and randomness."""

from dataclasses import dataclass, field

import numpy as np

from ..kernels.jit import Ints, Words
from ..model.model_class import ModelClass
from .account import Account, new_account
from .truth import Truth


@dataclass
class Run:
    truth: Truth
    episodes: int
    order: Ints  # the seed's order of the models, which breaks ties
    rng: Words
    account: Account | None = field(default=None, init=False)  # None while it is still planning

    @property
    def models(self) -> ModelClass:
        return self.truth.models

    def open_account(self) -> Account:
        truth = self.truth
        self.account = new_account(self.episodes, truth.best, truth.best_blind, truth.index)
        return self.account


def tie_order(models: int, base_seed: int, seed: int) -> Ints:
    return np.random.default_rng([base_seed, seed, 0]).permutation(models).astype(np.int32)
