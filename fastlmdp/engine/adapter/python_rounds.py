"""A run of a learner in Python. Each of its proposals is handed to the compiled loop.

A model's number, or a small array (a *table*), goes through link.py's state. Any other policy is
played *alone*, by `World.play`, which is slower. A `count` of None leaves the length to holding.py.
"""

import numbers
from typing import Any

import numpy as np

from ...model.policy import BySymbol
from ...support.notes import note
from .holding import held_for
from .rounds import Rounds, TableKind, checked_count, checked_number

_MOST_CHOICES = 100_000  # in a table. The loop's graph has a node for each, reached or not


def _table_in(policy: Any) -> np.ndarray | None:
    """The numbers of a policy that is an array, or `by_symbol` of arrays."""
    if type(policy) is BySymbol:
        policy = policy.given
        if type(policy) is list and {*map(type, policy)} == {np.ndarray}:
            try:
                policy = np.array(policy)
            except ValueError:  # their shapes differ
                return None
    return policy if type(policy) is np.ndarray and policy.dtype.kind in "iuf" else None


class PythonRounds(Rounds):
    def play(self, learner: Any, advice: str | None) -> None:
        """`advice` is said if it proposes a policy with no number, no count and no random draw."""
        run, layout = self._run, self._run.models.layout
        blind = layout.horizon, layout.states, layout.actions
        self._kinds = {
            (shape[:axes], is_by_symbol): TableKind(axes, is_by_symbol)
            for is_by_symbol, shape in [(False, blind), (True, (layout.symbols, *blind))]
            for axes in (len(shape) - 1, len(shape))
            if np.prod(shape) <= _MOST_CHOICES
        }
        self._offered: Any = None  # what the loop is set up for: a TableKind, or knowledge._played
        state = self._link.fields.state  # a field's own array is the quickest to write to
        self._number, self._count = state["number"], state["count"]
        self._is_waiting = state["is_waiting"]
        while run.played < run.episodes:
            policy, count = learner.propose(), None
            if isinstance(policy, tuple) and len(policy) == 2:
                policy, count = policy[0], min(checked_count(policy[1]), run.episodes)
            if self._knowledge and isinstance(policy, int | numbers.Real):
                self._play_number(self._knowledge, policy, count)
            else:
                self._play_policy(policy, count)
                if advice and count is None and not self._draws.were_made:
                    note(advice)  # `note` speaks only once

    def _play_number(self, knowledge: Any, number: Any, count: int | None) -> None:
        """`best` has an entry for each model. `played` is a view of the start of `_played`."""
        plans = len(knowledge._plans.best)
        if type(number) is not int or not 0 <= number < plans:
            number = checked_number(number, len(knowledge.played))
        if number >= plans:  # not a model's own policy, but one that the learner has added
            before = self._run.played
            try:
                self._play_alone(knowledge._policy(number), count, knowledge.played[number])
            finally:  # on a box, a round may end by raising ListIsSpent, and still counts
                knowledge._played[number] += self._run.played - before
            return
        if self._offered is not knowledge._played:  # `add` may move the counts to a larger array
            self._offer_menu(knowledge, with_added=False)
            self._offered = knowledge._played
        self._propose(number, count)

    def _play_policy(self, policy: Any, count: int | None) -> None:
        table = _table_in(policy)
        kind = None if table is None else self._kinds.get((table.shape, type(policy) is BySymbol))
        if kind is None:
            return self._play_alone(policy, count, self._run.played)
        if self._offered is not kind:
            self._offered, self._table = kind, self._offer_table(kind)
            self._state["high"] = self._table.size  # any part of it may change
        self._table[...] = table
        self._propose(0, count)

    def _propose(self, number: int, count: int | None) -> None:
        self._number[0], self._count[0], self._is_waiting[0] = number, count or 0, True
        self._go_on()

    def _play_alone(self, policy: Any, count: int | None, own: int) -> None:
        """Without a count or a random draw, it is held for 1 + ⌊batch · `own`⌋ episodes."""
        held = held_for.py_func(self._draws, self._batch, own, self._run.played)  # type: ignore[attr-defined]
        self._world.play(policy, count or held)
        self._offered = None
