"""The true model of a run, with the exact values that all runs on it share.

A *plan* is a model's best policy. A *layout* numbers the outcomes that models can have, and a
model's `vectors` has a row of chances for each, with a column for each context and some padding.
A layout's *payoffs* are its observations' rewards, if those are known by what they pay.
"""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..kernels.formulas import gap
from ..kernels.jit import Floats, Longs
from ..model import layout as layouts
from ..model.drawing import sample
from ..model.edits import with_common_payoffs
from ..model.likelihood import log_likelihood
from ..model.lmdp import LMDP, with_tables
from ..model.model_class import ModelClass
from ..model.payoffs import differ
from ..model.policy import Policy
from ..planning.evaluation import exact_value
from ..planning.plans import member_plan, plan_under
from ..planning.settings import Planning
from ..support.parameters import MOST_EPISODES


class Truth:
    """`model` is on the layout of `models`, and `index` is its place there, or -1."""

    def __init__(self, models: ModelClass, model: LMDP, index: int, planning: Planning) -> None:
        self.models, self.model, self.index, self.planning = models, model, index, planning
        plans = [
            member_plan(models, index, informed, planning)
            if index >= 0
            else plan_under(model, informed, planning)
            for informed in (True, False)
        ]
        self.best, self.best_blind, self.policy = plans[0].value, plans[1].value, plans[0].policy
        widest = max(one.upper - one.value for one in plans)  # how far an optimum may lie above
        self.optimum_gap = math.nan if planning.tolerance is None else widest
        self._plan_values: dict[bool, Floats] = {}
        self._single_values: dict[tuple[int, bool], float] = {}
        self._plan_gaps: dict[bool, dict[int, float]] = {True: {}, False: {}}

    def plan_values(self, informed: bool, count: int) -> Floats:
        """The true value of each of the class's `count` plans; NaN until a run writes it in."""
        return self._plan_values.setdefault(informed, np.full(count, np.nan))

    def value_of_plan(self, index: int, informed: bool) -> float:
        """The true value of one model's plan, without planning for the whole class."""
        if (index, informed) not in self._single_values:
            policy = member_plan(self.models, index, informed, self.planning).policy
            self._single_values[index, informed] = self.value_of(policy)
        return self._single_values[index, informed]

    def gaps_of_plans(self, indices: Longs, informed: bool) -> list[float]:
        """What each of these models' plans loses in an episode."""
        known, wanted = self._plan_gaps[informed], indices.tolist()
        for index in set(wanted).difference(known):
            known[index] = self.gap(self.value_of_plan(index, informed), informed)
        return [known[index] for index in wanted]

    def value_of(self, policy: Policy) -> float:
        return exact_value(self.model, policy, self.planning.discount)

    def gap(self, value: Any, informed: bool) -> Any:
        """What a policy of this value loses in an episode, against the best one of its kind."""
        return gap(self.best if informed else self.best_blind, value)

    @cached_property
    def typical_episodes(self) -> float:
        """About how many distinct episodes the best policy has: e to their entropy."""
        episodes = sample(self.model, self.policy, 256, seed=0)  # a row for each episode
        entropy = -log_likelihood(self.model, episodes)[0] / len(episodes)
        return math.exp(min(entropy, math.log(MOST_EPISODES)))


def member_truth(models: ModelClass, index: int, planning: Planning) -> Truth:
    return models.truths.get(
        (index, planning), lambda: Truth(models, models.aligned(index), index, planning)
    )


def draw_truth(models: ModelClass, base_seed: int, seed: int) -> int:
    """One of `candidates`, the range of the models that may be drawn as the truth."""
    point = np.random.default_rng([base_seed, seed, 1]).random()
    return models.candidates[int(point * len(models.candidates))]


def outside_truth(models: ModelClass, model: LMDP, planning: Planning) -> Truth:
    """The truth with its class, both on a layout that has the outcomes of either."""
    layouts.require_same_sizes("truth", model.layout, "the class", models.layout)
    if differ(models.layout.payoffs, model.layout.payoffs):  # they number their rewards differently
        model, *members = with_common_payoffs([model, *models])
        models = ModelClass(members)
    layout = layouts.union([models.layout, model.layout])
    width = max(model.vectors.shape[1], models.tables.pool.shape[1])  # `pool` has the class's rows

    def widened(one: LMDP) -> LMDP:
        return with_tables(one, layout, layouts.embed(one.vectors, one.layout, layout, width))

    if width > models.tables.pool.shape[1] or not layouts.same_layout(layout, models.layout):
        key = ("widened", width, layouts.outcomes_of(layout).tobytes(), layout.payoffs.tobytes())
        models = models.derived.get(key, partial(ModelClass, map(widened, models)))
    model = widened(model)
    return Truth(models, model, models.index_of(model.vectors), planning)
