"""The world of a learner written in Python: it plays any kind of policy, and gives the episodes."""

import math
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Floats
from ..model.episodes import Episodes, draw_by_context, draw_counts, draw_each, episodes_of
from ..model.layout import MOST_NUMBERS
from ..model.playing import TooManyHistories, is_stepwise, played, written
from ..model.policy import Bound, Policy
from ..notes import note
from ..planning.evaluation import exact_value, value_of
from ..planning.simulation import Scorer
from .account import (
    BONUS,
    POLICY_GAP,
    REGRET_ERROR,
    STOPPED_AT,
    charge_from_python,
    episodes_played,
    forked,
)
from .run import Run

_MOST_HISTORIES = 50_000  # of a policy that is evaluated anew in each round
_POLICIES_KEPT = 256
_STEPS_AT_ONCE = 1 << 20


class Referee:
    def __init__(
        self,
        run: Run,
        recommend: Callable[[], Any] | None = None,
        logs: Callable[[], list[float]] = list,
        hindsight: bool = False,
        blind: bool = False,
    ) -> None:
        """`recommend` and `logs` are called at checkpoints. `hindsight` gives episodes contexts."""
        self._recommend, self._logs, self._hindsight, self._blind = (
            recommend,
            logs,
            hindsight,
            blind,
        )
        self._run, self._model, self.account = run, run.truth.model, run.open_account()
        self._logged: list[list[float]] = []  # for each checkpoint so far
        self._values: weakref.WeakKeyDictionary[Policy, float] = weakref.WeakKeyDictionary()
        self._last_score: float | None = None  # until a policy has had to be scored
        self._recent: dict[int, tuple[Any, float]] = {}  # policies by id, with their last scores
        self._variance = 0.0

    @property
    def played(self) -> int:
        return episodes_played(self.account)

    @property
    def measures(self) -> Floats:
        """Of a finished run, with its logs after them."""
        return np.hstack([self.account.measures, self._logged])

    def committed_to(self, policy: Policy) -> Floats:
        """The measures of a run that plays this from now on. The world is left as it is."""
        account, truth = forked(self.account), self._run.truth
        later = np.searchsorted(account.checkpoints, self.played)
        value = exact_value(self._model, policy, truth.planning.discount)
        charge_from_python(account, value, self._run.episodes - self.played)
        known = account.latest[BONUS], self.played, truth.gap(value, informed=True)
        account.measures[later:, [BONUS, STOPPED_AT, POLICY_GAP]] = known
        return account.measures

    def play(self, policy: Any, length: float) -> Iterator[Episodes]:
        """Charge a round, and give its episodes: at once if they fit, and else in portions."""
        model, bound, count = self._model, None, int(min(length, self._run.episodes - self.played))
        # Once one policy was too large, listing the next one's histories would be in vain too.
        if self._last_score is None or not is_stepwise(policy, model.layout):
            with suppress(TooManyHistories):
                bound = written(policy, model.layout, model.vectors, _MOST_HISTORIES)
        # The checkpoints inside a round show what was known when it began.
        self._report(self.played + count - 1)
        yield from (
            self._scored(policy, count) if bound is None else self._exact(policy, bound, count)
        )
        self._report(self.played)

    def _report(self, through: int) -> None:
        first, marks = len(self._logged), self.account.checkpoints
        if first == len(marks) or marks[first] > through:
            return
        end = int(np.searchsorted(marks, through, side="right"))
        self._logged += [self._logs()] * (end - first)
        if self._recommend is None:
            return
        truth = self._run.truth
        try:
            value = exact_value(self._model, self._recommend(), truth.planning.discount)
            self.account.measures[first:end, POLICY_GAP] = truth.gap(value, not self._blind)
        except TooManyHistories:
            self._recommend = None
            note("a recommended policy has too many histories to evaluate, so policy_gap is null")

    def _exact(self, policy: Any, bound: Bound, count: int) -> Iterator[Episodes]:
        model, truth, rng = self._model, self._run.truth, self._run.rng
        value = self._values.get(policy) if isinstance(policy, Policy) else None
        if value is None:
            value = value_of(model, bound, truth.planning.discount)
        if isinstance(policy, Policy):
            self._values[policy] = value
        portion = max(_STEPS_AT_ONCE // model.horizon, 1)
        most = (
            MOST_NUMBERS // (4 * model.horizon + 8) if truth.planning.tolerance is None else portion
        )
        if count <= most or truth.typical_episodes <= most:
            self._charge(value, count, exact=True)
            yield (draw_by_context if self._hindsight else draw_counts)(model, bound, count, rng)
            return
        for low in range(0, count, portion):
            breathe()
            self._charge(value, size := min(portion, count - low), exact=True)
            yield (draw_by_context if self._hindsight else draw_each)(model, bound, size, rng)

    def _scored(self, policy: Any, count: int) -> Iterator[Episodes]:
        marks = self.account.checkpoints
        for contexts, paths in played(self._model, policy, count, self._run.rng):
            inside = marks - self.played
            for scores in np.split(
                self._scorer.scores(paths), inside[(inside > 0) & (inside < len(paths))]
            ):
                # Differences within a policy show the noise, even if each round is one episode.
                before = self.account.best if self._last_score is None else self._last_score
                before = self._recent.pop(id(policy), (policy, before))[1]
                self._variance += float((np.diff(scores, prepend=before) ** 2).sum()) / 2
                self._last_score = float(scores[-1])
                self._recent[id(policy)] = policy, self._last_score
                if len(self._recent) > _POLICIES_KEPT:
                    del self._recent[next(iter(self._recent))]
                self._charge(float(scores.mean()), len(scores), exact=False)
            yield episodes_of(self._model, paths, contexts=contexts if self._hindsight else None)

    def _charge(self, value: float, count: int, exact: bool) -> None:
        account, first = self.account, self.account.counts["charged"][0]
        charge_from_python(
            account if exact else account._replace(least_gap=-math.inf), value, count
        )
        account.measures[first : account.counts["charged"][0], BONUS] = account.latest[BONUS]
        if self._last_score is not None:
            account.measures[first : account.counts["charged"][0], REGRET_ERROR] = math.sqrt(
                self._variance
            )

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._model, self._run.truth.planning.discount)
