"""Exact distances between two models' laws of one episode, symbol included."""

import math

from ..errors import InputError, TooLargeError, whole_number
from ..kernels.divergence import divergences, new_pair
from .lmdp import LMDP, require_model
from .model_class import ModelClass
from .policy import PolicyLike, bind, uniform_policy

_MOST_NODES = 100_000_000


def kl_divergence(
    model: LMDP, other: LMDP, policy: PolicyLike, *, symbol: int | None = None
) -> float:
    """KL(model ‖ other) under a policy, or given that the episode begins with `symbol`."""
    if policy is None:
        raise InputError("kl_divergence needs a policy")
    return _divergences(model, other, policy, symbol)[0]


def total_variation(
    model: LMDP, other: LMDP, policy: PolicyLike | None = None, *, symbol: int | None = None
) -> float:
    """The total variation under a policy. Without one, the largest under any informed policy."""
    return _divergences(model, other, policy, symbol)[1] / 2


def _divergences(
    model: LMDP, other: LMDP, policy: PolicyLike | None, symbol: int | None
) -> tuple[float, float]:
    require_model(model)
    require_model(other, "other")
    both = ModelClass([model, other])
    layout, pair = both.layout, new_pair(both.layout, both.vectors_of(0), both.vectors_of(1))
    bound = uniform_policy(layout) if policy is None else bind(policy, layout)
    symbols, weights = range(layout.symbols), [1.0, 1.0]
    if symbol is not None:
        symbol = whole_number("symbol", symbol, 0, layout.symbols - 1)
        chances = [float(one.side[symbol] @ one.prior) for one in (model, other)]
        if min(chances) == 0:
            raise InputError(f"symbol {symbol} has probability 0 in one of the models")
        symbols, weights = range(symbol, symbol + 1), [1 / chance for chance in chances]
    terms, left = [], _MOST_NODES
    for given in symbols:
        *term, nodes = divergences(
            layout, pair, *bound, given, weights[0], weights[1], policy is None, left
        )
        terms.append(term)
        if (left := left - nodes) < 0:
            raise TooLargeError(
                f"the tree of trajectories has over {_MOST_NODES:,} nodes. Reduce the horizon "
                f"({layout.horizon}), or use a deterministic policy."
            )
    return math.fsum(term[0] for term in terms), math.fsum(term[1] for term in terms)
