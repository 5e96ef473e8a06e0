"""The episodes that a learner has yet to observe. A row stands for `counts` equal ones.

They come as *paths* of H + 2 *factors*, which number the results of an episode's draws: the symbol,
the start, and each step's (s, a, o, s'). `layout.observation` and `.target` give a factor's o, s'.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, Words, inline
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, Layout
from ..model.hindsight import split_by_context
from ..model.layout import factor_cells
from ..model.lmdp import LMDP

STEPS_AT_ONCE = 1 << 20
HISTORIES_AT_ONCE = 1024


class Rows(NamedTuple):
    """Room for the arrays of `Episodes`, or else for `histories` and their counts."""

    side: Ints
    states: Ints
    actions: Ints
    observations: Ints
    counts: Longs
    contexts: Ints
    histories: Ints  # each is an episode's path, without its symbol
    filled: Longs  # (1,): the rows in use. The caller makes sure of room before it adds any


class Writer(NamedTuple):
    """What it takes to turn a path into rows."""

    action_of: Ints  # (factors,)
    contexts: int  # 0 unless the learner is told them
    weights: Floats  # room for the posterior over the contexts
    rng: Words  # draws the contexts


def new_rows(truth: LMDP, wants_episodes: bool, wants_histories: bool) -> Rows:
    horizon = truth.horizon
    episodes = STEPS_AT_ONCE // horizon + truth.contexts + 2 if wants_episodes else 0
    histories = np.empty((HISTORIES_AT_ONCE if wants_histories else 0, horizon + 1), np.int32)
    side, contexts = np.empty((2, episodes), np.int32)
    states, actions, seen = (np.empty((episodes, horizon + more), np.int32) for more in (1, 0, 0))
    counts = np.empty(episodes + len(histories), np.int64)
    return Rows(side, states, actions, seen, counts, contexts, histories, np.zeros(1, np.int64))


def first_rows(rows: Rows, hindsight: bool, count: int) -> dict[str, np.ndarray]:
    """Views of the arrays that `Episodes` has, by name."""
    names = ["side", "states", "actions", "observations", "counts"]
    return {
        name: getattr(rows, name)[:count] for name in names + (["contexts"] if hindsight else [])
    }


def new_writer(truth: LMDP, hindsight: bool, rng: Words) -> Writer:
    # A step's cell is FIRST_STEP_CELL + s * A + a. No other factor's entry is ever read.
    action_of = (factor_cells(truth.layout) - FIRST_STEP_CELL) % truth.actions
    contexts = truth.contexts if hindsight else 0
    return Writer(action_of, contexts, np.empty((2, truth.vectors.shape[1])), rng)


@inline
def add_history(rows: Rows, path: Ints, count: int) -> None:
    row = rows.filled[0]
    for position in range(1, len(path)):
        rows.histories[row, position - 1] = path[position]
    rows.counts[row], rows.filled[0] = count, row + 1


@inline
def add_episodes(
    rows: Rows, writer: Writer, layout: Layout, vectors: Floats, path: Ints, count: int
) -> None:
    """One row, or with hindsight one for each context, whose counts `split_by_context` draws."""
    low = rows.filled[0]
    rows.counts[low], high = count, low + 1
    if writer.contexts:
        weights, rng = writer.weights, writer.rng
        high = split_by_context(vectors, path, count, weights, rng, rows.contexts, rows.counts, low)
    for row in range(low, high):
        rows.side[row], rows.states[row, 0] = path[0] - FIRST_SYMBOL, layout.target[path[1]]
        for t in range(layout.horizon):
            factor = path[2 + t]
            rows.actions[row, t] = writer.action_of[factor]
            rows.observations[row, t] = layout.observation[factor]
            rows.states[row, t + 1] = layout.target[factor]
    rows.filled[0] = high
