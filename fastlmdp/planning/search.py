"""Exact planning: branch and bound over beliefs, depth first, with equal beliefs merged.

Q(t, s, a, m), the value to an agent that is told the context, bounds what any policy can get (QMDP:
Littman, Cassandra and Kaelbling 1995). An action's bound at belief b looks one step ahead:

    b · r(s, a) + γ Σ_outcomes max_a' (b ∘ outcome) · Q(t + 1, s', a')

To solve a belief, starting from each initial one:

1. In the last two steps the bound is exact, so give it and store nothing.
2. If an equal belief has been solved, give its value from the memo.
3. Take the untried action with the highest bound. If that is below the best value, go to 5.
4. Solve the belief after each outcome, and put its value in place of its bound. Once the action
   is valued or cannot win, go to 3.
5. Store the best value and action in the memo.

The recursion is a stack of frames, so that the search can pause and resume.

The models of a class often differ in a few states. So each solution notes the states at which its
search has looked ahead, and it holds for the next model unless one of those has changed.

A *cell* is one draw, such as the outcome of an (s, a). Its results are *factors*, numbered from
layout.first[cell]. Factor f has chance vectors[f, m] in context m, and next state layout.target[f].
Beliefs are rows over the contexts, padded with zeros to `width`. They need not sum to 1.
`multiply` and `scale` write the row that their first two arguments name; `multiply` gives its sum.
`at`, `load` and `store` take flat offsets, and the last two move LANES = 4 numbers at once.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import (
    DONE,
    NEEDS_ROOM,
    PAUSED,
    Flags,
    Floats,
    Ints,
    Longs,
    Records,
    inline,
    kernel,
    scalars,
)
from ..kernels.keys import KeyTable, belief_key_length, clear, has_room, intern_belief, key_table
from ..kernels.simd import (
    LANES,
    at,
    dot,
    fma,
    largest,
    load,
    maximum,
    multiply,
    padded,
    scale,
    splat,
    store,
)
from ..kernels.tables import (
    CERTAIN,
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    START_CELL,
    Layout,
    reward_row,
    step_cell,
)

_TIE = 1e-14  # relative; the lowest of tied actions is played
STORED_NODE_COST = 100  # a stored belief counts as this many visited ones, which bounds memory

_PROGRESS = scalars(depth=np.int64, next_initial=np.int64, nodes=np.int64)
_UNSOLVED = -1  # in place of an action
ALL_STATES = -1  # a set of states is 64 bits, and state s has bit s % 64
_SOLUTION = scalars(value=np.float64, action=np.int32, policy_node=np.int32, states=np.int64)
# A frame solves memo entry `entry`. It is trying `choice`, or -1 between two, and `factor` is next.
# `value` sums that choice's reward and solved outcomes, and `bound` adds the bounds of the rest.
_FRAME = scalars(
    entry=np.int64, state=np.int64, choice=np.int64, factor=np.int64, best_choice=np.int64,
    value=np.float64, bound=np.float64, best=np.float64,
)  # fmt: skip


class Bounds(NamedTuple):
    """QMDP's values. Of actions with the same effect only the first is kept, as a *choice*.

    Choice k of a state is the action `actions[state, k]`, and it has `choices[state]` of them.
    """

    actions: Ints  # (S, A)
    choices: Ints  # (S,)
    choice_of: Ints  # (S, A): the choice that has each action's effect
    values: Floats  # (H + 1, S, width): the best Q in each context
    q: Floats  # (H, S, tiles, width, LANES): choice k is at [:, :, k // LANES, :, k % LANES]
    can_start: Flags  # (S,)
    successors: Longs  # (S,): the set of states that each can lead to
    discount: float


class Memo(NamedTuple):
    """The beliefs that have been met, each with its value and best action once it is solved."""

    table: KeyTable
    beliefs: Floats
    solutions: Records  # policy_node is -1 until writing.py has written the belief's policy


class Search(NamedTuple):
    """The stack of a search, with a frame for each step, and its work arrays."""

    progress: Records  # frames in use, initial beliefs taken, and the work done
    frames: Records
    ceilings: Floats  # (H + 1, A): bounds of each frame's untried choices; the last row is spare
    work: Floats  # beliefs that are being worked on, in the rows named below
    key: Ints  # room for a belief's key in the memo


# Rows of Search.work.
SYMBOL_ROW, CHILD_ROW, LEAF_ROW = range(3)


def new_bounds(layout: Layout, width: int, discount: float) -> Bounds:
    states, horizon = layout.states, layout.horizon
    firsts = layout.first[FIRST_STEP_CELL : -1 : layout.actions]  # a state's A cells are adjacent
    successors = np.bitwise_or.reduceat(np.int64(1) << layout.target % 64, firsts)
    return Bounds(
        np.zeros((states, layout.actions), np.int32),
        np.zeros(states, np.int32),
        np.zeros((states, layout.actions), np.int32),
        np.zeros((horizon + 1, states, width)),
        np.zeros((horizon, states, padded(layout.actions) // LANES, width, LANES)),
        np.zeros(states, np.bool_),
        successors,
        discount,
    )


def new_memo(entries: int, width: int) -> Memo:
    table = key_table(entries, entries * belief_key_length(width))
    return Memo(table, np.empty((entries, width)), np.empty(entries, _SOLUTION))


def new_search(layout: Layout, width: int) -> Search:
    return Search(
        np.zeros(1, _PROGRESS),
        np.zeros(layout.horizon, _FRAME),
        np.empty((layout.horizon + 1, padded(layout.actions))),
        np.empty((3, width)),
        np.empty(belief_key_length(width), np.int32),
    )


@inline
def _bit_of(state: int) -> int:
    return 1 << (state & 63)


@inline
def _same_rows(vectors: Floats, row: int, other: int) -> bool:
    m = 0
    while m < vectors.shape[1] and vectors[row, m] == vectors[other, m]:
        m += 1
    return m == vectors.shape[1]


@inline
def same_effect(layout: Layout, vectors: Floats, cell: int, other: int) -> bool:
    """Whether two cells have the same rewards and the same outcomes."""
    first, shift = layout.first, layout.first[other] - layout.first[cell]
    if first[other + 1] - first[cell + 1] != shift:
        return False
    for factor in range(first[cell], first[cell + 1]):
        if (
            layout.target[factor] != layout.target[factor + shift]
            or layout.observation[factor] != layout.observation[factor + shift]
            or not _same_rows(vectors, factor, factor + shift)
        ):
            return False
    return _same_rows(vectors, reward_row(layout, cell), reward_row(layout, other))


@kernel
def fill_bounds(layout: Layout, vectors: Floats, bounds: Bounds, lanes: Floats) -> int:
    """Find the choices of each state that has none, then QMDP's values by backward induction.

    The caller sets `choices` to 0 for each state that differs from the last model; the rest is
    reused. Gives the set of states at which `_look_ahead` may now give another bound.
    """
    width, edited = vectors.shape[1], 0
    for state in range(layout.states):
        choices, start = bounds.choices[state], layout.first[START_CELL] + state
        bounds.can_start[state] = dot(vectors, PRIOR, vectors, start) > 0.0
        edited |= 0 if choices else _bit_of(state)
        for action in range(0 if choices else layout.actions):
            k, cell = 0, step_cell(layout, state, action)
            while k < choices and not same_effect(
                layout, vectors, cell, step_cell(layout, state, bounds.actions[state, k])
            ):
                k += 1
            bounds.choice_of[state, action] = k
            if k == choices:
                bounds.actions[state, k] = action
                choices += 1
        bounds.choices[state] = choices
    affected, redone, moved = edited, 0, 0  # at step t: whose Q is redone, and whose value moved
    for t in range(layout.horizon - 1, -1, -1):
        redone_later, moved_later, redone, moved = redone, moved, 0, 0
        for state in range(layout.states):
            choices, bit = bounds.choices[state], _bit_of(state)
            affected |= bit if bounds.successors[state] & redone_later else 0
            if not (edited & bit or bounds.successors[state] & moved_later):
                continue
            redone |= bit
            for m in range(0, width, LANES):
                best = splat(-math.inf)
                for k in range(-(-choices // LANES) * LANES):  # spare lanes repeat the last choice
                    cell = step_cell(layout, state, bounds.actions[state, min(k, choices - 1)])
                    ahead = splat(0.0)
                    for factor in range(layout.first[cell], layout.first[cell + 1]):
                        row = (t + 1) * layout.states + layout.target[factor]
                        later = load(bounds.values, row * width + m)
                        ahead = fma(load(vectors, factor * width + m), later, ahead)
                    reward = load(vectors, reward_row(layout, cell) * width + m)
                    value = fma(splat(bounds.discount), ahead, reward)
                    best = maximum(best, value)
                    store(lanes, 0, value)
                    for lane in range(LANES):
                        bounds.q[t, state, k // LANES, m + lane, k % LANES] = at(lanes, lane)
                place = (t * layout.states + state) * width + m
                change = best - load(bounds.values, place)
                moved |= bit if largest(maximum(change, splat(0.0) - change)) > 0.0 else 0
                store(bounds.values, place, best)
    return affected


@inline
def tile_bounds(bounds: Bounds, t: int, state: int, tile: int, beliefs: Floats, row: int) -> object:
    """beliefs[row] · Q(t, state, ·) for one tile of four choices."""
    _, states, tiles, width, _ = bounds.q.shape
    offset = ((t * states + state) * tiles + tile) * width * LANES
    even, odd = splat(0.0), splat(0.0)
    for m in range(0, width, LANES):
        weight, q = row * width + m, offset + m * LANES
        even = fma(splat(at(beliefs, weight)), load(bounds.q, q), even)
        odd = fma(splat(at(beliefs, weight + 1)), load(bounds.q, q + LANES), odd)
        even = fma(splat(at(beliefs, weight + 2)), load(bounds.q, q + 2 * LANES), even)
        odd = fma(splat(at(beliefs, weight + 3)), load(bounds.q, q + 3 * LANES), odd)
    return even + odd


@inline
def _belief_bound(bounds: Bounds, t: int, state: int, beliefs: Floats, row: int) -> float:
    best = tile_bounds(bounds, t, state, 0, beliefs, row)
    for tile in range(1, (at(bounds.choices, state) + LANES - 1) >> 2):
        best = maximum(best, tile_bounds(bounds, t, state, tile, beliefs, row))
    return largest(best)


@inline
def _look_ahead(
    layout: Layout, vectors: Floats, bounds: Bounds, search: Search,
    t: int, cell: int, beliefs: Floats, row: int,
) -> float:  # fmt: skip
    """The bound of a cell's action at beliefs[row], with QMDP from step t + 1 on."""
    ahead = 0.0
    low, high = at(layout.first, cell), at(layout.first, cell + 1)
    for factor in range(low, high):
        multiply(search.work, LEAF_ROW, beliefs, row, vectors, factor)
        ahead += _belief_bound(bounds, t + 1, at(layout.target, factor), search.work, LEAF_ROW)
    search.progress[0].nodes += high - low
    return dot(beliefs, row, vectors, reward_row(layout, cell)) + bounds.discount * ahead


@inline
def _beats(value: float, choice: int, best: float, best_choice: int) -> bool:
    """Whether a choice is better than the best so far. The lower choice wins a tie."""
    if best_choice < 0:
        return True
    margin = _TIE * abs(best)
    return value > best + margin or (value >= best - margin and choice < best_choice)


@inline
def take_highest(ceilings: Floats, row: int, choices: int) -> tuple[int, float]:
    """Mark the untried choice with the highest bound as tried, and give it with its bound.

    The bound is -inf if none is left.
    """
    choice, bound = 0, ceilings[row, 0]
    for k in range(1, choices):
        if ceilings[row, k] > bound:
            choice, bound = k, ceilings[row, k]
    ceilings[row, choice] = -math.inf
    return choice, bound


@inline
def solve_ending(
    layout: Layout, vectors: Floats, bounds: Bounds, search: Search, t: int, state: int, row: int
) -> tuple[float, int]:
    """The value and best action of the belief search.work[row], in the last two steps."""
    choices, spare = bounds.choices[state], layout.horizon
    for tile in range((choices + LANES - 1) >> 2):
        ceilings = tile_bounds(bounds, t, state, tile, search.work, row)
        store(search.ceilings, spare * search.ceilings.shape[1] + tile * LANES, ceilings)
    best, best_choice = -math.inf, -1
    while True:
        choice, value = take_highest(search.ceilings, spare, choices)
        if value < best - _TIE * abs(best):
            return best, bounds.actions[state, best_choice]
        if t < layout.horizon - 1:
            cell = step_cell(layout, state, bounds.actions[state, choice])
            value = _look_ahead(layout, vectors, bounds, search, t, cell, search.work, row)
        if _beats(value, choice, best, best_choice):
            best, best_choice = value, choice


@inline
def initial_belief(
    layout: Layout, vectors: Floats, bounds: Bounds, search: Search, informed: bool, symbol: int,
    state: int,
) -> float:  # fmt: skip
    """Put the unnormalised belief before the first action in CHILD_ROW, and give its mass."""
    if not bounds.can_start[state]:
        return 0.0
    seen = FIRST_SYMBOL + symbol if informed else CERTAIN  # that row is all ones
    multiply(search.work, SYMBOL_ROW, vectors, PRIOR, vectors, seen)
    start = layout.first[START_CELL] + state
    return multiply(search.work, CHILD_ROW, search.work, SYMBOL_ROW, vectors, start)


@inline
def memo_entry(memo: Memo, search: Search, t: int, state: int, mass: float) -> int:
    """Normalise the belief in CHILD_ROW, and give its index in the memo, adding it if new."""
    for m in range(search.work.shape[1]):
        search.work[CHILD_ROW, m] /= mass  # the inverse of a tiny mass would overflow
    return intern_belief(memo.table, search.key, t, state, search.work, CHILD_ROW)


@kernel
def begin_search(memo: Memo, search: Search, affected: int) -> None:
    """Reset the search, and void the solutions that have looked ahead at an `affected` state."""
    kept = 0
    for entry in range(memo.table.size[0]):
        if memo.solutions[entry].states & affected:
            memo.solutions[entry].action = _UNSOLVED
        kept += memo.solutions[entry].action != _UNSOLVED
    if kept == 0 or 2 * memo.table.size[0] > len(memo.solutions):
        clear(memo.table)
    progress = search.progress[0]
    progress.depth = progress.next_initial = progress.nodes = 0


@kernel
def solve_beliefs(
    layout: Layout, vectors: Floats, bounds: Bounds, memo: Memo, search: Search, informed: bool,
    node_limit: int,
) -> int:  # fmt: skip
    """Run or resume the search. Gives DONE, PAUSED past `node_limit`, or NEEDS_ROOM.

    After DONE, `memo` has the best action of each belief that the best policy meets before its last
    two steps.
    """
    progress, work = search.progress[0], search.work
    # There is an initial belief for each start state and, if the policy sees it, each symbol.
    symbols = layout.symbols if informed else 1
    initial_beliefs = layout.states * symbols
    while layout.horizon > 2 and (progress.depth or progress.next_initial < initial_beliefs):
        if progress.nodes > node_limit:
            return PAUSED
        if not has_room(memo.table, len(search.key)):
            return NEEDS_ROOM
        t = progress.depth  # the step of the belief that this turn looks at
        frame = search.frames[max(t - 1, 0)]  # its parent, unless t is 0
        if t == 0:
            state, symbol = divmod(progress.next_initial, symbols)
            progress.next_initial += 1 if bounds.can_start[state] else symbols
            mass = initial_belief(layout, vectors, bounds, search, informed, symbol, state)
        else:
            if frame.choice < 0:
                choices = bounds.choices[frame.state]
                choice, frame.bound = take_highest(search.ceilings, t - 1, choices)  # 3
                if frame.bound < frame.best - _TIE * abs(frame.best):
                    solution = memo.solutions[frame.entry]  # 5
                    solution.value, solution.policy_node = frame.best, -1
                    solution.action = bounds.actions[frame.state, frame.best_choice]
                    progress.depth -= 1
                    continue
                frame.choice = choice
                cell = step_cell(layout, frame.state, bounds.actions[frame.state, choice])
                frame.factor = layout.first[cell]
                frame.value = dot(memo.beliefs, frame.entry, vectors, reward_row(layout, cell))
            cell = step_cell(layout, frame.state, bounds.actions[frame.state, frame.choice])
            finished = frame.factor == layout.first[cell + 1]
            reachable = frame.value if finished else frame.bound
            hopeful = _beats(reachable, frame.choice, frame.best, frame.best_choice)
            if finished and hopeful:
                frame.best, frame.best_choice = frame.value, frame.choice
            if finished or not hopeful:
                frame.choice = -1
                continue
            state = layout.target[frame.factor]
            mass = multiply(work, CHILD_ROW, memo.beliefs, frame.entry, vectors, frame.factor)
        progress.nodes += 1
        if mass == 0.0:
            value, seen = 0.0, 0  # `seen` is the set of states at which its search looked ahead
        elif t == layout.horizon - 2:  # 1
            value = solve_ending(layout, vectors, bounds, search, t, state, CHILD_ROW)[0]
            seen = _bit_of(state)
        else:
            known = memo.table.size[0]  # a new belief gets this number
            entry = memo_entry(memo, search, t, state, mass)  # 2
            solution = memo.solutions[entry]
            if entry == known or solution.action == _UNSOLVED:  # its parent asks again, once solved
                solution.states = _bit_of(state)
                scale(memo.beliefs, entry, work, CHILD_ROW, 1.0)
                child = search.frames[t]
                child.entry, child.state, child.best = entry, state, -math.inf
                child.choice = child.best_choice = -1
                for k in range(bounds.choices[state]):
                    cell = step_cell(layout, state, bounds.actions[state, k])
                    search.ceilings[t, k] = _look_ahead(
                        layout, vectors, bounds, search, t, cell, memo.beliefs, entry
                    )
                progress.depth += 1
                progress.nodes += STORED_NODE_COST
                continue
            value, seen = mass * solution.value, solution.states
            scale(work, CHILD_ROW, work, CHILD_ROW, mass)
        if t > 0:  # 4
            memo.solutions[frame.entry].states |= seen
            frame.value += bounds.discount * value
            frame.bound -= bounds.discount * (
                _belief_bound(bounds, t, state, work, CHILD_ROW) - value
            )
            frame.factor += 1
    return DONE
