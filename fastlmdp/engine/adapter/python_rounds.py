"""The rounds of a learner in Python. The compiled loop plays them, and calls the learner back.

One `PythonRounds` serves one kind of proposal: numbers on the menu, or tables of one shape.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...kernels.tables import Layout
from ...model.graphs import PolicyGraph
from ...model.policy import BySymbol
from ...support.interrupt import breathe
from ..world import World, with_policy
from .loop import Link
from .rounds import Rounds, TableKind

_WHOLE = (int, np.int64, np.int32)
_MOST_CHOICES = 100_000  # in a table. The loop's graph has a node for each, reached or not
Propose = Callable[[], Any]


def table_in(policy: Any) -> np.ndarray | None:
    """The numbers of a policy that is an array, or `by_symbol` of arrays."""
    if type(policy) is BySymbol:
        policy = policy.given
        if type(policy) is list and policy and all(type(one) is np.ndarray for one in policy):
            policy = np.array(policy) if len({one.shape for one in policy}) == 1 else None
    return policy if type(policy) is np.ndarray and policy.dtype.kind in "iuf" else None


def table_kind(policy: Any, layout: Layout) -> TableKind | None:
    """None for a policy that is no table of the right shape, or is a very large one."""
    table, is_by_symbol = table_in(policy), isinstance(policy, BySymbol)
    symbols = [layout.symbols] if is_by_symbol else []
    shape = (*symbols, layout.horizon, layout.states, layout.actions)
    if table is None or table.shape not in (shape, shape[:-1]) or np.prod(shape) > _MOST_CHOICES:
        return None
    return TableKind(table.ndim, is_by_symbol)


class PythonRounds(Rounds):
    """Its methods play a proposal, and more for as long as those are of the same kind.

    They give the proposal that ended that, in a list, if one did.
    """

    def play_numbers(
        self, number: int, count: int | None, added: PolicyGraph | None, propose: Propose
    ) -> list[Any]:
        """An `added` policy is a menu of its own."""
        knowledge: Any = self._knowledge
        if self._world is None or self._link.played is not knowledge._played:
            self._open_menu(knowledge, with_added=False)
        world, link = self._world, self._link
        plans, played = len(link.place_of), link.played

        def number_of(given: Any) -> int:
            # `add` may have moved the counts of the menu to a larger array.
            is_plan = type(given) in _WHOLE and 0 <= given < plans and knowledge._played is played
            return int(given) if is_plan and not added else -1

        if added:
            world = with_policy(world, added)._replace(values=np.empty(1))
            own = link._replace(place_of=np.zeros(1, np.int32), played=played[number:])
            link, number = own._replace(shared_plans=0), 0
        return self._play(world, link, number, count, propose, number_of)

    def play_tables(
        self, kind: TableKind, policy: Any, count: int | None, propose: Propose
    ) -> list[Any]:
        if self._world is None:
            self._open_table(kind, is_fixed=False)
            self._state["high"] = self._link.table.size  # any part of it may have changed
        known = self._link.table.reshape(self._shape)

        def number_of(given: Any) -> int:
            table = table_in(given)
            if table is None or table.shape != known.shape:
                return -1
            if (type(given) is BySymbol) != kind.is_by_symbol:
                return -1
            known[...] = table
            return 0

        self._link.played[0] = self._run.played  # a table is held by the count of all episodes
        return self._play(self._world, self._link, number_of(policy), count, propose, number_of)

    def _play(
        self, world: World, link: Link, number: int, count: int | None, propose: Propose,
        number_of: Callable[[Any], int],
    ) -> list[Any]:  # fmt: skip
        state, episodes, unplayed = self._state, self._run.episodes, []

        def ask() -> int:
            breathe()
            policy = given = propose()
            if (
                type(given) is tuple
                and len(given) == 2
                and type(given[1]) in _WHOLE
                and given[1] > 0
            ):
                policy, state["count"], state["has_count"] = given[0], min(given[1], episodes), True
            if (number := number_of(policy)) < 0:
                unplayed.append(given)
            return number

        state["number"], state["is_waiting"], state["ask"] = number, True, id(ask)
        state["count"], state["has_count"] = min(count or 0, episodes), bool(count)
        self._enter(world, link)
        return unplayed
