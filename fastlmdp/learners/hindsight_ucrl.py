"""Optimism for a learner that is told each episode's context afterwards: a plain form of L-UCRL.

    1  N = 0, the count of each symbol, start and outcome in each context
    2  until K episodes are played:
    3      θ = the model of N, with a pseudo-count of 1
    4      add to θ's reward at (m, s, a) the bonus min(H, √(log n / N(m, s, a)))
    5      play the best informed policy of θ for 1 + ⌊γ n⌋ episodes, and add them to N

Here γ is `batch`, and n counts the episodes so far. The bonus is in units of the rewards' range.
"""

import math

import numpy as np

from ..engine.learner import Learner
from ..engine.run import Run
from ..engine.world import World
from ..kernels.jit import Floats
from ..model.edits import with_parts
from ..model.layout import step_factors
from ..model.lmdp import mean_rewards
from ..result_folder.traits import Traits
from ..support.parameters import NonNegative


def hindsight_ucrl(run: Run, batch: NonNegative = 0.25) -> Floats:
    blank = run.blank(sees_contexts=True)
    layout, counts = blank.layout, 0 * blank.ones  # line 1
    world = World(
        run,
        observe=lambda episodes: np.add(counts, blank.counts_by_context(episodes), out=counts),
        recommend=lambda: run.plan_for(blank.counted(counts)),
        hindsight=True,
    )
    while run.played < run.episodes:  # line 2
        theta = blank.counted(counts)  # line 3; it adds the pseudo-count, and knows the rewards
        # `counts` has a column for each context, and these rows are every (s, a, o, s') in order.
        outcomes = counts[step_factors(layout), : blank.contexts].T
        visits = outcomes.reshape(blank.contexts, layout.states, layout.actions, -1).sum(axis=3)
        with np.errstate(divide="ignore"):
            bonus = np.minimum(layout.horizon, np.sqrt(math.log(max(run.played, 2)) / visits))
        rewards = mean_rewards(theta) + np.ptp(blank.reward) * bonus
        theta = with_parts(theta, reward=rewards)  # line 4
        world.play(run.plan_for(theta), 1 + batch * run.played)  # line 5
    return world.measures()


HINDSIGHT_UCRL = Learner(
    hindsight_ucrl, Traits(diagnostics=["policy_gap"]), is_python=True, has_hindsight=True
)
