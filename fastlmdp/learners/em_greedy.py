"""Greedy play on a model that is fitted by EM. It needs no class, and explores only at random.

    1  D = ∅
    2  until K episodes are played:
    3      θ = the model that EM fits to D
    4      play the best informed policy of θ for 1 + ⌊γ n⌋ episodes, and add them to D

Here γ is `batch`, and n counts the episodes so far. A round that ends at episode n begins with
uniformly random play, until ⌊`forced` · √(A n)⌋ episodes of the run have been random or it is over.
The fit has `fitted_contexts` contexts, or the true M by default.
"""

import math

import numpy as np

from ..engine.learner import Learner
from ..engine.run import Run
from ..engine.world import World
from ..fitting.refitting import Fitted
from ..kernels.jit import Floats
from ..model.lmdp import LMDP
from ..result_folder.traits import Traits
from ..support.parameters import Count, NonNegative


class Forcing:
    """Rounds of a model's best policy, with random play first. `_random` counts those episodes."""

    def __init__(self, run: Run, world: World, forced: float) -> None:
        self._run, self._world, self._forced, self._random = run, world, forced, 0

    def play(self, theta: LMDP, length: float) -> None:
        """`length` may be a fraction, or reach past the run's end. It is at least 1."""
        run, shape = self._run, (theta.horizon, theta.states, theta.actions)
        count = int(min(length, run.episodes - run.played))
        due = self._forced * math.sqrt(theta.actions * (run.played + count))
        if random := int(min(due - self._random, count)):
            self._random += random
            self._world.play(np.full(shape, 1 / theta.actions), random)
        if count > random:
            self._world.play(run.plan_for(theta), count - random)


def em_greedy(
    run: Run,
    batch: NonNegative = 0.25,
    fitted_contexts: Count | None = None,
    forced: NonNegative = 1.0,
) -> Floats:
    fitted = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
    world = World(run, observe=fitted.add, recommend=lambda: run.plan_for(fitted.estimate()))
    rounds = Forcing(run, world, forced)
    while run.played < run.episodes:  # line 2
        theta = fitted.refit()  # line 3
        rounds.play(theta, 1 + batch * run.played)  # line 4
    return world.measures()


EM_GREEDY = Learner(
    em_greedy, Traits(diagnostics=["policy_gap"]), is_python=True, keeps_episodes=True
)
