"""Explore at random, then commit.

    1  D = ∅
    2  for k = 1 … `explore`: play uniformly random actions, and add the episode to D
    3  from then on, play the best informed policy of the model with the highest likelihood of D

By default `explore` is K^(2/3), which balances the cost of exploring with that of a wrong choice.
The policy of line 2 never changes, so one round to each checkpoint is exact, and `batch` has no
effect.
"""

from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.menu import menu_of_one
from ..engine.run import Run
from ..engine.world import committed, measures, new_world, play_and_learn
from ..evidence.likelihoods import no_knowledge
from ..kernels.jit import Floats
from ..model.graphs import uniform_policy
from ..results.traits import Traits
from ..support.parameters import EpisodeCount, FailureChance, NonNegative


def _length(explore: int | None, episodes: int) -> int:
    return round(episodes ** (2 / 3)) if explore is None else explore


def uniform_commit(
    run: Run,
    explore: EpisodeCount | None = None,
    batch: NonNegative = 0.0,
    delta: FailureChance = 0.05,
) -> Floats:
    explore = _length(explore, run.episodes)
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    world = new_world(run, menu_of_one(uniform_policy(run.models.layout)))
    for end in run.checkpoints.clip(max=explore):  # line 2
        if end > run.played:
            play_and_learn(world, knowledge, end - run.played)
    if explore > run.episodes:
        return measures(run, world)
    return committed(run, world, knowledge)  # line 3


UNIFORM_COMMIT = Learner(
    uniform_commit,
    Traits(tuned=["explore"], diagnostics=[*SET_AND_ESTIMATE, "stopped_at"]),
    growth=lambda settings: 1.0,
    last_round=lambda account, settings: _length(settings["explore"], account.checkpoints[-1]),
)
