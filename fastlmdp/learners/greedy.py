"""Greedy maximum likelihood, which never explores on purpose.

    1  D = ∅
    2  for k = 1 … K:
    3      θ^k = the model with the highest likelihood of D
    4      play the best informed policy of θ^k, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
"""

import numpy as np

from ..inference.knowledge import Knowledge, likeliest, no_knowledge
from ..kernels.jit import Floats, Longs, learner_loop
from ..parameters import FailureChance, NonNegative
from ..traits import Traits
from .account import ESTIMATE
from .learner import SET_AND_ESTIMATE, Learner
from .menu import Menu, plan_menu
from .run import Run
from .world import World, diagnose, hold_length, new_world, next_round, play, until_done


@learner_loop
def _loop(world: World, knowledge: Knowledge, menu: Menu, batch: float, played: Longs) -> None:
    while next_round(world, knowledge, menu):  # line 2, after adding the last round to D
        theta = likeliest(knowledge)  # line 3
        length = hold_length(batch, played[theta])
        played[theta] += play(world, menu, menu.best[theta], length)  # line 4
        diagnose(world, ESTIMATE, theta)


def greedy(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    menu, played = plan_menu(run.truth, informed=True), np.zeros(len(run.models), np.int64)
    world = new_world(run)
    for _ in until_done(world):
        _loop(world, knowledge, menu, batch, played)
    return run.measures(world.account)


GREEDY = Learner(greedy, Traits(diagnostics=SET_AND_ESTIMATE))
