"""Line 8 of learners/directed.py: the shares of probes that most lower Δ² / I.

Δ is an episode's expected regret, and I is its information about the model. Under each symbol, one
*probe*, a policy that is played for what it teaches, may take a share from the *base* policy.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, inline, kernel

_ROUNDING = 1e-12


class Tradeoffs(NamedTuple):
    """The base's Δ and I, and how each changes if a probe replaces it in full under a symbol."""

    regret: float
    information: float
    costs: Floats  # (probes, symbols)
    gains: Floats  # (probes, symbols)
    lifetimes: Floats  # (probes, symbols): the episodes after which it has nothing more to teach


class RoundLimit(NamedTuple):
    """A round lasts until it has gathered `nats`, or for `longest` episodes."""

    nats: float
    longest: float


def choose_shares(tradeoffs: Tradeoffs, limit: RoundLimit) -> tuple[Ints, Floats, float]:
    """Each symbol's probe and its share, which is 0 if none helps, and the I of the mixture."""
    symbols = tradeoffs.costs.shape[1]
    probes, shares = np.zeros(symbols, np.int32), np.zeros(symbols)
    return probes, shares, _settle(tradeoffs, limit, probes, shares, np.empty(symbols))


@kernel
def _settle(
    tradeoffs: Tradeoffs, limit: RoundLimit, probes: Ints, shares: Floats, ratios: Floats
) -> float:
    """Pick each symbol's best probe, then give them shares one by one, the best first. Gives I."""
    regret, information = tradeoffs.regret, tradeoffs.information
    for symbol in range(len(shares)):
        ratios[symbol] = math.inf  # inf marks a symbol that has no share to be given
        for probe in range(len(tradeoffs.costs)):
            share, ratio = _best_share(tradeoffs, limit, regret, information, probe, symbol)
            if share > 0.0 and ratio < ratios[symbol]:
                probes[symbol], ratios[symbol] = probe, ratio
    while True:
        symbol = 0
        for other in range(len(ratios)):
            if ratios[other] < ratios[symbol]:
                symbol = other
        if ratios[symbol] == math.inf:
            return information
        ratios[symbol], probe = math.inf, probes[symbol]
        shares[symbol] = _best_share(tradeoffs, limit, regret, information, probe, symbol)[0]
        regret += shares[symbol] * tradeoffs.costs[probe, symbol]
        information += shares[symbol] * tradeoffs.gains[probe, symbol]


@inline
def _ratio(regret: float, information: float) -> float:
    return regret * regret / max(information, 0.0) if regret > 0.0 else 0.0


@inline
def _best_share(
    tradeoffs: Tradeoffs,
    limit: RoundLimit,
    regret: float,
    information: float,
    probe: int,
    symbol: int,
) -> tuple[float, float]:
    """The s with the least (Δ + s · cost)² / (I + s · gain), or 0 if none helps, and that ratio."""
    cost, gain = tradeoffs.costs[probe, symbol], tradeoffs.gains[probe, symbol]
    # The round has n = nats / (I + s · gain) episodes at most, and s · n must fit the lifetime.
    lifetime, most = tradeoffs.lifetimes[probe, symbol], 1.0
    if lifetime < math.inf and lifetime * gain < limit.nats:
        most = lifetime * information / (limit.nats - lifetime * gain)
        most = min(max(most, lifetime / limit.longest), 1.0)
    # A probe that equals the base must not win by a last digit.
    best, least = 0.0, _ratio(regret, information) * (1 - _ROUNDING)
    for share in (regret / cost - 2 * information / gain, most):  # the stationary s, or the end
        ratio = _ratio(regret + share * cost, information + share * gain)
        if 0.0 < share <= most and ratio < least:
            best, least = share, ratio
    return best, least
