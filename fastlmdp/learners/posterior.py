"""Posterior sampling, from a uniform prior over the class.

    1  D = ∅
    2  for k = 1 … K:
    3      draw θ^k with a chance in proportion to its likelihood of D
    4      play the best policy of θ^k, blind or informed, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
Line 3 then divides each chance by that length, so a model's share of episodes stays its posterior.
"""

from ..engine.account import ESTIMATE
from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.run import Run
from ..engine.world import World, diagnose, hold_length, next_round, play, play_plans, random_words
from ..evidence.likelihoods import Knowledge, no_knowledge
from ..evidence.scores import draw_from_posterior
from ..kernels.jit import Floats, Ints, Longs, learner_loop
from ..results.traits import Traits
from ..support.parameters import FailureChance, NonNegative


@learner_loop
def _loop(world: World, knowledge: Knowledge, plan_of: Ints, batch: float, played: Longs) -> None:
    while next_round(world, knowledge):  # line 2, after adding the last round to D
        theta = draw_from_posterior(
            knowledge.evidence, played, batch, random_words(world)
        )  # line 3
        length = hold_length(batch, played[theta])
        played[theta] += play(world, plan_of[theta], length)  # line 4
        diagnose(world, ESTIMATE, theta)


def _posterior(run: Run, informed: bool, batch: float, delta: float) -> Floats:
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    return play_plans(run, _loop, knowledge, informed, batch)


def posterior_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, False, batch, delta)


def posterior_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, True, batch, delta)


POSTERIOR_BLIND = Learner(posterior_blind, Traits(blind=True, diagnostics=SET_AND_ESTIMATE))
POSTERIOR_INFORMED = Learner(posterior_informed, Traits(diagnostics=SET_AND_ESTIMATE))
