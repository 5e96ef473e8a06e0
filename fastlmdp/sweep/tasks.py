"""A task is a block of one case's seeds. It is plain data, so that any worker can do it."""

import sysconfig
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .. import __version__
from ..cache import Cache
from ..errors import InputError, whole_number
from ..families import find_family
from ..interrupt import breathe, watched
from ..kernels.jit import Floats, Longs
from ..kernels.random import stream
from ..learners import find_learner
from ..learners.run import Run, tie_order
from ..learners.truth import draw_truth, member_truth
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass, as_class
from ..plugins import search_in
from .runs import Case, digest

_LONGEST_HOLD = 5.0  # seconds for which a finished run may wait for the rest of its block
_instances = Cache(3)


@dataclass(frozen=True)
class Task:
    case: Case
    seeds: Longs
    lacking: np.ndarray  # (seeds, prefixes)
    sweep: str  # instances are reused within one sweep only, since a plug-in may change
    folders: tuple[str, ...] = ()
    fail_fast: bool = False
    version: str = __version__


@dataclass
class Outcome:
    """A task's runs. Seeds that are neither finished nor failed are handed out again."""

    case: Case
    seconds: float = 0.0
    runs: list[tuple[int, int, int]] = field(default_factory=list)  # seed, place in prefixes, truth
    measures: list[Floats] = field(default_factory=list)
    failures: list[tuple[int, Longs, str]] = field(default_factory=list)  # seed, places, cause


class _Abandoned(BaseException):
    """Not an Exception, so that a plug-in's `except Exception` lets it through."""


def instance_of(case: Case, sweep: str) -> ModelClass:
    def build() -> ModelClass:
        models = find_family(case.family.name).build(**case.instance)
        if not isinstance(models, LMDP | Sequence):
            raise InputError(
                f"{case.family.name} must return a ModelClass or a list of LMDPs, not {models!r}"
            )
        return as_class(models)

    return _instances.get((sweep, digest(case.family.name, case.instance)), build)


def forget_instances() -> None:
    _instances.clear()


def start_run(case: Case, models: ModelClass, seed: int) -> Run:
    truth = draw_truth(models, case.base_seed, seed) if case.truth is None else case.truth
    true = member_truth(models, whole_number("truth", truth, 0, len(models) - 1), case.planning)
    rng = stream(np.random.SeedSequence([case.stream_key, seed]))
    return Run(true, case.episodes, tie_order(len(models), case.base_seed, seed), rng)


def perform(task: Task, halt: threading.Event | None = None) -> Outcome:
    case, outcome, started = task.case, Outcome(task.case), time.monotonic()
    if task.version != __version__:
        raise InputError(f"a worker has fastlmdp {__version__}, but the command has {task.version}")
    if task.folders:
        search_in(*task.folders)
    deadline = float("inf")

    def watch() -> None:
        if time.monotonic() > deadline or (halt and halt.is_set()):
            raise _Abandoned

    with watched(watch):
        for seed, lacking in zip(task.seeds.tolist(), task.lacking, strict=True):
            places = np.flatnonzero(lacking)
            try:
                breathe()
                run = start_run(case, instance_of(case, task.sweep), seed)
                learner, prefixes = (
                    find_learner(case.learner.name),
                    [case.prefixes[i] for i in places],
                )
                outcome.measures += learner.play_each(run, case.settings, prefixes)
                outcome.runs += [(seed, place, run.truth.index) for place in places.tolist()]
            except _Abandoned:
                break
            except (Exception, SystemExit) as error:
                outcome.failures.append((seed, places, _cause(error)))
                if task.fail_fast:
                    break
            deadline = min(deadline, time.monotonic() + _LONGEST_HOLD)
    outcome.seconds = time.monotonic() - started
    return outcome


def _cause(error: BaseException) -> str:
    """With the line of the plug-in that led to it, if one did."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (
        str(Path(__file__).parents[1]),
        sysconfig.get_path("purelib"),
        sysconfig.get_path("stdlib"),
        "<",
    )
    users = [frame for frame in frames if not frame.filename.startswith(libraries)]
    if isinstance(error, InputError) and not users:
        return str(error)
    frame = (users or frames)[-1]
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
