"""What a sweep will cost, measured by trying a few of its runs for a moment each.

A *case* is one learner's settings on one instance. It plays one run for each of its `prefixes` at
once. A learner's *pace* is how its rounds grow, from which a run that is cut short is extrapolated.
"""

import itertools
import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np
import psutil
from numba.core import event

from ..engine.account import checkpoints
from ..engine.pace import seldom_repeats
from ..engine.run import Run
from ..learners import find_learner
from ..model.model_class import ModelClass
from ..planning.plans import plan_under
from ..planning.settings import Planning
from ..result_folder.columns import MEASURES
from ..result_folder.parts import Manifest, part_bytes
from ..specs.runs import Case, cases, kept_bytes
from ..specs.spec import Spec
from ..support import clock
from ..support.errors import InputError
from ..support.interrupt import watched
from .rows import table_of
from .session import needs_processes
from .tasks import Outcome, cause_of, start_run, with_drawn_values

_TIMED_SECONDS, _BETWEEN_LOOKS = 1.0, 0.02  # seconds of play, and between two readings of memory
_PLANNING_SECONDS, _BOUNDED_PLANNING_SECONDS = 4.0, 60.0  # that a timed run may spend on its plans
_MOST_CASES = 100_000
_FIT_BYTES, _FIT_BYTES_PER_ROW = 200e6, 45  # of the closing fit, from `make bench-scale`
_TIMED_CASES = 3  # for each learner and pace


@dataclass(frozen=True)
class Forecast:
    seconds_per_run: dict[str, float]  # by learner; NaN if a timed run did not get past planning
    set_up_seconds: float  # building all instances and their plans
    memory_bytes: float
    bytes_per_run: float
    is_floor: bool  # only the rounds of some learner were timed, and not its many episodes
    drawing: list[str]  # the learners whose random proposals are held for at most √n episodes


class _Timing(NamedTuple):
    """What was measured by playing one case for a moment."""

    set_up: float
    seconds_per_run: float
    memory: int  # the most bytes that the process was seen to hold
    outcome: Outcome
    is_floor: bool
    holds_draws: bool


class _TimeUp(BaseException):
    pass


class _Clock(event.TimingListener):
    """A clock that stops while kernels are compiled or loaded, which a sweep does only once."""

    def now(self) -> float:
        return clock.now() - (self.duration if self.done else 0.0)


_CLOCK = _Clock()


def forecast(spec: Spec, manifest: Manifest, jobs: int) -> Forecast:
    alike: dict[tuple[str, str], list[Case]] = {}
    paced_by = {grid.name: find_learner(grid.name).pace.set_by for grid in spec.learners}
    for case in itertools.islice(cases(spec), _MOST_CASES):
        pace = [case.arguments.get(name) for name in paced_by[case.learner.name]]
        alike.setdefault((case.learner.name, repr([case.episodes, *pace])), []).append(case)
    timings: dict[str, list[_Timing]] = {}
    weights: dict[str, list[float]] = {}  # the runs that each timing stands for, in one seed
    for (name, _), own_cases in alike.items():
        timed = own_cases[:: -(-len(own_cases) // _TIMED_CASES)]  # a few, evenly spread
        runs = sum(len(case.prefixes) for case in own_cases)
        weights.setdefault(name, []).extend([runs / len(timed)] * len(timed))
        for case in timed:
            try:
                with event.install_listener("numba:compiler_lock", _CLOCK):
                    timings.setdefault(name, []).append(_try(case))
            except (Exception, SystemExit) as error:
                run = case.describe(0, list(case.prefixes))
                raise InputError(f"a trial of {run} failed: {cause_of(error)}") from error
    peak = max(one.memory for own in timings.values() for one in own)
    kept = kept_bytes(spec) * min(jobs, manifest["runs"])
    rows = manifest["runs"] * fmean(len(checkpoints(k, spec.checkpoints)) for k in spec.totals)
    return Forecast(
        {
            name: fmean([one.seconds_per_run for one in own], weights[name])
            for name, own in timings.items()
        },
        spec.instance.size * sum(fmean(one.set_up for one in own) for own in timings.values()),
        max(
            peak * (jobs + 1 if needs_processes(spec) else 1) + kept,
            peak + _FIT_BYTES + _FIT_BYTES_PER_ROW * rows,
        ),
        _bytes_per_run([one.outcome for own in timings.values() for one in own], manifest),
        any(one.is_floor for own in timings.values() for one in own),
        [name for name, own in timings.items() if any(one.holds_draws for one in own)],
    )


class _Stopwatch:
    """Times one run, and ends it once it has played for a moment or planned for too long."""

    def __init__(self, case: Case, run: Run) -> None:
        self._case, self._run, self.memory = case, run, 0
        self.started = self._looked = _CLOCK.now()
        self.opened = math.nan  # when the plans that all runs share were ready
        self._first_round = math.nan  # when the learner had set itself up

    def look(self) -> None:
        now, run = _CLOCK.now(), self._run
        if now > self._looked + _BETWEEN_LOOKS or not self.memory:
            self._looked, self.memory = now, max(self.memory, psutil.Process().memory_info().rss)
        if run.account and math.isnan(self.opened):  # a run gets its account after planning
            self.opened = now
        if not run.drawn:  # no episode yet, so the set-up goes on
            self._first_round = now
        exact = self._case.planning.tolerance is None
        patience = _PLANNING_SECONDS if exact else _BOUNDED_PLANNING_SECONDS
        if now > self._first_round + _TIMED_SECONDS or (
            not run.account and now > self.started + patience
        ):
            raise _TimeUp

    def play(self) -> tuple[float, list[np.ndarray]]:
        """The seconds after planning, and the measures. If cut short, an estimate and none."""
        case, learner = self._case, find_learner(self._case.learner.name)
        try:
            with watched(self.look):  # the run calls `look` often, on this thread
                measures = list(learner.play_each(self._run, case.arguments, case.prefixes))
        except _TimeUp:
            share = min(  # of its whole time, that the run has spent
                learner.pace.share_done(
                    self._run, learner.with_prefix(case.arguments, value), learner.is_python
                )
                for value in case.prefixes
            )
            return self._first_round - self.opened + (_CLOCK.now() - self._first_round) / share, []
        return _CLOCK.now() - self.opened, measures


def _try(case: Case) -> _Timing:
    started, runs = _CLOCK.now(), len(case.prefixes)
    run, truth = start_run(case, "forecast", 0)
    watch = _Stopwatch(case, run)
    seconds, measures = watch.play()
    is_floor = not measures and find_learner(case.learner.name).is_python and seldom_repeats(run)
    if math.isnan(watch.opened):  # it is still planning
        set_up = _planning_seconds(run.models, case.planning)
    else:
        set_up = watch.opened - started
        if measures and seconds < _TIMED_SECONDS:  # again, with its policies' true values at hand
            seconds = _Stopwatch(case, start_run(case, "forecast", 0)[0]).play()[0]
    measures = [with_drawn_values(case, one, truth) for one in measures]
    if not measures:  # stand-ins for the two regrets, which come first and hardly compress
        shape = (runs, len(run.checkpoints), len(MEASURES) + len(case.learner.traits.logs))
        measures = list(
            np.where(np.arange(shape[2]) < 2, np.random.default_rng(0).random(shape), np.nan)
        )
    # Each run is (seed, place among the prefixes, truth). Only the rows' size matters here.
    outcome = Outcome(case, runs=[(0, place, 0) for place in range(runs)], measures=measures)
    return _Timing(set_up, seconds / runs, watch.memory, outcome, is_floor, run.holds_draws())


def _planning_seconds(models: ModelClass, planning: Planning) -> float:
    """The time to plan every model, from the informed plans of up to eight."""
    started, sample = _CLOCK.now(), np.unique(np.linspace(0, len(models) - 1, 8).astype(int))
    for i in sample:
        plan_under(models.aligned(i), True, planning)
    return (_CLOCK.now() - started) / len(sample) * len(models)


def _bytes_per_run(outcomes: list[Outcome], manifest: Manifest) -> float:
    table = table_of(outcomes, manifest)
    sizes = [len(part_bytes(part)) for part in (table, table.slice(0, 1))]  # one row: the overhead
    return (sizes[0] - sizes[1]) / sum(len(outcome.runs) for outcome in outcomes)
