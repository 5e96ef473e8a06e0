"""Where tasks run: on threads, in processes or on a Dask cluster. session.py chooses."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from ..plugins.loading import Parcel
from ..support.notes import FOLLOWER
from .dealing import Dealer
from .tasks import Outcome, Task, perform

_TICK = 0.1  # seconds
_SHORT_TASK = 1.0  # seconds; a longer one should not wait in one process while another is idle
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
        """Do the tasks, and yield outcomes as they arrive, or None at each tick without one."""
        arrivals, dealer = queue.SimpleQueue[Any](), Dealer(piles)
        busy: dict[Any, tuple[Any, Task]] = {}  # the future and the task at each place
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
            if place in busy and busy[place][0] is future:  # else it was given up as lost
                yield self.result(*busy.pop(place), place)


class Threads(Workers):
    """They start at once, and share an instance's plans.

    A second task waits for each, so that none is idle while the command stores rows.
    """

    def __init__(self, jobs: int) -> None:
        self.jobs, self._pool, self._halt = jobs, ThreadPoolExecutor(jobs), threading.Event()

    def places(self, alone: bool) -> list[Any]:
        return [(0, place) for place in range(2 * self.jobs)]

    def submit(self, task: Task, place: Any) -> Any:
        return self._pool.submit(perform, replace(task, cores=self.jobs), self._halt)

    def close(self) -> None:
        self._halt.set()
        self._pool.shutdown(wait=False, cancel_futures=True)


class Processes(Workers):
    def __init__(self, jobs: int, parcel: Parcel) -> None:
        self.jobs, self._parcel, self._has_short_tasks = jobs, parcel, False
        self._children = [_Child(speaks=number == 0) for number in range(jobs)]

    def places(self, alone: bool) -> list[Any]:
        depth = 2 if self._has_short_tasks and not alone else 1  # a second task may wait
        return [(child, place) for place in range(depth) for child in self._children]

    def submit(self, task: Task, place: Any) -> Any:
        return place[0].thread.submit(place[0].perform, replace(task, parcel=self._parcel))

    def result(self, future: Any, task: Task, place: Any) -> Outcome | Lost:
        found = future.result()
        self._has_short_tasks = isinstance(found, Outcome) and found.seconds < _SHORT_TASK
        return found

    def close(self) -> None:
        for child in self._children:
            child.close()


class _Child:
    """A process that runs child.py, and a thread that talks to it. After a crash it starts anew."""

    def __init__(self, speaks: bool) -> None:
        self.thread, self._lock, self._is_closed = ThreadPoolExecutor(1), threading.Lock(), False
        self._process: Any = None
        self._environment = {
            **dict.fromkeys(_THREAD_LIMITS, "1"),
            **os.environ,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            FOLLOWER: "" if speaks else "yes",  # only one child gives notes that all would repeat
        }

    def perform(self, task: Task) -> Outcome | Lost:
        with self._lock:
            if not self._is_closed and (not self._process or self._process.poll() is not None):
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.child"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=self._environment,
                    start_new_session=True,  # so that Ctrl-C does not reach it
                )
        try:
            pickle.dump(task, self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return Lost(task, f"it exited with {self._process.wait()}")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.kill()
        self.thread.shutdown(cancel_futures=True)
        if self._process:
            self._process.communicate()
