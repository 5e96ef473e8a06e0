"""A run of a compiled learner: the loop plays by itself, but for the rounds that are checked."""

from functools import partial
from typing import Any

from ...model.episodes import Episodes
from ...support.errors import InputError
from ...support.interrupt import aside
from . import link
from .checking import Check
from .compiling import CompiledLearner
from .link import OBSERVE, PROPOSE
from .rounds import Rounds, TableKind


class DividedByZero(InputError, ZeroDivisionError):
    """Python's error, and also a refusal: with one of NumPy's numbers, Python would go on."""


class CompiledRounds(Rounds):
    def play(self, learner: CompiledLearner, check: Check) -> None:
        """It proposes numbers, or *tables* of actions or chances. `_state` is link.py's STATE."""
        axes, is_by_symbol, self._state["has_count"] = learner.proposal
        if axes:
            self._offer_table(TableKind(axes, is_by_symbol))
        elif self._knowledge:
            self._offer_menu(self._knowledge, with_added=True)
        else:
            raise InputError("propose returns a number, so __init__ must take `knowledge`")
        learner.connect(self._link.fields, self._shape, self._world.rows)
        self._world.before_asking = learner.update_object
        self._learner, self._check, state = learner, check, self._state
        try:  # a user's method may take long, so it plays on a thread while this one hears Ctrl-C
            aside(self._play_all, halt=partial(state.__setitem__, "is_halted", True))
        except Exception as error:
            if not state["inside"] or state["is_halted"]:
                raise
            place = learner.place_of("propose" if state["inside"] == PROPOSE else "observe")
            if isinstance(error, ZeroDivisionError):
                raise DividedByZero(f"{error} {place}. Only whole arrays give inf there") from None
            error.add_note(place)
            raise
        check.count_as_passed()

    def _play_all(self) -> None:
        """In a round that is checked, the loop comes back to Python for each of the two calls."""
        run, world, state, check = self._run, self._world, self._state, self._check
        observe = link.observe if world.observe else None
        world.observe = self._checked_observe  # it is called only while no `observe` is connected
        due = run.episodes
        while run.played < run.episodes and not state["is_halted"]:
            is_overdue = run.played >= due  # a long round can jump past the episode of a check
            due = check.next_episode()
            is_checked = is_overdue or run.played >= due
            state["check_at"] = run.played if is_checked else due  # from there on, `_go_on` returns
            if is_checked:
                check.both_ways("propose", self._propose)
                state["is_waiting"] = True  # so the loop plays this proposal, and asks for no other
            world.connect(self._link, link.propose, None if is_checked else observe)
            self._go_on()

    def _call(self, method: str, inside: int) -> None:
        self._state["inside"] = inside
        self._learner.call(method)
        self._state["inside"] = 0

    def _propose(self) -> tuple[Any, Any]:
        self._call("propose", PROPOSE)
        if (state := self._state)["is_refused"]:
            self._refuse()
        policy = (
            self._link.fields.table.reshape(self._shape)
            if len(self._shape)
            else int(state["number"])
        )
        return policy, float(state["count"]) if state["has_count"] else None

    def _checked_observe(self, episodes: Episodes) -> None:
        self._check.both_ways("observe", partial(self._call, "observe", OBSERVE), episodes)
