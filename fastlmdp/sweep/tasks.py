"""A task is a range of one case's seeds. It is plain data, so that any worker can do it.

A *case* is one learner's settings on one instance. Its `prefixes` are the values of a parameter
whose runs are played as one, and a *place* is an index among them. A *box* is a class that is given
by ranges of real unknowns. Its `_probes` are a few fixed models in it.
"""

import sysconfig
import threading
import traceback
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..engine.run import Run, tie_order
from ..engine.truth import draw_truth, member_truth, outside_truth
from ..families import find_family
from ..families.box import Box
from ..kernels.jit import Floats, Longs
from ..kernels.random import stream
from ..learners import Learner, find_learner
from ..model.fingerprint import are_alike, fingerprint
from ..model.model_class import ModelClass
from ..plugins.loading import Parcel, is_plugin, search_in, unpacked
from ..result_folder.points import digest
from ..specs.grids import Grid
from ..specs.runs import Case
from ..support import clock
from ..support.cache import Cache
from ..support.cores import limited_to
from ..support.errors import InputError
from ..support.interrupt import breathe, watched
from ..support.notes import Patience, duration, say
from ..support.parameters import whole_number

_LONGEST_HOLD = 5.0  # seconds for which a finished run may wait for the rest of its seed range
_LONG_RUN = 15.0  # seconds
_instances, _patience = Cache(4), Patience(_LONG_RUN)


@dataclass(frozen=True)
class Task:
    case: Case
    seeds: Longs
    lacking: np.ndarray  # (seeds, prefixes); True for the runs to do
    sweep: str  # instances are reused within one sweep only, since a plug-in may change
    folders: tuple[str, ...] = ()  # where plug-ins are looked for
    fail_fast: bool = False
    shows_progress: bool = False
    parcel: Parcel | None = None  # the plug-ins, for another process
    cores: int = 1  # that planning a class may use, while the other threads wait for its plans
    version: str = __version__


@dataclass
class Outcome:
    """A task's runs. Seeds that are neither finished nor failed are handed out again."""

    case: Case
    seconds: float = 0.0
    runs: list[tuple[int, int, int]] = field(
        default_factory=list
    )  # seed, prefix's place, truth (-1 on a box)
    measures: list[Floats] = field(default_factory=list)  # by run: (checkpoints, measures)
    failures: list[tuple[int, Longs, str]] = field(default_factory=list)  # seed, places, cause


class _Abandoned(BaseException):
    """Not an Exception, so that a plug-in's `except Exception` lets it through."""


def built(family: Grid, instance: dict[str, Any], sweep: str) -> list[tuple[Any, Any]]:
    """The learner's class or box, and the truth's if that is another.

    Each is paired with its fingerprint, which is None for a built-in family's class.
    """

    def build(arguments: dict[str, Any]) -> tuple[ModelClass | Box, Any]:
        if family.unknown:
            return (box := family.box_of(arguments)), fingerprint(box._probes)
        models = find_family(family.name).models(family.name, arguments)
        return models, fingerprint(models) if is_plugin(family.name) else None

    wanted = [family.of_class(instance), family.of_truth(instance)][: 2 if family.true_keys else 1]
    return [
        _instances.get((sweep, digest(family.name, one)), partial(build, one)) for one in wanted
    ]


def forget_instances() -> None:
    _instances.clear()


def start_run(case: Case, sweep: str, seed: int, key: int | None = None) -> tuple[Run, Any]:
    """A run that is ready to play, and its truth: an index in its class, or the unknowns of a box.

    A replay gives the `key` of the stored run's stream.
    """
    classes = built(case.family, case.instance, sweep)
    models, source = classes[0][0], classes[-1][0]  # the learner's class, and the truth's
    rng = stream(np.random.SeedSequence([case.stream if key is None else key, seed]))
    if isinstance(box := models, Box):
        given = {name: case.instance[name] for name in box.unknown if name in case.instance}
        values = box.truth(given, case.base_seed, seed)  # the seed draws those not given
        truth = outside_truth(box._probes, source.model(values), case.planning)
        order = tie_order(box.size, case.base_seed, seed)
        return Run(truth, case.episodes, order, rng, case.checkpoints, box), values
    index = draw_truth(source, case.base_seed, seed) if case.truth is None else case.truth
    whole_number("truth", index, 0, len(source) - 1)  # refuses an index past the class
    if source is models:
        truth = member_truth(models, index, case.planning)
    else:
        known = (digest(case.instance), index, case.planning)
        truth = models.truths.get(
            known, lambda: outside_truth(models, source[index], case.planning)
        )
    order = tie_order(len(models), case.base_seed, seed)
    return Run(truth, case.episodes, order, rng, case.checkpoints), index


def with_drawn_values(case: Case, measures: Floats, truth: Any) -> Floats:
    """Append a constant column for each unknown whose true value the seed drew."""
    values = [truth[name] for name in case.family.drawn]
    return np.hstack([measures, np.tile(values, (len(measures), 1))]) if values else measures


def _show_progress(case: Case, run: Run, seed: int, seconds: float) -> None:
    """Report on a long run. All runs of a process share one timer, so reports stay rare."""
    if run.account and seconds > _LONG_RUN and _patience.is_up():
        say(
            f"{case.learner.name}, seed {seed}: at episode {run.drawn:.3g} of "
            f"{run.episodes:.3g} after {duration(seconds)}"
        )


def _set_up(task: Task) -> Learner:
    """Load the plug-ins, and make sure that the class is the one that the runs are stored under."""
    case = task.case
    with unpacked(task.parcel):
        learner = find_learner(case.learner.name)
    found = [own for _, own in built(case.family, case.instance, task.sweep)]
    if is_plugin(case.family.name) and not are_alike(found, case.classes):
        raise InputError(
            f"{case.family.name} gives other models here than when the command began. It must give "
            "the same ones each time. Seed its random numbers, and give every worker its files. "
            "If it reads one when it is imported, restart Python after an edit to that file"
        )
    return learner


def perform(task: Task, halt: threading.Event | None = None) -> Outcome:
    """Play the seeds until `halt` is set, or the first result has waited `_LONGEST_HOLD`."""
    case, outcome, started = task.case, Outcome(task.case), clock.now()
    if task.version != __version__:
        raise InputError(f"a worker has fastlmdp {__version__}, but the command has {task.version}")
    if task.folders:
        search_in(*task.folders)
    deadline, run, learner, begun = float("inf"), None, None, started

    def watch() -> None:
        if clock.now() > deadline or (halt and halt.is_set()):
            raise _Abandoned
        if run and task.shows_progress:
            _show_progress(case, run, seed, clock.now() - begun)

    with watched(watch), limited_to(task.cores):  # `breathe` calls `watch`, also within a run
        for seed, lacking in zip(task.seeds.tolist(), task.lacking, strict=True):
            places = np.flatnonzero(lacking)
            try:
                breathe()
                begun = clock.now()
                if learner is None:
                    learner = _set_up(task)
                run, truth = start_run(case, task.sweep, seed)
                prefixes = [case.prefixes[i] for i in places]
                found = learner.play_each(run, case.arguments, prefixes)
                outcome.measures += [with_drawn_values(case, one, truth) for one in found]
                outcome.runs += [
                    (seed, place, -1 if run.box else truth) for place in places.tolist()
                ]
            except _Abandoned:
                break
            except (Exception, SystemExit) as error:
                outcome.failures.append((seed, places, cause_of(error)))
                if task.fail_fast:
                    break
            deadline = min(deadline, clock.now() + _LONGEST_HOLD)
    outcome.seconds = clock.now() - started
    return outcome


def cause_of(error: BaseException) -> str:
    """An error as one line of text, with the plug-in's file and line if one led to it."""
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
    if not users and hasattr(error, "__notes__"):  # compiled code leaves no frames
        return f"{type(error).__name__}: {error} ({error.__notes__[-1]})"
    frame = (users or frames)[-1]
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
