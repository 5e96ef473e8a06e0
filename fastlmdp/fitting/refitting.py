"""For a learner with no candidate models: one model, fitted again by EM as its episodes grow."""

import copy

import numpy as np

from ..model.episodes import Episodes
from ..model.graphs import uniform_policy
from ..model.lmdp import LMDP
from ..model.pilot import distinct_at_least, pilot_log_chances
from ..support.errors import TooLargeError
from ..support.memory import memory_limit
from .blank import Blank
from .em import climb

_STEPS_TO_REFIT, _STEPS_TO_RESAMPLE = 100, 40
_RESTART_GROWTH, _RESTARTS, _WORTH_SWITCHING = 3, 2, 2.0  # the last is the lead, in nats
_COPIES = 4  # of the kept episodes that exist at once, while new ones are merged in
_NEGLIGIBLE_BYTES = 1e7


def _bytes_for(rows: float, horizon: int) -> float:
    return rows * (3 * horizon + 8) * 4 * _COPIES  # a row is about 3H + 8 numbers of 4 bytes


def bytes_to_keep(model: LMDP, episodes: int) -> float:
    """A low estimate of `Fitted`'s memory in a run, from the chances of a few trial episodes.

    Those leave out the policy's factor, as if each action followed from the history.
    """
    if (most := _bytes_for(episodes, model.horizon)) < _NEGLIGIBLE_BYTES:
        return most
    chances = np.exp(pilot_log_chances(model, uniform_policy(model.layout), with_policy=False))
    return _bytes_for(distinct_at_least(chances, episodes), model.horizon)


def require_memory_for(needed: float) -> None:
    if needed > (present := memory_limit()):
        raise TooLargeError(
            "a learner that fits its model keeps every distinct episode. Here that takes "
            f"{needed / 1e9:,.1f} GB or more, and the limit is {present / 1e9:,.1f} GB. Reduce "
            "the episodes or the horizon."
        )


class Fitted:
    """A learner's episodes so far, and `_theta`, the table of probabilities of its last fit."""

    def __init__(self, blank: Blank, rng: np.random.Generator) -> None:
        self._blank, self._rng, self._theta = blank, rng, blank.random_guess(rng)
        horizon, self._restarted_at = blank.layout.horizon, 0
        self._parts = [Episodes(np.empty(0), *(np.empty((0, horizon + i)) for i in (1, 0, 0)))]

    def add(self, episodes: Episodes) -> None:
        self._parts.append(episodes)
        needed = _bytes_for(sum(map(len, self._parts)), self._blank.layout.horizon)
        if needed > _NEGLIGIBLE_BYTES:
            require_memory_for(needed)

    @property
    def episodes(self) -> Episodes:
        if len(self._parts) > 1:
            self._parts = [Episodes.join(self._parts)]  # equal rows merge, and their counts add
        return self._parts[0]

    def refit(self) -> LMDP:
        """Go on from the last fit. Whenever the episodes have tripled, try random starts too."""
        problem = self._blank.problem(self.episodes)
        if count := int(problem.weights.sum()):
            best = climb(problem, self._theta, _STEPS_TO_REFIT)
            if count >= _RESTART_GROWTH * self._restarted_at:
                self._restarted_at = count
                for _ in range(_RESTARTS):
                    cold = climb(problem, self._blank.random_guess(self._rng), _STEPS_TO_REFIT)
                    best = cold if cold.objective > best.objective + _WORTH_SWITCHING else best
            self._theta = best.theta
        return self._blank.model(self._theta)

    def resampled(self, temperature: float) -> LMDP:
        """A bootstrap fit, begun at the last fit. A higher temperature scatters it more."""
        problem = self._blank.problem(self.episodes)
        # A row's weight is its count of episodes. The pseudo-counts, 1 in `refit`, are drawn too.
        problem = problem._replace(
            weights=self._rng.gamma(problem.weights / temperature),
            pseudo_counts=self._rng.exponential(size=self._theta.shape),
        )
        return self._blank.model(climb(problem, self._theta, _STEPS_TO_RESAMPLE).theta)

    def estimate(self) -> LMDP:
        """What `refit` would give. Asking leaves the run as it is."""
        other = copy.copy(self)
        other._parts, other._rng = [self.episodes], copy.deepcopy(self._rng)
        return other.refit()
