"""Curves arranged for a fit: a series for each learner, metric and value of other parameters.

`rows` index the rows of `Data`: whole runs in a sweep, and else single checkpoints. A column holds
`values[codes[row]]`, and `combined` numbers the distinct rows of several columns' codes from 0.
Its `values` are sorted, with None last. `data.total` is set if each K has runs of its own.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..formats.columns import combined
from ..plugins.loading import is_plugin
from ..result_folder.columns import TOTAL
from ..result_folder.traits import TUNED_BY_NAME, traits_by_name
from ..support.errors import InputError, errors_in
from .data import METRICS, Data
from .question import Question, kept_rows
from .suspicions import Drop, largest_drop

_MOST_EMPTY = 200_000  # entries that `Series.values` may hold for runs that do not exist
_NEARLY = 0.8  # of the median length: a run this long counts as finished
_MOST_PER_DECADE = 20  # denser curves are thinned, or a fit would weigh only their end


class GridPoints(NamedTuple):
    """The combinations of some parameters that occur in the data. They need not fill a grid."""

    axes: dict[str, list[Any]]  # each parameter's values
    places: np.ndarray  # (points, parameters): indices into those


@dataclass
class Series:
    """All runs behind one fitted curve, by seed, tuning (`best`) and instance (`worst`)."""

    learner: str
    metric: str
    fixed: dict[str, Any]  # the swept parameters that this series has one value of
    best: GridPoints
    worst: GridPoints
    episodes: np.ndarray  # at each position along the curve
    values: np.ndarray  # (seeds, best, worst, positions); NaN for a run that is not there
    seeds: np.ndarray  # their codes in the data, unless `_seeds_by_point` renumbered them
    notes: list[str]
    drop: Drop | None = None  # the largest fall of a run that noise does not explain
    optimum_gap: float = 0.0  # the most by which a run's optimum for an episode may be too low
    along: list[Any] | None = None  # the values of the parameter that it runs along, in place of K
    is_computed: bool = False  # the curves have no noise, as a lower bound's have none
    limits: Mapping[str, list[float]] = field(default_factory=dict)  # where a grid cannot go on
    set_for_last_k: list[str] = field(default_factory=list)  # tunings left to suit the last K
    holds_tuning: bool = False  # one tuning serves the whole curve, as `along` is a worst case


def _partition(rows: np.ndarray, *codes: np.ndarray) -> list[np.ndarray]:
    """`rows`, split into one array for each combination of these columns."""
    if not codes:
        return [rows]
    key = combined(*(column[rows] for column in codes))
    order = np.argsort(key, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(key[order])) + 1)


def split(data: Data, question: Question) -> list[Series]:
    """The series that `question` asks for. It must come from `Question.settled`."""
    usable, against = kept_rows(data, question.wanted), question.against
    worst_over, best_over = question.worst_over or (), question.best_over or ()
    known = np.isfinite(data.metrics[data.metric or "regret"])
    known = known.any(axis=1) if data.is_sweep else known & (data.episode > 0)
    notes = _notes_on_nulls(data, usable, known)
    found = []
    for rows in _partition(np.flatnonzero(usable & known), data.learner.codes):
        learner = str(data.learner.values[data.learner.codes[rows[0]]])
        swept = [
            name
            for name, column in data.parameters.items()
            if name != against and np.ptp(column.codes[rows])
        ]
        apart = [name for name in swept if name not in (*worst_over, *best_over)]
        worst = [name for name in swept if name in worst_over]
        best = [name for name in swept if name in best_over and name not in worst]
        for own in _partition(rows, *(data.parameters[name].codes for name in apart)):
            fixed = {
                name: data.parameters[name].values[data.parameters[name].codes[own[0]]]
                for name in apart
            }
            for metric in [data.metric] if data.metric else _metrics(data, learner, rows):
                found.append(_series(data, own, learner, metric, fixed, best, worst, against))
                found[-1].notes += notes
                found[-1].holds_tuning = against in worst_over
                found[-1].is_computed = data.is_computed
                found[-1].limits = data.fit.get("limits", {})
                _mind_the_spec(found[-1], data, against)
    ends = {one.episodes[0] for one in found if np.ptp(one.episodes) == 0}
    if against and len(ends) > 1:
        for one in found:
            one.notes.append(
                f"the curves are taken at different K, from {min(ends):,.0f} to {max(ends):,.0f}, "
                "so their levels cannot be compared"
            )
    return found


def _mind_the_spec(series: Series, data: Data, against: str | None) -> None:
    """Note if a plug-in family gets no worst case, or a tuning is left to suit only the last K."""
    if not data.spec or data.is_computed or against:
        return
    swept = [name for name in series.fixed if name in data.spec["instance"]]
    if swept and not series.worst.axes and is_plugin(data.spec["instance"]["family"]):
        series.notes.append(
            f"no worst case is taken over {' or '.join(swept)}. For a rate, set fit.worst_over"
        )
    tables = [table for table in data.spec["learner"] if table["name"] == series.learner]
    for name in TUNED_BY_NAME if not (data.total or is_plugin(series.learner)) else ():
        # A built-in learner sets such a tuning from the run's K if it is left at None.
        values = {value for table in tables for value in table.get(name, [])}
        if values == {None} or series.fixed.get(name, 0) is None:
            series.set_for_last_k.append(name)
            series.notes.append(
                f"{series.learner} sets {name} for the last K, so it loses needlessly much before "
                f"then. Give {name} a grid, as --settle does, or list several values of episodes"
            )


def _notes_on_nulls(data: Data, usable: np.ndarray, known: np.ndarray) -> list[str]:
    """`usable` marks the rows that `only` keeps, and `known` those that have the metric."""
    if not (usable & known).any():
        if not data.is_sweep:
            raise InputError(
                f"{data.name} has no row with a {data.metric or 'regret'} and an episode above 0"
            )
        raise InputError(
            f"{data.name} has only nulls in the column {data.metric}: no run gave it a value. Runs "
            "that were stored before it existed have none: for those, use a new folder"
        )
    if not data.is_sweep or known[usable].all():
        return []
    names = (data.learner.values[code] for code in np.unique(data.learner.codes[usable & ~known]))
    return [
        f"{(usable & ~known).sum():,} runs of {', '.join(names)} have only nulls in the column "
        f"{data.metric}, and are left out"
    ]


def _metrics(data: Data, learner: str, rows: np.ndarray) -> list[str]:
    """The metrics to fit by default.

    `blind_regret` is among them only for a learner that never beats the best blind policy.
    """
    blind = data.metrics.get("blind_regret")
    traits = data.traits.get(learner) or traits_by_name(learner)
    # A blind learner can beat a blind plan that is only within a tolerance of the best.
    if blind is None or not (
        (traits.blind and data.optimum_gaps is not None) or (blind >= 0)[rows].all()
    ):
        return ["regret"]
    same = np.allclose(blind[rows], data.metrics["regret"][rows], rtol=1e-9, atol=0)
    return ["regret"] if same and not traits.blind else ["blind_regret", "regret"]


def _grid_points(data: Data, rows: np.ndarray, names: list[str]) -> tuple[GridPoints, np.ndarray]:
    """The grid points of these parameters, and the index of the grid point of each row."""
    codes = [data.parameters[name].codes[rows] for name in names]
    point = combined(np.zeros(len(rows), np.int32), *codes)
    example = np.zeros(point.max() + 1, np.int64)
    example[point] = np.arange(len(point))
    axes, places = {}, np.empty((len(example), len(names)), np.int64)
    for i, (name, column) in enumerate(zip(names, codes, strict=True)):
        present, places[:, i] = np.unique(column[example], return_inverse=True)
        axes[name] = [data.parameters[name].values[code] for code in present]
    return GridPoints(axes, places), point


def _series(
    data: Data, rows: np.ndarray, learner: str, metric: str, fixed: dict[str, Any],
    best_over: list[str], worst_over: list[str], against: str | None,
) -> Series:  # fmt: skip
    (best, best_point), (worst, worst_point) = (
        _grid_points(data, rows, one) for one in (best_over, worst_over)
    )
    shape = len(best.places), len(worst.places)
    point = best_point * len(worst.places) + worst_point
    seeds, seed = np.unique(data.seed.codes[rows], return_inverse=True)
    if len(seeds) * math.prod(shape) > _MOST_EMPTY + 4 * len(rows):
        seeds = np.unique(seed := _seeds_by_point(point, seed))
    if (size := len(seeds) * math.prod(shape)) > _MOST_EMPTY + 4 * len(rows):
        raise InputError(
            f"{data.name}, learner {learner!r}: {shape[0]:,} tunings and {shape[1]:,} instances "
            "hardly ever meet, so no worst case of a tuning can be taken"
        )
    # A row's place is the flat index of its run into (seeds, best, worst).
    place, notes = seed * math.prod(shape) + point, list(data.notes)
    drop = along = None
    with errors_in(f"{data.name}, learner {learner!r}"):
        if against is None:
            episodes, values, drop = _curves(data, rows, metric, place, size, notes)
        else:
            episodes, values, along = _ends(data, rows, metric, place, size, notes, against)
    values = values.reshape(-1, *shape, len(episodes))
    empty = np.isnan(values)
    if (lacking := empty.all(axis=(1, 2, 3))).any():
        values, seeds = values[~lacking], seeds[~lacking]
    if (lacking := empty.all(axis=(0, 1, 2))).all():
        raise InputError(f"{data.name}: {learner} has no {metric} at its last checkpoint")
    if lacking.any():
        values, episodes = values[..., ~lacking], episodes[~lacking]
        along = along and list(itertools.compress(along, ~lacking))
    if data.runs_lacking:
        notes.append(f"the sweep is unfinished: {data.runs_lacking:,} runs are missing")
    gap = 0.0 if data.optimum_gaps is None else float(np.nan_to_num(data.optimum_gaps[rows]).max())
    notes = list(dict.fromkeys(notes))
    return Series(
        learner, metric, fixed, best, worst, episodes, values, seeds, notes, drop, gap, along
    )


def _ends(
    data: Data, rows: np.ndarray, metric: str, place: np.ndarray, size: int, notes: list[str],
    against: str,
) -> tuple[np.ndarray, np.ndarray, list[Any]]:  # fmt: skip
    """The runs' final values, along the parameter `against`. `place` is as in `_curves`.

    Gives the K at each of its values, an array (size, values) of the metric there, and the values.
    """
    codes, known = data.parameters[against]
    by_value = _partition(np.arange(len(rows)), codes[rows])
    along = [known[codes[rows[own[0]]]] for own in by_value]

    def up_to(last: float) -> tuple[np.ndarray, np.ndarray, list[str]]:
        said = list[str]()
        episodes, values = (
            np.empty(len(by_value), data.episode.dtype),
            np.empty((size, len(by_value))),
        )
        for i, own in enumerate(by_value):
            marks, curves, _ = _curves(data, rows[own], metric, place[own], size, said, last)
            episodes[i], values[:, i] = marks[-1], curves[:, -1]
        return episodes, values, said

    episodes, values, said = up_to(math.inf)
    if np.ptp(episodes) and against != TOTAL and not _are_lengths(along, episodes):
        notes.append(
            f"the runs end at different K for each {against}, so all are taken at K = "
            f"{episodes.min():,.0f}, the last that all reach"
        )
        episodes, values, said = up_to(episodes.min())
    notes += said
    return episodes, values, along


def _are_lengths(values: list[Any], ends: np.ndarray) -> bool:
    """Whether a parameter is K itself: each of its `values` is about where those runs end."""
    return all(
        type(value) in (int, float) and _NEARLY * value <= end <= value + 1
        for value, end in zip(values, ends, strict=True)
    )


def _curves(
    data: Data, rows: np.ndarray, metric: str, place: np.ndarray, size: int, notes: list[str],
    last: float = math.inf,
) -> tuple[np.ndarray, np.ndarray, Drop | None]:  # fmt: skip
    """The checkpoints up to K = `last`, an array (size, checkpoints) of curves, and any drop.

    `place` says in which row of that array each of `rows` belongs.
    """
    drop = None
    if data.is_sweep:
        episodes, runs, curves = data.episode, place, data.metrics[metric][rows]
    else:
        order = np.lexsort((data.episode[rows], place))
        rows, place = rows[order], place[order]
        episode, regret = data.episode[rows], data.metrics[metric][rows]
        episodes, runs, curves = _aligned(place, episode, regret, notes, last)
        if metric not in METRICS and episodes[0] > episode.min():
            notes.append(
                f"some runs have no {metric} before episode {episodes[0]:,.0f}, so it starts there"
            )
        if metric in METRICS and (row := largest_drop(place, episode, regret)) is not None:
            name = data.seed.values[data.seed.codes[rows[row]]]
            drop = Drop(name, episode[row + 1], regret[row], regret[row + 1])
    values = np.full((size, len(episodes)), np.nan)
    values[runs] = curves
    return episodes, values, drop


def _seeds_by_point(point: np.ndarray, seed: np.ndarray) -> np.ndarray:
    """Renumber each grid point's seeds from 0, for data in which grid points share few seeds."""
    point = combined(point)
    run, first = combined(point, seed), np.full(point.max() + 1, len(point))
    np.minimum.at(first, point, run)
    return run - first[point]


def _aligned(
    run: np.ndarray, episode: np.ndarray, regret: np.ndarray, notes: list[str], last: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Common checkpoints, the runs that reach them, and their curves. Rows go by run, then K."""
    again = np.append(False, (np.diff(run) == 0) & (np.diff(episode) == 0))
    if (clash := again & (regret != np.roll(regret, 1))).any():
        raise InputError(
            f"one run has two different regrets at episode {episode[np.argmax(clash)]:.0f}. "
            "Tell the runs apart with a seed or learner column, or name one with --column seed=NAME"
        )
    run, episode, regret = run[~again], episode[~again], regret[~again]
    runs, starts, lengths = np.unique(run, return_index=True, return_counts=True)
    alike = np.ptp(lengths) == 0 and not np.ptp(episode.reshape(len(runs), -1), axis=0).any()
    if alike and episode[-1] <= last:
        kept = _thinned(episode[: lengths[0]])
        return episode[kept], runs, regret.reshape(len(runs), -1)[:, kept]
    ends = episode[starts + lengths - 1]
    end = ends[ends >= _NEARLY * np.sort(ends)[len(ends) // 2]].min()
    finished = np.flatnonzero(ends >= end)
    if len(finished) < len(runs):
        notes.append(
            f"{len(runs) - len(finished)} unfinished runs, which end before episode {end:,.0f}, "
            "are left out"
        )
    if end <= last and (ends > end).any():
        notes.append(
            f"{(ends > end).sum()} of {len(runs)} runs go beyond episode {end:,.0f}; "
            "they are cut there"
        )
    spans = [slice(starts[i], starts[i] + lengths[i]) for i in finished]
    fullest, begin = episode[spans[np.argmax(lengths[finished])]], episode[starts[finished]].max()
    if begin > last:
        raise InputError(
            f"some runs end at K = {last:,.0f} and others have no row before {begin:,.0f}, so "
            "--against has no K that they share. Keep runs of one K with --only"
        )
    end = min(end, last)
    grid = np.append(fullest[(fullest >= begin) & (fullest < end)], end)
    grid = grid[_thinned(grid)]
    if not all(np.isin(grid, episode[span]).all() for span in spans):
        notes.append("runs have different checkpoints, so some values are interpolated")
    curves = [_interpolated(grid, episode[span], regret[span]) for span in spans]
    return grid, runs[finished], np.array(curves)


def _interpolated(grid: np.ndarray, episode: np.ndarray, regret: np.ndarray) -> np.ndarray:
    if (regret > 0).all():  # on log axes, which is exact for a power law
        return np.exp(np.interp(np.log(grid), np.log(episode), np.log(regret)))
    return np.interp(grid, episode, regret)


def _thinned(episodes: np.ndarray) -> np.ndarray:
    """The indices of the checkpoints to keep, evenly spaced on a log axis.

    They do not depend on where a curve ends, so that `compare` finds them in both of its curves.
    """
    steps = np.ceil(np.log10(episodes) * _MOST_PER_DECADE - 1e-9)
    return np.flatnonzero(np.append(np.diff(steps) != 0, True))
