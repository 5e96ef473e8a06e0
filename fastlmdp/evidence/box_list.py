"""A learner's list on a box: a sample of the confidence set, drawn again as that set shrinks.

A *box* is a class with a range for each of some real unknowns. A *point* gives each unknown as a
share of its range. The *list* is the finite class of the models at `box.size` points.

Call u a point's log-likelihood below the highest. The confidence set is u ≤ β. To draw again:

    1  weigh each point by its density in the new sample over that in the old one
    2  fill the list with copies of the points, by those weights
    3  move each spare copy a few times, by Metropolis-Hastings steps of two kinds in turn:
       to a fresh point from wide bells over the list, which refills thin tails and modes,
       and by the difference of two old points times a random factor, which follows any shape

If line 1 leaves too few points, the lines aim at a wider set first, and then at narrower ones.

The density is uniform on the set, so the likelihoods over the list are the posterior. But with many
unknowns, nearly all of the set lies at its rim, where the posterior has no weight. So for a learner
that samples, the density is (1 + u / 2)^(-unknowns / 2), and its scores are corrected for that.
"""

import numpy as np

from ..families.box import Box
from ..kernels.jit import Floats
from ..model.episodes import Episodes
from ..model.likelihood import log_likelihood
from ..support.errors import InputError
from .bells import Bells
from .likelihoods import Likelihoods
from .scores import begin_at

_LEAST_SHARE = 0.15  # of the list: the effective points that line 1 must leave
_SETTLED_SHARE = 0.6  # with so many, another turn of lines 1 to 3 would change little
_MOST_TURNS, _FRESH_TRIES = 200, 20
_SHORTEST_STEP = 0.05  # the least random factor of line 3
_NEAR = 3.0  # nats; the points within this of the best carry a posterior
_SHRINKING = {False: 4, True: 3}  # by `is_weighted`: redraw at so many times fewer near points


class BoxList:
    """`_densities` has the log-density that each point was drawn from, up to one constant."""

    def __init__(self, box: Box, rng: np.random.Generator) -> None:
        self.box, self._rng, self.episodes = box, rng, list[Episodes]()  # the engine appends them
        self._draw_uniformly()
        self._logs = np.zeros(box.size)  # each point's log-likelihood, when the list was drawn
        self._beta, self._is_weighted = np.inf, False  # weighted: for a learner that samples
        self._scores = np.empty(0)  # the learner's, which the engine keeps up to date

    def _draw_uniformly(self) -> None:
        """Each unknown has one point in each of `size` equal parts of its range."""
        size, rng = self.box.size, self._rng
        parts = np.array([rng.permutation(size) for _ in self.box.unknown]).T
        self.points = (parts + rng.random(parts.shape)) / size
        self.models, self._densities = self.box.models_at(self.points), np.zeros(size)

    def share_with(self, likelihoods: Likelihoods, is_weighted: bool) -> None:
        """Give a learner's new likelihoods the episodes so far. Later lists are drawn for it."""
        self._beta, self._is_weighted = likelihoods.beta, is_weighted
        self._scores = likelihoods.evidence.scores[: self.box.size]
        scores = self._logs - self._logs.max() - self._densities  # log importance weights
        begin_at(likelihoods.evidence, scores - scores.max())

    def when_spent(self) -> tuple[float, int]:
        """Gives (margin, n). The list is spent once under n scores are within margin of the top."""
        margin = _NEAR if self._is_weighted else self._beta
        near = int((self._scores >= -margin).sum())  # `share_with` has just put the top at 0
        if near < 2:  # a short list can begin so, and would be drawn again after every round
            margin = -2 * float(np.sort(self._scores)[-2])
        return margin, max(near // _SHRINKING[self._is_weighted], 2)

    def estimate(self) -> dict[str, float] | None:
        """The likeliest point now. None if the learner has no likelihoods."""
        if not len(self._scores):
            return None
        return self.box.parameters_at(self.points[np.argmax(self._scores + self._densities)])

    def draw_again(self) -> None:
        """Replace the list by a sample of the confidence set of all `episodes` so far."""
        (episodes,) = self.episodes = [Episodes.join(self.episodes)]
        self._logs = log_likelihood(self.models, episodes)
        for _ in range(_FRESH_TRIES):
            if self._logs.max() > -np.inf:
                break
            self._draw_uniformly()
            self._logs = log_likelihood(self.models, episodes)
        else:
            raise InputError(
                f"every model that was tried in the box is impossible after "
                f"{episodes.counts.sum():,} episodes. The truth is not in the box, or the models "
                "that allow those episodes fill too little of it to be found"
            )
        for turn in range(_MOST_TURNS):
            best, strength = self._logs.max(), 1.0
            if turn and _effective_share(self._weights(best, strength)) > _SETTLED_SHARE:
                break
            while (
                _effective_share(self._weights(best, strength)) < _LEAST_SHARE and strength > 1e-18
            ):
                strength /= 1.5  # as if there were fewer episodes, which widens the set
            self._move(self._copy(self._weights(best, strength)), episodes, best, strength)

    def _log_density(self, logs: Floats, best: float, strength: float) -> Floats:
        """The density to aim at, for these log-likelihoods, with u scaled by `strength` ≤ 1."""
        below = np.maximum(strength * (best - logs), 0.0)
        power = len(self.box.unknown) / 2 if self._is_weighted else 0.0
        return np.where(below <= self._beta, -power * np.log1p(below.clip(0, 1e9) / 2), -np.inf)

    def _weights(self, best: float, strength: float) -> Floats:
        """Line 1: each point's importance weight. They sum to 1."""
        logs = self._log_density(self._logs, best, strength) - self._densities
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()

    def _copy(self, weights: Floats) -> tuple[np.ndarray, Floats]:
        """Line 2. Gives the places of the *spare* copies (all but a first), and the old points."""
        size, before = self.box.size, self.points
        marks = (np.arange(size) + self._rng.random()) / size
        chosen = np.searchsorted(weights.cumsum() / weights.cumsum()[-1], marks, side="right")
        self.points, self._logs = before[chosen], self._logs[chosen]
        self.models = [self.models[one] for one in chosen]
        return 1 + np.flatnonzero(np.diff(chosen) == 0), before

    def _move(
        self, copied: tuple[np.ndarray, Floats], episodes: Episodes, best: float, strength: float
    ) -> None:
        """Line 3: move the spare copies. `copied` is what `_copy` gave."""
        (spare, before), rng = copied, self._rng
        self._densities = self._log_density(self._logs, best, strength)
        bells = Bells(self.points)
        for step in range(3 + len(self.box.unknown) // 2):
            points, odds = self.points[spare], np.zeros(len(spare))
            if step % 2:
                tried = points + _differences(before, len(spare), rng)
            else:
                tried = bells.draw(len(spare), rng)
                odds += bells.log_density(points) - bells.log_density(tried)  # Hastings's term
            is_inside = ((tried > 0) & (tried < 1)).all(axis=1)
            if not is_inside.any():
                continue
            places, tried = spare[is_inside], tried[is_inside]
            models = self.box.models_at(tried)
            logs = log_likelihood(models, episodes)
            densities = self._log_density(logs, best, strength)
            gains = densities - self._densities[places] + odds[is_inside]
            is_taken = gains > -rng.exponential(size=len(places))  # the log of a uniform draw
            for i in np.flatnonzero(is_taken):
                self.models[places[i]] = models[i]
            places = places[is_taken]
            self.points[places], self._logs[places] = tried[is_taken], logs[is_taken]
            self._densities[places] = densities[is_taken]


def _differences(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    first, second = rng.integers(len(points), size=(2, count))
    factors = _SHORTEST_STEP ** rng.random(count)
    return factors[:, None] * (points[first] - points[second])


def _effective_share(weights: Floats) -> float:
    return 1 / float((weights**2).sum()) / len(weights)  # the effective sample size, as a share
