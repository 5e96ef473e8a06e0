"""The true model of a run, with the exact values that all runs on it share."""

import numpy as np

from ..kernels.jit import Floats
from ..model import layout as layouts
from ..model.edits import with_common_payoffs
from ..model.lmdp import LMDP, with_tables
from ..model.model_class import ModelClass
from ..model.payoffs import differ
from ..planning.evaluation import evaluate
from ..planning.exact import class_plans, member_plan, plan


class Truth:
    """`model` is on the layout of `models`, and `index` is its place there, or -1."""

    def __init__(self, models: ModelClass, model: LMDP, index: int) -> None:
        self.models, self.model, self.index = models, model, index
        self.best, self.best_blind = self._optimum(informed=True), self._optimum(informed=False)
        self._plan_values: dict[bool, Floats] = {}
        self._single_values: dict[int, float] = {}

    def _optimum(self, informed: bool) -> float:
        if self.index < 0:
            return plan(self.model, informed=informed).value
        return member_plan(self.models, self.index, informed).value

    def plan_values(self, informed: bool) -> Floats:
        """The true value of each policy of `class_plans`; NaN until a run needs it."""
        policies = len(class_plans(self.models, informed).roots)
        return self._plan_values.setdefault(informed, np.full(policies, np.nan))

    def value_of_plan(self, index: int) -> float:
        """The true value of one model's informed plan, without planning for the whole class."""
        if index not in self._single_values:
            policy = member_plan(self.models, index, informed=True).policy
            self._single_values[index] = evaluate(self.model, policy)
        return self._single_values[index]


def member_truth(models: ModelClass, index: int) -> Truth:
    return models.truths.get(index, lambda: Truth(models, models.aligned(index), index))


def draw_truth(models: ModelClass, base_seed: int, seed: int) -> int:
    point = np.random.default_rng([base_seed, seed, 1]).random()
    return models.candidates[int(point * len(models.candidates))]


def outside_truth(models: ModelClass, model: LMDP) -> Truth:
    """The truth with its class, both on a layout that has the outcomes of either."""
    layouts.require_same_sizes("truth", model.layout, "the class", models.layout)
    if differ(models.layout.payoffs, model.layout.payoffs):
        model, *members = with_common_payoffs([model, *models])
        models = ModelClass(members)
    layout = layouts.union([models.layout, model.layout])
    width = max(model.vectors.shape[1], models.tables.pool.shape[1])

    def widened(one: LMDP) -> LMDP:
        return with_tables(one, layout, layouts.embed(one.vectors, one.layout, layout, width))

    models, model = ModelClass(map(widened, models)), widened(model)
    equal = (i for i in range(len(models)) if np.array_equal(models.vectors_of(i), model.vectors))
    return Truth(models, model, next(equal, -1))
