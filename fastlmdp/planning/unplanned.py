"""How often a plan meets, in another model, a history that its own model calls impossible.

A *factor* f is a symbol, a start state or a step's outcome, and vectors[f, m] is its chance in
context m. On the tape, a node is a draw c, then a child for each factor from layout.first[c] on.
"""

import numpy as np

from ..kernels.jit import Floats, Ints, kernel
from ..kernels.tables import PRIOR, SYMBOL_CELL, Automaton, Layout
from ..model import layout as layouts
from ..model.lmdp import LMDP
from ..model.policy import GraphPolicy
from ..support.notes import note

_LARGE_SHARE = 0.1


def note_unplanned_episodes(model: LMDP, policy: GraphPolicy) -> None:
    if (share := unplanned_share(model, policy)) >= _LARGE_SHARE:
        note(
            f"in {share:.0%} of these episodes, the plan meets a history that its own model calls "
            "impossible. It was not made for those, and as a rule plays action 0 from there on. "
            "If the two models pay other rewards, hide the rewards."
        )


def unplanned_share(model: LMDP, policy: GraphPolicy) -> float:
    """The share of episodes that leave the plan's own model, if any, before their last action.

    Histories that share a node count as planned if one of them is.
    """
    own, layout = policy._planned_in and policy._planned_in.vectors, model.layout
    if own is None or own is model.vectors or layout.actions == 1:
        return 0.0
    # For each factor of `model`, the contexts of the plan's own model that allow it.
    possible = layouts.factors_on(layout, own, policy._layout) > 0
    if possible[model.vectors[: len(possible)].any(axis=1)].all(axis=0).any():
        return 0.0  # one of its contexts explains everything
    graph, root = policy.graph(layout)
    nodes = len(graph.first)
    return _lost_mass(
        layout, model.vectors, possible, graph, root, np.full(nodes, -1, np.int32),
        np.empty(2 * nodes, np.int32), np.empty((2 * nodes, model.vectors.shape[1])),
        np.empty((2 * nodes, possible.shape[1]), np.bool_),
    )  # fmt: skip


@kernel
def _lost_mass(
    layout: Layout, vectors: Floats, possible: np.ndarray, policy: Automaton, root: int,
    place: Ints, nodes: Ints, weights: Floats, alive: np.ndarray,
) -> float:  # fmt: skip
    """Walk a deterministic policy level by level, and add up the chance of leaving its model."""
    nodes[0], low, high, lost = root, 0, 1, 0.0
    for m in range(weights.shape[1]):
        weights[0, m] = vectors[PRIOR, m]  # a row's chance, jointly with each true context
    for m in range(alive.shape[1]):
        alive[0, m] = possible[PRIOR, m]  # the plan's contexts that explain a history of the row
    for _ in range(layout.horizon + (policy.tape[policy.first[root]] == SYMBOL_CELL)):
        end = len(place) - low  # levels alternate between the two halves of the rows
        for row in range(low, high):
            record = policy.first[nodes[row]]
            first = layout.first[policy.tape[record]]
            for factor in range(first, layout.first[policy.tape[record] + 1]):
                planned, child = False, policy.tape[record + 1 + factor - first]
                for m in range(alive.shape[1]):
                    planned |= alive[row, m] and possible[factor, m]
                if not planned:
                    for m in range(weights.shape[1]):
                        lost += weights[row, m] * vectors[factor, m]
                    continue
                if place[child] < 0:  # the child has no row in the next level yet
                    place[child], nodes[end], weights[end], alive[end] = end, child, 0.0, False
                    end += 1
                for m in range(weights.shape[1]):
                    weights[place[child], m] += weights[row, m] * vectors[factor, m]
                for m in range(alive.shape[1]):
                    alive[place[child], m] |= alive[row, m] and possible[factor, m]
        low, high = len(place) - low, end
        for row in range(low, high):
            place[nodes[row]] = -1
    return lost
