"""How long work on a worker thread learns that it should stop. Ctrl-C reaches only the main one."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")
_watcher: ContextVar[Callable[[], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Callable[[], None]) -> Iterator[None]:
    """Have each `breathe` on this thread call `watcher` too, which stops the work by raising."""
    outer = _watcher.get()

    def both() -> None:
        if outer:
            outer()
        watcher()

    token = _watcher.set(both if outer else watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def breathe() -> None:
    """Let this thread's watchers stop the work, by raising. Long work calls this often."""
    if watcher := _watcher.get():
        watcher()


def aside(call: Callable[[], Value], halt: Callable[[], None] | None = None) -> Value:
    """Make a call that cannot hear Ctrl-C on another thread, while this one waits and listens.

    At a stop that thread is left behind. If given, `halt` first asks it to end, and it gets 0.5 s.
    """
    future: Future[Value] = Future()

    def work() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    try:
        threading.Thread(target=work, daemon=True).start()
        while not wait([future], timeout=0.1).done:
            breathe()
    finally:
        if halt and not future.done():
            halt()
            wait([future], timeout=0.5)
    return future.result()
