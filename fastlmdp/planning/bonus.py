"""Algorithm 2's bonuses on a belief graph, and the blind policy that gathers the most of them.

The bonus of a feature b is ‖b‖ in the norm of Λ⁻¹, where Λ = λ0 I + Σ b bᵀ over past episodes.
There is one Λ for each (t, s, a): matrix g * A + a serves group g under action a. New episodes
change only the matrices they pass through, and only those matrices' bonuses are computed again.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, inline, kernel, scalars
from ..kernels.simd import aligned, at, scale
from ..kernels.tables import FIRST_STEP_CELL, IMPOSSIBLE, START_CELL, Automaton, Layout, step_cell
from ..model.episodes import Episodes, paths_of
from ..model.lmdp import LMDP, require_model
from ..model.policy import NO_MIX, Bound, Policy
from ..parameters import Positive, typed
from .belief_graph import BeliefGraph, Features, Graph, belief_graph
from .rank_one import add_to_triangle, invert_triangle, squared_norm, update

_REFACTOR_EVERY = 1000  # rank-one updates of one matrix, against drift
_TIE = 1e-12
_MATRIX = scalars(updates=np.int64, touched=np.bool_)


class Bonuses(NamedTuple):
    inverses: Floats  # (matrices, width, width): each Λ⁻¹, kept as its square root
    matrices: Records
    table: Floats  # (3, nodes, A), indexed by the names below
    values: Floats  # (nodes,): the most bonus that can still be expected
    squares: Floats  # (nodes,): the squared bonuses that the best policy expects from there on
    chosen: Ints  # (nodes,): the best action's record, which makes the graph a policy
    work: Floats
    ahead: Floats  # (A,): the bonus to come after each action of the node at hand
    ridge: float


VISITS, PENDING, BONUS = range(3)  # pending visits have yet to enter their Λ


def new_bonuses(graph: Graph, features: Features, ridge: float) -> Bonuses:
    (nodes, actions), width = graph.records.shape, features.vectors.shape[1]
    matrices = np.zeros((len(features.first_member) - 1) * actions, _MATRIX)
    matrices["updates"], matrices["touched"] = _REFACTOR_EVERY, True  # factored at first use
    return Bonuses(
        aligned(len(matrices), width, width),
        matrices,
        np.zeros((3, nodes, actions)),
        np.zeros(nodes),
        np.zeros(nodes),
        graph.records[:, 0].copy(),
        aligned(1, width),
        np.empty(actions),
        ridge,
    )


@inline
def note_history(
    layout: Layout, graph: Graph, features: Features, bonuses: Bonuses, factors: Ints, count: int
) -> None:
    """Count the prefixes of a history (start, then steps), as far as the model allows it."""
    root = layout.states
    node = graph.tape[graph.records[root, 0] + 1 + factors[0] - layout.first[START_CELL]]
    for t in range(layout.horizon):
        if node < root:
            return
        factor, cells = factors[t + 1], FIRST_STEP_CELL + graph.states[node] * layout.actions
        if factor == IMPOSSIBLE:
            return
        action = 0
        while layout.first[cells + action + 1] <= factor:
            action += 1
        bonuses.table[PENDING, node, action] += count
        bonuses.matrices[features.group[node] * layout.actions + action].touched = True
        node = graph.tape[graph.records[node, action] + 1 + factor - layout.first[cells + action]]


@kernel
def note_histories(
    layout: Layout,
    graph: Graph,
    features: Features,
    bonuses: Bonuses,
    histories: Ints,
    counts: Floats,
) -> None:
    for i in range(len(histories)):
        note_history(layout, graph, features, bonuses, histories[i], counts[i])


@inline
def _refresh_matrix(features: Features, bonuses: Bonuses, group: int, action: int) -> None:
    table, work, vectors = bonuses.table, bonuses.work, features.vectors
    matrix = group * table.shape[2] + action
    state = bonuses.matrices[matrix]
    members = features.members[features.first_member[group] : features.first_member[group + 1]]
    from_scratch = state.updates >= _REFACTOR_EVERY
    if from_scratch:
        state.updates = 0
        bonuses.inverses[matrix] = 0.0
        for i in range(vectors.shape[1]):
            bonuses.inverses[matrix, i, i] = math.sqrt(bonuses.ridge)
    for node in members:
        pending = table[PENDING, node, action]
        table[VISITS, node, action] += pending
        table[PENDING, node, action] = 0.0
        if from_scratch and table[VISITS, node, action] > 0.0:
            scale(work, 0, vectors, node, math.sqrt(table[VISITS, node, action]))
            add_to_triangle(bonuses.inverses[matrix], work[0])
        elif pending > 0.0:
            update(bonuses.inverses, matrix, vectors, node, pending, work)
            state.updates += 1
    if from_scratch:
        invert_triangle(bonuses.inverses[matrix])
    for node in members:
        table[BONUS, node, action] = math.sqrt(
            squared_norm(
                bonuses.inverses,
                matrix,
                vectors,
                node,
                features.lengths[node],
                vectors.shape[1],
                work,
            )
        )
    state.touched = False


@inline
def _expected_value(layout: Layout, graph: Graph, values: Floats, record: int) -> float:
    cell, expected = at(graph.tape, record), 0.0
    size = at(layout.first, cell + 1) - at(layout.first, cell)
    offset = record + 1
    while offset <= record + size:
        expected += at(graph.chances, offset) * at(values, at(graph.tape, offset))
        offset += 1
    return expected


@inline
def replan(layout: Layout, graph: Graph, features: Features, bonuses: Bonuses) -> float:
    """Take in the noted histories, pick the best policy and give its value (line 5)."""
    actions, root, nodes = layout.actions, layout.states, len(bonuses.values)
    for matrix in range(len(bonuses.matrices)):
        if bonuses.matrices[matrix].touched:
            _refresh_matrix(features, bonuses, matrix // actions, matrix % actions)
    for node in range(nodes - 1, root, -1):
        last, twins = at(graph.times, node) == layout.horizon - 1, at(graph.states, node) * actions
        best, best_action = -1.0, 0
        for action in range(actions):
            value = at(bonuses.table, (BONUS * nodes + node) * actions + action)
            if not last:
                twin = at(graph.twins, twins + action)
                if twin == action:
                    record = at(graph.records, node * actions + action)
                    bonuses.ahead[action] = _expected_value(layout, graph, bonuses.values, record)
                value += at(bonuses.ahead, twin)
            if value * (1.0 - _TIE) > best:
                best, best_action = value, action
        bonuses.values[node] = best
        bonuses.chosen[node] = at(graph.records, node * actions + best_action)
    return _expected_value(layout, graph, bonuses.values, graph.records[root, 0])


@inline
def expected_squares(layout: Layout, graph: Graph, bonuses: Bonuses) -> float:
    """E[Σ_t bonus_t²] under the policy that `replan` picked."""
    root, squares = layout.states, bonuses.squares
    for node in range(len(squares) - 1, root, -1):
        record = at(bonuses.chosen, node)
        action = at(graph.tape, record) - step_cell(layout, at(graph.states, node), 0)
        squares[node] = bonuses.table[BONUS, node, action] ** 2
        if at(graph.times, node) < layout.horizon - 1:
            squares[node] += _expected_value(layout, graph, squares, record)
    return _expected_value(layout, graph, squares, graph.records[root, 0])


@kernel
def best_bonus(layout: Layout, graph: Graph, features: Features, bonuses: Bonuses) -> float:
    return replan(layout, graph, features, bonuses)


def bonuses_after(beliefs: BeliefGraph, ridge: float, histories: Ints, counts: Floats) -> Bonuses:
    """The state of Algorithm 2 after these histories, which are paths without their symbols."""
    bonuses = new_bonuses(beliefs.graph, beliefs.features, ridge)
    note_histories(*beliefs, bonuses, histories, counts)
    return bonuses


def bonus_value(model: LMDP, episodes: Episodes, *, ridge: float) -> float:
    """Algorithm 2, line 5: the most bonus that a blind policy can expect, after these episodes."""
    require_model(model)
    ridge = typed("ridge", ridge, Positive)
    histories = _histories(episodes, model.layout)
    graph = belief_graph(model)
    return best_bonus(*graph, bonuses_after(graph, ridge, histories, episodes.counts.astype(float)))


def _histories(episodes: Episodes, layout: Layout) -> Ints:
    """An outcome that the layout lacks ends a history, but the action before it was played."""
    histories = np.ascontiguousarray(paths_of(episodes, layout)[:, 1:])
    steps = histories[:, 1:]
    lacking = np.cumsum(steps == IMPOSSIBLE, axis=1) > 0
    cells = FIRST_STEP_CELL + episodes.states[:, :-1] * layout.actions + episodes.actions
    steps[lacking] = layout.first[cells[lacking]]
    steps[:, 1:][lacking[:, :-1]] = IMPOSSIBLE
    return histories


class BonusPlanner:
    """Algorithm 2's line 5 in one model, for a learner whose loop is Python."""

    def __init__(self, model: LMDP, ridge: float) -> None:
        self._beliefs = beliefs = belief_graph(model)
        self._bonuses = new_bonuses(beliefs.graph, beliefs.features, ridge)

    def add(self, episodes: Episodes) -> None:
        histories = _histories(episodes, self._beliefs.layout)
        note_histories(*self._beliefs, self._bonuses, histories, episodes.counts.astype(float))

    def best(self) -> tuple[Policy, float, float]:
        """The policy with the most bonus, that bonus, and its expected sum of squared bonuses."""
        layout, graph, _ = self._beliefs
        bonus = best_bonus(*self._beliefs, self._bonuses)
        automaton = Automaton(self._bonuses.chosen.copy(), graph.tape, NO_MIX)
        policy = Policy(layout, Bound(automaton, layout.states))
        return policy, bonus, _squares(layout, graph, self._bonuses)


@kernel
def _squares(layout: Layout, graph: Graph, bonuses: Bonuses) -> float:
    return expected_squares(layout, graph, bonuses)
