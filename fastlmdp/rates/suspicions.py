"""Signs that a user's curves are not what a fit takes them for: cumulative regret, seed by seed."""

import math
from typing import NamedTuple

import numpy as np

_LARGE_DROP = 0.25  # of the regret before it
_FAR_BEYOND = 10  # times the noise
_FLAT_START, _FLAT_WHOLE = 0.1, 0.05  # slopes, over the first two decades and over all


class Drop(NamedTuple):
    seed: object
    episode: float
    before: float
    after: float

    def __str__(self) -> str:
        return (
            f"seed {self.seed} drops from {self.before:.6g} to {self.after:.6g} at episode "
            f"{self.episode:,.0f}, which cumulative regret does not"
        )


def largest_drop(run: np.ndarray, episode: np.ndarray, regret: np.ndarray) -> int | None:
    """The row before the largest fall that noise cannot explain. Rows go by run, then episode.

    Regret that is measured from rewards falls now and then, by about the root of the episodes
    between two rows. Both the other falls and the steps of the same run show by how much.
    """
    rows = np.flatnonzero((np.diff(run) == 0) & (np.diff(episode) > 0))
    falls = regret[rows] - regret[rows + 1]
    scaled = falls / np.sqrt(episode[rows + 1] - episode[rows])
    large = np.flatnonzero((regret[rows] > 0) & (falls > _LARGE_DROP * regret[rows]))
    for i in large[np.argsort(-falls[large])][:20]:
        elsewhere = episode[rows] != episode[rows[i]]
        other_falls = scaled[elsewhere & (falls > 0)]
        own = scaled[elsewhere & (run[rows] == run[rows[i]])]
        step = np.abs(own).sum() / max(np.count_nonzero(own), 1)
        if len(other_falls) < 4 or scaled[i] > _FAR_BEYOND * min(np.median(other_falls), step):
            return int(rows[i])
    return None


def is_flat(episodes: np.ndarray, curve: np.ndarray) -> bool:
    """Whether the curve does not grow from its very start."""
    x, y = np.log(episodes[curve > 0]), np.log(curve[curve > 0])
    if len(x) < 3:
        return False
    start = slice(max(int(np.searchsorted(x, x[0] + math.log(100), side="right")), 3))
    early, whole = (np.polyfit(x[part] - x[0], y[part], 1)[0] for part in (start, slice(None)))
    return bool(early < _FLAT_START and whole < _FLAT_WHOLE)
