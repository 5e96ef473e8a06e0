"""What a sweep will cost, measured by trying a few of its runs for a moment each."""

import itertools
import math
import resource
import sys
import time
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numba.core import event

from ..columns import MEASURES
from ..interrupt import watched
from ..learners import Learner, find_learner
from ..learners.account import checkpoints
from ..learners.run import Run
from ..model.model_class import ModelClass
from ..planning.plans import plan_under
from ..planning.settings import Planning
from .parts import Manifest, part_bytes
from .rows import table_of
from .runs import Case, cases
from .session import needs_processes
from .spec import Spec
from .tasks import Outcome, instance_of, start_run

_TRIAL_SECONDS = 1.0
_PLANNING_SECONDS, _BOUNDED_PLANNING_SECONDS = 4.0, 60.0  # that a trial may spend on its plans
_MOST_CASES = 100_000
_FIT_BYTES, _FIT_BYTES_PER_ROW = 200e6, 45  # of the closing fit, from `make bench-scale`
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


class _Clock(event.TimingListener):
    """It stands still while kernels are compiled or loaded, which a sweep does only once."""

    def now(self) -> float:
        return time.monotonic() - (self.duration if self.done else 0.0)


_CLOCK = _Clock()


def forecast(spec: Spec, manifest: Manifest, jobs: int) -> Forecast:
    groups: dict[tuple[str, str], list[Case]] = {}
    paced_by = {grid.name: find_learner(grid.name).paced_by for grid in spec.learners}
    for case in itertools.islice(cases(spec), _MOST_CASES):
        pace = [case.settings.get(name) for name in paced_by[case.learner.name]]
        groups.setdefault((case.learner.name, repr([case.episodes, *pace])), []).append(case)
    trials: dict[str, list[_Trial]] = {}
    for (name, _), group in groups.items():
        with event.install_listener("numba:compiler_lock", _CLOCK):
            trials.setdefault(name, []).extend(map(_try, group[:: -(-len(group) // _TRIALS)]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    rows = manifest["runs"] * fmean(len(checkpoints(k, spec.checkpoints)) for k in spec.totals)
    return Forecast(
        {name: fmean(one.seconds_per_run for one in own) for name, own in trials.items()},
        spec.instance.size * sum(fmean(one.set_up for one in own) for own in trials.values()),
        max(
            peak * (jobs + 1 if needs_processes(spec) else 1),
            peak + _FIT_BYTES + _FIT_BYTES_PER_ROW * rows,
        ),
        _bytes_per_run([one.outcome for own in trials.values() for one in own], manifest),
    )


def _try(case: Case) -> _Trial:
    started, runs = _CLOCK.now(), len(case.prefixes)
    models = instance_of(case, "forecast")
    run = start_run(case, "forecast", 0)[0]
    seconds, measures = _play(case, run)
    if run.account is None:  # it is still planning
        set_up = _planning_seconds(models, case.planning)
    else:
        set_up = _CLOCK.now() - started - min(seconds, _TRIAL_SECONDS)
        if measures:  # again, now that the true values of its policies are at hand
            seconds = _play(case, start_run(case, "forecast", 0)[0])[0]
    if not measures:  # stand-ins that compress as badly as real regret does
        marks = checkpoints(case.episodes, case.checkpoints)
        shape = (runs, len(marks), len(MEASURES) + len(case.learner.traits.logs))
        measures = list(
            np.where(np.arange(shape[2]) < 2, np.random.default_rng(0).random(shape), np.nan)
        )
    outcome = Outcome(case, runs=[(0, place, 0) for place in range(runs)], measures=measures)
    return _Trial(max(set_up, 0.0), seconds / runs, outcome)


def _play(case: Case, run: Run) -> tuple[float, list[np.ndarray]]:
    """The time after planning, and the measures. If time runs out, a forecast and none."""
    learner, started, playing = find_learner(case.learner.name), _CLOCK.now(), math.inf
    patience = _PLANNING_SECONDS if case.planning.tolerance is None else _BOUNDED_PLANNING_SECONDS

    def watch() -> None:
        nonlocal playing
        now = _CLOCK.now()
        playing = min(playing, now) if run.account else playing
        if now > (playing + _TRIAL_SECONDS if run.account else started + patience):
            raise _TimeUp

    try:
        with watched(watch):
            measures = learner.play_each(run, case.settings, case.prefixes)
    except _TimeUp:
        seconds = _CLOCK.now() - playing if run.account else math.nan
        return seconds / _share_done(case, learner, run), []
    return _CLOCK.now() - (playing if playing < math.inf else started), list(measures)


def _share_done(case: Case, learner: Learner, run: Run) -> float:
    settings = learner.parameters.later_defaults | case.settings
    return min(
        learner.share_done(run, learner.with_prefix(settings, value)) for value in case.prefixes
    )


def _planning_seconds(models: ModelClass, planning: Planning) -> float:
    started, sample = _CLOCK.now(), np.unique(np.linspace(0, len(models) - 1, 8).astype(int))
    for i in sample:
        plan_under(models.aligned(i), True, planning)
    return (_CLOCK.now() - started) / len(sample) * len(models)


def _bytes_per_run(outcomes: list[Outcome], manifest: Manifest) -> float:
    table = table_of(outcomes, manifest)
    sizes = [len(part_bytes(part)) for part in (table, table.slice(0, 1))]
    return (sizes[0] - sizes[1]) / sum(len(outcome.runs) for outcome in outcomes)
