"""The policies that a learner chooses among. They are numbered apart from the models."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Ints
from ..kernels.tables import Automaton
from ..model.graphs import PolicyGraph

ONLY_POLICY = 0  # of a menu of one


class Menu(NamedTuple):
    policies: Automaton
    roots: Ints  # (policies,)
    is_fixed: bool  # no policy is rewritten between rounds, so the world may keep what it learns


def menu_of_one(policy: PolicyGraph) -> Menu:
    """The learner may rewrite this policy between rounds."""
    return Menu(policy.automaton, np.array([policy.root], np.int32), is_fixed=False)
