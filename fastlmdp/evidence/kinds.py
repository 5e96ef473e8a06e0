"""Trajectories that give the same evidence are one *kind*, and are drawn together.

A learner with a list needs only the likelihood ratios of its episodes, and many trajectories often
share theirs. So a subtree of a walk is listed once, its trajectories are merged by their ratios,
and each later round draws one binomial for each kind. The kind that tells nothing is not drawn.

Two subtrees come again and again: the whole tree of a policy that never changes, and the symbol at
the end of a blind policy's path. One that merges too little is walked as before. Which subtrees are
listed, and how, does not depend on what is stored, so a full store can start afresh.

A *walk* (model/walk.py) splits a round's episodes down the policy's tree, and *offers* subtrees to
this file. Once one is listed, it offers it again. Ratios lie in an *entry* of a cache (ratios.py),
whose *era* ends when it is cleared. Equal ratios share a *fingerprint*, 0 if they tell nothing.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Ints, Records, Words, inline, scalars
from ..kernels.keys import KeyTable, clear, has_room, intern, key_table
from ..kernels.random import split
from ..kernels.simd import at, put
from ..model.walk import Walk, begin_listing, decline, end_listing
from .ratios import RatioCache

_MOST_PATHS = 1024  # of a subtree
_HEAD_START = 32  # kinds, after which a list that merges too little is given up
_MOST_NUMBERS = 2**23  # in all the stored paths
_NO_GAIN = -1  # as a subtree's `end`: it merges too little, and is always declined

_STATE = scalars(
    rows=np.int64,  # in use
    listed=np.int64, paths=np.int64,  # the subtree that is being listed, and its paths so far
    row=np.int64, end=np.int64, left=np.int64,  # the rows and episodes that are still to be drawn
    entry=np.int64, era=np.int64,  # where the ratios of the latest kind were; era -1 if none came
)  # fmt: skip
# A subtree's kinds are rows[start:end], and `silent` is its chance of no evidence. A row's `after`
# is that chance plus those of the subtree's later rows.
_SUBTREE = scalars(start=np.int64, end=np.int64, silent=np.float64)
_ROW = scalars(
    chance=np.float64, after=np.float64, fingerprint=np.uint64, entry=np.int64, era=np.int64
)


class Kinds(NamedTuple):
    state: Records
    table: KeyTable  # numbers the subtrees
    subtrees: Records
    rows: Records  # one for each kind
    paths: Ints  # beside the rows: one trajectory of that kind
    key: Ints  # work space: a whole tree's key is its root, and a symbol's is -1 and the history


def new_kinds(horizon: int, subtrees: int) -> Kinds:
    length = horizon + 2
    rows = max(min(16 * subtrees, _MOST_NUMBERS // length), 2 * _MOST_PATHS)
    table = key_table(entries := min(subtrees, rows), entries * length)
    return Kinds(
        np.zeros(1, _STATE),
        table,
        np.empty(len(table.start), _SUBTREE),
        np.empty(rows, _ROW),
        np.empty((rows, length), np.int32),
        np.empty(length, np.int32),
    )


@inline
def take_offer(kinds: Kinds, walk: Walk) -> None:
    """The walk offers a subtree. Draw it by kinds if it is listed, list it if it is new, or
    decline it if its trajectories hardly ever share a kind.

    At depth 1 it is a whole tree, and deeper a symbol. `frame.left` counts its episodes.
    """
    state, depth, length = kinds.state[0], walk.state[0].depth, 1
    put(kinds.key, 0, np.int32(walk.state[0].root if depth == 1 else -1))
    while depth > 1 and length < len(walk.path):
        put(kinds.key, length, at(walk.path, length))
        length += 1
    full = state.rows + _MOST_PATHS > len(kinds.rows) or not has_room(kinds.table, length)
    if full and not state.paths:  # never between listing a subtree and drawing it
        clear(kinds.table)
        state.rows = 0
    state.paths = 0
    known = at(kinds.table.size, 0)
    number = intern(kinds.table, kinds.key, length)
    subtree, frame = kinds.subtrees[number], walk.frames[depth - 1]
    if number == known:
        subtree.start = subtree.end = state.rows
        subtree.silent, state.listed = 0.0, number
        begin_listing(walk)
    elif subtree.end == _NO_GAIN:
        decline(walk)
    else:
        state.row, state.end, state.left, frame.left = subtree.start, subtree.end, frame.left, 0


@inline
def list_path(kinds: Kinds, walk: Walk, cache: RatioCache, entry: int) -> None:
    """Add the walk's trajectory, whose ratios are at `entry`, to the kind that has those ratios."""
    state, chance = kinds.state[0], walk.state[0].chance  # the trajectory's, within its subtree
    fingerprint = cache.entries[entry].fingerprint
    subtree = kinds.subtrees[state.listed]
    state.paths += 1
    if state.paths > _MOST_PATHS or subtree.end - subtree.start > _HEAD_START + state.paths // 2:
        subtree.end = _NO_GAIN
        end_listing(walk)
    elif fingerprint == 0:
        subtree.silent += chance
    else:
        row = subtree.start
        while row < subtree.end and kinds.rows[row].fingerprint != fingerprint:
            row += 1
        if row == subtree.end:
            subtree.end += 1
            kinds.rows[row].chance, kinds.rows[row].fingerprint = 0.0, fingerprint
            kinds.rows[row].entry, kinds.rows[row].era = entry, cache.used[0].era
            for position in range(len(walk.path)):
                kinds.paths[row, position] = walk.path[position]
        kinds.rows[row].chance += chance


@inline
def finish_list(kinds: Kinds, walk: Walk) -> None:
    """The subtree is listed in full. Keep it if it has at most half as many kinds as paths."""
    state = kinds.state[0]
    subtree = kinds.subtrees[state.listed]
    after = subtree.silent
    for row in range(subtree.end - 1, subtree.start - 1, -1):
        kinds.rows[row].after = after
        after += kinds.rows[row].chance
    if 2 * (subtree.end - subtree.start) > state.paths:
        subtree.end = _NO_GAIN
    else:
        state.rows = subtree.end
    end_listing(walk)


@inline
def next_kind(kinds: Kinds, walk: Walk, rng: Words) -> int:
    """Put a trajectory of the next kind in walk.path and give its count, or 0 at the end."""
    state, length = kinds.state[0], len(walk.path)
    while state.left and state.row < state.end:
        row = kinds.rows[state.row]
        count = split(rng, state.left, row.chance, row.after)  # a binomial draw, at these odds
        state.row += 1
        if count:
            state.left, state.entry, state.era = state.left - count, row.entry, row.era
            for position in range(length):
                put(walk.path, position, at(kinds.paths, (state.row - 1) * length + position))
            return count
    state.era = -1
    return 0
