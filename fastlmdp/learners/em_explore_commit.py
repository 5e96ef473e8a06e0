"""The paper's Algorithm 2 with no class of models. Of explore_commit.py's lines, three differ:

     4  if D has grown by the share `batch`, θ^k = the model that EM fits to D
     7  play π^k for 1 + ⌊`nats` / E[Σ bonus²]⌋ episodes
    11  fit a model to D, and play its best informed policy to the end of the run

`stop` is ε_pe, where None means 10 / K^(1/3), and `ridge` is λ0. `fitted_contexts` is M by default.
Line 5 lists every belief that a policy can reach, so only line 11 follows a planning tolerance.
"""

from collections.abc import Sequence

from ..engine.account import BONUS
from ..engine.learner import Learner
from ..engine.run import Run
from ..engine.world import World
from ..fitting.refitting import Fitted
from ..kernels.jit import Floats
from ..model.episodes import Episodes
from ..planning.bonus import BonusPlanner
from ..result_folder.traits import Traits
from ..support.parameters import Count, NonNegative, Positive
from .explore_commit import EXPLORE_COMMIT, threshold


def _play_stops(
    run: Run, stops: Sequence[float | None], fitted_contexts: int | None, ridge: float, nats: float,
    batch: float,
) -> list[Floats]:  # fmt: skip
    """The run's measures for each of `stops`. A lower one goes on where a higher one stopped."""
    fitted = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
    planner, fitted_at = BonusPlanner(fitted.refit(), ridge, fitted.episodes), run.played

    def observe(episodes: Episodes) -> None:  # line 9
        fitted.add(episodes)
        planner.add(episodes)

    world = World(run, observe=observe, recommend=lambda: run.plan_for(fitted.estimate()))
    found, thresholds = {}, [threshold(stop, run.episodes) for stop in stops]
    for stop in sorted(thresholds, reverse=True):
        while run.played < run.episodes:  # line 2
            if run.played > (1 + batch) * fitted_at:  # line 4
                planner, fitted_at = (
                    BonusPlanner(fitted.refit(), ridge, fitted.episodes),
                    run.played,
                )
            # `bonus` is the policy's expected sum of bonuses, and `squares` that of their squares.
            policy, bonus, squares = planner.best()  # line 5
            world.diagnose(BONUS, bonus)
            if bonus <= stop:  # line 6
                break
            world.play(policy, 1 + nats / max(squares, 1e-300))  # line 7
        found[stop] = (
            world.committed() if run.played < run.episodes else world.measures()
        )  # line 11
    return [found[stop] for stop in thresholds]


def em_explore_commit(
    run: Run,
    fitted_contexts: Count | None = None,
    stop: NonNegative | None = None,
    ridge: Positive = 1e-3,
    nats: Positive = 4.0,
    batch: NonNegative = 0.25,
) -> Floats:
    return _play_stops(run, [stop], fitted_contexts, ridge, nats, batch)[0]


EM_EXPLORE_COMMIT = Learner(
    em_explore_commit,
    Traits(tuned=["stop"], prefix_axis="stop", diagnostics=["bonus", "stopped_at", "policy_gap"]),
    play_prefixes=_play_stops,
    usual=EXPLORE_COMMIT.usual,
    is_python=True,
    pace=EXPLORE_COMMIT.pace,
)
