"""Whether the rest of a sweep is long enough to be worth worker processes."""

from collections import Counter

from .tasks import Outcome

_SECONDS_FOR_EACH = 4.0  # a process takes a second or two to start
_MOST_MODELS = 20_000  # each process plans a class again, and a larger one leaves the GIL free


class Pace:
    def __init__(self) -> None:
        self._tasks, self._seconds, self._runs, self._models = Counter[str](), 0.0, 0, 0

    def add(self, outcome: Outcome, jobs: int) -> None:
        self._models = max(self._models, outcome.models)
        self._tasks[name := outcome.case.learner.name] += 1
        if self._tasks[name] > jobs:  # a learner's first tasks may have waited for the compiler
            self._seconds += outcome.seconds
            self._runs += len(outcome.runs)

    def is_worth_processes(self, runs_left: int, jobs: int) -> bool:
        if self._seconds < 0.5 or not self._runs or self._models > _MOST_MODELS:
            return False
        return self._seconds / self._runs * runs_left > _SECONDS_FOR_EACH * jobs
