"""The world of a loop in Python: it plays any kind of policy, and gives the episodes themselves."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..kernels.jit import Floats
from ..kernels.random import stream
from ..model.drawing import draw_counts, draw_each
from ..model.episodes import Episodes
from ..model.graphs import PolicyGraph, TooManyHistories
from ..model.hindsight import with_contexts
from ..model.layout import MOST_NUMBERS
from ..model.paths import episodes_of
from ..model.playing import played
from ..model.policy import GraphPolicy, Policy, as_policy
from ..planning.evaluation import value_of
from ..planning.simulation import Scorer
from ..results.columns import MEASURES
from ..support.interrupt import breathe
from ..support.notes import note
from .account import POLICY_GAP, REGRET_ERROR, charge_and_report, forked, hold_to_the_end
from .run import Run

_MOST_HISTORIES = 50_000  # of a policy that is evaluated anew in each round
_POLICIES_KEPT = 256
STEPS_AT_ONCE = 1 << 20


class PythonWorld:
    def __init__(
        self, run: Run, recommend: Callable[[], Any] | None = None,
        logs: Sequence[Callable[[], float]] = (), hindsight: bool = False, blind: bool = False,
    ) -> None:  # fmt: skip
        """`recommend` and `logs` are called at checkpoints. `hindsight` gives episodes contexts."""
        self._recommend, self._logs, self._blind = recommend, logs, blind
        # Contexts have random numbers of their own, so that being told them moves no episode.
        self.context_rng = stream(np.random.SeedSequence([*run.rng, 2])) if hindsight else None
        self._run, self._truth, self._account = run, run._truth, run.open_account(len(logs))
        self._values: weakref.WeakKeyDictionary[Policy, float] = weakref.WeakKeyDictionary()
        self._last_score: float | None = None  # until a policy has had to be scored
        self._recent: dict[int, tuple[Any, float]] = {}  # policies by id, with their last scores
        self._variance, self._round_end = 0.0, 0
        self.before_asking: Callable[[], None] = lambda: None

    @property
    def asks_learner(self) -> bool:
        return bool(self._recommend or self._logs)

    @property
    def measures(self) -> Floats:
        """Of a finished run, with its logs after them."""
        return self._account.measures

    def diagnose(self, measure: int, value: float) -> None:
        """Set a diagnostic, for the checkpoints from now on."""
        self._account.latest[measure] = value

    def committed_to(self, policy: Policy) -> Floats:
        """The measures of a run that plays this from now on. The world is left as it is."""
        account, value = forked(self._account), self._truth.value_of(policy)
        account.latest[POLICY_GAP] = self._truth.gap(value, informed=True)
        hold_to_the_end(account, value)
        if journal := self._run.journal:
            journal.begin(
                policy.graph(self._run.models.layout, self._truth.model.vectors),
                value,
                lambda: policy._planned_in,
            )
        return account.measures

    def play(self, given: Any, length: float) -> Iterator[Episodes]:
        """Charge a round, and give its episodes: at once if they fit, and else in portions."""
        model, policy, graph = self._truth.model, as_policy(given), None
        count = int(min(length, self._run.episodes - self._run.played))
        # Once one policy was too large, listing the next one's histories would be in vain too.
        if self._last_score is None or not policy.is_stepwise:
            with suppress(TooManyHistories):
                graph = policy.graph(model.layout, model.vectors, _MOST_HISTORIES)
        self._round_end = end = self._run.played + count
        self._ask_learner(end - 1)  # the checkpoints inside a round show what was known before it
        drawn = self._scored(given, count) if graph is None else self._exact(policy, graph, count)
        if self.context_rng is not None:
            drawn = map(partial(with_contexts, model, rng=self.context_rng), drawn)
        yield from drawn
        self.report(end)

    def report(self, through: int) -> None:
        """Give the learner's logs to the checkpoints that are charged, up to that episode."""
        if self._ask_learner(through):
            charge_and_report(self._account, 0.0, 0, through)

    def _ask_learner(self, through: int) -> bool:
        """For its logs and its recommendation, if a checkpoint up to that episode needs them."""
        account, truth = self._account, self._truth
        reported = account.counts["reported"][0]
        if reported == len(account.checkpoints) or account.checkpoints[reported] > through:
            return False
        self.before_asking()
        account.latest[len(MEASURES) :] = [log() for log in self._logs]
        try:
            value = truth.value_of(as_policy(self._recommend())) if self._recommend else math.nan
        except TooManyHistories:
            self._recommend, value = None, math.nan
            note("a recommended policy has too many histories to evaluate, so policy_gap is null")
        account.latest[POLICY_GAP] = truth.gap(value, not self._blind)
        return True

    def _exact(self, policy: Policy, graph: PolicyGraph, count: int) -> Iterator[Episodes]:
        model, planning, rng = self._truth.model, self._run.planning, self._run.rng
        if (value := self._values.get(policy)) is None:
            value = value_of(model, graph, planning.discount)
        if isinstance(policy, GraphPolicy):  # the other kinds may change between rounds
            self._values[policy] = value
        if self._run.journal:
            self._run.journal.begin(graph, value, lambda: policy._planned_in)
        portion = max(STEPS_AT_ONCE // model.horizon, 1)
        most = MOST_NUMBERS // (4 * model.horizon + 8) if planning.tolerance is None else portion
        if count <= most or self._truth.typical_episodes <= most:
            charge_and_report(self._account, value, count, self._round_end - 1)
            yield draw_counts(model, graph, count, rng)
            return
        for low in range(0, count, portion):
            breathe()
            size = min(portion, count - low)
            charge_and_report(self._account, value, size, self._round_end - 1)
            yield draw_each(model, graph, size, rng)

    def _scored(self, policy: Any, count: int) -> Iterator[Episodes]:
        """Regret is estimated from the episodes. A score can beat the optimum by chance."""
        model, account = self._truth.model, self._account._replace(least_gap=-math.inf)
        for _, paths in played(model, as_policy(policy), count, self._run.rng):
            inside = account.checkpoints - self._run.played
            cuts = inside[(inside > 0) & (inside < len(paths))]
            for scores, own in zip(
                np.split(self._scorer.scores(paths), cuts), np.split(paths, cuts), strict=True
            ):
                if journal := self._run.journal:
                    told = self._scorer.clairvoyant
                    journal.add_scored(policy, own, told.sum() - scores, told)
                # Differences within a policy show the noise, even if each round is one episode.
                before = account.best if self._last_score is None else self._last_score
                before = self._recent.pop(id(policy), (policy, before))[1]
                self._variance += float((np.diff(scores, prepend=before) ** 2).sum()) / 2
                self._last_score = float(scores[-1])
                self._recent[id(policy)] = policy, self._last_score
                if len(self._recent) > _POLICIES_KEPT:
                    del self._recent[next(iter(self._recent))]
                account.latest[REGRET_ERROR] = math.sqrt(self._variance)
                charge_and_report(account, float(scores.mean()), len(scores), self._round_end - 1)
            yield episodes_of(model, paths)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self._truth.model, self._run.planning.discount)
