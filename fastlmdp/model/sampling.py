"""Episodes one at a time, from alias tables: each draw costs the same however large its cell.

A *cell* is one draw: the symbol, the start or an (s, a). Cell c's results are the *factors* from
layout.first[c] on; a *slot* is a factor's place in its cell. A policy's node n is a cell at
tape[first[n]], then a node for each slot. The cell -1 - k draws an action from mix[k].
`at`, `put` and `load` take flat offsets, and `load` reads LANES = 4 numbers at once.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, Words, inline, kernel
from ..kernels.random import random_word, uniform
from ..kernels.simd import LANES, at, count_up_to, high_product, load, put, splat
from ..kernels.tables import FIRST_SYMBOL, PRIOR, SYMBOL_CELL, Automaton, Layout


class Sampler(NamedTuple):
    """A model that episodes are drawn from."""

    vectors: Floats
    # (M, factors, 2): the chance that a slot gives itself, times 2^64, then its two results:
    # itself in the upper half of a word, and its alias in the lower
    slots: Words
    prior_slots: Words  # (contexts, 2): the same, to draw the context


def sampler_of(layout: Layout, vectors: Floats, contexts: int) -> Sampler:
    slots = _alias_tables(vectors[: len(layout.target), :contexts].T, layout.first)
    prior = _alias_tables(vectors[None, PRIOR, :contexts], np.array([0, contexts], np.int32))
    return Sampler(vectors, slots, prior[0])


def _alias_tables(chances: Floats, first: Ints) -> Words:
    """Each row of `chances` holds distributions side by side, which begin at `first`."""
    keep, results = np.array(chances, order="C"), np.zeros(chances.shape, np.int64)
    _fill_aliases(first, keep, results, np.empty(keep.shape[1], np.int32))
    parts = [keep.clip(0, 1 - 2.0**-53) * 2.0**64, results]
    return np.stack([one.astype(np.uint64) for one in parts], axis=-1)


@kernel
def _fill_aliases(first: Ints, keep: Floats, alias: Longs, stack: Ints) -> None:
    for m in range(len(keep)):
        for cell in range(len(first) - 1):
            low, high = first[cell], first[cell + 1]
            _vose(keep[m, low:high], alias[m, low:high], stack)


@inline
def _vose(keep: Floats, alias: Longs, stack: Ints) -> None:
    """Turn the probabilities in `keep` into an alias table."""
    size = len(keep)
    light, heavy = 0, size  # two stacks that grow towards each other
    for i in range(size):
        keep[i] *= size
        alias[i] = i << 32 | i
        if keep[i] < 1.0:
            stack[light] = i
            light += 1
        else:
            heavy -= 1
            stack[heavy] = i
    while light > 0 and heavy < size:
        short, tall = stack[light - 1], stack[heavy]
        alias[short] = np.int64(short) << 32 | tall
        keep[tall] -= 1.0 - keep[short]
        if keep[tall] < 1.0:
            stack[light - 1] = tall
            heavy += 1
        else:
            light -= 1


@inline
def slot_at(slots: Words, first: int, size: int, draw: np.uint64) -> int:
    """The slot that a random word falls on, in the cell that starts at the flat place `first`."""
    slot, rest = high_product(draw, np.uint64(size)), draw * np.uint64(size)
    offset = 2 * (first + slot)
    # draw · size has the slot in its upper 64 bits, and `rest` picks the slot or its alias.
    # A shift, since any plain choice between two values compiles to a mispredicted branch.
    return (np.int64(at(slots, offset + 1)) >> (32 * (rest < at(slots, offset)))) & 0xFFFFFFFF


@inline
def action_at(mix: Floats, row: int, actions: int, draw: float) -> int:
    """The action that `draw` falls on. mix[row] is A chances, their running sums, then ones."""
    ends = row * mix.shape[1] + actions
    action, passed = count_up_to(load(mix, ends), splat(draw)), LANES
    while action == passed < actions:
        action += count_up_to(load(mix, ends + passed), splat(draw))
        passed += LANES
    return action


@inline
def draw_slot(sampler: Sampler, row: int, first: int, size: int, rng: Words) -> int:
    first += row * sampler.slots.shape[1]  # `row` is the context
    return slot_at(sampler.slots, first, size, random_word(rng, 0, 1)) if size > 1 else 0


@inline
def draw_context(sampler: Sampler, rng: Words) -> int:
    size = len(sampler.prior_slots)
    return slot_at(sampler.prior_slots, 0, size, random_word(rng, 0, 1)) if size > 1 else 0


@inline
def draw_path(
    layout: Layout, sampler: Sampler, policy: Automaton, root: int, rng: Words, path: Ints
) -> None:
    record, context = at(policy.first, root), draw_context(sampler, rng)
    symbol = draw_slot(sampler, context, FIRST_SYMBOL, layout.symbols, rng)
    path[0] = FIRST_SYMBOL + symbol  # a path is the factors of the symbol, start and H steps
    if at(policy.tape, record) == SYMBOL_CELL:
        record = at(policy.first, at(policy.tape, record + 1 + symbol))
    for position in range(1, len(path)):
        if at(policy.tape, record) < 0:
            action = action_at(
                policy.mix, -1 - at(policy.tape, record), layout.actions, uniform(rng)
            )
            record = at(policy.first, at(policy.tape, record + 1 + action))
        cell = at(policy.tape, record)
        first = at(layout.first, cell)
        slot = draw_slot(sampler, context, first, at(layout.first, cell + 1) - first, rng)
        put(path, position, first + slot)
        record = at(policy.first, at(policy.tape, record + 1 + slot))


@kernel
def draw_paths(
    layout: Layout, sampler: Sampler, policy: Automaton, root: int, rng: Words, paths: Ints
) -> None:
    for i in range(len(paths)):
        draw_path(layout, sampler, policy, root, rng, paths[i])
