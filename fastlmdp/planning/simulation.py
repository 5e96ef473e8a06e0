"""The value of a policy from its episodes, for policies that are too large to evaluate exactly."""

import math

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.random import stream
from ..kernels.tables import FIRST_STEP_CELL, PRIOR
from ..model.layout import factor_cells
from ..model.lmdp import LMDP, require_model
from ..model.playing import played
from ..model.policy import PolicyLike, as_policy
from ..support.parameters import Probability, typed, whole_number
from .exact import clairvoyant_action_values

_MOST_EPISODES = 10**10


def simulate_value(
    model: LMDP, policy: PolicyLike, episodes: float, seed: int = 0, discount: float = 1.0
) -> tuple[float, float]:
    """Estimate the value of a policy that has too many histories for `evaluate`.

    Parameters
    ----------
    model : LMDP
    policy
        Of any kind.
    episodes : int
        How many to play. Memory does not grow with them.
    seed : int
    discount : float
        Of the reward at each later step.

    Returns
    -------
    mean, error : float
        The mean return, and its standard error.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.hard_family(8)[0]
    >>> mean, error = fl.simulate_value(model, fl.belief_policy(model), 10_000)
    >>> abs(mean - 17 / 32) < 4 * error
    True
    """
    require_model(model)
    count = whole_number("episodes", episodes, 2, _MOST_EPISODES)
    rng = stream(np.random.SeedSequence(whole_number("seed", seed, 0)))
    worth = typed("discount", discount, Probability) ** np.arange(model.horizon)
    rewards = model.vectors[len(model.layout.target) :]  # means: row s * A + a, by context
    unit = 2.0 ** math.frexp(np.abs(rewards).max())[1] / 2  # so that squares cannot overflow
    rewards = rewards / unit
    pairs, shift, sums = factor_cells(model.layout) - FIRST_STEP_CELL, math.nan, np.zeros(2)
    for contexts, paths in played(model, as_policy(policy), count, rng):
        # A path numbers its symbol, its start and each step's outcome. `pairs` gives s * A + a.
        returns = (rewards[pairs[paths[:, 2:]], contexts[:, None]] * worth).sum(axis=1)
        shift = returns[0] if math.isnan(shift) else shift  # so that the variance keeps its digits
        sums += (returns - shift).sum(), ((returns - shift) ** 2).sum()
    variance = max(sums[1] - sums[0] ** 2 / count, 0.0) / (count - 1)
    return unit * float(shift + sums[0] / count), unit * math.sqrt(variance / count)


class Scorer:
    """Gives each episode a score whose mean is the value of the policy that played it.

    The score is the clairvoyant value, less what each action lost against the clairvoyant one,
    averaged over the contexts given the whole episode. It is far less noisy than the return.
    """

    def __init__(self, model: LMDP, discount: float) -> None:
        values = clairvoyant_action_values(model, discount)[..., : model.contexts]  # (H, S, A, M)
        best = values.max(axis=2, keepdims=True)
        worth = discount ** np.arange(model.horizon)[:, None, None]
        self._losses = worth * (best - values).reshape(model.horizon, -1, model.contexts)
        self._clairvoyant = float((model.prior * model.initial.T * best[0, :, 0]).sum())
        # Each symbol's part of that value. `side` is (symbols, M), and `initial` is (M, S).
        self.clairvoyant = model.side @ (model.prior * model.initial.T * best[0, :, 0]).sum(axis=0)
        self._pairs = factor_cells(model.layout) - FIRST_STEP_CELL  # each outcome's s * A + a
        with np.errstate(divide="ignore"):
            self._logs = np.log(model.vectors[: len(self._pairs), : model.contexts])

    def scores(self, paths: Ints) -> Floats:
        """A path is an episode's rows of `model.vectors`: its symbol, start and H outcomes."""
        logs = self._logs[PRIOR] + sum(self._logs[factors] for factors in paths.T)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        losses = sum(
            own[self._pairs[step]] for own, step in zip(self._losses, paths.T[2:], strict=True)
        )
        return self._clairvoyant - (weights * losses).sum(axis=1) / weights.sum(axis=1)
