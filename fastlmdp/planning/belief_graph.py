"""Every belief that a blind policy can reach in one model, as a graph with equal beliefs merged.

Algorithm 2's feature of a belief is side · belief. With the thin factorisation side = QR, the
feature R · belief gives the same bonus in at most M dimensions, however many symbols there are.

A *cell* is one draw, such as the outcome of an (s, a). Its results are *factors*, numbered from
layout.first[cell]. Factor f has chance vectors[f, m] in context m, and next state layout.target[f].
`multiply` and `scale` write the row that their first two arguments name; `multiply` gives its sum.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, kernel
from ..kernels.keys import KeyTable, belief_key_length, has_room, intern_belief, key_table
from ..kernels.simd import WIDE, aligned, multiply, padded, scale
from ..kernels.tables import (
    FIRST_STEP_CELL,
    PRIOR,
    START_CELL,
    Layout,
    step_cell,
    write_default_record,
)
from ..model.layout import factor_cells, require_room
from ..model.lmdp import LMDP
from ..support.errors import TooLargeError
from ..support.interrupt import breathe
from .search import same_effect

_MOST_GRAPH_NUMBERS = 2**25


class Graph(NamedTuple):
    """Nodes 0 to S - 1 are the default nodes, node S is the root, and beliefs follow by time.

    Default node s stands for state s after an impossible history. A *record* is a cell, then the
    next node for each factor. Picking one of `records[node]` for each node makes `tape` a policy.
    """

    records: Ints  # (nodes, A): offsets into the tape; the root's one record draws the start
    tape: Ints
    chances: Floats  # beside the tape: the probability of each successor
    twins: Ints  # (S, A): the lowest action with the same outcomes and rewards
    times: Ints  # (nodes,)
    states: Ints  # (nodes,)


class Features(NamedTuple):
    """Each node's feature R · belief. The members of a site (t, s) share Algorithm 2's matrices."""

    vectors: Floats  # (nodes, width)
    lengths: Ints  # (sites,): a site's vectors are 0 from here on, often early as R is triangular
    site: Ints  # (nodes,): the number of its (t, s), among those that occur
    members: Ints  # site g is members[first_member[g] : first_member[g + 1]]
    first_member: Ints
    columns: Floats  # (tiles, width, WIDE): the vectors of a site's members, side by side
    first_tile: Ints  # (sites + 1,): site g is columns[first_tile[g] : first_tile[g + 1]]
    place: Ints  # (nodes,): tile · WIDE + lane, where its vector is columns[tile, :, lane]
    actions: Ints  # (factors,): the action that leads to each; meaningful only for a step's


class BeliefGraph(NamedTuple):
    layout: Layout
    graph: Graph
    features: Features


def belief_graph(model: LMDP) -> BeliefGraph:
    layout, (graph, beliefs) = model.layout, _build(model)
    first = layout.states + 1  # the first node after the root
    triangle = np.linalg.qr(model.side, mode="r")
    vectors = np.zeros((len(beliefs), padded(len(triangle))))
    # einsum, since BLAS may round differently with another number of threads.
    vectors[first:, : len(triangle)] = np.einsum(
        "nm,fm->nf", beliefs[first:, : model.contexts], triangle
    )
    lengths = (vectors.shape[1] - np.argmax(vectors[:, ::-1] != 0, axis=1)).astype(np.int32)
    site = np.zeros(len(beliefs), np.int32)
    places = graph.times[first:].astype(np.int64) * layout.states + graph.states[first:]
    _, site[first:], sizes = np.unique(places, return_inverse=True, return_counts=True)
    numbers = len(sizes) * layout.actions * vectors.shape[1] ** 2
    require_room("Algorithm 2's matrices", numbers, "Reduce the horizon or the contexts.")
    members = (first + np.argsort(site[first:], kind="stable")).astype(np.int32)
    first_member = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
    tiles = np.append(0, np.cumsum(-(-sizes // WIDE))).astype(np.int32)
    columns = aligned(tiles[-1], vectors.shape[1], WIDE)
    place = np.zeros(len(beliefs), np.int32)
    place[members] = np.arange(len(members)) + (WIDE * tiles - first_member)[site[members]]
    columns[:] = 0.0
    columns[place[first:] // WIDE, :, place[first:] % WIDE] = vectors[first:]
    actions = (factor_cells(layout) - FIRST_STEP_CELL) % layout.actions
    lengths = padded(np.maximum.reduceat(lengths[members], first_member[:-1]))
    features = Features(
        vectors, lengths, site, members, first_member, columns, tiles, place, actions
    )
    return BeliefGraph(layout, graph, features)


def _build(model: LMDP) -> tuple[Graph, Floats]:
    """The graph and each node's belief. It is built again with more room until it fits."""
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
        nodes, end = _fill_graph(layout, model.vectors, graph, beliefs, table, key)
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


@kernel
def _fill_graph(
    layout: Layout, vectors: Floats, graph: Graph, beliefs: Floats, table: KeyTable, key: Ints
) -> tuple[int, int]:
    """Add the beliefs breadth first. The last row of `beliefs` is a work array.

    Gives the number of nodes and the tape's length, or zeros if an array is too short.
    `intern_belief` numbers the distinct (t, s, belief) from 0, in order of arrival.
    """
    records, tape, chances, twins, times, states = graph
    root, work = layout.states, len(beliefs) - 1
    end = 0
    for state in range(layout.states):  # last steps share these records too
        for action in range(layout.actions):
            cell, twin = step_cell(layout, state, action), 0
            while not same_effect(layout, vectors, cell, step_cell(layout, state, twin)):
                twin += 1
            twins[state, action], records[state, action] = twin, end
            end += write_default_record(layout, cell, tape, end)
    scale(beliefs, root, vectors, PRIOR, 1.0)
    times[root], node, count = -1, root, root + 1
    while node < count:
        t = times[node]
        for action in range(1 if node == root else layout.actions):
            if t == layout.horizon - 1:
                records[node, action] = records[states[node], action]
                continue
            cell = START_CELL if node == root else step_cell(layout, states[node], action)
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            if end + 1 + size > len(tape):
                return 0, 0
            records[node, action] = end
            write_default_record(layout, cell, tape, end)
            twin = twins[states[node], action] if cell >= FIRST_STEP_CELL else action
            for slot in range(size):
                if twin != action:
                    original = records[node, twin] + 1 + slot
                    tape[end + 1 + slot] = tape[original]
                    chances[end + 1 + slot] = chances[original]
                    continue
                mass = multiply(beliefs, work, beliefs, node, vectors, first + slot)
                chances[end + 1 + slot] = mass
                if mass == 0.0:
                    continue
                if count == work or not has_room(table, len(key)):
                    return 0, 0
                for m in range(beliefs.shape[1]):
                    beliefs[work, m] /= mass
                target = layout.target[first + slot]
                child = root + 1 + intern_belief(table, key, t + 1, target, beliefs, work)
                tape[end + 1 + slot] = child
                if child == count:  # the belief is new
                    scale(beliefs, child, beliefs, work, 1.0)
                    times[child], states[child] = t + 1, target
                    count += 1
            end += 1 + size
        node += 1
    return count, end
