"""What the rounds of all plug-ins share: setting up for a proposal, and refusing one.

A proposal is a number on a *menu* of policies, or a *table*: an (H, S) array of actions or an
(H, S, A) array of chances. `by_symbol` puts an axis of symbols first, which `axes` counts too.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.calls import InPlace
from ...kernels.jit import Floats
from ...model.graphs import NO_POLICY, under_symbols, uniform_policy
from ...model.policy import as_policy, by_symbol
from ...support.errors import InputError, errors_in
from ...support.parameters import whole_number
from ..run import Run
from ..turn import Menu, menu_of_one
from ..world import World
from . import link
from .holding import Draws
from .knowledge import Knowledge


class TableKind(NamedTuple):
    axes: int
    is_by_symbol: bool


def checked_number(number: Any, policies: int) -> int:
    return whole_number("the number from propose()", number, 0, policies - 1)


def checked_count(count: Any) -> int:
    return whole_number("the number of episodes from propose()", count, 1)


class Rounds:
    def __init__(
        self, run: Run, world: World, knowledge: Knowledge | None, batch: float, draws: Draws
    ) -> None:
        self._run, self._world, self._knowledge = run, world, knowledge
        self._batch, self._draws, state = batch, draws, np.zeros(1, link.STATE)
        self._link = InPlace(
            link.Link(
                state, world.turn, run.account.counts, float(batch), draws, run.models.layout,  # type: ignore[union-attr]
                menu_of_one(NO_POLICY), np.empty((0, 1)),
            )
        )  # fmt: skip
        self._state = state[0]
        self._shape, self._is_by_symbol = np.zeros(0, np.int64), False  # of a table
        world.connect(self._link, link.propose)

    def _go_on(self) -> None:
        if self._world.go_on() == link.REFUSED:
            self._refuse()

    def _offer_menu(self, knowledge: Knowledge, with_added: bool) -> None:
        self._offer(knowledge._menu(with_added), np.empty((0, 1)))

    def _offer_table(self, kind: TableKind) -> Floats:
        """Gives the array to write tables into. link.py makes the menu's one policy play them."""
        (axes, is_by_symbol), layout = kind, self._run.models.layout
        graph, shape = uniform_policy(layout), (layout.horizon, layout.states, layout.actions)
        if is_by_symbol:
            graph, shape = under_symbols([graph] * layout.symbols), (layout.symbols, *shape)  # type: ignore[assignment]
        self._state["are_chances"] = are_chances = axes == len(shape)
        table, width = np.full(shape[:axes], np.nan), layout.actions if are_chances else 1
        # Its count starts at the run's, so that `batch` holds a table by all episodes so far.
        self._offer(menu_of_one(graph, self._run.played), table.reshape(-1, width))
        self._shape, self._is_by_symbol = np.array(table.shape, np.int64), is_by_symbol
        return table

    def _offer(self, menu: Menu, table: Floats) -> None:
        self._world.offer(menu)
        self._link.replace(menu=menu, table=table)
        self._state["low"] = self._state["high"] = 0

    def _refuse(self) -> None:
        """link.py only flags a bad proposal. So check it again in Python, to raise the reason."""
        state, table, truth = self._state, self._link.fields.table, self._run._truth.model
        shape, is_by_symbol = tuple(self._shape), self._is_by_symbol
        checked_number(state["number"], len(self._link.fields.menu.policy_of))
        if state["has_count"]:
            checked_count(float(state["count"]))
        # A compiled class leaves a wrong shape in `_shape`. Zeros of that shape raise its error.
        table = table.reshape(shape) if table.size == np.prod(shape) else np.zeros(shape)
        with errors_in("the table from propose()"):
            (by_symbol if is_by_symbol else as_policy)(table).graph(truth.layout, truth.vectors)
        raise InputError("a row of the table from propose() does not sum to 1")
