"""Explore at random, then commit.

    1  D = ∅
    2  for k = 1 … `explore`: play uniformly random actions, and add the episode to D
    3  from then on, play the best informed policy of the model with the highest likelihood of D

By default `explore` is K^(2/3), which balances the cost of exploring with that of a wrong choice.
The policy of line 2 never changes, so one round to each checkpoint is exact, and `batch` has no
effect.
"""

from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.pace import Pace
from ..engine.run import Run
from ..engine.world import World
from ..kernels.jit import Floats
from ..model.graphs import uniform_policy
from ..result_folder.traits import Traits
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
    likelihoods = run.likelihoods(delta)  # line 1
    world, uniform = World(run, likelihoods), uniform_policy(run.models.layout)
    for end in run.checkpoints.clip(max=explore):  # line 2
        if end > run.played:
            world.play_graph(uniform, end - run.played)
    # `committed` charges the rest of the run, which may be nothing, to the likeliest model's plan.
    return world.measures() if explore > run.episodes else world.committed()  # line 3


UNIFORM_COMMIT = Learner(
    uniform_commit,
    Traits(tuned=["explore"], diagnostics=[*SET_AND_ESTIMATE, "stopped_at"]),
    usual={"explore": lambda episodes: _length(None, episodes)},
    pace=Pace(
        growth=lambda settings: 1.0,
        last_round=lambda account, settings: _length(settings["explore"], account.checkpoints[-1]),
    ),
)
