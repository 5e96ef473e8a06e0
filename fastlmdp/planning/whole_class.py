"""Exact plans for all models of a class: in one compiled loop, and on all cores if they are many.

Each core plans a range of the models, into an automaton of its own. Those are then merged in order,
which numbers the nodes just as one core would.

A model's `vectors` are rows over contexts: chances, then rewards. In a class's `tables`, row r of
model i is pool[base[r] + variants[column[r], i]]. Each of `kinds` says if a plan is informed.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..kernels.jit import DONE, Flags, Floats, Ints, kernel
from ..kernels.keys import KeyTable, intern, key_table
from ..kernels.simd import at, scale
from ..kernels.tables import FIRST_STEP_CELL, Automaton, ClassTables, Layout
from ..model.graphs import NO_MIX
from ..model.layout import factor_cells
from ..model.model_class import vectors_in
from ..support.cores import side_by_side, usable_cores
from ..support.interrupt import breathe
from ..support.notes import Patience, note
from .evaluation import Frontier, evaluate_policy, new_frontier, policy_value
from .exact import NODES_PER_CALL, Planner
from .search import begin_search, fill_bounds, solve_beliefs
from .settings import EXACT, Planning
from .writing import write_plan

_SILENT_SECONDS = 2.0
_MANY_MODELS = 500  # for each core
_WORTH_COMPILING = 200  # models; for fewer, compiling the loop would take longer than it saves
_MODELS_PER_CALL = 256


class _Range(NamedTuple):
    automaton: Automaton
    roots: Ints  # (kinds, models)
    values: Floats  # (models,): of the plan of the first kind


def each_to_plan(count: int) -> Iterator[int]:
    """The models' indices, with a word to the user if planning for them all takes long."""
    patience = Patience(_SILENT_SECONDS)
    for i in range(count):
        _speak_if_long(patience, count)
        yield i


def _speak_if_long(patience: Patience, count: int) -> None:
    if patience.is_up():
        note(f"planning for each of {count:,} models. All runs share these plans.")  # said once


def plan_all(
    layout: Layout, tables: ClassTables, kinds: Sequence[bool], planning: Planning = EXACT
) -> tuple[Automaton, Ints, Floats]:
    """Every model's best policy of each kind, informed or not, in one automaton.

    Gives it, the roots (kinds, models), and the value of the first kind in each model.
    """
    count, patience = tables.variants.shape[1], Patience(_SILENT_SECONDS)
    ends = np.linspace(0, count, max(min(usable_cores(), count // _MANY_MODELS), 1) + 1).astype(int)
    plan = partial(_plan_range, layout, tables, np.array(kinds), planning, patience)
    ranges = side_by_side([partial(plan, low, high) for low, high in itertools.pairwise(ends)])
    return ranges[0] if len(ranges) == 1 else _merged(layout, ranges)


def _plan_range(
    layout: Layout, tables: ClassTables, kinds: Flags, planning: Planning, patience: Patience,
    low: int, high: int,
) -> _Range:  # fmt: skip
    width, count = tables.pool.shape[1], tables.variants.shape[1]
    planner = Planner(layout, width, planning.discount, planning.node_budget)
    roots, values = np.empty((len(kinds), high - low), np.int32), np.empty(high - low)
    frontier, model = new_frontier(planner.automaton, width), int(low)
    # The rows are the outcomes of all draws (cells), and then a reward for each s * A + a.
    pairs = np.append(factor_cells(layout) - FIRST_STEP_CELL, range(layout.states * layout.actions))
    state_of = (pairs.clip(0) // layout.actions).astype(np.int32)  # by row; 0 if it has no (s, a)
    while model < high:
        # One model goes the general way, which makes room and holds the planner to its budget.
        planner.begin(vectors := vectors_in(tables, model))
        roots[:, model - low] = found = [planner.solve(informed) for informed in kinds.tolist()]
        if len(frontier.place) < len(planner.automaton.first):
            frontier = new_frontier(planner.automaton, width)
        values[model - low] = evaluate_policy(
            layout, vectors, planner.automaton, found[0], frontier, planning.discount, None
        )
        model += 1
        if count >= _WORTH_COMPILING:
            model = _plan_on(
                layout, tables, vectors, planner.room, state_of, NO_MIX, frontier, kinds,
                min(planner.most_nodes, NODES_PER_CALL), model, min(model + _MODELS_PER_CALL, high),
                low, roots, values,
            )  # fmt: skip
        _speak_if_long(patience, count)
    return _Range(planner.finished(), roots, values)


@kernel
def _plan_on(
    layout: Layout, tables: ClassTables, vectors: Floats, room: Any, state_of: Ints, no_mix: Floats,
    frontier: Frontier, kinds: Flags, most_nodes: int, first: int, end: int, low: int, roots: Ints,
    values: Floats,
) -> int:  # fmt: skip
    """Plan the models from `first` to before `end`. Model i's results go to place i - `low`.

    `vectors` and `room` must hold model `first` - 1, since only the rows that differ are redone.
    Gives the first model that it has not planned. It stops early for want of room or time.
    """
    pool, base, column, variants = tables
    bounds, memo, search, drafts, nodes, lanes = room
    automaton, visited = Automaton(nodes.start, nodes.keys, no_mix), 0
    for model in range(first, end):
        for row in range(len(base)):
            place = at(column, row) * variants.shape[1] + model
            if at(variants, place) != at(variants, place - 1):
                scale(vectors, row, pool, at(base, row) + at(variants, place), 1.0)
                bounds.choices[state_of[row]] = 0  # so `fill_bounds` takes the state as changed
        affected = fill_bounds(layout, vectors, bounds, lanes)  # states whose solutions are void
        for kind in range(len(kinds)):
            begin_search(memo, search, 0 if kind else affected)
            status = solve_beliefs(layout, vectors, bounds, memo, search, kinds[kind], most_nodes)
            visited += search.progress[0].nodes
            if status == DONE:
                status, roots[kind, model - low] = write_plan(
                    layout, vectors, bounds, memo, search, drafts, kinds[kind], nodes
                )
            if status != DONE:
                return model
        values[model - low] = policy_value(
            layout, vectors, automaton, roots[0, model - low], frontier, bounds.discount, None
        )
        if visited > NODES_PER_CALL:
            return model + 1
    return end


def _merged(layout: Layout, ranges: list[_Range]) -> _Range:
    sizes = np.sum([[len(one.automaton.first), len(one.automaton.tape)] for one in ranges], axis=0)
    nodes, roots = key_table(int(sizes[0]) + 1, int(sizes[1])), []
    for one in ranges:
        breathe()
        numbers = np.arange(len(one.automaton.first), dtype=np.int32)
        _add_nodes(layout, one.automaton, nodes, numbers)
        roots.append(numbers[one.roots])
    first = nodes.start[: nodes.size[0] + 1]
    automaton = Automaton(first[:-1].copy(), nodes.keys[: first[-1]].copy(), NO_MIX)
    return _Range(automaton, np.hstack(roots), np.concatenate([one.values for one in ranges]))


@kernel
def _add_nodes(layout: Layout, own: Automaton, nodes: KeyTable, numbers: Ints) -> None:
    """Add `own` to `nodes`, rewriting its tape, and put each node's new number in `numbers`.

    Children come before their parents, but for the first S nodes, which keep their numbers.
    A node is a draw c, then a child for each of its layout.first[c + 1] - layout.first[c] results.
    """
    for node in range(len(numbers)):
        start = own.first[node]
        length = 1 + layout.first[own.tape[start] + 1] - layout.first[own.tape[start]]
        for place in range(start + 1, start + length):
            own.tape[place] = numbers[own.tape[place]]
        numbers[node] = intern(nodes, own.tape[start:], length)
