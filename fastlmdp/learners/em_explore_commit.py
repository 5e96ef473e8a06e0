"""The paper's Algorithm 2 with no list. explore_commit.py has its lines, and these three differ:

     4  if D has grown by the share `batch`, θ^k = the model that EM fits to D
     7  play π^k for 1 + ⌊`nats` / E[Σ bonus²]⌋ episodes
    11  fit a model to D, and play its best informed policy to the end of the run

Line 5 lists every belief that a policy can reach, so only line 11 follows a planning tolerance.
"""

from collections.abc import Sequence
from typing import Any

from ..engine.account import BONUS
from ..engine.learner import Learner
from ..engine.python_world import PythonWorld
from ..engine.run import Run
from ..fitting.refitting import Fitted
from ..kernels.jit import Floats
from ..planning.bonus import BonusPlanner
from ..results.traits import Traits
from ..support.parameters import Count, NonNegative, Positive
from .explore_commit import EXPLORE_COMMIT, explore, explore_then_commit, threshold


class _FittingExplorer:
    def __init__(
        self, run: Run, fitted_contexts: int | None, ridge: float, nats: float, batch: float
    ) -> None:
        self._run, self._ridge, self._nats, self._batch = run, ridge, nats, batch
        self._knowledge = Fitted(run.blank(fitted_contexts), run.generator())  # line 1
        self._world = PythonWorld(run, recommend=self._best_informed)
        self.adopt_theta()

    def _best_informed(self) -> Any:
        return self._run.plan_for(self._knowledge.estimate())

    def adopt_theta(self) -> None:
        self._fitted_at = self._run.played
        self._planner = BonusPlanner(self._knowledge.refit(), self._ridge)
        self._planner.add(self._knowledge.episodes)

    def _has_episodes_left(self) -> bool:
        return self._run.played < self._run.episodes

    def _needs_new_theta(self) -> bool:
        return self._run.played > (1 + self._batch) * self._fitted_at

    def _best_bonus(self) -> float:
        self._policy, bonus, self._squares = self._planner.best()
        self._world.diagnose(BONUS, bonus)
        return bonus

    def _play_best(self) -> bool:
        """Lines 7 and 9."""
        for episodes in self._world.play(self._policy, 1 + self._nats / max(self._squares, 1e-300)):
            self._knowledge.add(episodes)
            self._planner.add(episodes)
        return True

    def explore(self, stop: float) -> int:
        own = _FittingExplorer
        steps = own._has_episodes_left, own._needs_new_theta, own._best_bonus, own._play_best
        return explore.py_func(self, stop, *steps)  # type: ignore[attr-defined]

    def measures(self, commits: bool) -> Floats:
        return self._world.committed_to(self._best_informed()) if commits else self._world.measures


def _play_stops(run: Run, stops: Sequence[float | None], **settings: Any) -> list[Floats]:
    thresholds = [threshold(stop, run.episodes) for stop in stops]
    return explore_then_commit(_FittingExplorer(run, **settings), thresholds)


def em_explore_commit(
    run: Run,
    fitted_contexts: Count | None = None,
    stop: NonNegative | None = None,
    ridge: Positive = 1e-3,
    nats: Positive = 4.0,
    batch: NonNegative = 0.25,
) -> Floats:
    pace = {"nats": nats, "batch": batch}
    return _play_stops(run, [stop], fitted_contexts=fitted_contexts, ridge=ridge, **pace)[0]


EM_EXPLORE_COMMIT = Learner(
    em_explore_commit,
    Traits(tuned=["stop"], prefix_axis="stop", diagnostics=["bonus", "stopped_at", "policy_gap"]),
    play_prefixes=_play_stops,
    is_python=True,
    paced_by=EXPLORE_COMMIT.paced_by,
    growth=EXPLORE_COMMIT.growth,
    last_round=EXPLORE_COMMIT.last_round,
)
