"""Driving loop.py: its menu or table, the episodes that it hands over, and what it refuses."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import without_type_checks
from ...kernels.tables import FIRST_STEP_CELL
from ...model.episodes import Episodes, unchecked
from ...model.graphs import under_symbols, uniform_policy
from ...model.layout import factor_cells
from ...model.policy import as_policy, by_symbol
from ...model.walk import new_walk, undrawn
from ...support.errors import InputError, errors_in, whole_number
from ..menu import Menu
from ..python_world import STEPS_AT_ONCE, PythonWorld
from ..run import Run
from ..world import World, new_world, until_done
from .holding import Draws
from .knowledge import Knowledge, no_likelihoods
from .loop import STATE, Hindsight, Link, Rows, play_rounds


class TableKind(NamedTuple):
    axes: int
    is_by_symbol: bool


def checked_number(number: Any, policies: int) -> int:
    return whole_number("the number from propose()", number, 0, policies - 1)


def checked_count(count: Any) -> int:
    return whole_number("the number of episodes from propose()", count, 1)


class Rounds:
    """`observe` is the learner's method, if it has one."""

    def __init__(
        self, run: Run, python_world: PythonWorld, knowledge: Knowledge | None, batch: float,
        draws: Draws, observe: Callable[[Episodes], None] | None,
    ) -> None:  # fmt: skip
        self._run, self._python_world = run, python_world
        self._knowledge, self._observe = knowledge, observe
        self._likelihoods = (
            knowledge._likelihoods if knowledge else no_likelihoods(run.models, run.order)
        )
        layout, truth, hindsight = run.models.layout, run._truth.model, python_world.context_rng
        contexts = 0 if hindsight is None else truth.contexts
        room = STEPS_AT_ONCE // layout.horizon + contexts + 2 if observe else 0
        side, told = np.empty((2, room), np.int32)
        states, actions, seen = (
            np.empty((room, layout.horizon + more), np.int32) for more in (1, 0, 0)
        )
        self._link = Link(
            state=np.zeros(1, STATE),
            batch=float(batch),
            draws=draws,
            has_knowledge=knowledge is not None,
            is_watched=python_world.asks_learner,
            place_of=np.zeros(1, np.int32),
            shared_plans=0,
            played=np.zeros(1, np.int64),
            numbers=knowledge._numbers if knowledge else np.zeros(2, np.int64),
            table=np.empty((0, 1)),
            rows=Rows(side, states, actions, seen, np.empty(room, np.int64), told),
            action_of=(factor_cells(layout) - FIRST_STEP_CELL) % layout.actions,
            hindsight=Hindsight(
                contexts,
                np.empty((2, truth.vectors.shape[1])),
                run.rng if hindsight is None else hindsight,
            ),
        )
        self._state, self._loop = self._link.state[0], play_rounds
        self._world: Any = None  # until the first round
        self._shape, self._is_by_symbol = np.zeros(0, np.int64), False  # of a table
        self._arrays = list(self._link.rows._asdict().items())[: 6 if contexts else 5]

    def _tell(self) -> int:
        rows = self._link.state["rows"].item()
        arrays = {name: array[:rows].copy() for name, array in self._arrays}
        self._observe(unchecked(self._run._truth.model._labels, arrays))  # type: ignore[misc]
        return 0

    def _enter(self, world: World, link: Link) -> None:
        """Run the loop until it is between two rounds, and lacks a proposal or has given logs."""
        tell, state, is_drawing = self._tell, self._state, True
        state["tell"] = id(tell)
        while is_drawing and not state["is_halted"]:
            for _ in until_done(world):
                self._loop(world, self._likelihoods, link)
                if self._loop is play_rounds:
                    self._loop = without_type_checks(play_rounds)
            if state["is_refused"]:
                self._refuse()
            is_drawing = bool(world.state[0]["drawing"])
            if link.is_watched and not state["is_halted"]:
                self._python_world.report(self._run.played - is_drawing)

    def _open_menu(self, knowledge: Knowledge, with_added: bool) -> None:
        automaton, roots, place_of, _ = knowledge._plans
        values, plans = self._run._truth.plan_values(knowledge._informed, len(roots)), len(roots)
        if self._run.journal:
            self._run.journal.plans = knowledge._plans
        if with_added and knowledge._added:
            automaton, roots, place_of = knowledge._menu()
            values = np.append(values, np.full(len(roots) - plans, np.nan))
        self._link = self._link._replace(
            place_of=place_of, shared_plans=0 if self._observe else plans, played=knowledge._played
        )
        self._open(Menu(automaton, roots, is_fixed=True), values, whole=bool(self._observe))

    def _open_table(self, kind: TableKind, is_fixed: bool) -> None:
        """A menu of one Markov graph, which the loop relinks."""
        axes, is_by_symbol = kind
        layout = self._run.models.layout
        graph = uniform_policy(layout)
        automaton, root = under_symbols([graph] * layout.symbols) if is_by_symbol else graph
        shape = (*[layout.symbols] * is_by_symbol, layout.horizon, layout.states, layout.actions)
        width = layout.actions if axes == len(shape) else 1
        self._link = self._link._replace(table=np.full(shape[:axes], np.nan).reshape(-1, width))
        self._open(Menu(automaton, np.array([root], np.int32), is_fixed), None, whole=True)
        self._shape, self._is_by_symbol = np.array(shape[:axes], np.int64), is_by_symbol

    def _open(self, menu: Menu, values: Any, whole: bool) -> None:
        """`whole` episodes are drawn as `PythonWorld` draws them. Else only their evidence is."""
        world = new_world(self._run, menu, values, account=self._run.account)
        if whole:
            world = world._replace(walk=new_walk(world.layout, world.sampler))
            self._run.undrawn = partial(undrawn, world.walk)
        self._world = world

    def _refuse(self) -> None:
        """Raise the error that the same proposal gets elsewhere."""
        state, table, truth = self._state, self._link.table, self._run._truth.model
        shape, is_by_symbol = tuple(self._shape), self._is_by_symbol
        checked_number(state["number"], len(self._link.place_of))
        if state["has_count"]:
            checked_count(float(state["count"]))
        table = table.reshape(shape) if table.size == np.prod(shape) else np.zeros(shape)
        with errors_in("the table from propose()"):
            (by_symbol if is_by_symbol else as_policy)(table).graph(truth.layout, truth.vectors)
        raise InputError("a row of the table from propose() does not sum to 1")
