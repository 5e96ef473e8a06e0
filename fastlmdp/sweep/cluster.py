"""A Dask cluster as workers.

Each task is pinned to one worker. Left to itself, the scheduler would pass a task that kills its
worker on to three more, and would blame the tasks beside it too.
"""

from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any

from ..plugins.loading import Parcel
from ..support import clock
from ..support.errors import InputError, RunsFailed
from ..support.notes import say
from .tasks import Outcome, Task, perform
from .workers import Lost, Workers

_ASK_EVERY = 0.5  # seconds between two looks at who is in the cluster


class Cluster(Workers):
    def __init__(self, address: str, parcel: Parcel, jobs: int | None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError('--dask needs Dask: pip install ".[dask]" in the checkout') from None
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self._address, self._threads, self._asked = address, dict[str, int](), -_ASK_EVERY
        self._waiting, self.jobs, self.most_at_once = False, 1, jobs or float("inf")
        self._parcel = parcel

    def places(self, alone: bool) -> list[Any]:
        """A place is a worker's address and a thread's number. `alone` gives one on each worker."""
        if clock.now() - self._asked >= _ASK_EVERY:
            self._look()
        most = 1 if alone else max(self._threads.values(), default=0)
        return [
            (worker, i) for i in range(most) for worker, own in self._threads.items() if i < own
        ]

    def has_gone(self, place: Any) -> bool:
        return place[0] not in self._threads

    def _look(self) -> None:
        try:
            if self._client.status != "running":
                raise OSError("the connection is closed")
            self._threads, self._asked = self._client.nthreads(), clock.now()
        except (OSError, CancelledError) as error:
            raise RunsFailed(f"the Dask scheduler at {self._address} has gone: {error}") from None
        self.jobs = int(max(min(sum(self._threads.values()), self.most_at_once), 1))
        if not self._threads and not self._waiting:
            say(f"Waiting for workers to join the Dask scheduler at {self._address}")
        self._waiting = not self._threads

    def submit(self, task: Task, place: Any) -> Any:
        return self._client.submit(
            perform, replace(task, parcel=self._parcel), workers=[place[0]], pure=False
        )

    def result(self, future: Any, task: Task, place: Any) -> Outcome | Lost:
        from distributed import KilledWorker

        try:
            return future.result(timeout=60)
        except (KilledWorker, CancelledError, OSError) as error:
            return Lost(task, f"Dask says {type(error).__name__}")
        except InputError:
            raise
        except Exception as error:
            raise RunsFailed(f"the worker {place[0]} cannot do a task: {error!r}") from error

    def close(self) -> None:
        self._client.close()
