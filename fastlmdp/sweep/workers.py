"""Where tasks run: threads, processes or a Dask cluster, all through joblib.

Compiled learners release the GIL, so threads do, and they share an instance's plans. Plug-in
learners are Python, so they get processes.
"""

import os
import queue
import signal
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import joblib
from joblib.externals.loky import get_reusable_executor

from ..errors import InputError
from ..plugins import is_plugin, plugin_file
from .spec import Spec
from .tasks import Outcome, Task, perform

_TICK = 0.1  # seconds


class WorkersLost(RuntimeError):
    """The workers stopped before their tasks were done."""


@dataclass(frozen=True)
class Workers:
    jobs: int
    config: dict[str, Any]

    def outcomes(self, tasks: Iterable[Task]) -> Generator[Outcome | None, None, None]:
        """Outcomes as they arrive, and None at each tick without one.

        joblib waits on its own thread, so that the caller stays free to save and to be stopped.
        """
        halt, arrivals = threading.Event(), queue.SimpleQueue[Outcome | BaseException | None]()
        shared = (halt,) if self.config["backend"] == "threading" else ()
        calls = (joblib.delayed(perform)(task, *shared) for task in tasks if not halt.is_set())

        def collect() -> None:
            try:
                with joblib.parallel_config(**self.config):
                    for outcome in joblib.Parallel(
                        self.jobs, return_as="generator_unordered", batch_size=1
                    )(calls):
                        arrivals.put(outcome)
                arrivals.put(None)
            except BaseException as error:
                arrivals.put(error)

        threading.Thread(target=collect, daemon=True).start()
        try:
            while True:
                try:
                    arrival = arrivals.get(timeout=_TICK)
                except queue.Empty:
                    yield None
                    continue
                if arrival is None:
                    return
                if isinstance(arrival, InputError):
                    raise arrival
                if isinstance(arrival, BaseException):
                    cause = f"{type(arrival).__name__}: {str(arrival).partition(chr(10))[0]}"
                    raise WorkersLost(cause) from arrival
                yield arrival
        finally:
            halt.set()


def needs_processes(spec: Spec, jobs: int) -> bool:
    return jobs > 1 and any(is_plugin(grid.name) for grid in spec.learners)


@contextmanager
def start_workers(spec: Spec, jobs: int, dask: str | None) -> Iterator[Workers]:
    if dask:
        with _dask_client(dask) as client:
            for name in spec.plugins:
                module, file = name.partition(":")[0], plugin_file(name)
                if file and file.name == f"{module}.py":  # packages must be installed there
                    client.upload_file(str(file))
            threads = max(sum(client.nthreads().values()), jobs, 2)
            yield Workers(
                threads, {"backend": "dask", "client": client, "wait_for_workers_timeout": 0}
            )
    elif needs_processes(spec, jobs):
        try:
            yield Workers(
                jobs, {"backend": "loky", "initializer": _follow, "initargs": (os.getpid(),)}
            )
        finally:
            get_reusable_executor(reuse=True).shutdown(kill_workers=True)
    else:
        yield Workers(jobs, {"backend": "threading"})


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--dask needs Dask: pip install ".[dask]" in the checkout') from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(2 * _TICK)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
