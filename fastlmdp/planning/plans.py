"""Plans for one model and for a whole class, exact or within a tolerance."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.tables import Automaton
from ..model.graphs import PolicyGraph, joined
from ..model.lmdp import LMDP, require_model
from ..model.model_class import ModelClass
from ..model.policy import GraphPolicy
from ..support.errors import TooLargeError
from ..support.notes import note
from ..support.parameters import typed
from .bounded import BoundedPlanner
from .evaluation import exact_value
from .exact import Planner
from .settings import EXACT, NODE_BUDGET, Planning
from .whole_class import each_to_plan, plan_all

_QUICK_NODES = 1_000_000  # an exact plan within so many nodes takes less time than bounds do


@dataclass(frozen=True)
class Plan:
    value: float  # of the policy, exactly
    policy: GraphPolicy
    upper: float  # no policy has a higher value

    def __repr__(self) -> str:
        upper = f", upper={self.upper:.6g}" if self.upper > self.value else ""
        return f"Plan(value={self.value:.6g}{upper}, policy={self.policy})"


def plan(
    model: LMDP,
    *,
    informed: bool,
    discount: float = 1.0,
    node_budget: float = NODE_BUDGET,
    tolerance: float | None = None,
) -> Plan:
    """The best history-dependent policy of a model.

    Parameters
    ----------
    model : LMDP
    informed : bool
        Whether the policy sees the symbol. If not, it is blind.
    discount : float
        Of the reward at each later step.
    node_budget : float
        The limit on the work. Exact planning is refused past it.
    tolerance : float, optional
        Stop once (upper - value) / abs(upper) is this small, which reaches long horizons. If the
        budget runs out first, a note says so, and the bounds still hold.

    Returns
    -------
    Plan
        With its `policy`, that policy's exact `value`, and `upper`, which no value exceeds.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.hard_family(16)[0]
    >>> [round(fl.plan(model, informed=informed).value, 5) for informed in (True, False)]
    [0.53125, 0.0625]
    """
    require_model(model)
    settings = {"tolerance": tolerance, "discount": discount, "node_budget": node_budget}
    return plan_under(
        model, typed("informed", informed, bool), Planning.checked(settings, prefix="")
    )


def plan_under(model: LMDP, informed: bool, planning: Planning, often: bool = False) -> Plan:
    """`plan`, with checked settings. If `often`, the note omits the gap: equal notes show once."""
    if planning.tolerance is None:
        return _exact_plan(model, informed, planning.discount, planning.node_budget)
    with suppress(TooLargeError):
        nodes = min(planning.node_budget, _QUICK_NODES)
        return _exact_plan(model, informed, planning.discount, nodes)
    planner = BoundedPlanner(model, informed, planning.discount)
    if not planner.solve(planning.tolerance, planning.node_budget):
        gap = "a wider gap" if often else f"a gap of {planner.gap:.2g}"
        note(
            f"planning is past its budget of {planning.node_budget:,} nodes, with {gap} in place "
            f"of {planning.tolerance:g}. Its bounds hold. To narrow them, raise the node budget."
        )
    policy = GraphPolicy(model.layout, planner.policy(), model)
    value = exact_value(model, policy, planning.discount)
    return Plan(value, policy, max(planner.upper, value))


def _exact_plan(model: LMDP, informed: bool, discount: float, node_budget: int) -> Plan:
    planner = Planner(model.layout, model.vectors.shape[1], discount, node_budget)
    planner.begin(model.vectors)
    root = planner.solve(informed)
    policy = GraphPolicy(model.layout, PolicyGraph(planner.finished(), root), model)
    value = exact_value(model, policy, discount)
    return Plan(value, policy, value)


def member_plan(models: ModelClass, index: int, informed: bool, planning: Planning) -> Plan:
    """The plan of one model, with outcomes numbered as in the whole class. It is cached."""
    return models.single_plans.get(
        (index, informed, planning), lambda: plan_under(models.aligned(index), informed, planning)
    )


class ClassPlans(NamedTuple):
    automaton: Automaton
    roots: Ints  # (policies,): the distinct roots in `automaton`
    best: Ints  # (models,): each one's policy, as an index into `roots`
    values: Floats  # (models,): that policy's value in the model itself


def class_plans(models: ModelClass, informed: bool, planning: Planning = EXACT) -> ClassPlans:
    """The best policy of every model. It is computed once and kept on the class."""

    def build() -> ClassPlans:
        if planning.tolerance is None:
            automaton, (roots,), values = plan_all(  # in it, equal policies have one root
                models.layout, models.tables, [informed], planning
            )
        else:
            plans = [member_plan(models, i, informed, planning) for i in each_to_plan(len(models))]
            automaton, roots = joined([one.policy.graph(models.layout) for one in plans])
            values = np.array([one.value for one in plans])
        distinct, best = np.unique(roots, return_inverse=True)
        return ClassPlans(automaton, distinct, best.astype(np.int32), values)

    return models.derived.get(("plans", informed, planning), build)
