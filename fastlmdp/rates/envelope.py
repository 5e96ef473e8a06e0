"""At each K: the mean over seeds, then the worst instance, then the best tuning.

With `tune_seeds`, the first seeds choose the worst and the best, and the others score that choice.
With `holds_tuning`, one tuning serves all positions along the curve, and is judged by its worst.
In shapes, `best` is the axis of tunings and `worst` that of instances. NaN is a missing run.
A `profile` has a value for each point of a grid, and `chosen` indexes its worst or best point.
A grid's `axes` have sorted values, with None last, and `places[point, axis]` indexes those.
"""

import math
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ..support.cores import side_by_side
from ..support.errors import InputError
from .data import METRICS
from .question import TOLERANCE
from .series import GridPoints, Series

_RESAMPLES = 1000
_MANY_SEEDS = 4000  # with more, the resamples are drawn one by one, on all cores
_NUMBERS_AT_ONCE = 4_000_000
LARGEST_LOG = 700  # of a float
ROOM = 3.0  # the ratio to a grid's end within which a point is too near to it
_FLAT = 1e-4  # relative; if the edge of a grid is this flat, widening it would gain nothing


@dataclass
class Envelope:
    """The curve min over tunings of max over instances of the mean, with its bootstrap."""

    series: Series
    seeds: int  # the fewest at any grid point: points need not share their seeds
    means: np.ndarray  # (best, worst, episodes), of the seeds that choose
    curve: np.ndarray  # (episodes,)
    best: np.ndarray  # (episodes,): where on each grid the curve lies
    worst: np.ndarray
    resampled: np.ndarray  # (resamples, episodes), from whole seeds; none for one seed

    def margin(self, resampled: np.ndarray) -> np.ndarray:
        """Half the width of a 95% interval, from a statistic's resampled values.

        A t-interval: with few seeds the percentile one is too narrow.
        """
        n, known = self.seeds, np.isfinite(resampled).all(axis=0)
        if len(resampled) == 0:
            return np.full(resampled.shape[1:], 0.0 if self.series.is_computed else np.nan)
        spread = np.where(known, np.where(known, resampled, 0).std(axis=0, ddof=1), np.nan)
        return stdtrit(n - 1, 0.975) * np.sqrt(n / (n - 1)) * spread

    def band(self) -> tuple[np.ndarray, np.ndarray]:
        """A pointwise interval, symmetric on a log axis."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            factor = np.exp(np.minimum(self.margin(self.resampled) / np.abs(self.curve), 10))
        ends = self.curve / factor, self.curve * factor
        return np.minimum(*ends), np.maximum(*ends)

    def chosen(self) -> dict[str, list[Any]]:
        """The worst and best parameter values at each checkpoint."""
        return {
            name: [values[place] for place in points.places[chosen, axis]]
            for points, chosen in [(self.series.worst, self.worst), (self.series.best, self.best)]
            for axis, (name, values) in enumerate(points.axes.items())
        }

    def on_edges(self, checkpoints: np.ndarray) -> dict[tuple[str, str, float], list[float]]:
        """By ("worst" or "best", name, grid's end), the K at which the curve is on or near it."""
        series, found = self.series, dict[tuple[str, str, float], list[float]]()
        worst_cases = _worst_cases(self.means, series.holds_tuning)
        # Once every instance is learnt, noise decides which of the hardest few looks worst.
        room = ROOM if self._has_stopped_growing(checkpoints) else 1.0
        for t in checkpoints:
            worst = series.worst, self.worst[t], self.means[self.best[t], :, t]
            for word, ends in [
                ("worst", dict.fromkeys(_on_edge(*worst) + _nearest_to_zero(*worst, room))),
                ("best", _on_edge(series.best, self.best[t], worst_cases[:, t])),
            ]:
                for name, value in ends:
                    if value not in series.limits.get(name, ()):  # no grid can pass a limit
                        found.setdefault((word, name, value), []).append(series.episodes[t])
        return found

    def _has_stopped_growing(self, checkpoints: np.ndarray) -> bool:
        if (
            self.series.along is not None
            or self.series.metric not in METRICS
            or len(checkpoints) < 2
        ):
            return False
        (first, last), (early, late) = (
            one[checkpoints[[0, -1]]] for one in (self.series.episodes, self.curve)
        )
        return bool(0 < late < early * (last / first) ** TOLERANCE)  # a slope below TOLERANCE

    def edges(self, checkpoints: np.ndarray) -> list[str]:
        """A warning for each end that `on_edges` finds."""
        unit = "checkpoints, from K = {:.3g}" if self.series.along is None else "points"
        chosen = self.chosen()
        return [
            f"the {word} {name} is {'on' if value in chosen[name] else 'near'} its grid's edge "
            f"({value:.3g}) at {len(marks)} of "
            f"{len(checkpoints)} {unit.format(marks[0])}: widen the grid"
            for (word, name, value), marks in self.on_edges(checkpoints).items()
        ]


def _on_edge(points: GridPoints, chosen: int, profile: np.ndarray) -> list[tuple[str, float]]:
    """The parameters, with their values, in which the `chosen` grid point lies on an edge."""
    found = []
    for axis, (name, values) in enumerate(points.axes.items()):
        values = [value for value in values if value is not None]  # so the places still hold
        ordered = len(values) > 1 and all(type(value) in (int, float) for value in values)
        # Nothing lies below 0, unless the grid itself goes there.
        ends = (len(values) - 1,) if values[:1] == [0] else (0, len(values) - 1)
        place = points.places[chosen, axis]
        if not ordered or name == "truth" or place not in ends:  # truth is only an index
            continue
        if not _equals_neighbour(points, chosen, profile, axis, 1 if place == 0 else -1):
            found.append((name, values[place]))
    return found


def _nearest_to_zero(
    points: GridPoints, chosen: int, profile: np.ndarray, room: float
) -> list[tuple[str, float]]:
    """A gap is hardest near 0, so [0, 0.2, 0.4] has an edge at 0.2, and [-0.2, 0.2] has two.

    Gives those edges that are within the factor `room` of the `chosen` grid point.
    """
    found = []
    for axis, (name, values) in enumerate(points.axes.items()):
        own = values[points.places[chosen, axis]]
        if type(own) is not float or own == 0 or len(values) < 2:
            continue
        least = min((one for one in values if type(one) is float and one / own > 0), key=abs)
        outward = 1 if own > 0 else -1
        if own / least <= room and not _equals_neighbour(points, chosen, profile, axis, outward):
            found.append((name, least))
    return found


def _equals_neighbour(
    points: GridPoints, chosen: int, profile: np.ndarray, axis: int, step: int
) -> bool:
    """Whether the profile is all but equal at the grid point `step` places along `axis`."""
    neighbour = points.places[chosen].copy()
    neighbour[axis] += step
    gaps = np.abs(profile[(points.places == neighbour).all(axis=1)] - profile[chosen])
    return bool((gaps <= _FLAT * abs(profile[chosen])).any())


def _means(weights: np.ndarray, values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """The mean over seeds for each row of `weights`. `values` and `present` are from `_known`."""
    sums, counts = (
        (weights @ one.reshape(len(one), -1)).reshape(len(weights), *one.shape[1:])
        for one in (values, present)
    )
    with np.errstate(invalid="ignore"):
        sums /= counts
    return sums


def _worst_cases(means: np.ndarray, holds_tuning: bool) -> np.ndarray:
    """What each tuning is judged by at each position: (..., best, positions)."""
    worst = np.fmax.reduce(means, axis=-2)
    if holds_tuning:
        return np.broadcast_to(np.fmax.reduce(worst, axis=-1, keepdims=True), worst.shape)
    return worst


def _choice(means: np.ndarray, holds_tuning: bool) -> tuple[np.ndarray, np.ndarray]:
    """The best tuning and its worst instance, each as (resamples, positions)."""
    best = np.nan_to_num(_worst_cases(means, holds_tuning), nan=np.inf).argmin(axis=1)
    at_best = np.take_along_axis(means, best[:, None, None], axis=1)[:, 0]
    return best, np.nan_to_num(at_best, nan=-np.inf).argmax(axis=1)


def _at(means: np.ndarray, best: np.ndarray, worst: np.ndarray) -> np.ndarray:
    """(resamples, positions): the means at the tunings and instances that `_choice` gave."""
    return means[np.arange(len(means))[:, None], best, worst, np.arange(means.shape[-1])]


def _known(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values with zeros for NaN, and a mask of those that are present.

    If no run has gaps, the mask has one entry for each run, which saves memory.
    """
    present = ~np.isnan(values)
    whole = (present == present[..., :1]).all()
    return np.where(present, values, 0.0), present[..., :1] if whole else present


def _seed_counts(seeds: int, stream: int, resamples: range) -> np.ndarray:
    """(resamples, seeds): how often each seed is drawn, whichever other rows are asked for."""
    if seeds <= _MANY_SEEDS:
        return _all_seed_counts(seeds, stream)[resamples.start : resamples.stop]
    draws = (np.random.default_rng([stream, one]).integers(seeds, size=seeds) for one in resamples)
    return np.array([np.bincount(one, minlength=seeds) for one in draws], float)


@lru_cache(maxsize=4)
def _all_seed_counts(seeds: int, stream: int) -> np.ndarray:
    rng = np.random.default_rng(stream)
    return rng.multinomial(seeds, np.full(seeds, 1 / seeds), _RESAMPLES).astype(float)


def envelope(series: Series, tune_seeds: int = 0) -> Envelope:
    """The envelope of a series. Two series with the same seeds get the same resamples of them."""
    if tune_seeds >= len(series.values):
        raise InputError(
            f"tune_seeds = {tune_seeds} leaves none of {series.learner}'s {len(series.values)} "
            "seeds to score"
        )
    held, choosing = series.holds_tuning, _known(series.values[: tune_seeds or None])
    scoring = _known(series.values[tune_seeds:]) if tune_seeds else choosing

    def resampled_means(known: tuple[np.ndarray, np.ndarray], resamples: range) -> np.ndarray:
        # Seeds that only choose are resampled from a random stream of their own.
        return _means(_seed_counts(len(known[0]), int(known is not scoring), resamples), *known)

    def resampled_curves(resamples: range) -> np.ndarray:
        own = resampled_means(scoring, resamples)
        if tune_seeds or held:
            chosen_by = resampled_means(choosing, resamples) if tune_seeds else own
            return _at(own, *_choice(chosen_by, held))
        return np.fmin.reduce(np.fmax.reduce(own, axis=2), axis=1)

    means, scores = (_means(np.ones((1, len(one[0]))), *one) for one in (choosing, scoring))
    (best, worst), counts = _choice(means, held), scoring[1].sum(axis=0)
    fewest = int(counts[counts > 0].min(initial=len(scoring[0])))
    step = max(_NUMBERS_AT_ONCE // max(means.size, len(series.values)), 1)
    resamples = range(_RESAMPLES * (fewest > 1))
    parts = [partial(resampled_curves, resamples[low : low + step]) for low in resamples[::step]]
    resampled = np.concatenate([np.empty((0, best.shape[1])), *side_by_side(parts)])
    curve = _at(scores, best, worst)[0]
    return Envelope(series, fewest, means[0], curve, best[0], worst[0], resampled)


def level_from_log(log: float) -> float | None:
    """None for a level that no float holds, as a very steep law has."""
    return math.exp(log) if abs(log) < LARGEST_LOG else None
