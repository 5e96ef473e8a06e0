"""Messages for the user, on stderr, so that stdout holds results alone."""

import functools
import sys


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@functools.lru_cache(maxsize=256)
def note(message: str) -> None:
    """Something that a user should know of a result. It is said once, however often it applies."""
    say(f"note: {message}")
