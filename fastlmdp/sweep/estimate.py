"""What a sweep will cost, measured by trying a few of its runs for a moment each."""

import io
import itertools
import math
import resource
import sys
import time
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from ..families.random import random_family
from ..interrupt import watched
from ..learners import LEARNERS, find_learner
from ..learners.run import MEASURES, Run, checkpoints, episode_of
from ..model.model_class import ModelClass
from ..model.planning import plan
from .results import Manifest, write_part
from .rows import table_of
from .runs import Cell, cells
from .spec import Spec
from .tasks import Outcome, instance_of, play_stops, start_run
from .workers import needs_processes

_TRIAL_SECONDS = 1.0
_MOST_CELLS = 100_000
_TRIALS = 3  # for each learner and batch


@dataclass(frozen=True)
class Estimate:
    seconds_per_run: dict[str, float]  # by learner; NaN if a trial did not get past planning
    set_up_seconds: float  # building all instances and their plans
    memory_bytes: float
    bytes_per_run: float


class _Trial(NamedTuple):
    set_up: float
    seconds_per_run: float
    outcome: Outcome


class _TimeUp(BaseException):
    pass


def estimate(spec: Spec, manifest: Manifest, jobs: int) -> Estimate:
    groups: dict[tuple[str, float], list[Cell]] = {}
    for cell in itertools.islice(cells(spec), _MOST_CELLS):
        groups.setdefault((cell.learner, cell.settings["batch"]), []).append(cell)
    trials: dict[str, list[_Trial]] = {}
    for (name, _), group in groups.items():
        _compile(group[0])
        trials.setdefault(name, []).extend(map(_try, group[:: -(-len(group) // _TRIALS)]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return Estimate(
        {name: fmean(one.seconds_per_run for one in own) for name, own in trials.items()},
        spec.instance.size * sum(fmean(one.set_up for one in own) for own in trials.values()),
        peak * (jobs + 1 if needs_processes(spec, jobs) else 1),
        _bytes_per_run([one.outcome for own in trials.values() for one in own], manifest),
    )


def _try(cell: Cell) -> _Trial:
    started, stops = time.monotonic(), len(cell.stops)
    models = instance_of(cell, "estimate")
    built = time.monotonic() - started
    first, run, rows = _play(cell, models)
    if run.latest is None:
        first, again = _planning_seconds(models), math.nan
    else:
        again = _play(cell, models)[0] if rows else first  # now with the plans at hand
    if not rows:  # stand-ins that compress as badly as real regret does
        shape = (stops, len(checkpoints(cell.episodes)), len(MEASURES))
        rows = list(
            np.where(np.arange(shape[2]) < 2, np.random.default_rng(0).random(shape), np.nan)
        )
    outcome = Outcome(cell, runs=[(0, place, 0) for place in range(stops)], rows=rows)
    return _Trial(built + max(first - np.nan_to_num(again), 0), again / stops, outcome)


def _compile(cell: Cell) -> None:
    """So that no trial times the compiler."""
    name = cell.learner if cell.learner in LEARNERS else "greedy"
    tiny = replace(cell, episodes=2000, truth=0, learner=name)
    LEARNERS[name].play(start_run(tiny, random_family(models=2), 0))


def _play(cell: Cell, models: ModelClass) -> tuple[float, Run, list[np.ndarray]]:
    """One seed's time, extrapolated if it does not finish; the run; and its rows if it does."""
    run = start_run(cell, models, 0)
    started = time.monotonic()
    playing = math.inf

    def watch() -> None:
        nonlocal playing
        now = time.monotonic()
        playing = min(playing, now) if run.latest else playing
        if now > min(playing + _TRIAL_SECONDS, started + 4 * _TRIAL_SECONDS):
            raise _TimeUp

    try:
        with watched(watch):
            rows = play_stops(cell, find_learner(cell.learner), run, list(cell.stops))
    except _TimeUp:
        return (time.monotonic() - started) / _share_done(cell, run), run, []
    return time.monotonic() - started, run, list(rows)


def _share_done(cell: Cell, run: Run) -> float:
    if run.latest is None:
        return 1.0
    played, needed = max(episode_of(run.latest), 1), float(cell.episodes)
    bonus = float(run.latest.state["bonus"][0])
    if bonus > 0 and min(cell.stops) > 0 and cell.settings["constants"] != "paper":
        needed = min(needed, played * (bonus / min(cell.stops)) ** 2)  # bonuses fall like 1/√n
    if batch := cell.settings["batch"]:
        return min(math.log1p(batch * played) / math.log1p(batch * needed), 1.0)
    return min(played / needed, 1.0)


def _planning_seconds(models: ModelClass) -> float:
    started, sample = time.monotonic(), np.unique(np.linspace(0, len(models) - 1, 8).astype(int))
    for i in sample:
        plan(models.aligned(i), informed=True)
    return (time.monotonic() - started) / len(sample) * len(models)


def _bytes_per_run(outcomes: list[Outcome], manifest: Manifest) -> float:
    table, sizes = table_of(outcomes, manifest), []
    for part in (table, table.slice(0, 1)):
        write_part(part, sink := io.BytesIO())
        sizes.append(sink.tell())
    return (sizes[0] - sizes[1]) / sum(len(outcome.runs) for outcome in outcomes)
