"""The exact value of a policy, in time linear in its number of nodes.

Histories that reach one node act alike from there on, so their weights over contexts add up.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, inline, kernel
from ..kernels.simd import LANES, dot, fma, load, scale, splat, store
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, SYMBOL_CELL, Automaton, Layout, reward_row
from ..model.lmdp import LMDP, require_model
from ..model.playing import PolicyLike, written
from ..model.policy import Bound
from ..parameters import Probability, typed


class Frontier(NamedTuple):
    """Two levels of nodes: the one being read fills one half, the next the other."""

    place: Ints  # (nodes,): a node's row in the next level, or -1
    nodes: Ints
    weights: Floats


def new_frontier(policy: Automaton, width: int) -> Frontier:
    nodes = len(policy.first)
    return Frontier(
        np.full(nodes, -1, np.int32), np.empty(2 * nodes, np.int32), np.empty((2 * nodes, width))
    )


@inline
def policy_value(
    layout: Layout,
    vectors: Floats,
    policy: Automaton,
    root: int,
    frontier: Frontier,
    discount: float,
) -> float:
    place, nodes, weights = frontier
    width, half = vectors.shape[1], len(place)
    nodes[0] = root
    scale(weights, 0, vectors, PRIOR, 1.0)
    value, worth, low, high = 0.0, 1.0, 0, 1
    levels = layout.horizon + (2 if policy.tape[policy.first[root]] == SYMBOL_CELL else 1)
    for level in range(levels):
        end = half - low
        for row in range(low, high):
            own = policy.first[nodes[row]]
            mix_row = -1 - policy.tape[own]
            for action in range(layout.actions if mix_row >= 0 else 1):
                chance, record = 1.0, own
                if mix_row >= 0:
                    chance = policy.mix[mix_row, action]
                    record = policy.first[policy.tape[own + 1 + action]]
                cell = policy.tape[record]
                if cell >= FIRST_STEP_CELL:
                    value += worth * chance * dot(weights, row, vectors, reward_row(layout, cell))
                if level == levels - 1 or chance == 0.0:
                    continue
                for factor in range(layout.first[cell], layout.first[cell + 1]):
                    if dot(weights, row, vectors, factor) == 0.0:
                        continue
                    child = policy.tape[record + 1 + factor - layout.first[cell]]
                    if place[child] < 0:
                        place[child], nodes[end] = end, child
                        weights[end] = 0.0
                        end += 1
                    offset = place[child] * width
                    for m in range(0, width, LANES):
                        flow = load(weights, row * width + m) * load(vectors, factor * width + m)
                        store(
                            weights, offset + m, fma(flow, splat(chance), load(weights, offset + m))
                        )
        low, high = half - low, end
        if level >= levels - layout.horizon:
            worth *= discount
        for row in range(low, high):
            place[nodes[row]] = -1
    return value


@kernel
def evaluate_policy(
    layout: Layout,
    vectors: Floats,
    policy: Automaton,
    root: int,
    frontier: Frontier,
    discount: float,
) -> float:
    return policy_value(layout, vectors, policy, root, frontier, discount)


def evaluate(model: LMDP, policy: PolicyLike, *, discount: float = 1.0) -> float:
    """The exact expected return of a policy of any kind."""
    require_model(model)
    discount = typed("discount", discount, Probability)
    return value_of(model, written(policy, model.layout, model.vectors), discount)


def value_of(model: LMDP, policy: Bound, discount: float) -> float:
    frontier = new_frontier(policy.automaton, model.vectors.shape[1])
    return evaluate_policy(model.layout, model.vectors, *policy, frontier, discount)
