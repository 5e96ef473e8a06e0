"""The paper's Algorithm 2 with no list: θ^k is fitted by EM. explore_commit.py has the bonus.

    1  D = ∅
    2  until K episodes are played:
    3      if D has grown by the share `batch`, θ = the model that EM fits to D
    4      π = the blind policy with the highest expected bonus Ṽ in θ
    5      if Ṽ ≤ `stop`: break
    6      play π for 1 + ⌊`nats` / E[Σ bonus²]⌋ episodes, and add them to D
    7  fit a model to D, and play its best informed policy to the end of the run

Line 4 lists every belief that a policy can reach, so only line 7 follows a planning tolerance.
"""

from collections.abc import Sequence

from ..inference.fitting import Fitted
from ..kernels.jit import Floats
from ..parameters import Count, NonNegative, Positive
from ..planning.bonus import BonusPlanner
from ..traits import Traits
from .account import BONUS
from .explore_commit import EXPLORE_COMMIT
from .learner import Learner
from .referee import Referee
from .run import Run


def _explore_then_commit(
    run: Run, stops: Sequence[float], fitted_contexts: int | None, ridge: float, nats: float,
    batch: float,
) -> list[Floats]:  # fmt: skip
    """The measures for each of `stops`. A lower one explores on from where a higher one stopped."""
    knowledge = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
    world = Referee(run, recommend=lambda: run.plan_for(knowledge.estimate()))
    measures, fitted_at, planner = {}, 0, BonusPlanner(knowledge.refit(), ridge)
    for stop in sorted(set(stops), reverse=True):
        while world.played < run.episodes:  # line 2
            if world.played > (1 + batch) * fitted_at:  # line 3
                fitted_at, planner = world.played, BonusPlanner(knowledge.refit(), ridge)
                planner.add(knowledge.episodes)
            policy, bonus, squares = planner.best()  # line 4
            world.account.latest[BONUS] = bonus
            if bonus <= stop:  # line 5
                break
            for episodes in world.play(policy, 1 + nats / max(squares, 1e-300)):  # line 6
                knowledge.add(episodes)
                planner.add(episodes)
        measures[stop] = world.account.measures
        if world.played < run.episodes:  # line 7
            measures[stop] = world.committed_to(run.plan_for(knowledge.estimate()))
    return [measures[stop] for stop in stops]


def em_explore_commit(
    run: Run,
    fitted_contexts: Count | None = None,
    stop: NonNegative = 0.1,
    ridge: Positive = 1e-3,
    nats: Positive = 4.0,
    batch: NonNegative = 0.25,
) -> Floats:
    return _explore_then_commit(run, [stop], fitted_contexts, ridge, nats, batch)[0]


EM_EXPLORE_COMMIT = Learner(
    em_explore_commit,
    Traits(tuned=["stop"], prefix_axis="stop", diagnostics=["bonus", "stopped_at", "policy_gap"]),
    play_prefixes=_explore_then_commit,
    is_python=True,
    paced_by=EXPLORE_COMMIT.paced_by,
    growth=EXPLORE_COMMIT.growth,
    last_round=EXPLORE_COMMIT.last_round,
)
