"""How a learner's rounds grow, so that a forecast can tell a run's cost from its first moment."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .account import Account
from .run import Run

Settings = Mapping[str, Any]
_FEW_EPISODES = 10_000  # with fewer distinct ones, a round costs about the same however long it is


@dataclass(frozen=True)
class Pace:
    set_by: Sequence[str] = ("batch",)  # the parameters that decide the length of a round
    # The share of the episodes so far that a round adds; 0 if a round is one episode.
    growth: Callable[[Settings], float] = lambda settings: settings["batch"]
    # The episode at which a run's rounds will end, if the learner stops exploring.
    last_round: Callable[[Account, Settings], float] = lambda account, settings: math.inf
    python_seconds: float = 0.001  # about how long a run spends outside its kernels

    def share_done(self, run: Run, settings: Settings, is_python: bool) -> float:
        """The share of its time that a run has spent, taken as the share of its rounds."""
        if run.account is None:  # it has not begun to play, so only the time so far is known
            return 1.0
        played, growth = max(run.drawn, 1), self.growth(settings)
        needed = min(run.episodes, self.last_round(run.account, settings))
        # n episodes take about log(1 + growth · n) / growth rounds. But a compiled round pays for
        # each distinct episode, so where they seldom repeat, time stays linear in n for longer.
        if seldom_repeats(run) and not is_python:
            growth /= run._truth.typical_episodes
        # A run `holds_draws` if its plug-in proposes at random, in rounds of at most 1 + √n.
        if growth and run.holds_draws():
            return min(rounds_of_draws(growth, played) / rounds_of_draws(growth, needed), 1.0)
        if growth:
            return min(math.log1p(growth * played) / math.log1p(growth * needed), 1.0)
        return min(played / needed, 1.0)


def seldom_repeats(run: Run) -> bool:
    """Whether so many episodes differ that a long round costs more than a short one."""
    return run._truth.typical_episodes > _FEW_EPISODES


def rounds_of_draws(growth: float, episodes: float) -> float:
    """About how many rounds these episodes take, if each adds 1 + min(`growth` · n, √n)."""
    turn = min(episodes, growth**-2)  # from this n on, √n is the smaller
    return math.log1p(growth * turn) / growth + 2 * (math.sqrt(episodes) - math.sqrt(turn))
