"""Messages for the user, on stderr, so that stdout holds results alone."""

import functools
import sys

from . import clock

FOLLOWER = "_FASTLMDP_FOLLOWER"  # set in all worker processes but one, which speaks for them
_LONGEST_SILENCE = 300.0  # seconds


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def note(message: str) -> None:
    """Something that a user should know of a result. It is said once, or once a notebook cell."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    say_once(f"note: {message}", shell and shell.execution_count)


@functools.lru_cache(maxsize=256)
def say_once(message: str, cell: int | None) -> None:  # `cell` is only part of the cache's key
    say(message)


class Patience:
    """When to speak during a wait: after `first` seconds, and then ever more rarely."""

    def __init__(self, first: float) -> None:
        self._started, self._next = clock.now(), first

    @property
    def elapsed(self) -> float:
        return clock.now() - self._started

    def is_up(self) -> bool:
        """Whether it is time to speak. If it is, the next silence begins."""
        if (elapsed := self.elapsed) < self._next:
            return False
        self._next = elapsed + min(elapsed, _LONGEST_SILENCE)
        return True


def duration(seconds: float) -> str:
    for unit, size in [("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"
