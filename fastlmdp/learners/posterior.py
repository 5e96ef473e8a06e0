"""Posterior sampling, from a uniform prior over the class.

    1  D = ∅
    2  for k = 1 … K:
    3      draw θ^k with a chance in proportion to its likelihood of D
    4      play the best policy of θ^k, blind or informed, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
Line 3 then divides each chance by that length, so a model's share of episodes stays its posterior.
"""

import numpy as np

from ..inference.evidence import draw_from_posterior
from ..inference.knowledge import Knowledge, no_knowledge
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
        theta = draw_from_posterior(knowledge.evidence, played, batch, world.rng)  # line 3
        length = hold_length(batch, played[theta])
        played[theta] += play(world, menu, menu.best[theta], length)  # line 4
        diagnose(world, ESTIMATE, theta)


def _posterior(run: Run, informed: bool, batch: float, delta: float) -> Floats:
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    menu, played = plan_menu(run.truth, informed), np.zeros(len(run.models), np.int64)
    world = new_world(run)
    for _ in until_done(world):
        _loop(world, knowledge, menu, batch, played)
    return run.measures(world.account, informed)


def posterior_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, False, batch, delta)


def posterior_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, True, batch, delta)


POSTERIOR_BLIND = Learner(posterior_blind, Traits(blind=True, diagnostics=SET_AND_ESTIMATE))
POSTERIOR_INFORMED = Learner(posterior_informed, Traits(diagnostics=SET_AND_ESTIMATE))
