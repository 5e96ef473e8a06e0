"""What a learner plays in. The world holds the truth, and drives the loop of rounds.py.

A learner in Python calls `play` for each round. A compiled one is connected once, and then `go_on`
plays its rounds until it asks for Python.

A *plan* is a model's best policy, and a *menu* numbers the policies that may be proposed. A *path*
is an episode as H + 2 numbers, and a *history* is a path without the first, the symbol. On a *box*
of real unknowns, the class is a finite *list* from it, which is replaced once it is spent.
"""

import math
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..evidence.class_index import indexed
from ..evidence.histories import doubled, listed, no_histories
from ..evidence.kinds import new_kinds
from ..evidence.likelihoods import Likelihoods, add_paths, no_likelihoods
from ..kernels.calls import InPlace, Method
from ..kernels.jit import Floats, Ints, Records
from ..kernels.random import stream
from ..model.episodes import Episodes, unchecked
from ..model.graphs import NO_POLICY, PolicyGraph, TooManyHistories
from ..model.hindsight import with_contexts
from ..model.paths import episodes_of, paths_of
from ..model.policy import GraphPolicy, Policy, as_policy
from ..model.walk import new_walk, undrawn
from ..planning.evaluation import new_frontier
from ..planning.plans import member_plan
from ..result_folder.columns import MEASURES
from ..support.errors import InputError
from ..support.interrupt import breathe
from ..support.notes import note
from . import rounds
from .account import ESTIMATE, POLICY_GAP, Account, charge_and_report, forked, hold_to_the_end
from .rows import first_rows, new_rows, new_writer
from .run import Run
from .scoring import ScoredRounds
from .turn import ONLY_POLICY, PROPOSAL, Menu, Turn, menu_of_one

_MOST_HISTORIES = 50_000  # of a policy that is evaluated anew in each round
_SUBTREES = 2000  # that there is room for, beside one for each model
_SCORES_PER_CALL = 1 << 24


class ListIsSpent(Exception):
    """Too few models of a box's list are left. It unwinds the learner, and boxes.py catches it."""


class World:
    """The world keeps the `likelihoods` up to date, and hands the episodes to `observe`.

    At a checkpoint it calls `recommend` and the `logs`. A built-in learner with likelihoods has
    neither: its confidence set is described, and it recommends its likeliest model's plan. A
    plug-in's `progress` (its likeliest model and episode count) is kept up to date instead.

    `informed` says which plans and which optimum policy_gap refers to. With `hindsight`, episodes
    carry their contexts. A learner that `wants_histories` finds them in `rows` and `histories()`.
    """

    def __init__(
        self,
        run: Run,
        likelihoods: Likelihoods | None = None,
        *,
        menu: Menu | None = None,
        batch: float = 0.0,
        informed: bool = True,
        observe: Callable[[Episodes], Any] | None = None,
        recommend: Callable[[], Any] | None = None,
        logs: Sequence[Callable[[], float]] = (),
        hindsight: bool = False,
        progress: Records | None = None,
        wants_histories: bool = False,
    ) -> None:
        self._run, self._truth, self._informed = run, run._truth, informed
        self.recommend, self._logs, self.observe = recommend, logs, observe
        self._account = account = run.open_account(len(logs))
        model, menu = self._truth.model, menu or menu_of_one(NO_POLICY)
        # An observer and a box need whole episodes. Else only what tells the models apart is drawn.
        self._box_list = box_list = run.box_list if likelihoods else None
        is_whole = bool(observe or box_list)
        silent = None if is_whole else indexed(run.models).silent  # states at which evidence ends
        walk = new_walk(model.layout, model.sampler, silent, wants_histories and not is_whole)
        walked, run.undrawn = walk.state[0], partial(undrawn, walk)
        walked["offers_leaves"] = not is_whole
        # `kept` is the length at which all episodes are remembered: as histories, as paths, or 0.
        margin, fewest, kept = 0.0, 0, model.horizon + 1 if wants_histories else 0
        if box_list:
            (margin, fewest), kept = box_list.when_spent(), model.horizon + 2
        if run.planning.tolerance is not None:  # draw episodes singly, until they begin to repeat
            walked["most_singles"] = max(walked["most_singles"], self._truth.typical_episodes)
        self._rules = rounds.Rules(
            batch=float(batch),
            discount=float(run.planning.discount),
            keeps_likelihoods=bool(likelihoods),
            shows_progress=progress is not None,
            describes=bool(likelihoods) and progress is None,
            asks_learner=bool(recommend or logs),
            looks_ahead=wants_histories,
            keeps_journal=bool(run.journal),
            margin=margin,
            fewest=fewest,
        )
        # Contexts have random numbers of their own, so that being told them moves no episode.
        context_rng = stream(np.random.SeedSequence([*run.rng, 2])) if hindsight else run.rng
        tables = rounds.Tables(
            state=np.zeros(1, rounds.STATE),
            rules=self._rules,
            proposal=np.zeros(1, PROPOSAL),
            menu=menu,
            likelihoods=likelihoods or no_likelihoods(run.models, run.order),
            progress=np.zeros(1, rounds.PROGRESS) if progress is None else progress,
            rows=new_rows(model, bool(observe), wants_histories),
            seen=no_histories(kept),
            layout=model.layout,
            sampler=model.sampler,
            truth=self._truth.index,
            values=self._values_on(menu),
            frontier=new_frontier(menu.policies, model.vectors.shape[1]),
            walk=walk,
            kinds=new_kinds(model.horizon, _SUBTREES + len(run.models)),
            writer=new_writer(model, hindsight, context_rng),
            rng=run.rng,
            account=account,
        )
        self._tables, self._state = InPlace(tables), tables.state[0]
        self._state["journaled"], self._proposal = rounds.NOT_TOLD, tables.proposal[0]
        self._enter = rounds.play_rounds.bound_to(self._tables)
        self.turn, self.rows = Turn(tables.proposal, account.latest), tables.rows
        # Most rounds fill equally many rows, and slicing them anew would be a tenth of a round.
        self._filled_part = lru_cache(1)(partial(first_rows, self.rows, hindsight))
        # The true values of the policies that `play` has had, if they cannot change.
        self._values: weakref.WeakKeyDictionary[Policy, float] = weakref.WeakKeyDictionary()
        self._playing: Policy | None = None  # in a round of `play`
        self._scored: ScoredRounds | None = None  # until a policy has had no graph
        self.before_asking: Callable[[], None] = lambda: None  # runs before `logs` and `recommend`

    def _values_on(self, menu: Menu) -> Floats:
        """Each policy's true value, or NaN until known. Runs share those of a menu of plans."""
        if not menu.plans:
            return np.full(len(menu.roots), np.nan)
        shared, added = self._truth.plan_values(self._informed, menu.plans), len(menu.roots)
        return np.append(shared, [np.nan] * (added - menu.plans)) if added > menu.plans else shared

    def offer(self, menu: Menu) -> Floats:
        """From now on, numbers are on this menu. Gives the true values, which a learner ignores."""
        frontier, values = self._tables.fields.frontier, self._values_on(menu)
        if len(frontier.place) < len(menu.policies.first):
            self._tables.replace(frontier=new_frontier(menu.policies, frontier.weights.shape[1]))
        self._tables.replace(menu=menu, values=values)
        self._state["journaled"] = rounds.NOT_TOLD
        return values

    def connect(self, learner: InPlace, propose: Method, observe: Method | None = None) -> None:
        """A compiled learner's state, and its methods."""
        self._learner, state = learner, self._state
        state["learner"], state["propose"] = learner.address, propose.address_for(learner)
        state["observe"] = observe.address_for(learner) if observe else 0

    def go_on(self) -> int:
        """Play until the run is finished, or the learner is needed in Python. Gives the reason."""
        while True:
            breathe()
            reason = self._enter()
            if reason == rounds.TO_OBSERVE:
                self._hand_over()
            elif reason == rounds.TO_REPORT:  # a checkpoint at a round's end waits for its episodes
                self._report(self._run.played - int(self._state["is_drawing"]))
            elif reason == rounds.TO_JOURNAL:
                self._tell_journal()
            elif reason == rounds.TO_MAKE_ROOM:
                self._tables.replace(seen=doubled(self._tables.fields.seen))
            elif reason in (rounds.CONTRADICTED, rounds.TO_DRAW_A_LIST):
                raise self._end_of_list()
            elif reason != rounds.PAUSED:
                return reason

    def _end_of_list(self) -> Exception:
        """What to raise when too few models are left. A box first gets the episodes so far."""
        if not self._box_list:
            return InputError(
                f"every model in the class is impossible after {self._run.played:,} episodes: each "
                "gives probability 0 to some episode, so the truth is not in the class"
            )
        paths, counts = listed(self._tables.fields.seen)
        self._box_list.episodes.append(episodes_of(self._truth.model, paths, counts.astype(int)))
        self._with_policy_gaps(self._account)
        return ListIsSpent()

    def histories(self) -> tuple[Ints, Floats]:
        """The histories so far, with counts. On a box, one history may have several rows."""
        parts = [listed(self._tables.fields.seen)]
        for earlier in self._box_list.episodes if self._box_list else ():
            parts.append((paths_of(earlier, self._run.models.layout), earlier.counts))  # type: ignore[arg-type]
        paths, counts = map(np.concatenate, zip(*parts, strict=True))
        return np.ascontiguousarray(paths[:, -1 - self._truth.model.horizon :]), counts

    def _hand_over(self) -> None:
        """`unchecked` copies the rows, so the learner may keep its episodes."""
        filled = self._filled_part(self.rows.filled.item())
        self.observe(unchecked(self._truth.model._labels, filled))  # type: ignore[misc]
        self.rows.filled[0] = 0

    def diagnose(self, measure: int, value: float) -> None:
        """Set a diagnostic, for the checkpoints from now on."""
        self._account.latest[measure] = value

    def play(self, given: Any, length: float) -> None:
        """One round of a policy of any kind. It has fewer episodes if the run ends first."""
        model, policy, graph = self._truth.model, as_policy(given), None
        # Once one policy was too large, listing the next one's histories would be in vain too.
        if not (self._scored and policy.is_stepwise):
            with suppress(TooManyHistories):
                graph = policy.graph(model.layout, model.vectors, _MOST_HISTORIES)
        if graph is None:
            return self._play_scored(given, length)
        self._playing, values = policy, self.offer(menu_of_one(graph))
        values[ONLY_POLICY] = self._values.get(policy, math.nan)
        self._play_the_only_policy(length)
        self._playing = None
        if isinstance(policy, GraphPolicy):  # the other kinds may change between rounds
            self._values[policy] = values[ONLY_POLICY]

    def play_graph(self, graph: PolicyGraph, length: float) -> None:
        self.offer(menu_of_one(graph))
        self._play_the_only_policy(length)

    def _play_the_only_policy(self, length: float) -> None:
        proposal = self._proposal
        proposal["number"], proposal["count"], proposal["is_waiting"] = ONLY_POLICY, length, True
        self.go_on()

    def _play_scored(self, given: Any, length: float) -> None:
        """A round of a policy with no graph. It bypasses the loop, and its regret is estimated."""
        run, model, tables = self._run, self._truth.model, self._tables.fields
        end = run.played + int(min(length, run.episodes - run.played))
        self._scored = self._scored or ScoredRounds(run, self._account)
        self._report(end - 1)  # the checkpoints inside a round show what was known before it
        for paths in self._scored.play(given, end - run.played):
            if self._rules.keeps_likelihoods:
                self._learn_from(paths)
            if self.observe:
                # `hindsight` is the number of contexts, or 0 if the learner is not told them.
                episodes, (_, hindsight, _, rng) = episodes_of(model, paths), tables.writer
                self.observe(with_contexts(model, episodes, rng) if hindsight else episodes)
        self._report(end)
        if self._state["is_spent"] and end < run.episodes:
            raise self._end_of_list()

    def _learn_from(self, paths: Ints) -> None:
        """Add these episodes to the likelihoods, as the loop does with those that it draws."""
        tables, rules, size = (
            self._tables.fields,
            self._rules,
            _SCORES_PER_CALL // len(self._run.models),
        )
        if self._box_list:
            self._box_list.episodes.append(episodes_of(self._truth.model, paths))
        for low in range(0, len(paths), size):
            breathe()
            if (leader := add_paths(tables.likelihoods, paths[low : low + size])) < 0:
                raise self._end_of_list()
        tables.progress[0], scores = (leader, self._run.played), tables.likelihoods.evidence.scores
        self._state["is_spent"] = (scores >= scores.max() - rules.margin).sum() < rules.fewest

    def _report(self, through: int) -> None:
        """Ask for the logs and the recommendation, if a checkpoint up to there needs them."""
        account, truth = self._account, self._truth
        reported = account.counts["reported"][0]
        if reported == len(account.checkpoints) or account.checkpoints[reported] > through:
            return
        self.before_asking()
        account.latest[len(MEASURES) :] = [log() for log in self._logs]
        try:
            value = truth.value_of(as_policy(self.recommend())) if self.recommend else math.nan
        except TooManyHistories:
            self.recommend, value = None, math.nan
            note("a recommended policy has too many histories to evaluate, so policy_gap is null")
        account.latest[POLICY_GAP] = truth.gap(value, self._informed)
        charge_and_report(account, 0.0, 0, through)  # it charges no episodes, and only reports

    def _tell_journal(self) -> None:
        """The loop has put the policy that is about to be played in `journaled`."""
        tables, policy = self._tables.fields, int(self._state["journaled"])
        menu, playing, estimate = tables.menu, self._playing, self._account.latest[ESTIMATE]

        def planned_in() -> Any:
            """The model that the policy was planned in, or its place in the class, or None."""
            if policy < menu.plans:
                return int((menu.policy_of == policy).argmax())
            if playing:
                return playing._planned_in
            is_mixture = len(menu.policies.mix) > 0  # of plans, so it has no one model
            return None if is_mixture or math.isnan(estimate) else int(estimate)

        graph = PolicyGraph(menu.policies, int(menu.roots[policy]))
        lasting = policy if policy < menu.plans else None
        self._run.journal.begin(graph, tables.values[policy], planned_in, lasting)  # type: ignore[union-attr]

    def measures(self) -> Floats:
        """A finished run's results, as (checkpoints, measures and then logs)."""
        return self._with_policy_gaps(forked(self._account))  # `forked` makes a copy

    def committed(self) -> Floats:
        """The measures of a run that plays its recommendation from now on.

        The world is left as it is, so that a run which stops later can go on exploring in it.
        """
        run, truth, account = self._run, self._truth, forked(self._account)
        if self.recommend:
            value = truth.value_of(policy := self.recommend())
            account.latest[POLICY_GAP], planned_in = truth.gap(value, True), policy._planned_in
        else:
            likelihoods = self._tables.fields.likelihoods
            rounds.describe(account, likelihoods.evidence, likelihoods.beta, truth.index)
            account.latest[ESTIMATE] = planned_in = account.counts["likeliest"].item()
            policy = member_plan(run.models, planned_in, True, run.planning).policy
            value = truth.value_of_plan(planned_in, informed=True)
        hold_to_the_end(account, value)
        if run.journal:
            graph = policy.graph(run.models.layout, truth.model.vectors)
            run.journal.begin(graph, value, lambda: planned_in)
        return self._with_policy_gaps(account)

    def _with_policy_gaps(self, account: Account) -> Floats:
        """Fill in policy_gap from each checkpoint's likeliest model. -1 there means none is due."""
        if self._rules.describes:
            rows = np.flatnonzero(account.likeliest >= 0)
            gaps = self._truth.gaps_of_plans(account.likeliest[rows], self._informed)
            account.measures[rows, POLICY_GAP], account.likeliest[rows] = gaps, -1
        return account.measures
