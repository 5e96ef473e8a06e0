"""A record of what a run plays, for a replay. Sweeps keep none.

The world tells it whenever another policy begins, and it shares the episodes since the last call
among the checkpoints. Its memory is that of one table of visits for each checkpoint, and of the
policies that have cost most. *Visits* are expected counts by (symbol, step, state, action), and
*losses* are regret by symbol. A *place* is the index of the checkpoint that episodes lead up to.
"""

import functools
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..kernels.formulas import gap
from ..kernels.jit import Floats, Ints
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL
from ..model.graphs import PolicyGraph, reachable_part
from ..model.layout import factor_cells, require_room
from ..model.lmdp import LMDP
from ..model.policy import GraphPolicy, Policy, as_policy
from ..planning.visits import Visitor
from ..support.interrupt import breathe
from .account import Account, episodes_played
from .truth import Truth

_MOST_POLICIES, _MOST_BYTES = 1000, 2**28


@dataclass
class Played:
    """One policy's part of the run. Those that are not kept share one, which has no policy."""

    policy: Policy | None = None
    model: LMDP | None = None  # that it was planned in
    size: int = 0  # in bytes
    cost: float = 0.0  # its regret so far
    episodes: Counter[int] = field(default_factory=Counter)  # by the next checkpoint's place
    regret: Counter[int] = field(default_factory=Counter)


class _Profile(NamedTuple):
    """What one episode of a policy adds to the journal."""

    key: Hashable  # equal for policies that act alike in the truth
    visits: Floats
    losses: Floats  # by symbol


class Journal:
    def __init__(self, truth: Truth, account: Account) -> None:
        self._account, model = account, truth.model
        marks = len(account.checkpoints)
        shape = marks, model.symbols, model.horizon, model.states, model.actions
        require_room("The table of visits", np.prod(shape, dtype=float), "Use fewer checkpoints.")
        # Each is by checkpoint, and counts only the episodes since the one before.
        self.visits, self.losses = np.zeros(shape), np.zeros(shape[:2])
        self.policies, self.others = dict[Hashable, Played](), Played()
        self._current: tuple[Played, _Profile] | None = None
        self._since = self._bytes = 0  # the episodes that are recorded; the kept policies' size
        self.move_to(truth)
        # `of` gives a graph's visits in one episode, and each symbol's part of its value.
        self.best_visits, self._best = self._visitor.of(truth.policy.graph(model.layout))
        self._key_weights = np.random.default_rng(0).random(self.best_visits.size)

    def move_to(self, truth: Truth) -> None:
        """The same truth among other models, whose plans have other numbers."""
        self._truth, self._visitor = truth, Visitor(truth.model, truth.planning.discount)
        # For each `lasting` of `begin`, a list that is empty or holds that graph's profile.
        self._recent: Any = functools.lru_cache(max(2**24 // self.visits[0].size, 1))(lambda _: [])

    def begin(
        self, graph: PolicyGraph, value: float, planned_in: Callable[[], LMDP | int | None],
        lasting: Hashable = None,
    ) -> None:  # fmt: skip
        """This policy is played from now on. `planned_in` gives its model, or that one's index."""
        # `lasting` names a graph that never changes, so that its profile can be kept.
        self.settle(episodes_played(self._account))
        known = [] if lasting is None else self._recent(lasting)
        if not known:
            visits, values = self._visitor.of(graph)
            whole = max(gap(self._account.best, value), self._account.least_gap)
            key = float(np.vdot(visits, self._key_weights)), value  # a hash, by random weights
            known.append(_Profile(key, visits, _adding_up(gap(self._best, values), whole)))
        if (key := known[0].key) not in self.policies:
            own, layout = reachable_part(graph, self._truth.model.layout), self._truth.model.layout
            size = sum(array.nbytes for array in own.automaton)
            model = planned_in()
            model = self._truth.models[model] if isinstance(model, int) else model
            self._keep(key, Played(GraphPolicy(layout, own), model, size))
        self._current = self.policies[key], known[0]

    def settle(self, end: int) -> None:
        """Give the current policy its episodes up to `end`."""
        breathe()
        marks = self._account.checkpoints
        while self._current and self._since < end:
            place, (played, profile) = int(marks.searchsorted(self._since, "right")), self._current
            count = min(end, int(marks[place])) - self._since
            self._add(played, place, count, count * profile.visits, count * profile.losses)

    def add_scored(self, given: Any, paths: Ints, losses: Floats, clairvoyant: Floats) -> None:
        """Episodes of a policy with no graph, which cross no checkpoint. Their own visits count.

        `losses` are against an agent that is told the context, whose value by symbol is given.
        """
        self.settle(episodes_played(self._account))
        layout, symbols = self._truth.model.layout, paths[:, 0] - FIRST_SYMBOL
        visits, self._current = np.zeros(self.best_visits.shape), None
        # A path is (symbol, start, H steps). A step's cell is FIRST_STEP_CELL + state * A + action.
        pairs = np.divmod(factor_cells(layout)[paths[:, 2:]] - FIRST_STEP_CELL, layout.actions)
        np.add.at(visits, (symbols[:, None], np.arange(layout.horizon), *pairs), 1)
        losses = np.bincount(symbols, losses, layout.symbols) + len(paths) * (
            self._best - clairvoyant
        )
        if (key := id(given)) not in self.policies:  # the policy holds it, and so its id
            self._keep(key, Played(policy := as_policy(given), policy._planned_in))
        place = int(self._account.checkpoints.searchsorted(self._since, "right"))
        self._add(self.policies[key], place, len(paths), visits, losses)

    def _add(self, played: Played, place: int, count: int, visits: Floats, losses: Floats) -> None:
        regret, self._since = losses.sum(), self._since + count
        self.visits[place] += visits
        self.losses[place] += losses
        played.episodes[place] += count
        played.regret[place] += regret
        played.cost += regret

    def _keep(self, key: Hashable, played: Played) -> None:
        """Add a policy. If too many are kept, the half with the least regret joins `others`."""
        if len(self.policies) >= _MOST_POLICIES or self._bytes > _MOST_BYTES:
            for cheap in sorted(self.policies, key=lambda one: self.policies[one].cost)[
                : len(self.policies) // 2
            ]:
                gone = self.policies.pop(cheap)
                self.others.episodes.update(gone.episodes)
                self.others.regret.update(gone.regret)
                self._bytes -= gone.size
        self.policies[key], self._bytes = played, self._bytes + played.size


def _adding_up(losses: Floats, whole: float) -> Floats:
    """The largest part takes up the rounding, so that the parts add up to what is charged."""
    losses[np.abs(losses).argmax()] += whole - losses.sum()
    return losses
