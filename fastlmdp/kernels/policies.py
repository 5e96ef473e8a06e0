"""Writing policies as automata: the one that a search found, and Markov ones."""

from typing import NamedTuple

import numpy as np

from .jit import DONE, NEEDS_ROOM, Floats, Ints, Records, inline, kernel, scalars
from .keys import KeyTable, has_room, intern
from .planning import CHILD_ROW, Bounds, Memo, Search, memo_entry, root_belief, solve_ending
from .simd import multiply, scale
from .tables import START_CELL, SYMBOL_CELL, Automaton, Layout, step_cell

_DRAFT = scalars(entry=np.int64, slot=np.int64)


class Drafts(NamedTuple):
    """Unfinished records: one for the symbol, one for the start, one for each step."""

    frames: Records
    records: Ints
    beliefs: Floats


def new_drafts(layout: Layout, width: int) -> Drafts:
    depth, longest = layout.horizon + 2, int(np.diff(layout.first).max())
    return Drafts(
        np.zeros(depth, _DRAFT), np.empty((depth, longest + 1), np.int32), np.empty((depth, width))
    )


@inline
def write_default_record(layout: Layout, cell: int, tape: Ints, offset: int) -> int:
    """A record whose successors are the default nodes. Gives its length.

    Node s, for each state s, plays action 0 from there on. It follows any history that the
    planning model calls impossible, which makes every policy total.
    """
    first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
    tape[offset] = cell
    for slot in range(size):
        tape[offset + 1 + slot] = layout.target[first + slot]
    return size + 1


@kernel
def write_plan(
    layout: Layout,
    vectors: Floats,
    bounds: Bounds,
    memo: Memo,
    search: Search,
    drafts: Drafts,
    informed: bool,
    nodes: KeyTable,
) -> tuple[int, int]:
    """Add a finished search's policy to `nodes`, which stores equal subtrees once.

    Gives a status and the root. After NEEDS_ROOM, call it again with a larger table.
    """
    records, longest = drafts.records, drafts.records.shape[1]
    for state in range(nodes.size[0], layout.states):
        if not has_room(nodes, longest):
            return NEEDS_ROOM, 0
        length = write_default_record(layout, step_cell(layout, state, 0), records[0], 0)
        intern(nodes, records[0], length)
    top = level = 0 if informed else 1
    write_default_record(layout, SYMBOL_CELL if informed else START_CELL, records[level], 0)
    drafts.frames[level].slot = 0
    while True:
        frame, cell = drafts.frames[level], records[level, 0]
        size = layout.first[cell + 1] - layout.first[cell]
        if frame.slot == size or level > layout.horizon:
            if not has_room(nodes, longest):
                return NEEDS_ROOM, 0
            node = intern(nodes, records[level], size + 1)
            if level == top:
                return DONE, node
            if 2 <= level < layout.horizon:
                memo.solutions[frame.entry].policy_node = node
            level -= 1
            records[level, drafts.frames[level].slot] = node
            continue
        factor = layout.first[cell] + frame.slot
        frame.slot += 1
        child, child_cell = drafts.frames[level + 1], START_CELL
        if level > 0:
            t, state = level - 1, layout.target[factor]
            if level == 1:
                symbol = drafts.frames[0].slot - 1
                mass = root_belief(layout, vectors, search, informed, symbol, state)
            else:
                mass = multiply(search.work, CHILD_ROW, drafts.beliefs, level, vectors, factor)
            if mass == 0.0:
                continue
            if t >= layout.horizon - 2:
                scale(drafts.beliefs, level + 1, search.work, CHILD_ROW, 1.0)
                action = solve_ending(layout, vectors, bounds, search, t, state, CHILD_ROW)[1]
            else:
                child.entry = memo_entry(memo, search, t, state, mass)
                solution = memo.solutions[child.entry]
                if solution.policy_node >= 0:
                    records[level, frame.slot] = solution.policy_node
                    continue
                # The stored belief, not its near-equal, so that its children are found again.
                scale(drafts.beliefs, level + 1, memo.beliefs, child.entry, 1.0)
                action = solution.action
            child_cell = step_cell(layout, state, action)
        level += 1
        child.slot = 0
        write_default_record(layout, child_cell, records[level], 0)


@kernel
def write_markov_policy(layout: Layout, policy: Automaton) -> None:
    """Link up the policy whose (t, s) draws from policy.mix[t * S + s]. Its root is the last node.

    Node t * S + s is that of (t, s); those of each (t, s, a) come after.
    """
    states, actions, tape = layout.states, layout.actions, policy.tape
    pairs, end = layout.horizon * states, 0
    for pair in range(pairs):
        t, state = divmod(pair, states)
        successors = (t + 1) % layout.horizon * states
        own = policy.first[pair] = end
        tape[own] = -1 - pair
        end += 1 + actions
        for action in range(actions):
            node = tape[own + 1 + action] = pairs + pair * actions + action
            policy.first[node] = end
            if policy.mix[pair, action] == 1.0:
                policy.first[pair] = end
            length = write_default_record(layout, step_cell(layout, state, action), tape, end)
            for offset in range(end + 1, end + length):
                tape[offset] += successors
            end += length
    policy.first[-1] = end
    write_default_record(layout, START_CELL, tape, end)
