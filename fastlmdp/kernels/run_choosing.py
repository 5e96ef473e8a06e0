"""The loop of learners that pick a model, play its policy for a while, and weigh the result."""

import math
from typing import NamedTuple

from .batches import Walk, begin_batch, next_trajectory
from .evaluation import Frontier, policy_value
from .evidence import Evidence, add_row, draw_from_posterior, first_within, settle
from .jit import DONE, PAUSED, Floats, Ints, Longs, Words, inline, kernel
from .ledger import ALL_IMPOSSIBLE, Ledger, charge, diagnose, hold_length
from .rows import ClassIndex, RowCache, find_row
from .sampling import Source
from .tables import Automaton, ClassTables, Layout

# How the model is picked.
OPTIMISTIC, POSTERIOR, LIKELIEST, FIXED = range(4)

WORK_PER_CALL = 30_000_000  # in units of roughly a nanosecond, so that Ctrl-C is soon heard


class Menu(NamedTuple):
    """The policies on offer: one for each model, or a single one under FIXED."""

    policy: Automaton
    roots: Ints
    values: Floats  # in the true model; NaN until first needed
    played: Longs


@inline
def weigh_trajectory(
    tables: ClassTables,
    index: ClassIndex,
    cache: RowCache,
    evidence: Evidence,
    path: Ints,
    count: int,
) -> int:
    """Add a trajectory to the evidence. Gives the work done."""
    row, computed = find_row(tables, index, cache, path)
    work = 16 * len(path) + add_row(evidence, cache, row, count)
    return work + len(evidence.scores) * len(path) * tables.pool.shape[1] // 4 if computed else work


@kernel
def advance_choosing(
    layout: Layout,
    tables: ClassTables,
    index: ClassIndex,
    cache: RowCache,
    source: Source,
    menu: Menu,
    frontier: Frontier,
    walk: Walk,
    evidence: Evidence,
    ledger: Ledger,
    rng: Words,
    rule: int,
    until: int,
) -> int:
    """Play on to episode `until`, or pause on the way. Pausing does not change the run."""
    state, work = ledger.state[0], 0
    while work < WORK_PER_CALL:
        if state.drawing:
            count = next_trajectory(walk, layout, source, menu.policy, rng)
            if count:
                work += weigh_trajectory(tables, index, cache, evidence, walk.path, count)
                continue
            state.drawing = False
            if not settle(evidence):
                return ALL_IMPOSSIBLE
        diagnose(ledger, evidence, state.episode)
        if state.episode == until:
            return DONE
        choice = 0
        if rule == POSTERIOR:
            choice = state.estimate = draw_from_posterior(evidence, menu.played, state.batch, rng)
        elif rule != FIXED:
            choice = state.estimate = first_within(evidence, state.beta * (rule == OPTIMISTIC))
        root = menu.roots[choice]
        if math.isnan(menu.values[choice]):
            menu.values[choice] = policy_value(
                layout, source.vectors, menu.policy, root, frontier, 1.0
            )
            work += len(menu.policy.tape) // len(menu.roots) * source.vectors.shape[1]
        count = hold_length(ledger, menu.played[choice], until)
        menu.played[choice] += count
        charge(ledger, menu.values[choice], count)
        diagnose(ledger, evidence, state.episode - 1)
        begin_batch(walk, source, menu.policy, root, count)
        state.drawing = True
        work += len(evidence.peaks)
    return PAUSED
