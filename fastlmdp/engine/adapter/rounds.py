"""Driving loop.py: a round at a time for a learner in Python, and to the end for a compiled one."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ...errors import InputError, errors_in, whole_number
from ...interrupt import aside, breathe
from ...kernels.jit import without_type_checks
from ...kernels.tables import FIRST_STEP_CELL
from ...model.episodes import Episodes, labelled
from ...model.graphs import PolicyGraph, under_symbols, uniform_policy
from ...model.layout import factor_cells
from ...model.policy import as_policy, by_symbol
from ...model.walk import new_walk, undrawn
from ..menu import Menu
from ..python_world import STEPS_AT_ONCE, PythonWorld
from ..run import Run
from ..world import World, new_world, until_done, with_policy
from .holding import Draws
from .knowledge import Knowledge, no_likelihoods
from .loop import OBSERVE, PROPOSE, STATE, Hindsight, Link, Rows, play_rounds

if TYPE_CHECKING:
    from .checking import Check
    from .compiling import CompiledLearner

_WHOLE = (int, np.int64, np.int32)


class DividedByZero(InputError, ZeroDivisionError):
    """Python's error, and also a refusal: with one of NumPy's numbers, Python would go on."""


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

    def play(
        self, number: int, count: int | None, added: PolicyGraph | None, propose: Callable[[], Any]
    ) -> list[Any]:
        """A round of a learner in Python, and more for as long as it proposes numbers of plans.

        Gives the proposal that ended that, if one did. An `added` policy is a menu of its own.
        """
        knowledge: Any = self._knowledge
        if self._world is None or self._link.played is not knowledge._played:
            self._open_menu(knowledge, with_added=False)
        world, link, state, unplayed = self._world, self._link, self._state, []
        plans, played = len(link.place_of), link.played

        def ask() -> int:
            breathe()
            given = propose()
            # `add` may have moved the counts of the menu to a larger array.
            if type(given) in _WHOLE and 0 <= given < plans and knowledge._played is played:
                return int(given)
            unplayed.append(given)
            return -1

        if added:
            world = with_policy(world, added)._replace(values=np.empty(1))
            own = link._replace(place_of=np.zeros(1, np.int32), played=played[number:])
            link, number = own._replace(shared_plans=0), 0
        state["number"], state["is_waiting"], state["ask"] = number, True, 0 if added else id(ask)
        state["count"], state["has_count"] = min(count or 0, self._run.episodes), bool(count)
        while self._enter(world, link):
            pass
        return unplayed

    def play_compiled(self, learner: "CompiledLearner", check: "Check") -> None:
        axes, is_by_symbol, self._state["has_count"] = learner.proposal
        shape = np.array(self._open_table(axes, is_by_symbol) if axes else [], np.int64)
        if not axes:
            if not self._knowledge:
                raise InputError("propose returns a number, so __init__ must take `knowledge`")
            self._open_menu(self._knowledge, with_added=True)
        learner.connect(self._link, shape)
        self._python_world.before_asking = learner.update_object
        run, state = self._run, self._state

        def call(method: str, inside: int) -> None:
            state["inside"] = inside
            learner.call(method)
            state["inside"] = 0

        def propose() -> tuple[Any, Any]:
            call("propose", PROPOSE)
            if state["is_refused"]:
                self._refuse(tuple(shape), is_by_symbol)
            policy = self._link.table.reshape(shape) if axes else int(state["number"])
            return policy, float(state["count"]) if state["has_count"] else None

        def observe(episodes: Episodes) -> None:
            state["rows"] = len(episodes)
            check.both_ways("observe", partial(call, "observe", OBSERVE), episodes)
            state["rows"] = 0

        def play_all() -> None:
            """Up to `check_at` the loop plays by itself. That round then comes through Python."""
            self._observe, observe_at = observe, int(state["observe"])
            state["check_at"] = check.next_episode()
            while run.played < run.episodes and not (state["is_halted"] or state["is_refused"]):
                if is_checked := run.played >= state["check_at"]:
                    check.both_ways("propose", propose)
                    state["is_waiting"], state["observe"] = True, 0
                while self._enter(self._world, self._link) and not state["is_halted"]:
                    pass
                if is_checked:
                    state["observe"], state["check_at"] = observe_at, check.next_episode()

        try:  # a user's method may take long, so another thread listens for Ctrl-C
            aside(play_all, halt=partial(state.__setitem__, "is_halted", True))
        except Exception as error:
            if not state["inside"] or state["is_halted"]:
                raise
            place = learner.place_of("propose" if state["inside"] == PROPOSE else "observe")
            if isinstance(error, ZeroDivisionError):
                raise DividedByZero(f"{error} {place}. Only whole arrays give inf there") from None
            error.add_note(place)
            raise
        if state["is_refused"]:
            self._refuse(tuple(shape), is_by_symbol)
        check.count_as_passed()

    def _enter(self, world: World, link: Link) -> bool:
        """Run the loop, and do what it came back for. Gives whether its round is still going on."""
        for _ in until_done(world):
            self._loop(world, self._likelihoods, link)
            if self._loop is play_rounds:
                self._loop = without_type_checks(play_rounds)
        if (rows := self._state["rows"]) and self._observe and not self._state["observe"]:
            arrays = [array[:rows].copy() for array in link.rows][
                : 5 + bool(link.hindsight.contexts)
            ]
            self._state["rows"] = 0
            self._observe(labelled(self._run._truth.model._labels, *arrays))
        is_drawing = bool(world.state[0]["drawing"])
        if link.is_watched and not self._state["is_halted"]:
            self._python_world.report(self._run.played - is_drawing)
        return is_drawing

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

    def _open_table(self, axes: int, is_by_symbol: bool) -> tuple[int, ...]:
        """A menu of one Markov graph, which the loop relinks. Gives the shape of a table."""
        layout = self._run.models.layout
        graph = uniform_policy(layout)
        automaton, root = under_symbols([graph] * layout.symbols) if is_by_symbol else graph
        shape = (*[layout.symbols] * is_by_symbol, layout.horizon, layout.states, layout.actions)
        width = layout.actions if axes == len(shape) else 1
        self._link = self._link._replace(table=np.full(shape[:axes], np.nan).reshape(-1, width))
        self._open(Menu(automaton, np.array([root], np.int32), is_fixed=True), None, whole=True)
        return shape[:axes]

    def _open(self, menu: Menu, values: Any, whole: bool) -> None:
        """`whole` episodes are drawn as `PythonWorld` draws them. Else only their evidence is."""
        world = new_world(self._run, menu, values, account=self._run.account)
        if whole:
            world = world._replace(walk=new_walk(world.layout, world.sampler))
            self._run.undrawn = partial(undrawn, world.walk)
        self._world = world

    def _refuse(self, shape: tuple[int, ...], is_by_symbol: bool) -> None:
        """Raise the error that the same proposal gets in Python."""
        state, table, truth = self._state, self._link.table, self._run._truth.model
        checked_number(state["number"], len(self._link.place_of))
        if state["has_count"]:
            checked_count(float(state["count"]))
        table = table.reshape(shape) if table.size == np.prod(shape) else np.zeros(shape)
        with errors_in("the table from propose()"):
            (by_symbol if is_by_symbol else as_policy)(table).graph(truth.layout, truth.vectors)
        raise InputError("a row of the table from propose() does not sum to 1")
