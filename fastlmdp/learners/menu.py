"""The policies that a learner chooses among. They are numbered apart from the models."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.tables import Automaton
from ..model.policy import Bound
from ..planning.evaluation import Frontier, new_frontier
from .truth import Truth

ONLY_POLICY = 0  # of a menu of one


class Menu(NamedTuple):
    policies: Automaton
    roots: Ints  # (policies,)
    best: Ints  # (models,): the policy that is each model's plan; empty if the menu has no plans
    values: Floats  # (policies,): in the truth, for the world to fill; NaN until first played
    frontier: Frontier  # room to work out a value


def plan_menu(truth: Truth, informed: bool) -> Menu:
    """Each model's best policy."""
    plans = truth.plans(informed)
    frontier = new_frontier(plans.automaton, truth.model.vectors.shape[1])
    return Menu(plans.automaton, plans.roots, plans.best, truth.plan_values(informed), frontier)


def menu_of_one(truth: Truth, policy: Bound, like: Menu | None = None) -> Menu:
    """`like` is an earlier menu, whose room is used again if it fits."""
    if like and like.policies is policy.automaton:
        frontier = like.frontier
    else:
        frontier = new_frontier(policy.automaton, truth.model.vectors.shape[1])
    roots, best = np.array([policy.root], np.int32), np.empty(0, np.int32)
    return Menu(policy.automaton, roots, best, np.full(1, np.nan), frontier)
