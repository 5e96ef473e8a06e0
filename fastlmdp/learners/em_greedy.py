"""Greedy play on a model that is fitted by EM. It needs no list, and never explores on purpose.

    1  D = ∅
    2  until K episodes are played:
    3      θ = the model that EM fits to D
    4      play the best informed policy of θ for 1 + ⌊γ n⌋ episodes, and add them to D

Here γ is `batch`, and n counts the episodes so far.
"""

from ..engine.learner import Learner
from ..engine.python_world import PythonWorld
from ..engine.run import Run
from ..inference.fitting import Fitted
from ..kernels.jit import Floats
from ..parameters import Count, NonNegative
from ..traits import Traits


def em_greedy(run: Run, batch: NonNegative = 0.25, fitted_contexts: Count | None = None) -> Floats:
    knowledge = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
    world = PythonWorld(run, recommend=lambda: run.plan_for(knowledge.estimate()))
    while run.played < run.episodes:  # line 2
        theta = knowledge.refit()  # line 3
        for episodes in world.play(run.plan_for(theta), 1 + batch * run.played):  # line 4
            knowledge.add(episodes)
    return world.measures


EM_GREEDY = Learner(
    em_greedy, Traits(diagnostics=["policy_gap"]), is_python=True, keeps_episodes=True
)
