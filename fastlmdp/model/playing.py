"""Playing any policy step by step, for those that have too many histories for a graph.
A *cell* is one draw: the symbol, the start or an (s, a). Cell c's results are the *factors* from
layout.first[c] on. A *path* is an episode's H + 2 factors."""

from collections.abc import Iterator

import numpy as np

from ..kernels.jit import Ints, Words, kernel
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, START_CELL, SYMBOL_CELL, Layout
from ..support.interrupt import breathe
from .graphs import Cursor
from .lmdp import LMDP
from .policy import Policy
from .sampling import Sampler, draw_context, draw_slot

_STEPS_AT_ONCE = 1 << 18
_WEIGHTS_AT_ONCE = 1 << 24  # a policy or a score may keep a belief for each episode


def played(model: LMDP, policy: Policy, count: int, rng: Words) -> Iterator[tuple[Ints, Ints]]:
    """Episodes one by one, a few thousand at a time: their contexts, and their paths."""
    layout, size = (
        model.layout,
        min(_STEPS_AT_ONCE // model.horizon, _WEIGHTS_AT_ONCE // model.contexts),
    )
    size = max(size, 64)
    generator = np.random.default_rng([*rng, 1])  # for a policy's own random actions
    parts = policy.parts(layout)  # the policy that it plays under each symbol
    for low in range(0, count, size):
        breathe()
        contexts = np.empty(min(size, count - low), np.int32)
        paths = np.empty((layout.horizon + 2, len(contexts)), np.int32)
        _draw_contexts(model.sampler, rng, contexts)
        for position, cell in enumerate([SYMBOL_CELL, START_CELL]):
            _draw_factors(
                layout, model.sampler, contexts, 0 * contexts + cell, rng, paths[position]
            )
        for part in dict.fromkeys(parts):  # each distinct policy plays all its symbols' episodes
            own = np.flatnonzero(np.array([one is part for one in parts])[paths[0] - FIRST_SYMBOL])
            symbols, states = paths[0, own] - FIRST_SYMBOL, layout.target[paths[1, own]]
            cursor = part.start(layout, symbols, states, generator)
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
