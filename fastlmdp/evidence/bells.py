"""A mixture that covers a cloud of points: a multivariate Student *bell* on each of its clumps."""

import numpy as np

from ..kernels.jit import Floats

_FREEDOM = 4  # of the Student distribution; few degrees give it wide tails
_PARTING_GAP = 0.25  # a gap parts two clumps if it is over this share of the cloud's length
_NARROWEST = 1e-14


class Bells:
    """`points` has a row for each. The bells share one shape, so a lone point gets a bell too."""

    def __init__(self, points: Floats) -> None:
        clumps = _clumps(points)
        counts = np.bincount(clumps)
        self._centres = np.array([points[clumps == one].mean(axis=0) for one in range(len(counts))])
        self._shares = np.sqrt(counts) / np.sqrt(counts).sum()  # this favours small clumps
        _, lengths, self._axes = np.linalg.svd(points - self._centres[clumps], full_matrices=False)
        self._widths = np.maximum(lengths / np.sqrt(len(points)), _NARROWEST)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        normals = rng.standard_normal((count, len(self._widths)))
        scales = np.sqrt(rng.chisquare(_FREEDOM, (count, 1)) / _FREEDOM)
        centres = rng.choice(self._centres, count, p=self._shares)
        return centres + (normals / scales * self._widths) @ self._axes

    def log_density(self, points: Floats) -> Floats:
        """The log-density of `draw` at each point, up to one constant."""
        offsets = (points[:, None] - self._centres) @ self._axes.T / self._widths
        logs = -(_FREEDOM + len(self._widths)) / 2 * np.log1p((offsets**2).sum(axis=2) / _FREEDOM)
        return np.logaddexp.reduce(logs + np.log(self._shares), axis=1)


def _clumps(points: Floats) -> np.ndarray:
    """Each point's clump. Wide gaps along the cloud's principal axes part them."""
    _, _, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    sides = []
    for places in axes @ points.T:
        in_order = np.sort(places)
        is_wide = np.diff(in_order) > _PARTING_GAP * np.ptp(places)
        sides.append(np.searchsorted(in_order[:-1][is_wide], places))
    return np.unique(np.transpose(sides), axis=0, return_inverse=True)[1]
