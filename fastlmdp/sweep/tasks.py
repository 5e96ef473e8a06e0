"""A task is a block of one cell's seeds. It is plain data, so that any worker can do it."""

import sysconfig
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..cache import Cache
from ..errors import InputError, whole_number
from ..families import find_family
from ..interrupt import breathe, watched
from ..kernels.jit import Floats, Longs
from ..kernels.random import stream
from ..learners import Learner, find_learner
from ..learners.run import Run, draw_truth, member_truth, tie_order
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass, as_class
from ..plugins import search_in
from .runs import Cell, digest

_LONGEST_HOLD = 5.0  # seconds for which a finished run may wait for the rest of its block
_instances = Cache(3)


@dataclass(frozen=True)
class Task:
    cell: Cell
    seeds: Longs
    lacking: np.ndarray  # (seeds, stops)
    sweep: str  # instances are reused within one sweep only, since a plug-in may change
    folders: tuple[str, ...] = ()
    fail_fast: bool = False
    version: str = __version__


@dataclass
class Outcome:
    """A task's runs. Seeds that are neither finished nor failed are handed out again."""

    cell: Cell
    seconds: float = 0.0
    runs: list[tuple[int, int, int]] = field(default_factory=list)  # seed, place in stops, truth
    rows: list[Floats] = field(default_factory=list)
    failures: list[tuple[int, Longs, str]] = field(default_factory=list)  # seed, places, cause


class _Abandoned(BaseException):
    """Not an Exception, so that a plug-in's `except Exception` lets it through."""


def instance_of(cell: Cell, sweep: str) -> ModelClass:
    def build() -> ModelClass:
        models = find_family(cell.family).build(**cell.instance)
        if not isinstance(models, LMDP | Sequence):
            raise InputError(
                f"{cell.family} must return a ModelClass or a list of LMDPs, not {models!r}"
            )
        return as_class(models)

    return _instances.get((sweep, digest(cell.family, cell.instance)), build)


def forget_instances() -> None:
    _instances.clear()


def start_run(cell: Cell, models: ModelClass, seed: int) -> Run:
    truth = draw_truth(models, cell.root, seed) if cell.truth is None else cell.truth
    true = member_truth(models, whole_number("truth", truth, 0, len(models) - 1))
    rng = stream(np.random.SeedSequence([cell.stream_key, seed]))
    return Run(true, cell.episodes, tie_order(len(models), cell.root, seed), rng)


def play_stops(cell: Cell, learner: Learner, run: Run, stops: list[Any]) -> Sequence[Floats]:
    if learner.play_stops:
        return learner.play_stops(run, stops, **cell.settings)
    start, rows = run.rng.copy(), []
    for stop in stops:
        run.rng[:] = start
        rows.append(learner.play(run, **cell.parameters(stop)))
    return rows


def perform(task: Task, halt: threading.Event | None = None) -> Outcome:
    cell, outcome, started = task.cell, Outcome(task.cell), time.monotonic()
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
                run = start_run(cell, instance_of(cell, task.sweep), seed)
                stops = [cell.stops[place] for place in places]
                outcome.rows += play_stops(cell, find_learner(cell.learner), run, stops)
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
