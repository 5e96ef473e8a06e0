"""Algorithm 2's bonus: ‖b‖ in the norm of Λ⁻¹, where b = side · belief and Λ = λ0 I + Σ b bᵀ.

With the thin factorisation side = QR, the features R · belief give the same bonus in at most M
dimensions, however many symbols there are.
"""

from typing import NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..interrupt import breathe
from ..kernels.belief_graph import Graph, build_graph
from ..kernels.bonus import Bonuses, Features, best_bonus, new_bonuses, note_histories
from ..kernels.jit import Floats, Ints
from ..kernels.keys import belief_key_length, key_table
from ..kernels.simd import padded
from ..kernels.tables import FIRST_STEP_CELL, IMPOSSIBLE, Layout
from ..parameters import Positive, typed
from .episodes import Episodes, paths_of
from .layout import require_room
from .lmdp import LMDP, require_model

_MOST_GRAPH_NUMBERS = 2**25


class BeliefGraph(NamedTuple):
    layout: Layout
    graph: Graph
    features: Features

    def bonuses(self, ridge: float, histories: Ints, counts: Floats) -> Bonuses:
        """The state of Algorithm 2 after these histories (paths without their symbols)."""
        bonuses = new_bonuses(self.graph, self.features, ridge)
        note_histories(*self, bonuses, histories, counts)
        return bonuses


def bonus_value(model: LMDP, episodes: Episodes, *, ridge: float) -> float:
    """Algorithm 2, line 5: the most bonus that a blind policy can expect, after these episodes."""
    require_model(model)
    ridge = typed("ridge", ridge, Positive)
    histories = _histories(episodes, model.layout)
    graph = belief_graph(model)
    return best_bonus(*graph, graph.bonuses(ridge, histories, episodes.counts.astype(float)))


def _histories(episodes: Episodes, layout: Layout) -> Ints:
    """An outcome that the layout lacks ends a history, but the action before it was played."""
    histories = np.ascontiguousarray(paths_of(episodes, layout)[:, 1:])
    steps = histories[:, 1:]
    lacking = np.cumsum(steps == IMPOSSIBLE, axis=1) > 0
    cells = FIRST_STEP_CELL + episodes.states[:, :-1] * layout.actions + episodes.actions
    steps[lacking] = layout.first[cells[lacking]]
    steps[:, 1:][lacking[:, :-1]] = IMPOSSIBLE
    return histories


def belief_graph(model: LMDP) -> BeliefGraph:
    layout, (graph, beliefs) = model.layout, _build(model)
    first = layout.states + 1
    triangle = np.linalg.qr(model.side, mode="r")
    vectors = np.zeros((len(beliefs), padded(len(triangle))))
    # einsum, since BLAS may round differently with another number of threads.
    vectors[first:, : len(triangle)] = np.einsum(
        "nm,fm->nf", beliefs[first:, : model.contexts], triangle
    )
    lengths = (vectors.shape[1] - np.argmax(vectors[:, ::-1] != 0, axis=1)).astype(np.int32)
    group = np.zeros(len(beliefs), np.int32)
    places = graph.times[first:].astype(np.int64) * layout.states + graph.states[first:]
    _, group[first:], sizes = np.unique(places, return_inverse=True, return_counts=True)
    numbers = len(sizes) * layout.actions * vectors.shape[1] ** 2
    require_room("Algorithm 2's matrices", numbers, "Reduce the horizon or the contexts.")
    members = (first + np.argsort(group[first:], kind="stable")).astype(np.int32)
    first_member = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    return BeliefGraph(layout, graph, Features(vectors, lengths, group, members, first_member))


def _build(model: LMDP) -> tuple[Graph, Floats]:
    layout, width = model.layout, model.vectors.shape[1]
    per_node = layout.actions + len(layout.target) // layout.states + 1
    room = 256 + 2 * layout.states
    while room * max(per_node, width) <= _MOST_GRAPH_NUMBERS:
        breathe()
        graph = Graph(
            np.zeros((room, layout.actions), np.int32),
            np.empty(room * per_node, np.int32),
            np.zeros(room * per_node),
            np.empty((layout.states, layout.actions), np.int32),
            *np.zeros((2, room), np.int32),
        )
        beliefs, key = np.zeros((room + 1, width)), np.empty(belief_key_length(width), np.int32)
        table = key_table(room, room * len(key))
        nodes, end = build_graph(layout, model.vectors, graph, beliefs, table, key)
        if nodes:
            lengths = (nodes, end, end, layout.states, nodes, nodes)
            trimmed = (
                np.array(array)[:length].copy()
                for array, length in zip(graph, lengths, strict=True)
            )
            return Graph(*trimmed), beliefs[:nodes]
        room *= 4
    raise TooLargeError(
        f"Algorithm 2 needs every belief that a blind policy can reach, and this model has over "
        f"{room // 4:,}, past the node budget. Reduce the horizon ({layout.horizon}), the actions "
        "or the observations."
    )
