"""Explore at random, then commit.

    1  D = ∅
    2  for k = 1 … `explore`: play uniformly random actions, and add the episode to D
    3  from then on, play the best informed policy of the model with the highest likelihood of D

The policy of line 2 never changes, so one round to each checkpoint is exact, and `batch` has no
effect.
"""

from ..inference.knowledge import Knowledge, no_knowledge
from ..kernels.jit import Floats, learner_loop
from ..model.policy import uniform_policy
from ..parameters import EpisodeCount, FailureChance, NonNegative
from ..traits import Traits
from .commit import commit
from .learner import SET_AND_ESTIMATE, Learner
from .menu import ONLY_POLICY, Menu, menu_of_one
from .run import Run
from .world import World, episode, new_world, next_round, play, until_done


@learner_loop
def _loop(world: World, knowledge: Knowledge, menu: Menu, explore: int) -> None:
    while next_round(world, knowledge, menu) and episode(world) < explore:  # line 2
        checkpoint = world.account.checkpoints[world.account.counts[0].charged]
        play(world, menu, ONLY_POLICY, float(min(checkpoint, explore) - episode(world)))


def uniform_commit(
    run: Run, explore: EpisodeCount = 1000, batch: NonNegative = 0.0, delta: FailureChance = 0.05
) -> Floats:
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    menu, world = menu_of_one(run.truth, uniform_policy(run.models.layout)), new_world(run)
    for _ in until_done(world):
        _loop(world, knowledge, menu, explore)
    if explore > run.episodes:
        return run.measures(world.account)
    return commit(run, world, knowledge)  # line 3


UNIFORM_COMMIT = Learner(
    uniform_commit,
    Traits(tuned=["explore"], diagnostics=[*SET_AND_ESTIMATE, "stopped_at"]),
    growth=lambda settings: 1.0,
    last_round=lambda account, settings: settings["explore"],
)
