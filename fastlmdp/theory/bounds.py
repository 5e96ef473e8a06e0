"""The paper's bounds, and a lower bound for the hard family by hand (docs/lower-bound.md).

The family has θ0 and n hard instances, in which the right actions gain g = 7ε/(16M) an episode. The
bound is the R = K g (1 - q) at which q ≥ 1/n and kl(1/n, q) = B, with kl the KL of two coins.
B = R κ/Δ + K κ_hard/4 bounds a run's KL(θ0 ‖ θ), averaged over the instances. κ is that average for
one episode under the most telling shared symbol, and κ_hard is the same under ι_hard.
"""

import functools
import math
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.optimize import bisect

from ..families.hard import LUCK, Contexts, HardShape
from ..kernels.formulas import kl_term
from ..kernels.jit import Floats, kernel
from ..support.parameters import Count, FailureChance, Positive, Probability, Real, Whole, checked

_EXPLORING_COST = 7 / 16  # Δ: the regret on θ0 of exploring, given a shared symbol
_ManyEpisodes = Annotated[Real, Field(ge=1, le=1e100)]


@checked
def hard_lower_bound(
    contexts: Annotated[Contexts, Field(le=56)],
    explore_actions: Count,
    control_actions: Annotated[Whole, Field(ge=2, le=10**9)],
    epsilon: Probability,
    alpha: Probability,
    episodes: _ManyEpisodes,
) -> float:
    """A lower bound R* on regret in `hard_family`, with its constants.

    Any algorithm has at least this regret on θ0, or on average over the other models.

    Parameters
    ----------
    contexts : int
        M, a multiple of 4 from 8 to 56.
    explore_actions : int
        The number of first actions that explore. One of them is right in each hard instance.
    control_actions : int
        The number of actions at each later step, of which one is right. At least 2.
    epsilon : float
        As in `hard_family`.
    alpha : float
        As in `hard_family`. It is not the revealing α.
    episodes : float
        The number of episodes, K.

    Returns
    -------
    float
        R*, in total reward over the K episodes.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> round(fl.hard_lower_bound(16, 2, 2, epsilon=0.01, alpha=0.5, episodes=10**6), 1)
    172.9
    """
    instances = explore_actions * control_actions ** (contexts // 4)
    wrong, divergences = _pattern_divergences(contexts, epsilon, alpha)
    # For any play, (control_actions - 1)^wrong instances have its explore action and each pattern.
    averaged = divergences @ (float(control_actions - 1) ** wrong / instances)
    kappa, kappa_hard = averaged[:-1].max(), averaged[-1]
    most, share = episodes * 7 * epsilon / (16 * contexts), 1 / instances

    def surplus(y: float) -> float:
        """kl(1/n, q) - B at 1 - q = exp(-y), where R = K g (1 - q)."""
        kl = share * math.log(share / -math.expm1(-y)) + (1 - share) * (math.log1p(-share) + y)
        return kl - most * math.exp(-y) * kappa / _EXPLORING_COST - episodes * kappa_hard / 4

    least, underflow = -math.log1p(-share), 700.0
    if surplus(underflow) <= 0:
        return 0.0
    if surplus(least) >= 0:
        return most * (1 - share)
    return most * math.exp(-bisect(surplus, least, underflow, xtol=1e-14))


@functools.lru_cache(maxsize=512)
def _pattern_divergences(
    contexts: int, epsilon: float, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """A *pattern* says which of the d = M/4 control actions were right. Gives each one's number of
    wrong actions, and KL(θ0 ‖ θ) of one episode after the right explore action. That has a row for
    each shared symbol, then one for ι_hard, and a column for each pattern."""
    shape = HardShape(contexts, 1, 2, epsilon, alpha)
    d = shape.depth
    right = (np.arange(2**d)[:, None] >> np.arange(d) & 1).astype(bool)
    # ends[pattern, m, t, r]: learning context m leaves the hard chain at step t with reward r.
    # `hard_step` gives the chance to stop there, and that of reward 1 then. In θ0 that is LUCK.
    ends = np.zeros((2**d, d, d, 2))
    for m in range(d):
        going = np.ones(2**d)
        for t in range(d):
            stops, luck = np.array([shape.hard_step(m, t, one) for one in (False, True)])[
                right[:, t] * 1
            ].T
            ends[:, m, t] = (going * stops * [1 - luck, luck]).T
            going *= 1 - stops
    # usual[t, r] is that chance in the reference chain, for a reference context, and in θ0.
    usual, side = np.tile([1 - LUCK, LUCK], (d, 1)) / d, shape.side()
    # The first d contexts are learning, the next d reference. ε swaps the chains that they enter.
    divergences = []
    for row in side[[*range(contexts), -1]]:
        belief = row / row.sum()
        learning, reference = belief[:d].sum(), belief[d : 2 * d].sum()
        # Differences are formed before ε multiplies them, so a tiny ε loses no digits.
        hard = np.einsum("m,pmtr->ptr", belief[:d], ends) - reference * usual
        terms = _kl_terms(reference * usual, epsilon * hard)  # the hard chain, then the other
        terms += _kl_terms(learning * usual, epsilon * (reference - learning) * usual)
        divergences.append(terms.sum(axis=(1, 2)))
    return d - right.sum(axis=1), np.minimum(divergences, 1e100)


def _kl_terms(p: Floats, change: Floats) -> Floats:
    """The terms p log(p/q) - p + q of KL(p ‖ q), for q = p + change."""
    p, terms = np.broadcast_to(p, change.shape).flatten(), change.flatten()
    _fill_kl_terms(p, terms)
    return terms.reshape(change.shape)


@kernel
def _fill_kl_terms(p: Floats, changes: Floats) -> None:
    for i in range(len(p)):
        changes[i] = kl_term(p[i], max(p[i] + changes[i], 0.0), -changes[i])


@checked
def theorem_bounds(
    contexts: Count,
    states: Count,
    actions: Count,
    horizon: Count,
    models: Count,
    alpha: Positive,
    episodes: _ManyEpisodes,
    accuracy: Positive = 1.0,
    delta: FailureChance = 0.05,
) -> dict[str, float]:
    """The paper's upper bounds, with their hidden constants set to 1.

    Parameters
    ----------
    contexts, states, actions, horizon : int
        The sizes M, S, A and H.
    models : int
        The number of models in the class.
    alpha : float
        The revealing α of Assumption 2, as `revealing_alpha` gives it.
    episodes : float
        The number of episodes, K.
    accuracy : float
        By how much the policy of Theorem 4.4 may fall short of the best.
    delta : float
        The chance with which the guarantee may fail.

    Returns
    -------
    dict
        "blind_regret" is the bound of Theorem 4.1. "episodes" is the number that Theorem 4.4 needs,
        and "regret" is the K^(2/3) bound that follows from it.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> bounds = fl.theorem_bounds(2, 3, 2, 3, models=16, alpha=0.5, episodes=10**6)
    >>> print(f"{bounds['blind_regret']:.2e}")
    1.11e+06
    """
    pairs, log_class, log_k = states * actions, math.log(models / delta), math.log(episodes)
    size = contexts**8 * horizon**4 * pairs / alpha**6
    return {
        "blind_regret": contexts**1.5
        * horizon**2
        / alpha
        * math.sqrt(pairs * episodes * log_class * log_k),
        "episodes": size * (log_k + log_class) * log_k / accuracy**2,
        "regret": (size * log_class) ** (1 / 3) * episodes ** (2 / 3),
    }
