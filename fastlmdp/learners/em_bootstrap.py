"""Posterior sampling with no class of models, by a weighted bootstrap of EM.

    1  D = ∅
    2  until K episodes are played:
    3      fit a model to D by EM
    4      weigh each distinct trajectory by a draw from Gamma(its count / `temperature`), draw the
           pseudo-counts from Exp(1), and fit θ to those, starting from line 3's model
    5      play the best informed policy of θ for 1 + ⌊γ n⌋ episodes, and add them to D

Here γ is `batch`, and n counts the episodes so far. A `temperature` above 1 widens the draws. Even
so, a run could stay with a wrong policy for good. So it is `forced` to play some episodes at
random, as in em_greedy.py. The fit has `fitted_contexts` contexts, or the true M by default.
"""

from ..engine.learner import Learner
from ..engine.run import Run
from ..engine.world import World
from ..fitting.refitting import Fitted
from ..kernels.jit import Floats
from ..result_folder.traits import Traits
from ..support.parameters import Count, NonNegative, Positive
from .em_greedy import Forcing


def em_bootstrap(
    run: Run,
    batch: NonNegative = 0.25,
    fitted_contexts: Count | None = None,
    temperature: Positive = 4.0,
    forced: NonNegative = 1.0,
) -> Floats:
    fitted = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
    world = World(run, observe=fitted.add, recommend=lambda: run.plan_for(fitted.estimate()))
    rounds = Forcing(run, world, forced)
    while run.played < run.episodes:  # line 2
        fitted.refit()  # line 3
        theta = fitted.resampled(temperature)  # line 4
        rounds.play(theta, 1 + batch * run.played)  # line 5
    return world.measures()


EM_BOOTSTRAP = Learner(
    em_bootstrap, Traits(diagnostics=["policy_gap"]), is_python=True, keeps_episodes=True
)
