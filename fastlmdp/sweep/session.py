"""Running a sweep: hand out what is missing, and save results as they arrive.

A *case* is one learner's settings on one instance. Its `prefixes` are the values of a parameter
whose runs are played as one, and a *place* is an index among them. `lacking` marks the runs to do,
by seed and place. A *pile* is tasks that share an instance, so that one process builds it once.
"""

import itertools
import math
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from ..learners import find_learner
from ..plugins.loading import Parcel, packed
from ..result_folder.reading import IdSet, mixed_versions
from ..result_folder.store import Store
from ..specs.runs import Case, count_missing, missing_runs, require_memory
from ..specs.spec import Spec
from ..support import clock
from ..support.cores import checked_jobs
from ..support.errors import InputError, RunsFailed
from ..support.notes import note, say
from ..support.parameters import whole_number
from .cluster import Cluster
from .manifest import manifest_for, software_of
from .progress import Progress
from .provenance import with_provenance
from .rows import table_of
from .tasks import Outcome, Task, forget_instances
from .workers import Lost, Processes, Threads, Workers

_TASK_SECONDS, _MOST_TASK_RUNS = 0.25, 512
_FIRST_SAVE, _LONGEST_UNSAVED = 1.0, 15.0  # seconds; the wait doubles from one to the other
_MOST_UNSAVED_ROWS = 50_000
_CASES_IN_A_PILE = 64
_FAILURES_SHOWN = 10
_WORTH_PROCESSES = 8.0  # seconds of Python; a process takes a second or two to start
_MOST_MODELS_APART = 20_000  # each process plans a class again, and a larger one leaves Python idle


def checked_shard(shard: tuple[int, int]) -> tuple[int, int]:
    shards = whole_number("the N of shard I/N", shard[1], 1, 10**7)
    return whole_number("the I of shard I/N", shard[0], 1, shards), shards


def needs_processes(spec: Spec) -> bool:
    """Whether runs hold the GIL: a learner is in Python, or draws its models from a box."""
    is_python = any(find_learner(grid.name).is_python for grid in spec.learners)
    return is_python or bool(spec.instance.unknown)


def _parcel_of(spec: Spec) -> Parcel:
    sources = {name: one for code in spec.code.values() for name, one in code.sources.items()}
    return packed(spec.plugins, sources)


def _start_workers(
    spec: Spec, missing: Counter[str], jobs: int | None, dask: str | None, is_command: bool
) -> Workers:
    """Threads take turns at whatever is Python, so processes do a sweep that has much of that."""
    count = checked_jobs(jobs)
    if dask:
        return Cluster(dask, _parcel_of(spec), None if jobs in (None, -1) else count)
    if needs_processes(spec) and (is_command or count > 1):
        return Processes(count, _parcel_of(spec))
    seconds = sum(runs * find_learner(name).pace.python_seconds for name, runs in missing.items())
    if count > 1 and seconds > _WORTH_PROCESSES and spec.most_models <= _MOST_MODELS_APART:
        with suppress(InputError):  # a plug-in cannot be sent, so threads must do
            parcel = _parcel_of(spec)
            # A script may have changed a module's variables, which another process would not see.
            # Only plug-ins that travel as pickles are safe: `objects` has None for the others.
            if is_command or all(parcel.objects.values()):
                return Processes(count, parcel)
    return Threads(count)


class Session:
    def __init__(
        self, spec: Spec, folder: Path, shard: tuple[int, int], fail_fast: bool, keep: bool
    ) -> None:
        self.spec, self._folder, self._fail_fast, self._keep = spec, folder, fail_fast, keep
        self._shard, self._name = checked_shard(shard), uuid.uuid4().hex
        self._failed, self._failures = IdSet(), list[str]()
        self._suspects = IdSet()  # runs that were under way when a worker stopped
        self._unsaved: list[Outcome] = []
        self._seconds_per_seed: dict[str, float] = {}
        self._save_wait, self._unsaved_rows = _FIRST_SAVE, 0
        self.finished = self._missing_runs = 0
        self.deadline = math.inf  # on the clock; runs that are then under way are dropped
        self.on_joining: Callable[[], None] = lambda: None  # called once the folder takes the spec

    @property
    def is_complete(self) -> bool:
        return len(self.store.done) >= self.store.manifest["runs"]

    def _must_stop(self) -> bool:
        return bool(self._fail_fast and self._failures) or clock.now() > self.deadline

    def run(
        self, jobs: int | None, dask: str | None, show_progress: bool, is_command: bool = False
    ) -> None:
        """Do the missing runs. The command gives learners in Python a process even for one job."""
        checked_jobs(jobs)
        self._shows_progress = show_progress
        if not dask:  # a cluster's memory is not ours
            require_memory(self.spec)
        try:
            self.spec = spec = with_provenance(self.spec, self._name)
            join = partial(manifest_for, spec, keep=self._keep)
            with closing(store := Store(self._folder, join, software_of(), self._keep)):
                self.store = store
                self.on_joining()
                missing = count_missing(spec, self._shard, store.done)
                self._missing_runs = missing.total()
                if self._missing_runs:
                    with (
                        closing(_start_workers(spec, missing, jobs, dask, is_command)) as workers,
                        closing(Progress(self._missing_runs, show_progress)) as bar,
                    ):
                        self._work(workers, bar)
                store.refresh()
        finally:
            forget_instances()
        if mixed := mixed_versions(self._folder, store.manifest):
            note(mixed)
        if self._failures:
            raise RunsFailed(f"{len(self._failed):,} runs failed. The first: {self._failures[0]}")

    def _missing(self, *left_out: IdSet) -> Iterator[tuple]:
        """Yield (case, seeds, lacking) for the runs that are not stored, failed or `left_out`."""
        return missing_runs(self.spec, self._shard, self.store.done, self._failed, *left_out)

    def _task(self, case: Case, seeds: np.ndarray, lacking: np.ndarray) -> Task:
        folders = self.spec.folders if self.spec.plugins else ()
        return Task(
            case, seeds, lacking, self._name, folders, self._fail_fast, self._shows_progress
        )

    def _piles(self, workers: Workers) -> Iterator[Iterator[Task]]:
        for _, own in itertools.groupby(self._missing(self._suspects), lambda one: one[0].instance):
            while cases := list(itertools.islice(own, _CASES_IN_A_PILE)):
                yield self._seed_ranges(cases, workers)

    def _seed_ranges(self, cases: list[tuple], workers: Workers) -> Iterator[Task]:
        """A task for each range of seeds, sized by how long the learner has been taking."""
        for case, seeds, lacking in cases:
            low = 0
            while low < len(seeds):
                pace = self._seconds_per_seed.get(case.learner.name, _TASK_SECONDS)
                runs = min(_MOST_TASK_RUNS, (self._missing_runs - self.finished) / workers.jobs)
                size = min(_TASK_SECONDS / pace, runs / len(case.prefixes))
                own = slice(low, low := low + max(int(size), 1))
                yield self._task(case, seeds[own], lacking[own])

    def _single_runs(self) -> Iterator[Task]:
        for case, seeds, lacking in self._missing():
            for row, place in np.argwhere(lacking):
                only = np.arange(len(case.prefixes))[None] == place
                yield self._task(case, seeds[row : row + 1], only)

    def _work(self, workers: Workers, bar: Progress) -> None:
        """Do all missing runs.

        Those that were under way when a worker died come last, each alone in its process, so that
        a second death shows which run is the cause.
        """
        while next(self._missing(), None) and not self._must_stop():
            alone = next(self._missing(self._suspects), None) is None
            piles = [self._single_runs()] if alone else self._piles(workers)
            self._hand_out(workers, piles, alone, bar)

    def _hand_out(
        self, workers: Workers, piles: Iterable[Iterator[Task]], alone: bool, bar: Progress
    ) -> None:
        saved_at = clock.now()
        try:
            for outcome in workers.outcomes(piles, alone):
                if isinstance(outcome, Lost):
                    self._take_loss(outcome, alone)
                elif outcome:
                    self._take(outcome)
                if self._must_stop():
                    return
                due = clock.now() - saved_at > self._save_wait
                if self._unsaved and (due or self._unsaved_rows > _MOST_UNSAVED_ROWS):
                    self._save()
                    saved_at = clock.now()
                    self._save_wait = min(2 * self._save_wait, _LONGEST_UNSAVED)
                bar.show(self.finished + len(self._failed))
        finally:
            self._save()

    def _take_loss(self, lost: Lost, alone: bool) -> None:
        task, places = lost.task, np.flatnonzero(lost.task.lacking[0])
        if alone:  # the task was a single run, and it had been lost before
            cause = f"it stopped its worker again ({lost.cause})"
            self._fail(task.case, int(task.seeds[0]), places, cause)
            return
        self._suspects.add(task.case.run_keys(task.seeds)[task.lacking])
        run = task.case.describe(task.seeds[0], [task.case.prefixes[i] for i in places])
        more = f" and {len(task.seeds) - 1} more seeds" if len(task.seeds) > 1 else ""
        say(f"warning: a worker stopped ({lost.cause}) during {run}{more}. It will be tried again")

    def _take(self, outcome: Outcome) -> None:
        case = outcome.case
        seeds = len({seed for seed, _, _ in outcome.runs}) + len(outcome.failures)
        self._seconds_per_seed[case.learner.name] = (outcome.seconds + 1e-6) / max(seeds, 1)
        if outcome.runs:
            self._unsaved.append(outcome)
            self._unsaved_rows += sum(map(len, outcome.measures))
            self.finished += len(outcome.runs)
        for seed, places, cause in outcome.failures:
            self._fail(case, seed, places, cause)

    def _fail(self, case: Case, seed: int, places: np.ndarray, cause: str) -> None:
        self._failed.add(case.run_keys(np.array([seed]))[0, places])
        if len(self._failures) < _FAILURES_SHOWN:
            run = case.describe(seed, [case.prefixes[i] for i in places])
            self._failures.append(f"{run}: {cause}")
            say(f"failed: {self._failures[-1]}")

    def _save(self) -> None:
        if self._unsaved:
            self.store.commit(table_of(self._unsaved, self.store.manifest))
            self._unsaved, self._unsaved_rows = [], 0
