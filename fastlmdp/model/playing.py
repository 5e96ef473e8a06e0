"""Any policy in a model: written out as a graph where that is possible, or played step by step."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..errors import TooLargeError
from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Words, kernel
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, START_CELL, SYMBOL_CELL, Layout
from . import layout as layouts
from .cursors import BySymbol, Cursor, FunctionCursor, GraphCursor, PolicyFunction, Stepwise
from .lmdp import LMDP
from .policy import Bound, Policy, automaton_of, bind, under_symbols
from .sampling import Sampler, draw_context, draw_slot

PolicyLike: TypeAlias = Policy | BySymbol | Stepwise | PolicyFunction | ArrayLike

MOST_HISTORIES = 1_000_000
_STEPS_AT_ONCE = 1 << 18
_WEIGHTS_AT_ONCE = 1 << 24  # a policy or a score may keep a belief for each episode


class TooManyHistories(TooLargeError):
    pass


def is_stepwise(policy: Any, layout: Layout) -> bool:
    if isinstance(policy, BySymbol):
        return any(is_stepwise(one, layout) for one in policy.parts(layout))
    return isinstance(policy, Stepwise) or callable(policy)


def _part_for(policy: Any, symbol: int, layout: Layout) -> Any:
    while isinstance(policy, BySymbol):
        policy = policy.parts(layout)[symbol]
    return policy


def parts_by_symbol(policy: Any, layout: Layout) -> list[Any]:
    return [_part_for(policy, symbol, layout) for symbol in range(layout.symbols)]


def written(policy: Any, layout: Layout, vectors: Floats, most: int = MOST_HISTORIES) -> Bound:
    """As a graph. A stepwise policy is asked about every history that `vectors` make possible."""
    if not (isinstance(policy, BySymbol) or is_stepwise(policy, layout)):
        return bind(policy, layout)
    parts = []
    for symbol in range(layout.symbols):
        own = _part_for(policy, symbol, layout)
        if is_stepwise(own, layout):
            parts.append(_unrolled(own, layout, vectors > 0, symbol, most))
            most -= parts[-1].root - layout.states
        else:
            parts.append(bind(own, layout))
    return under_symbols(parts)


def _cursor(policy: Any, layout: Layout, symbols: Ints, states: Ints) -> Cursor:
    if isinstance(policy, Stepwise):
        return policy.start(layout, symbols, states)
    return FunctionCursor.start(policy, layout, symbols, states)


def _unrolled(policy: Any, layout: Layout, possible: Any, symbol: int, most: int) -> Bound:
    """A node for each history under one symbol, after the default nodes and before the root."""
    defaults = FIRST_STEP_CELL + np.arange(layout.states) * layout.actions
    cells, successors = [defaults], [layout.target[layouts.outcomes_of_cells(layout, defaults)[1]]]
    nodes = layout.states

    def number(contexts: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes that can happen, and the node of every outcome."""
        nonlocal nodes
        kept, children = np.flatnonzero(contexts.any(axis=1)), layout.target[factors]
        children[kept], nodes = nodes + np.arange(len(kept)), nodes + len(kept)
        return kept, children

    starts = np.arange(*layout.first[START_CELL : START_CELL + 2])
    contexts = possible[PRIOR] & possible[FIRST_SYMBOL + symbol] & possible[starts]
    kept, first_nodes = number(contexts, starts)
    states = kept.astype(np.int32)
    cursor = _cursor(policy, layout, np.full(len(kept), symbol, np.int32), states)
    for t in range(layout.horizon):
        actions, contexts = cursor.actions(), contexts[kept]
        cells.append(FIRST_STEP_CELL + states * layout.actions + actions)
        _require_few(np.diff(layout.first)[cells[-1]].sum() / 64, most, t)
        rows, factors = layouts.outcomes_of_cells(layout, cells[-1])
        if t == layout.horizon - 1:
            successors.append(layout.target[factors])
            break
        contexts = contexts[rows] & possible[factors]
        kept, children = number(contexts, factors)
        _require_few(nodes - layout.states, most, t + 1)
        successors.append(children)
        cursor = cursor.after(rows[kept], actions[rows[kept]], factors[kept])
        states = layout.target[factors[kept]]
    automaton = automaton_of(
        layout, np.concatenate([*cells, [START_CELL]]), np.concatenate([*successors, first_nodes])
    )
    return Bound(automaton, nodes)


def _require_few(histories: float, most: int, t: int) -> None:
    if histories > most:
        raise TooManyHistories(
            f"by step {t} this policy has too many histories for an exact computation, which "
            f"lists up to {MOST_HISTORIES:,}. simulate_value estimates its value"
        )


def played(model: LMDP, policy: Any, count: int, rng: Words) -> Iterator[tuple[Ints, Ints]]:
    """Episodes one by one, a few thousand at a time: their contexts, and their paths."""
    layout, size = (
        model.layout,
        min(_STEPS_AT_ONCE // model.horizon, _WEIGHTS_AT_ONCE // model.contexts),
    )
    size = max(size, 64)
    generator = np.random.default_rng([*rng, 1])
    parts = parts_by_symbol(policy, layout)
    distinct = {id(one): one if is_stepwise(one, layout) else bind(one, layout) for one in parts}
    part_of = np.array(list(map(id, parts)))
    for low in range(0, count, size):
        breathe()
        contexts = np.empty(min(size, count - low), np.int32)
        paths = np.empty((layout.horizon + 2, len(contexts)), np.int32)
        _draw_contexts(model.sampler, rng, contexts)
        for position, cell in enumerate([SYMBOL_CELL, START_CELL]):
            _draw_factors(
                layout, model.sampler, contexts, 0 * contexts + cell, rng, paths[position]
            )
        for key, part in distinct.items():
            own = np.flatnonzero(part_of[paths[0] - FIRST_SYMBOL] == key)
            symbols, states = paths[0, own] - FIRST_SYMBOL, layout.target[paths[1, own]]
            if isinstance(part, Bound):
                cursor: Cursor = GraphCursor.start(part, layout, symbols, states, generator)
            else:
                cursor = _cursor(part, layout, symbols, states)
            paths[2:, own] = _steps(model, cursor, contexts[own], states, rng)
        yield contexts, np.ascontiguousarray(paths.T)


def _steps(model: LMDP, cursor: Cursor, contexts: Ints, states: Ints, rng: Words) -> Ints:
    layout, rows = model.layout, np.arange(len(states))
    factors = np.empty((layout.horizon, len(states)), np.int32)
    for t, drawn in enumerate(factors):
        actions = cursor.actions()
        cells = FIRST_STEP_CELL + states * layout.actions + actions
        _draw_factors(layout, model.sampler, contexts, cells, rng, drawn)
        if t < layout.horizon - 1:
            cursor, states = cursor.after(rows, actions, drawn), layout.target[drawn]
    return factors


@kernel
def _draw_contexts(sampler: Sampler, rng: Words, contexts: Ints) -> None:
    for i in range(len(contexts)):
        contexts[i] = draw_context(sampler, rng)


@kernel
def _draw_factors(
    layout: Layout, sampler: Sampler, contexts: Ints, cells: Ints, rng: Words, factors: Ints
) -> None:
    for i in range(len(contexts)):
        first, end = layout.first[cells[i]], layout.first[cells[i] + 1]
        factors[i] = first + draw_slot(sampler, contexts[i], first, end - first, rng)
