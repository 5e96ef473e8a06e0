"""Where tasks run: threads, processes or a Dask cluster.

Compiled learners release the GIL, so a sweep begins on threads, which start at once and share an
instance's plans. But Python's part of each run would limit threads to a few cores, so a long sweep
spreads to processes. Learners whose loop is Python get processes from the start.
"""

import os
import queue
import re
import signal
import sys
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

import psutil
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from ..plugins.loading import Parcel
from ..support.notes import FOLLOWER
from .dealing import Dealer
from .tasks import Outcome, Task, perform

_TICK = 0.1  # seconds
_SHORT_TASK = 1.0  # seconds; a longer one should not wait in one process while another is idle
_OWN_PROCESS = -1
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "BLIS_NUM_THREADS",
)


class Lost(NamedTuple):
    """The worker stopped before this task was done."""

    task: Task
    cause: str


class Workers:
    """A place is where one task can run or wait. It is a pair of a process and a number."""

    jobs: int
    most_at_once = float("inf")

    def places(self, alone: bool) -> list[Any]:
        """The places that exist now. With `alone`, no two of them share a process."""
        raise NotImplementedError

    def has_gone(self, place: Any) -> bool:
        """Whether the worker of a busy place has left, so that no result will come."""
        return False

    def submit(self, task: Task, place: Any) -> Any:
        """Start a task at a place, and give its future."""
        raise NotImplementedError

    def result(self, future: Any, task: Task, place: Any) -> Outcome | Lost:
        return future.result()

    def close(self) -> None:
        raise NotImplementedError

    def outcomes(
        self, piles: Iterable[Iterator[Task]], alone: bool
    ) -> Generator[Outcome | Lost | None, None, None]:
        """Outcomes as they arrive, and None at each tick without one."""
        arrivals, dealer = queue.SimpleQueue[Any](), Dealer(piles)
        busy: dict[Any, tuple[Any, Task]] = {}
        while busy or dealer.has_tasks():
            places = self.places(alone)
            for place in list(filter(self.has_gone, busy)):
                future, lost = busy.pop(place)
                future.cancel()
                yield Lost(lost, "it left the cluster")
            for place in places:
                if place not in busy and len(busy) < self.most_at_once and dealer.has_tasks():
                    task = dealer.deal(place[0])
                    busy[place] = (future := self.submit(task, place)), task
                    future.add_done_callback(lambda done, at=place: arrivals.put((at, done)))
            try:
                place, future = arrivals.get(timeout=_TICK)
            except queue.Empty:
                yield None
                continue
            if place in busy and busy[place][0] is future:
                yield self.result(*busy.pop(place), place)


class Processes(Workers):
    """Worker processes. Each has its own pool, so a crash shows which task was under way."""

    def __init__(self, jobs: int, parcel: Parcel, is_quiet: bool = False) -> None:
        self.jobs, self._pools = jobs, dict[int, ProcessPoolExecutor]()
        self._parcel, self._is_quiet = parcel, is_quiet

    def places(self, alone: bool) -> list[Any]:
        return [(process, 0) for process in range(self.jobs)]

    def submit(self, task: Task, place: Any) -> Any:
        if (process := place[0]) not in self._pools:
            limits = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
            limits[FOLLOWER] = "yes" if process or self._is_quiet else ""
            self._pools[process] = ProcessPoolExecutor(
                1, initializer=_follow, initargs=(os.getpid(),), env=limits
            )
        try:
            with _deaf_children():
                return self._pools[process].submit(perform, replace(task, parcel=self._parcel))
        except BrokenExecutor:  # it has died since its last task was given
            self._pools.pop(process).shutdown(kill_workers=True)
            return self.submit(task, place)

    def result(self, future: Any, task: Task, place: Any) -> Outcome | Lost:
        try:
            return future.result()
        except BrokenExecutor as error:
            code = re.search(r"exit codes of the workers are \{(.*?)\}", str(error))
            return Lost(task, f"it exited with {code[1]}" if code else "it exited")

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(kill_workers=True)


class Threads(Workers):
    """Threads, until `spread` hands the work to processes.

    A second task waits for each worker, so that none is idle while the command stores rows.
    """

    def __init__(self, jobs: int) -> None:
        self.jobs, self._pool, self._halt = jobs, ThreadPoolExecutor(jobs), threading.Event()
        self._processes: Processes | None = None
        self._has_short_tasks = True

    def spread(self, parcel: Parcel) -> None:
        """One thread stays, beside processes for the other cores."""
        self._processes = Processes(self.jobs - 1, parcel, is_quiet=True)
        self._pool.shutdown(wait=False)
        self._pool = ThreadPoolExecutor(1)

    def places(self, alone: bool) -> list[Any]:
        if not self._processes:
            return [(_OWN_PROCESS, i) for i in range(2 * self.jobs)]
        if alone:
            return self._processes.places(alone)
        processes = range(_OWN_PROCESS, self.jobs - 1)
        return [(process, i) for i in range(1 + self._has_short_tasks) for process in processes]

    def submit(self, task: Task, place: Any) -> Any:
        if self._processes and place[0] != _OWN_PROCESS:
            return self._processes.submit(task, place)
        return self._pool.submit(perform, replace(task, cores=self.jobs), self._halt)

    def result(self, future: Any, task: Task, place: Any) -> Outcome | Lost:
        found = self._processes.result(future, task, place) if self._processes else future.result()
        self._has_short_tasks = isinstance(found, Outcome) and found.seconds < _SHORT_TASK
        return found

    def close(self) -> None:
        self._halt.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        if self._processes:
            self._processes.close()


@contextmanager
def _deaf_children() -> Iterator[None]:
    """A process that starts inside inherits a blocked Ctrl-C, so it prints no traceback."""
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        yield
        return
    resource_tracker.ensure_running()  # starting it would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):  # on Windows, `os.getppid` never changes
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(2 * _TICK)
        os._exit(1)

    # Loky takes growth by 300 MB for a leak and replaces the worker, which would lose its plans.
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
