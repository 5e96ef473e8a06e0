"""KL divergence and total variation between two models' trajectories, by walking the whole tree.

A *cell* is one draw: the symbol, the start, or the outcome of an (s, a). Its results are the
*factors* from layout.first[cell] up to layout.first[cell + 1], and vectors[factor] has a factor's
chance in each context. Node n of a policy is the *record* at tape[first[n]]: a cell, then the next
node for each factor. With -1 - k in place of a cell, it draws an action from mix[k], and lists a
node for each action. An informed policy's root is on the symbol's cell, a blind one's on the start.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.formulas import kl_term
from ..kernels.jit import Floats, Records, kernel, scalars
from ..kernels.simd import multiply, scale
from ..kernels.tables import CERTAIN, FIRST_SYMBOL, PRIOR, SYMBOL_CELL, Automaton, Layout
from ..model.graphs import uniform_policy
from ..model.lmdp import LMDP, require_model
from ..model.model_class import ModelClass
from ..model.policy import PolicyLike, as_policy
from ..support.errors import InputError, TooLargeError
from ..support.parameters import whole_number

_MOST_NODES = 100_000_000
# A node on the walk's stack: its record, the next child to visit, the cells drawn above it (without
# the symbol), and the two sums over its subtree so far, which its parent multiplies by `weight`.
_FRAME = scalars(
    record=np.int64, slot=np.int64, draws=np.int64,
    weight=np.float64, kl=np.float64, distance=np.float64,
)  # fmt: skip


class Pair(NamedTuple):
    """Two models with the same factors and columns. beliefs[level] is ∝ P(history, context)."""

    vectors: Floats
    other_vectors: Floats
    beliefs: Floats
    other_beliefs: Floats
    frames: Records


def new_pair(layout: Layout, vectors: Floats, other_vectors: Floats) -> Pair:
    shape = (2 * layout.horizon + 3, vectors.shape[1])
    frames = np.zeros(shape[0], _FRAME)
    return Pair(vectors, other_vectors, np.empty(shape), np.empty(shape), frames)


@kernel
def walk_pair(
    layout: Layout, pair: Pair, policy: Automaton, root: int, symbol: int, weight: float,
    other_weight: float, maximise: bool, node_limit: int,
) -> tuple[float, float, int]:  # fmt: skip
    """Σ (p log(p/q) - p + q) and Σ |p - q| over one symbol's trajectories, and the nodes visited.

    p and q are the two models' chances, times the two weights. With `maximise`, the action with the
    largest distance replaces each random one, and the first sum means nothing. If the count of
    nodes is above `node_limit`, the walk was given up and neither sum holds.
    """
    vectors, other_vectors, beliefs, others, frames = pair
    # multiply(a, i, b, j, c, k) sets a[i] = b[j] · c[k] and gives its sum. Row CERTAIN is all ones.
    multiply(beliefs, 0, vectors, PRIOR, vectors, FIRST_SYMBOL + symbol)
    multiply(others, 0, other_vectors, PRIOR, other_vectors, FIRST_SYMBOL + symbol)
    scale(beliefs, 0, beliefs, 0, weight)
    scale(others, 0, others, 0, other_weight)
    frame = frames[0]
    frame.record = policy.first[root]
    if policy.tape[frame.record] == SYMBOL_CELL:
        frame.record = policy.first[policy.tape[frame.record + 1 + symbol]]
    frame.slot = frame.draws = 0
    frame.kl = frame.distance = 0.0
    level = nodes = 0
    while nodes <= node_limit:
        frame = frames[level]
        cell, slot = policy.tape[frame.record], frame.slot
        if slot == (layout.actions if cell < 0 else layout.first[cell + 1] - layout.first[cell]):
            if level == 0:
                break
            level -= 1
            parent = frames[level]
            parent.kl += frame.weight * frame.kl
            if maximise and policy.tape[parent.record] < 0:
                parent.distance = max(parent.distance, frame.distance)
            else:
                parent.distance += frame.weight * frame.distance
            continue
        frame.slot += 1
        nodes += 1
        factor = CERTAIN if cell < 0 else layout.first[cell] + slot
        chance = policy.mix[-1 - cell, slot] if cell < 0 else 1.0
        p = multiply(beliefs, level + 1, beliefs, level, vectors, factor)
        q = multiply(others, level + 1, others, level, other_vectors, factor)
        if chance == 0.0:
            continue
        # A leaf. Once p or q is 0, the whole subtree sums to these same terms.
        if cell >= 0 and (frame.draws == layout.horizon or p == 0.0 or q == 0.0):
            frame.kl += kl_term(p, q, p - q)
            frame.distance += abs(p - q)
            continue
        # Rescaled, so that long trajectories do not underflow.
        size = 2.0 ** math.frexp(max(p, q))[1]
        scale(beliefs, level + 1, beliefs, level + 1, 1.0 / size)
        scale(others, level + 1, others, level + 1, 1.0 / size)
        level += 1
        child = frames[level]
        child.record = policy.first[policy.tape[frame.record + 1 + slot]]
        child.slot, child.draws = 0, frame.draws + (cell >= 0)
        child.weight, child.kl, child.distance = size * (1.0 if maximise else chance), 0.0, 0.0
    return frames[0].kl, frames[0].distance, nodes


def kl_divergence(
    model: LMDP, other: LMDP, policy: PolicyLike, *, symbol: int | None = None
) -> float:
    """KL(model ‖ other) of one episode, exactly.

    Parameters
    ----------
    model, other : LMDP
    policy
        Of any kind. Both models play it.
    symbol : int, optional
        Condition on the episode beginning with this symbol.

    Returns
    -------
    float
        In nats. It is infinite if `other` rules out an episode of `model`.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> first, second = fl.random_family(models=2)
    >>> round(fl.kl_divergence(first, first, [[0, 0, 0]] * 3), 9)
    0.0
    >>> fl.kl_divergence(first, second, [[0, 0, 0]] * 3) > 0
    True
    """
    if policy is None:
        raise InputError("kl_divergence needs a policy")
    return _divergences(model, other, policy, symbol)[0]


def total_variation(
    model: LMDP, other: LMDP, policy: PolicyLike | None = None, *, symbol: int | None = None
) -> float:
    """The total variation distance between two models' episodes, exactly.

    Parameters
    ----------
    model, other : LMDP
    policy : optional
        Of any kind. By default, the informed policy that gives the largest distance.
    symbol : int, optional
        Condition on the episode beginning with this symbol.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastlmdp as fl
    >>> first, second = fl.random_family(models=2)
    >>> fl.total_variation(first, second, [[0, 0, 0]] * 3) < fl.total_variation(first, second)
    True
    """
    return _divergences(model, other, policy, symbol)[1] / 2


def _divergences(
    model: LMDP, other: LMDP, policy: PolicyLike | None, symbol: int | None
) -> tuple[float, float]:
    """KL and Σ |p - q|. With no policy, the second is at its largest and the first is unusable."""
    require_model(model)
    require_model(other, "other")
    both = ModelClass([model, other])
    layout, pair = both.layout, new_pair(both.layout, both.vectors_of(0), both.vectors_of(1))
    either = np.hstack([pair.vectors, pair.other_vectors])  # the graph must cover both models
    graph = uniform_policy(layout) if policy is None else as_policy(policy).graph(layout, either)
    symbols, weights = range(layout.symbols), [1.0, 1.0]
    if symbol is not None:
        symbol = whole_number("symbol", symbol, 0, layout.symbols - 1)
        chances = [float(one.side[symbol] @ one.prior) for one in (model, other)]
        if min(chances) == 0:
            raise InputError(f"symbol {symbol} has probability 0 in one of the models")
        symbols, weights = range(symbol, symbol + 1), [1 / chance for chance in chances]
    terms, left = [], _MOST_NODES
    for given in symbols:
        *term, nodes = walk_pair(
            layout, pair, *graph, given, weights[0], weights[1], policy is None, left
        )
        terms.append(term)
        if (left := left - nodes) < 0:
            raise TooLargeError(
                f"the tree of trajectories has over {_MOST_NODES:,} nodes. Reduce the horizon "
                f"({layout.horizon}), or use a deterministic policy."
            )
    return math.fsum(term[0] for term in terms), math.fsum(term[1] for term in terms)
