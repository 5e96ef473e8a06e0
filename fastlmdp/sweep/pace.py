"""Whether the rest of a sweep is long enough to be worth worker processes."""

import math
from typing import Any

from numba.core import event

from ..support import clock
from .tasks import Outcome

_SECONDS_FOR_EACH = 4.0  # a process takes a second or two to start
_MOST_MODELS = 20_000  # each process plans a class again, and a larger one leaves the GIL free


class _Compiler(event.Listener):
    """Knows when the compiler was last at work."""

    depth, ended = 0, -math.inf

    def on_start(self, _: Any) -> None:
        self.depth += 1

    def on_end(self, _: Any) -> None:
        self.depth, self.ended = max(self.depth - 1, 0), clock.now()


event.register("numba:compile", _COMPILER := _Compiler())


class Pace:
    def __init__(self) -> None:
        self._seconds, self._runs, self._models = 0.0, 0, 0

    def add(self, outcome: Outcome) -> None:
        """A task that has waited for the compiler says nothing of the later ones."""
        self._models = max(self._models, outcome.models)
        if not _COMPILER.depth and _COMPILER.ended < clock.now() - outcome.seconds:
            self._seconds, self._runs = (
                self._seconds + outcome.seconds,
                self._runs + len(outcome.runs),
            )

    def is_worth_processes(self, runs_left: int, jobs: int) -> bool:
        if jobs == 1 or self._seconds < jobs or not self._runs or self._models > _MOST_MODELS:
            return False
        return self._seconds / self._runs * runs_left > _SECONDS_FOR_EACH * jobs
