"""How many cores a piece of work may use, and using them."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from .interrupt import breathe, watched
from .parameters import whole_number

Value = TypeVar("Value")
_cores: ContextVar[int | None] = ContextVar("cores", default=None)


@functools.cache
def all_cores() -> int:
    import joblib

    return joblib.cpu_count()


def checked_jobs(jobs: int | None) -> int:
    return all_cores() if jobs in (None, -1) else whole_number("jobs", jobs, 1, 4096)


def usable_cores() -> int:
    return _cores.get() or all_cores()


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    token = _cores.set(cores)
    try:
        yield
    finally:
        _cores.reset(token)


def side_by_side(calls: Sequence[Callable[[], Value]]) -> list[Value]:
    """Make the calls on threads, one core each. An error or Ctrl-C ends the rest at `breathe`."""
    if len(calls) < 2 or usable_cores() == 1:
        return [call() for call in calls]
    halt, pool = threading.Event(), ThreadPoolExecutor(usable_cores())

    def stop_if_halted() -> None:
        if halt.is_set():
            raise KeyboardInterrupt

    def work(call: Callable[[], Value]) -> Value:
        with watched(stop_if_halted), limited_to(1):
            return call()

    try:
        futures = [pool.submit(work, call) for call in calls]
        while (ends := wait(futures, 0.1, FIRST_EXCEPTION)).not_done:
            for future in ends.done:
                future.result()
            breathe()
        return [future.result() for future in futures]
    finally:
        halt.set()
        pool.shutdown(wait=False, cancel_futures=True)
