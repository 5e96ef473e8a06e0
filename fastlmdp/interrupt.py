"""How long work on a worker thread learns that it should stop. Ctrl-C reaches only the main one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Callable[[], None]) -> Iterator[None]:
    """Have each `breathe` on this thread call `watcher`, which stops the work by raising."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def breathe() -> None:
    """Call between kernel calls."""
    if watcher := _watcher.get():
        watcher()
