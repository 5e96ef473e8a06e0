"""All that a learner is given: a class, a number of episodes and randomness, but not the truth.

If the class is a *box* of real unknowns, `models` is the current *list*, a finite sample from it.
"""

from collections.abc import Callable

import numpy as np

from ..evidence.box_list import BoxList
from ..evidence.likelihoods import Likelihoods, no_likelihoods
from ..families.box import Box
from ..fitting.blank import Blank
from ..kernels.jit import Ints, Words
from ..model.lmdp import LMDP, sizes_of
from ..model.model_class import ModelClass
from ..model.policy import Policy
from ..planning.plans import ClassPlans, class_plans, plan_under
from ..result_folder.columns import PER_DECADE
from ..support.errors import InputError
from ..support.interrupt import breathe
from .account import Account, checkpoints, episodes_played, new_account
from .journal import Journal
from .truth import Truth, outside_truth

_MOST_REGRET = 1e300  # a fit adds up a million of them


class Run:
    """Only the files of this folder read `_truth`, and a test holds that."""

    def __init__(
        self, truth: Truth, episodes: int, order: Ints, rng: Words, per_decade: int = PER_DECADE,
        box: Box | None = None,
    ) -> None:  # fmt: skip
        self._truth, self.models, self.planning = truth, truth.models, truth.planning
        self.sizes = sizes_of(truth.model)  # with M, which the paper's learners know
        self.order = order  # the seed's order of the models, which breaks ties
        self.episodes, self.rng = episodes, rng
        self.checkpoints = checkpoints(episodes, per_decade)
        self.account: Account | None = None  # until a `World` opens it
        self.box = box  # if there is one, boxes.py gives the run one list after another
        self.box_list: BoxList | None = None
        # What a plug-in has played on the last list, of the policies that it added itself.
        self.counts_of_added: Callable[[], dict[bytes, int]] = dict
        self.keeps_journal = False  # only a replay does
        self.journal: Journal | None = None
        self.holds_draws: Callable[[], bool] = lambda: False  # random proposals cap rounds near √n
        self.undrawn: Callable[[], int] = lambda: 0  # of the episodes that have been charged

    @property
    def played(self) -> int:
        return episodes_played(self.account) if self.account else 0

    @property
    def drawn(self) -> int:
        return self.played - self.undrawn()

    def generator(self) -> np.random.Generator:
        """For a learner's own draws in Python. It is seeded by `rng`, which does not move."""
        return np.random.default_rng([*self.rng, 0])

    def likelihoods(
        self, delta: float = 0.05, order: Ints | None = None, samples: bool = False
    ) -> Likelihoods:
        """New likelihoods for the class. On a box they begin with the episodes so far."""
        order = self.order if order is None else order
        found = no_likelihoods(self.models, order, self.episodes, delta)
        if self.box_list:  # if the learner `samples` from a posterior, lists are drawn to suit that
            self.box_list.share_with(found, samples)
        return found

    def take_list(self, models: ModelClass) -> None:
        """Go on with other models, and the same truth."""
        self._truth = truth = outside_truth(models, self._truth.model, self.planning)
        self.models = truth.models
        if self.journal:
            self.journal.move_to(truth)

    def blank(self, contexts: int | None = None, sees_contexts: bool = False) -> Blank:
        """The sizes and rewards, for a learner that fits a model. `contexts` is M by default."""
        return Blank(self._truth.model, contexts, sees_contexts)

    def plans(self, informed: bool) -> ClassPlans:
        """The best policy of each model of the class, which all runs share."""
        return class_plans(self.models, informed, self.planning)

    def plan_for(self, model: LMDP) -> Policy:
        """The informed plan of a learner's own model."""
        # With `often`, a note on the node budget is the same for every model, and so comes once.
        return plan_under(model, True, self.planning, often=True).policy

    def open_account(self, logs: int = 0) -> Account:
        if self.account and self.box_list:  # the learner begins anew, and the run goes on
            return self.account
        truth = self._truth
        # The rows of `vectors` after the first len(target) are the mean rewards.
        largest = float(np.abs(truth.model.vectors[len(self.models.layout.target) :]).max())
        if largest * truth.model.horizon * self.episodes > _MOST_REGRET:
            raise InputError(
                f"with rewards of {largest:.3g}, the regret of {self.episodes:,} episodes can "
                "overflow. Scale the rewards down"
            )
        self.account = new_account(self.checkpoints, truth, logs)
        self.journal = Journal(truth, self.account) if self.keeps_journal else None
        breathe()  # a forecast times the run from here
        return self.account


def tie_order(models: int, base_seed: int, seed: int) -> Ints:
    return np.random.default_rng([base_seed, seed, 0]).permutation(models).astype(np.int32)
