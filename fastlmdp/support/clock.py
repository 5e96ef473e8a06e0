"""The one clock by which everything waits. Tests replace `source`, so that they need not wait."""

import time

source = time.monotonic


def now() -> float:
    """In seconds, from an arbitrary start."""
    return source()
