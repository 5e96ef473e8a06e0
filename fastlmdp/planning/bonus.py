"""Algorithm 2's bonuses on a belief graph, and the blind policy that gathers the most of them.

The bonus of a feature b is ‖b‖ in the norm of Λ⁻¹, where Λ = λ0 I + Σ b bᵀ over past episodes.
A *site* is a (t, s), and its *members* are the graph's nodes there. Matrix g * A + a is the Λ of
site g under action a. Only the matrices that new episodes pass through get new bonuses.

belief_graph.py stores each b in an orthonormal basis, which keeps λ0 I and every bonus. A site's
vectors are 0 from its `lengths` on. An `update` of Λ by w · b bᵀ gives σ = 1 + w · bᵀΛ⁻¹b.

Node S, or `top`, is the root. Nodes 0 to S - 1 follow impossible histories. A *record* on the
tape is a *cell* (the start, or an (s, a)), then the next node for each of the cell's outcomes.
Those are its *factors*, numbered from layout.first[cell].

bonuses.table has a *place* for each node. A site's members have adjacent places, from the start of
a *tile* of WIDE. features.columns[tile, :, lane] is the b at place tile · WIDE + lane.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, for_python, inline, kernel, scalars
from ..kernels.simd import (
    WIDE,
    aligned,
    at,
    fma,
    if_greater,
    load_wide,
    put,
    root,
    scale,
    splat_wide,
    store,
)
from ..kernels.tables import (
    CERTAIN,
    FIRST_STEP_CELL,
    IMPOSSIBLE,
    START_CELL,
    Automaton,
    Layout,
    step_cell,
)
from ..model.episodes import Episodes
from ..model.graphs import NO_MIX, PolicyGraph
from ..model.lmdp import LMDP, require_model
from ..model.paths import matched_to, paths_of
from ..model.policy import GraphPolicy, Policy
from ..support.parameters import Positive, typed
from .belief_graph import BeliefGraph, Features, Graph, belief_graph
from .rank_one import add_to_triangle, invert_triangle, squared_norm, update

_REFACTOR_EVERY = 1000  # rank-one updates of one matrix, against drift
_MOST_SHRINKAGE = 16.0  # of a squared bonus by subtraction, which loses that factor in precision
_TIE = 1e-12
_QUEUED = -math.inf  # in place of a node's squares, until they are summed
_MATRIX = scalars(updates=np.int64, shrinkage=np.float64, touched=np.bool_)


class Bonuses(NamedTuple):
    inverses: Floats  # (matrices, width, width): each Λ⁻¹, kept as its square root
    matrices: Records  # shrinkage: bounds the factor by which squares fell since they were exact
    table: Floats  # (4, A, places), indexed by the names below and by Features.place
    values: Floats  # (nodes,): the most bonus that can still be expected
    squares: Floats  # (nodes,): the squared bonuses that the best policy expects from there on
    reached: Ints  # (nodes,): room for those that the best policy reaches
    chosen: Ints  # (nodes,): the best action's record, which makes the graph a policy
    work: Floats
    ahead: Floats  # (A + 2, WIDE): the later bonus after each action, the best value, its action
    ridge: float


VISITS, PENDING, SQUARE, BONUS = range(4)  # pending visits have yet to enter their Λ


def new_bonuses(graph: Graph, features: Features, ridge: float) -> Bonuses:
    (nodes, actions), width = graph.records.shape, features.vectors.shape[1]
    matrices = np.zeros(len(features.lengths) * actions, _MATRIX)
    matrices["updates"], matrices["touched"] = _REFACTOR_EVERY, True  # factored at first use
    table = aligned(4, actions, WIDE * len(features.columns))
    table[:] = 0.0
    return Bonuses(
        aligned(len(matrices), width, width),
        matrices,
        table,
        np.zeros(nodes),
        np.zeros(nodes),
        np.zeros(nodes, np.int32),
        graph.records[:, 0].copy(),
        aligned(2, width),
        np.zeros((actions + 2, WIDE)),
        ridge,
    )


@inline
def _offset(table: Floats, name: int, action: int, place: int) -> int:
    return (name * table.shape[1] + action) * table.shape[2] + place


@inline
def note_history(
    layout: Layout, graph: Graph, features: Features, bonuses: Bonuses, factors: Ints, count: int
) -> None:
    """Add `count` pending visits along `factors` (start, then steps), while they are possible."""
    top, actions, table = layout.states, layout.actions, bonuses.table
    slot = at(factors, 0) - at(layout.first, START_CELL)
    node = at(graph.tape, at(graph.records, top * actions) + 1 + slot)
    for t in range(layout.horizon):
        factor = at(factors, t + 1)
        if node < top or factor == IMPOSSIBLE:
            return
        action = at(features.actions, factor)
        offset = _offset(table, PENDING, action, at(features.place, node))
        put(table, offset, at(table, offset) + count)
        bonuses.matrices[np.uint64(at(features.site, node) * actions + action)].touched = True
        record = at(graph.records, node * actions + action)
        node = at(graph.tape, record + 1 + factor - at(layout.first, at(graph.tape, record)))


@kernel
def note_histories(
    layout: Layout, graph: Graph, features: Features, bonuses: Bonuses, histories: Ints,
    counts: Floats,
) -> None:  # fmt: skip
    for i in range(len(histories)):
        note_history(layout, graph, features, bonuses, histories[i], counts[i])


@inline
def _shrink_squares(
    features: Features, bonuses: Bonuses, site: int, action: int, gain: float
) -> None:
    """Lower each member's bᵀΛ⁻¹b by `gain` · (b · u)². `update` left u = Λ⁻¹φ in work[1]."""
    table, width = bonuses.table, features.vectors.shape[1]
    for tile in range(at(features.first_tile, site), at(features.first_tile, site + 1)):
        even = odd = splat_wide(0.0)
        for i in range(0, at(features.lengths, site), 2):
            entry, u = (tile * width + i) * WIDE, width + i
            even = fma(load_wide(features.columns, entry), splat_wide(at(bonuses.work, u)), even)
            odd = fma(
                load_wide(features.columns, entry + WIDE), splat_wide(at(bonuses.work, u + 1)), odd
            )
        offset, product = _offset(table, SQUARE, action, tile * WIDE), even + odd
        store(table, offset, fma(product * splat_wide(-gain), product, load_wide(table, offset)))


@inline
def _refresh_matrix(features: Features, bonuses: Bonuses, site: int, action: int) -> None:
    """Add the pending visits to one Λ, and renew the squares and bonuses of the site's members."""
    table, work, vectors = bonuses.table, bonuses.work, features.vectors
    matrix, length = site * table.shape[1] + action, at(features.lengths, site)
    state, first = bonuses.matrices[matrix], WIDE * at(features.first_tile, site)
    members = features.members[features.first_member[site] : features.first_member[site + 1]]
    visits, pending = _offset(table, VISITS, action, first), _offset(table, PENDING, action, first)
    from_scratch = state.updates >= _REFACTOR_EVERY
    if from_scratch:  # build the triangle U with UᵀU = Λ, from √λ0 I and all visits
        state.updates, state.shrinkage, bonuses.inverses[matrix] = 0, math.inf, 0.0
        for i in range(length):
            bonuses.inverses[matrix, i, i] = math.sqrt(bonuses.ridge)
    for i in range(len(members)):
        weight = at(table, pending + i)
        if weight > 0.0:
            put(table, visits + i, at(table, visits + i) + weight)
            put(table, pending + i, 0.0)
        if from_scratch and at(table, visits + i) > 0.0:
            scale(work, 0, vectors, at(members, i), math.sqrt(at(table, visits + i)))
            add_to_triangle(bonuses.inverses[matrix], work[0, :length])
        elif weight > 0.0:
            sigma = update(bonuses.inverses, matrix, vectors, at(members, i), weight, length, work)
            _shrink_squares(features, bonuses, site, action, weight / sigma)
            state.updates, state.shrinkage = state.updates + 1, state.shrinkage * sigma
    if from_scratch:
        invert_triangle(bonuses.inverses[matrix], length)
    squares = _offset(table, SQUARE, action, first)
    if state.shrinkage > _MOST_SHRINKAGE:
        state.shrinkage, width = 1.0, vectors.shape[1]
        for i in range(len(members)):
            square = squared_norm(
                bonuses.inverses, matrix, vectors, at(members, i), length, width, work
            )
            put(table, squares + i, square)
    for i in range(0, len(members), WIDE):
        store(table, _offset(table, BONUS, action, first + i), root(load_wide(table, squares + i)))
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
    actions, top, table = layout.actions, layout.states, bonuses.table
    for site in range(len(features.lengths) - 1, -1, -1):  # the later steps first
        for action in range(actions):
            if bonuses.matrices[np.uint64(site * actions + action)].touched:
                _refresh_matrix(features, bonuses, site, action)
        low, high = at(features.first_member, site), at(features.first_member, site + 1)
        example = at(features.members, low)
        last, twins = (
            at(graph.times, example) == layout.horizon - 1,
            at(graph.states, example) * actions,
        )
        for first in range(low, high, WIDE):  # the members side by side
            nodes = features.members[first : min(first + WIDE, high)]
            best = best_action = splat_wide(-1.0)
            for action in range(actions):
                value = load_wide(
                    table, _offset(table, BONUS, action, at(features.place, at(nodes, 0)))
                )
                if not last:
                    twin = at(graph.twins, twins + action)  # the lowest action with this effect
                    for lane in range(len(nodes) if twin == action else 0):
                        record = at(graph.records, at(nodes, lane) * actions + action)
                        ahead = _expected_value(layout, graph, bonuses.values, record)
                        put(bonuses.ahead, action * WIDE + lane, ahead)
                    value = value + load_wide(bonuses.ahead, twin * WIDE)
                lowered = value * splat_wide(1.0 - _TIE)
                best_action = if_greater(lowered, best, splat_wide(float(action)), best_action)
                best = if_greater(lowered, best, value, best)
            store(bonuses.ahead, actions * WIDE, best)
            store(bonuses.ahead, (actions + 1) * WIDE, best_action)
            for lane in range(len(nodes)):
                node, action = at(nodes, lane), int(at(bonuses.ahead, (actions + 1) * WIDE + lane))
                put(bonuses.values, node, at(bonuses.ahead, actions * WIDE + lane))
                put(bonuses.chosen, node, at(graph.records, node * actions + action))
    return _expected_value(layout, graph, bonuses.values, graph.records[top, 0])


@inline
def expected_squares(layout: Layout, graph: Graph, features: Features, bonuses: Bonuses) -> float:
    """E[Σ_t bonus_t²] under the policy that `replan` picked. It reaches few of the nodes."""
    top, squares, table, reached = layout.states, bonuses.squares, bonuses.table, bonuses.reached
    reached[0], count, done = top, 1, 0
    while done < count:  # step by step, so a node comes after all that lead to it
        node, done = at(reached, done), done + 1
        record = at(bonuses.chosen, node)
        cell = at(graph.tape, record)
        is_last = node > top and at(graph.times, node) == layout.horizon - 1
        for slot in range(0 if is_last else at(layout.first, cell + 1) - at(layout.first, cell)):
            child = at(graph.tape, record + 1 + slot)
            if child > top and at(squares, child) != _QUEUED:
                put(squares, child, _QUEUED)
                reached[count], count = child, count + 1
    for node in reached[count - 1 : 0 : -1]:
        record = at(bonuses.chosen, node)
        action = at(graph.tape, record) - step_cell(layout, at(graph.states, node), 0)
        squares[node] = at(table, _offset(table, SQUARE, action, at(features.place, node)))
        if at(graph.times, node) < layout.horizon - 1:
            squares[node] += _expected_value(layout, graph, squares, record)
    return _expected_value(layout, graph, squares, graph.records[top, 0])


best_bonus, _squares = for_python(replan), for_python(expected_squares)


def bonuses_after(beliefs: BeliefGraph, ridge: float, histories: Ints, counts: Floats) -> Bonuses:
    """The state of Algorithm 2 after these histories, which are paths without their symbols."""
    bonuses = new_bonuses(beliefs.graph, beliefs.features, ridge)
    note_histories(*beliefs, bonuses, histories, counts)
    return bonuses


def bonus_policy(beliefs: BeliefGraph, bonuses: Bonuses) -> PolicyGraph:
    """The policy with the most bonus. It changes whenever `replan` is called."""
    return PolicyGraph(Automaton(bonuses.chosen, beliefs.graph.tape, NO_MIX), beliefs.layout.states)


def bonus_value(model: LMDP, episodes: Episodes, *, ridge: float) -> float:
    """Line 5 of Algorithm 2: the most exploration bonus that a blind policy can expect.

    Parameters
    ----------
    model : LMDP
        θ^k, whose beliefs are the features.
    episodes : Episodes
        Those played so far.
    ridge : float
        The regulariser λ0.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model, policy = fl.random_family()[0], [[[0.5, 0.5]] * 3] * 3
    >>> few, many = (fl.sample(model, policy, n, seed=0) for n in (10, 1000))
    >>> fl.bonus_value(model, many, ridge=1) < fl.bonus_value(model, few, ridge=1)
    True
    """
    require_model(model)
    ridge = typed("ridge", ridge, Positive)
    return BonusPlanner(model, ridge, matched_to(model, episodes)).best()[1]


def _histories(episodes: Episodes, layout: Layout) -> Ints:
    """Each episode as factors, without its symbol. IMPOSSIBLE marks where a history ends."""
    # `paths_of` gives IMPOSSIBLE for an outcome that the layout lacks, and CERTAIN after a cut.
    histories, horizon = paths_of(episodes, layout)[:, 1:], episodes.actions.shape[1]
    steps = histories[:, 1 : 1 + horizon]
    lacking = np.cumsum(steps == IMPOSSIBLE, axis=1) > 0
    cells = FIRST_STEP_CELL + episodes.states[:, :-1] * layout.actions + episodes.actions
    steps[lacking] = layout.first[cells[lacking]]  # an unknown outcome's action still counts
    steps[:, 1:][lacking[:, :-1]] = IMPOSSIBLE
    histories[histories == CERTAIN] = IMPOSSIBLE
    return np.pad(histories, [(0, 0), (0, max(layout.horizon - horizon, 0))]).copy()


class BonusPlanner:
    """Algorithm 2's line 5 in one model, for a learner whose loop is Python."""

    def __init__(self, model: LMDP, ridge: float, episodes: Episodes) -> None:
        self._beliefs = beliefs = belief_graph(model)
        self._bonuses = new_bonuses(beliefs.graph, beliefs.features, ridge)
        self.add(episodes)

    def add(self, episodes: Episodes) -> None:
        histories = _histories(episodes, self._beliefs.layout)
        note_histories(*self._beliefs, self._bonuses, histories, episodes.counts.astype(float))

    def best(self) -> tuple[Policy, float, float]:
        """The policy with the most bonus, that bonus, and its expected sum of squared bonuses."""
        bonus = best_bonus(*self._beliefs, self._bonuses)
        graph = bonus_policy(
            self._beliefs, self._bonuses._replace(chosen=self._bonuses.chosen.copy())
        )
        policy = GraphPolicy(self._beliefs.layout, graph)
        return policy, bonus, _squares(*self._beliefs, self._bonuses)
