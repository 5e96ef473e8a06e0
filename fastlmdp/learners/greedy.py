"""Greedy maximum likelihood, which never explores on purpose.

    1  D = ∅
    2  for k = 1 … K:
    3      θ^k = the model with the highest likelihood of D
    4      play the best informed policy of θ^k, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
"""

from ..engine.account import ESTIMATE
from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.run import Run
from ..engine.world import World, diagnose, hold_length, next_round, play, play_plans
from ..evidence.likelihoods import Knowledge, likeliest, no_knowledge
from ..kernels.jit import Floats, Ints, Longs, learner_loop
from ..results.traits import Traits
from ..support.parameters import FailureChance, NonNegative


@learner_loop
def _loop(world: World, knowledge: Knowledge, plan_of: Ints, batch: float, played: Longs) -> None:
    while next_round(world, knowledge):  # line 2, after adding the last round to D
        theta = likeliest(knowledge)  # line 3
        length = hold_length(batch, played[theta])
        played[theta] += play(world, plan_of[theta], length)  # line 4
        diagnose(world, ESTIMATE, theta)


def greedy(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    return play_plans(run, _loop, knowledge, True, batch)


GREEDY = Learner(greedy, Traits(diagnostics=SET_AND_ESTIMATE))
