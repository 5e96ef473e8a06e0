"""Episodes one at a time, from alias tables: each draw costs the same however large its cell."""

from typing import NamedTuple

import numpy as np

from .jit import Floats, Ints, Words, inline, kernel
from .random import uniform
from .simd import at
from .tables import FIRST_SYMBOL, PRIOR, START_CELL, SYMBOL_CELL, Automaton, Layout, step_cell

_INTERLEAVED = 256  # episodes that advance together, so that their memory reads overlap


class Source(NamedTuple):
    """A model that episodes are drawn from. The tables' last row draws the context."""

    vectors: Floats
    keep: Floats  # (M + 1, columns): the chance that a slot gives itself
    alias: Ints  # what it gives otherwise


def source_of(layout: Layout, vectors: Floats, contexts: int) -> Source:
    shape = (contexts + 1, max(len(layout.target), contexts))
    source = Source(vectors, np.zeros(shape), np.zeros(shape, np.int32))
    _fill_aliases(layout, source, np.empty(shape[1], np.int32))
    return source


@kernel
def _fill_aliases(layout: Layout, source: Source, stack: Ints) -> None:
    contexts = len(source.keep) - 1
    for m in range(contexts):
        source.keep[contexts, m] = source.vectors[PRIOR, m]
        for factor in range(len(layout.target)):
            source.keep[m, factor] = source.vectors[factor, m]
        for cell in range(len(layout.first) - 1):
            low, high = layout.first[cell], layout.first[cell + 1]
            _vose(source.keep[m, low:high], source.alias[m, low:high], stack)
    _vose(source.keep[contexts, :contexts], source.alias[contexts, :contexts], stack)


@inline
def _vose(keep: Floats, alias: Ints, stack: Ints) -> None:
    """Turn the probabilities in `keep` into an alias table."""
    size = len(keep)
    light, heavy = 0, size  # two stacks that grow towards each other
    for i in range(size):
        keep[i] *= size
        alias[i] = i
        if keep[i] < 1.0:
            stack[light] = i
            light += 1
        else:
            heavy -= 1
            stack[heavy] = i
    while light > 0 and heavy < size:
        short, tall = stack[light - 1], stack[heavy]
        alias[short] = tall
        keep[tall] -= 1.0 - keep[short]
        if keep[tall] < 1.0:
            stack[light - 1] = tall
            heavy += 1
        else:
            light -= 1


@inline
def _draw_slot(source: Source, row: int, first: int, size: int, rng: Words) -> int:
    if size == 1:
        return 0
    point = uniform(rng) * size
    slot = int(point)
    offset = row * source.keep.shape[1] + first + slot
    kept = point - slot < at(source.keep, offset)
    other = at(source.alias, offset)
    return other ^ ((other ^ slot) & -int(kept))  # a branch here would be mispredicted


@inline
def _draw_context(source: Source, rng: Words) -> int:
    contexts = len(source.keep) - 1
    return _draw_slot(source, contexts, 0, contexts, rng)


@inline
def _draw_symbol(
    layout: Layout, source: Source, policy: Automaton, root: int, context: int, rng: Words
) -> tuple[int, int]:
    """The symbol, and the policy's node on the start cell."""
    symbol = _draw_slot(source, context, FIRST_SYMBOL, layout.symbols, rng)
    record = at(policy.first, root)
    informed = at(policy.tape, record) == SYMBOL_CELL
    return symbol, int(at(policy.tape, record + 1 + symbol)) if informed else root


@inline
def _draw_step(
    layout: Layout, source: Source, policy: Automaton, node: int, context: int, rng: Words
) -> tuple[int, int, int]:
    """The cell that the policy picks at `node`, the factor drawn from it, and the next node."""
    record = at(policy.first, node)
    cell = at(policy.tape, record)
    if cell < 0:
        row = (-1 - cell) * (layout.actions + 1)
        point = uniform(rng) * at(policy.mix, row + layout.actions)
        action, reached = 0, 0.0
        for a in range(layout.actions - 1):
            reached += at(policy.mix, row + a)
            action += point >= reached
        record = at(policy.first, at(policy.tape, record + 1 + action))
        cell = at(policy.tape, record)
    first = at(layout.first, cell)
    slot = _draw_slot(source, context, first, at(layout.first, cell + 1) - first, rng)
    return cell, first + slot, at(policy.tape, record + 1 + slot)


@inline
def draw_path(
    layout: Layout, source: Source, policy: Automaton, root: int, rng: Words, path: Ints
) -> None:
    context = _draw_context(source, rng)
    symbol, node = _draw_symbol(layout, source, policy, root, context, rng)
    path[0] = FIRST_SYMBOL + symbol
    for position in range(1, len(path)):
        _, path[position], node = _draw_step(layout, source, policy, node, context, rng)


@kernel
def sample_episodes(
    layout: Layout,
    source: Source,
    policy: Automaton,
    root: int,
    rng: Words,
    side: Ints,
    states: Ints,
    actions: Ints,
    observations: Ints,
    contexts: Ints,
    nodes: Ints,
) -> None:
    """Fill the four episode arrays. `contexts` and `nodes` are work arrays as long as `side`."""
    for low in range(0, len(side), _INTERLEAVED):
        block = range(np.uint64(low), np.uint64(min(low + _INTERLEAVED, len(side))))
        for i in block:
            contexts[i] = _draw_context(source, rng)
        for i in block:
            side[i], nodes[i] = _draw_symbol(layout, source, policy, root, contexts[i], rng)
        for i in block:
            _, factor, nodes[i] = _draw_step(layout, source, policy, nodes[i], contexts[i], rng)
            states[i, 0] = factor - layout.first[START_CELL]
        for t in range(layout.horizon):
            for i in block:
                cell, factor, nodes[i] = _draw_step(
                    layout, source, policy, nodes[i], contexts[i], rng
                )
                actions[i, t] = cell - step_cell(layout, states[i, t], 0)
                observations[i, t] = at(layout.observation, factor)
                states[i, t + 1] = at(layout.target, factor)
