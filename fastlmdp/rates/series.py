"""Curves grouped for a fit: a series for each learner, metric and value of other parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, unknown
from ..traits import traits_by_name
from .data import Data, combined

_NEARLY = 0.8  # of the median length: a run this long counts as finished
_MOST_PER_DECADE = 20  # denser curves are thinned, or a fit would weigh only their end


@dataclass
class Series:
    learner: str
    metric: str
    fixed: dict[str, Any]  # the swept parameters that this series has one value of
    best_axes: dict[str, list[Any]]
    worst_axes: dict[str, list[Any]]
    episodes: np.ndarray
    values: np.ndarray  # (seeds, best, worst, episodes); NaN for a run that is not there
    notes: list[str]


def resolve_axes(data: Data, key: str, given: str | Sequence[str] | None) -> list[str]:
    if given is None:
        return list(data.fit.get(key, []))
    names = [given] if isinstance(given, str) else list(given)
    known = [*data.parameters, *data.fit.get("unswept", [])]
    for name in names:
        if name not in known:
            raise unknown(f"parameter for {key}", name, known)
    return names


def _groups(rows: np.ndarray, *codes: np.ndarray) -> list[np.ndarray]:
    if not codes:
        return [rows]
    key = combined(*(column[rows] for column in codes))
    order = np.argsort(key, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(key[order])) + 1)


def split(data: Data, worst_over: Sequence[str], best_over: Sequence[str]) -> Iterator[Series]:
    usable = np.flatnonzero((data.episode > 0) & np.isfinite(data.metrics["regret"]))
    if len(usable) == 0:
        raise InputError(f"{data.name} has no row with a regret and an episode above 0")
    for rows in _groups(usable, data.learner.codes):
        learner = str(data.learner.values[data.learner.codes[rows[0]]])
        swept = [name for name, column in data.parameters.items() if np.ptp(column.codes[rows])]
        apart = [name for name in swept if name not in (*worst_over, *best_over)]
        for group in _groups(rows, *(data.parameters[name].codes for name in apart)):
            fixed = {
                name: data.parameters[name].values[data.parameters[name].codes[group[0]]]
                for name in apart
            }
            worst = [name for name in swept if name in worst_over]
            best = [name for name in swept if name in best_over and name not in worst]
            for metric in _metrics(data, learner, rows):
                yield _series(data, group, learner, metric, fixed, best, worst)


def _metrics(data: Data, learner: str, rows: np.ndarray) -> list[str]:
    """`blind_regret` says something only of a learner that never beats the best blind policy."""
    blind = data.metrics.get("blind_regret")
    if blind is None or not (blind[rows] >= 0).all():
        return ["regret"]
    traits = data.traits.get(learner) or traits_by_name(learner)
    same = np.allclose(blind[rows], data.metrics["regret"][rows], rtol=1e-9, atol=0)
    return ["regret"] if same and not traits.blind else ["blind_regret", "regret"]


def _series(
    data: Data, rows: np.ndarray, learner: str, metric: str, fixed: dict[str, Any],
    best: list[str], worst: list[str],
) -> Series:  # fmt: skip
    axes, place, shape = {}, combined(data.seed.codes[rows]), []
    seeds = int(place.max()) + 1
    for name in [*best, *worst]:
        codes, grid = data.parameters[name]
        axes[name] = [grid[code] for code in np.flatnonzero(np.bincount(codes[rows]))]
        place = place * len(axes[name]) + combined(codes[rows])
    for names in (best, worst):
        shape.append(int(np.prod([len(axes[name]) for name in names])))
    notes = list(data.notes)
    try:
        episodes, runs, curves = _aligned(
            place, data.episode[rows], data.metrics[metric][rows], notes
        )
    except InputError as error:
        raise InputError(f"{data.name}, learner {learner!r}: {error}") from None
    values = np.full((seeds * shape[0] * shape[1], len(episodes)), np.nan)
    values[runs] = curves
    values = values.reshape(seeds, *shape, -1)
    values = values[~np.isnan(values[..., 0]).all(axis=(1, 2))]
    if data.runs_lacking:
        notes.append(f"the sweep is unfinished: {data.runs_lacking:,} runs are missing")
    best_axes, worst_axes = ({name: axes[name] for name in names} for names in (best, worst))
    return Series(learner, metric, fixed, best_axes, worst_axes, episodes, values, notes)


def _aligned(
    run: np.ndarray, episode: np.ndarray, regret: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Common checkpoints, the runs that reach them, and those runs' curves."""
    order = np.argsort(combined(run, np.unique(episode, return_inverse=True)[1]), kind="stable")
    run, episode, regret = run[order], episode[order].astype(float), regret[order]
    again = np.append(False, (np.diff(run) == 0) & (np.diff(episode) == 0))
    if (clash := again & (regret != np.roll(regret, 1))).any():
        raise InputError(
            f"one run has two different regrets at episode {episode[np.argmax(clash)]:.0f}. "
            "Tell the runs apart with a seed or learner column"
        )
    run, episode, regret = run[~again], episode[~again], regret[~again]
    runs, starts, lengths = np.unique(run, return_index=True, return_counts=True)
    if np.ptp(lengths) == 0 and not np.ptp(episode.reshape(len(runs), -1), axis=0).any():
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
    if (ends > end).any():
        notes.append(
            f"{(ends > end).sum()} of {len(runs)} runs go beyond episode {end:,.0f}; "
            "they are cut there"
        )
    spans = [slice(starts[i], starts[i] + lengths[i]) for i in finished]
    fullest, begin = episode[spans[np.argmax(lengths[finished])]], episode[starts[finished]].max()
    grid = np.append(fullest[(fullest >= begin) & (fullest < end)], end)
    grid = grid[_thinned(grid)]
    if not all(np.isin(grid, episode[span]).all() for span in spans):
        notes.append("runs have different checkpoints, so some values are interpolated")
    return (
        grid,
        runs[finished],
        np.array([_interpolated(grid, episode[span], regret[span]) for span in spans]),
    )


def _interpolated(grid: np.ndarray, episode: np.ndarray, regret: np.ndarray) -> np.ndarray:
    if (regret > 0).all():
        return np.exp(np.interp(np.log(grid), np.log(episode), np.log(regret)))
    return np.interp(grid, episode, regret)


def _thinned(episodes: np.ndarray) -> np.ndarray:
    steps = np.floor(np.log10(episodes[-1] / episodes) * _MOST_PER_DECADE + 1e-9)
    return np.flatnonzero(np.append(np.diff(steps) != 0, True))
