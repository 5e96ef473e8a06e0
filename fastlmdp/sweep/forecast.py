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

from ..columns import MEASURES
from ..families.random import random_family
from ..interrupt import watched
from ..learners import LEARNERS, Learner, find_learner
from ..learners.account import checkpoints
from ..learners.run import Run
from ..model.model_class import ModelClass
from ..planning.exact import plan
from .results import Manifest, write_part
from .rows import table_of
from .runs import Case, cases
from .spec import Spec
from .tasks import Outcome, instance_of, start_run
from .workers import needs_processes

_TRIAL_SECONDS = 1.0
_MOST_CASES = 100_000
_TRIALS = 3  # for each learner and pace


@dataclass(frozen=True)
class Forecast:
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


def forecast(spec: Spec, manifest: Manifest, jobs: int) -> Forecast:
    groups: dict[tuple[str, str], list[Case]] = {}
    paced_by = {grid.name: find_learner(grid.name).paced_by for grid in spec.learners}
    for case in itertools.islice(cases(spec), _MOST_CASES):
        pace = [case.settings.get(name) for name in paced_by[case.learner.name]]
        groups.setdefault((case.learner.name, repr(pace)), []).append(case)
    trials: dict[str, list[_Trial]] = {}
    for (name, _), group in groups.items():
        _compile(group[0])
        trials.setdefault(name, []).extend(map(_try, group[:: -(-len(group) // _TRIALS)]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return Forecast(
        {name: fmean(one.seconds_per_run for one in own) for name, own in trials.items()},
        spec.instance.size * sum(fmean(one.set_up for one in own) for own in trials.values()),
        peak * (jobs + 1 if needs_processes(spec, jobs) else 1),
        _bytes_per_run([one.outcome for own in trials.values() for one in own], manifest),
    )


def _try(case: Case) -> _Trial:
    started, runs = time.monotonic(), len(case.prefixes)
    models = instance_of(case, "forecast")
    built = time.monotonic() - started
    first, run, measures = _play(case, models)
    if run.account is None:
        first, again = _planning_seconds(models), math.nan
    else:
        again = _play(case, models)[0] if measures else first  # now with the plans at hand
    if not measures:  # stand-ins that compress as badly as real regret does
        shape = (runs, len(checkpoints(case.episodes)), len(MEASURES))
        measures = list(
            np.where(np.arange(shape[2]) < 2, np.random.default_rng(0).random(shape), np.nan)
        )
    outcome = Outcome(case, runs=[(0, place, 0) for place in range(runs)], measures=measures)
    return _Trial(built + max(first - np.nan_to_num(again), 0), again / runs, outcome)


def _compile(case: Case) -> None:
    """So that no trial times the compiler."""
    learner = LEARNERS.get(case.learner.name) or next(iter(LEARNERS.values()))
    learner.play(start_run(replace(case, episodes=2000, truth=0), random_family(models=2), 0))


def _play(case: Case, models: ModelClass) -> tuple[float, Run, list[np.ndarray]]:
    """One seed's time, extrapolated if it does not finish; the run; and its measures if it does."""
    run, learner = start_run(case, models, 0), find_learner(case.learner.name)
    started = time.monotonic()
    playing = math.inf

    def watch() -> None:
        nonlocal playing
        now = time.monotonic()
        playing = min(playing, now) if run.account else playing
        if now > min(playing + _TRIAL_SECONDS, started + 4 * _TRIAL_SECONDS):
            raise _TimeUp

    try:
        with watched(watch):
            measures = learner.play_each(run, case.settings, case.prefixes)
    except _TimeUp:
        return (time.monotonic() - started) / _share_done(case, learner, run), run, []
    return time.monotonic() - started, run, list(measures)


def _share_done(case: Case, learner: Learner, run: Run) -> float:
    if run.account is None:
        return 1.0
    settings = learner.parameters.later_defaults | case.settings
    return min(
        learner.share_done(run.account, learner.with_prefix(settings, value))
        for value in case.prefixes
    )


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
