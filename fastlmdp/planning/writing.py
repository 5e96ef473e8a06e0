"""Writing the policy that an exact search found as an automaton.

The walk follows the memo's best actions depth first. A node is stored after its children, as its
cell and their numbers, so equal subtrees get one number (hash consing).

A *cell* is one draw: the symbol, the start, or the outcome of an (s, a). Its results are *factors*,
numbered from layout.first[cell], and vectors[f, m] is factor f's chance in context m. Nodes 0 to
S - 1 are *default* nodes, which play action 0. They follow the last step, and impossible factors.

Three functions share the belief search.work[CHILD_ROW]: `initial_belief` writes it, `memo_entry`
normalises it and finds it in the memo, and `solve_ending` gives its value and best action.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import DONE, NEEDS_ROOM, Floats, Ints, Records, kernel, scalars
from ..kernels.keys import KeyTable, has_room, intern
from ..kernels.simd import multiply, scale
from ..kernels.tables import (
    START_CELL,
    SYMBOL_CELL,
    Layout,
    step_cell,
    write_default_record,
)
from .search import CHILD_ROW, Bounds, Memo, Search, initial_belief, memo_entry, solve_ending

_DRAFT = scalars(entry=np.int64, slot=np.int64)


class Drafts(NamedTuple):
    """The nodes on the walk's path, whose children are not all known yet.

    Level 0 draws the symbol, level 1 the start state, and level t + 2 is step t.
    """

    frames: Records  # the node's entry in the memo, and how many of its children have been begun
    records: Ints  # its cell, then its children, which start as the default nodes
    beliefs: Floats


def new_drafts(layout: Layout, width: int) -> Drafts:
    depth, longest = layout.horizon + 2, int(np.diff(layout.first).max())
    return Drafts(
        np.zeros(depth, _DRAFT), np.empty((depth, longest + 1), np.int32), np.empty((depth, width))
    )


@kernel
def write_plan(
    layout: Layout, vectors: Floats, bounds: Bounds, memo: Memo, search: Search, drafts: Drafts,
    informed: bool, nodes: KeyTable,
) -> tuple[int, int]:  # fmt: skip
    """Add a finished search's policy to `nodes`, which stores equal subtrees once.

    Gives a status and the root. After NEEDS_ROOM, call it again with a larger table.
    """
    records, longest = drafts.records, drafts.records.shape[1]
    for state in range(nodes.size[0], layout.states):  # the default nodes, if they are missing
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
            if 2 <= level < layout.horizon:  # the memo lacks the last two steps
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
                mass = initial_belief(layout, vectors, bounds, search, informed, symbol, state)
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
