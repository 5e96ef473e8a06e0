"""At each K: the mean over seeds, then the worst instance, then the best tuning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from .series import Points, Series

_RESAMPLES = 1000
_NUMBERS_AT_ONCE = 4_000_000
_FLAT = 1e-4  # an edge point this close to its neighbour (relative) hides nothing beyond it


@dataclass
class Envelope:
    series: Series
    seeds: int  # the fewest at any grid point: points need not share their seeds
    means: np.ndarray  # (best, worst, episodes)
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
            return np.full(resampled.shape[1:], np.nan)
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

    def edges(self, checkpoints: np.ndarray) -> list[str]:
        """A warning for each end of a grid on which the curve lies at some of these checkpoints."""
        series, found = self.series, dict[tuple[str, str, float], list[float]]()
        for t in checkpoints:
            for word, points, chosen, profile in [
                ("worst", series.worst, self.worst[t], self.means[self.best[t], :, t]),
                (
                    "best",
                    series.best,
                    self.best[t],
                    np.fmax.reduce(self.means[:, :, t], axis=1),
                ),
            ]:
                for name, value in _on_edge(points, chosen, profile):
                    found.setdefault((word, name, value), []).append(series.episodes[t])
        return [
            f"the {word} {name} is on its grid's edge ({value:.3g}) at {len(marks)} of "
            f"{len(checkpoints)} checkpoints, from K = {marks[0]:.3g}: widen the grid"
            for (word, name, value), marks in found.items()
        ]


def _on_edge(points: Points, chosen: int, profile: np.ndarray) -> list[tuple[str, float]]:
    point, found = points.places[chosen], []
    for axis, (name, values) in enumerate(points.axes.items()):
        ordered = len(values) > 1 and all(type(value) in (int, float) for value in values)
        if ordered and point[axis] in (0, len(values) - 1):
            inner = point.copy()
            inner[axis] += 1 if point[axis] == 0 else -1
            gaps = np.abs(profile[(points.places == inner).all(axis=1)] - profile[chosen])
            if not (gaps <= _FLAT * abs(profile[chosen])).any():
                found.append((name, values[point[axis]]))
    return found


def _means(weights: np.ndarray, values: np.ndarray, present: np.ndarray) -> np.ndarray:
    sums = (weights @ values.reshape(len(values), -1)).reshape(len(weights), *values.shape[1:])
    counts = (weights @ present.reshape(len(values), -1)).reshape(*sums.shape[:-1], 1)
    with np.errstate(invalid="ignore"):
        sums /= counts
    return sums


def envelope(series: Series) -> Envelope:
    seeds, present = len(series.values), ~np.isnan(series.values[..., 0])
    values, counts = np.where(present[..., None], series.values, 0.0), present.sum(axis=0)
    fewest = int(counts[counts > 0].min())
    means = _means(np.ones((1, seeds)), values, present)[0]
    best = np.nanargmin(np.fmax.reduce(means, axis=1), axis=0)
    at_best = means[best, :, np.arange(len(best))]
    rng, resampled = np.random.default_rng(0), [np.empty((0, len(best)))]
    step = max(_NUMBERS_AT_ONCE // max(means.size, seeds), 1)
    for low in range(0, _RESAMPLES if fewest > 1 else 0, step):
        weights = rng.multinomial(seeds, np.full(seeds, 1 / seeds), min(step, _RESAMPLES - low))
        resampled.append(
            np.fmin.reduce(np.fmax.reduce(_means(weights * 1.0, values, present), axis=2), axis=1)
        )
    curve, worst = np.nanmax(at_best, axis=1), np.nanargmax(at_best, axis=1)
    return Envelope(series, fewest, means, curve, best, worst, np.concatenate(resampled))
