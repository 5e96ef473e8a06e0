"""Rounds of a policy that has too many histories for a graph, and so has no exact value.

It is played step by step, and its regret is estimated from the episodes themselves. Each gets a
*score*, whose mean is the policy's value. A *path* is an episode as one row of numbers.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..kernels.jit import Ints
from ..model.playing import played
from ..model.policy import as_policy
from ..planning.simulation import Scorer
from .account import REGRET_ERROR, Account, charge_and_report
from .run import Run

_POLICIES_KEPT = 256


class ScoredRounds:
    def __init__(self, run: Run, account: Account) -> None:
        # A score can beat the optimum by chance.
        self._run, self._account = run, account._replace(least_gap=-math.inf)
        self._scorer = Scorer(run._truth.model, run.planning.discount)
        error = np.nan_to_num(account.latest[REGRET_ERROR])  # on a box, that of the earlier lists
        self._last_score, self._variance = account.best, float(error) ** 2
        self._recent: dict[int, tuple[Any, float]] = {}  # policies by id, with their last scores

    def play(self, policy: Any, count: int) -> Iterator[Ints]:
        """Charge a round, and give the paths of its episodes in portions."""
        run, account, end = self._run, self._account, self._run.played + count
        # The diagnostics of a checkpoint at `end` are left to the caller, hence `end - 1` below.
        for _, paths in played(run._truth.model, as_policy(policy), count, run.rng):
            inside = account.checkpoints - run.played  # each checkpoint needs its own sum of scores
            cuts = inside[(inside > 0) & (inside < len(paths))]
            for scores, own in zip(
                np.split(self._scorer.scores(paths), cuts), np.split(paths, cuts), strict=True
            ):
                if run.journal:
                    # Each symbol's part of the value of an agent that is told the context.
                    told = self._scorer.clairvoyant
                    run.journal.add_scored(policy, own, told.sum() - scores, told)
                account.latest[REGRET_ERROR] = self._error_after(policy, scores)
                charge_and_report(account, float(scores.mean()), len(scores), end - 1)
            yield paths

    def _error_after(self, policy: Any, scores: np.ndarray) -> float:
        """The standard error of the regret so far, with these scores added."""
        # Half the squared difference of a policy's successive scores estimates a score's variance,
        # even if each round is one episode. A new policy is compared with the latest score of any.
        before = self._recent.pop(id(policy), (policy, self._last_score))[1]
        self._variance += float((np.diff(scores, prepend=before) ** 2).sum()) / 2
        self._last_score = float(scores[-1])
        self._recent[id(policy)] = policy, self._last_score
        if len(self._recent) > _POLICIES_KEPT:
            del self._recent[next(iter(self._recent))]
        return math.sqrt(self._variance)
