"""Episodes one at a time, from alias tables: each draw costs the same however large its cell."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Words, inline, kernel
from ..kernels.random import as_fraction, random_word, uniform
from ..kernels.simd import LANES, at, count_up_to, high_product, load, put, splat
from ..kernels.tables import (
    FIRST_SYMBOL,
    PRIOR,
    START_CELL,
    SYMBOL_CELL,
    Automaton,
    Layout,
    step_cell,
)

_BLOCK = 128


class Sampler(NamedTuple):
    """A model that episodes are drawn from. The tables' last row draws the context."""

    vectors: Floats
    keep: Words  # (M + 1, columns): the chance that a slot gives itself, times 2^64
    alias: Ints  # (M + 1, columns, 2): what it gives otherwise, and itself


def sampler_of(layout: Layout, vectors: Floats, contexts: int) -> Sampler:
    factors = len(layout.target)
    keep = np.zeros((contexts + 1, max(factors, contexts)))
    keep[:-1, :factors], keep[-1, :contexts] = (
        vectors[:factors, :contexts].T,
        vectors[PRIOR, :contexts],
    )
    alias = np.zeros((*keep.shape, 2), np.int32)
    _fill_aliases(layout, keep, alias, np.empty(keep.shape[1], np.int32))
    return Sampler(vectors, (keep.clip(0, 1 - 2.0**-53) * 2.0**64).astype(np.uint64), alias)


@kernel
def _fill_aliases(layout: Layout, keep: Floats, alias: Ints, stack: Ints) -> None:
    contexts = len(keep) - 1
    for m in range(contexts):
        for cell in range(len(layout.first) - 1):
            low, high = layout.first[cell], layout.first[cell + 1]
            _vose(keep[m, low:high], alias[m, low:high], stack)
    _vose(keep[contexts, :contexts], alias[contexts, :contexts], stack)


@inline
def _vose(keep: Floats, alias: Ints, stack: Ints) -> None:
    """Turn the probabilities in `keep` into an alias table."""
    size = len(keep)
    light, heavy = 0, size  # two stacks that grow towards each other
    for i in range(size):
        keep[i] *= size
        alias[i, 0] = alias[i, 1] = i
        if keep[i] < 1.0:
            stack[light] = i
            light += 1
        else:
            heavy -= 1
            stack[heavy] = i
    while light > 0 and heavy < size:
        short, tall = stack[light - 1], stack[heavy]
        alias[short, 0] = tall
        keep[tall] -= 1.0 - keep[short]
        if keep[tall] < 1.0:
            stack[light - 1] = tall
            heavy += 1
        else:
            light -= 1


@inline
def _slot_at(sampler: Sampler, row: int, first: int, size: int, point: np.uint64) -> int:
    """The slot that a random word falls on."""
    slot, rest = high_product(point, np.uint64(size)), point * np.uint64(size)
    offset = row * sampler.keep.shape[1] + first + slot
    # A look-up, since any other choice between two values compiles to a mispredicted branch.
    return at(sampler.alias, 2 * offset + int(rest < at(sampler.keep, offset)))


@inline
def _action_record(policy: Automaton, record: int, actions: int, point: float) -> int:
    """The record of the action that a random node's `point` falls on."""
    ends = (-1 - at(policy.tape, record)) * policy.mix.shape[1] + actions
    action, passed = 0, 0
    while action == passed < actions:
        action += count_up_to(load(policy.mix, ends + passed), splat(point))
        passed += LANES
    return at(policy.first, at(policy.tape, record + 1 + action))


@inline
def draw_slot(sampler: Sampler, row: int, first: int, size: int, rng: Words) -> int:
    return _slot_at(sampler, row, first, size, random_word(rng, 0, 1)) if size > 1 else 0


@inline
def draw_path(
    layout: Layout, sampler: Sampler, policy: Automaton, root: int, rng: Words, path: Ints
) -> None:
    contexts, record = len(sampler.keep) - 1, at(policy.first, root)
    context = draw_slot(sampler, contexts, 0, contexts, rng)
    symbol = draw_slot(sampler, context, FIRST_SYMBOL, layout.symbols, rng)
    path[0] = FIRST_SYMBOL + symbol
    if at(policy.tape, record) == SYMBOL_CELL:
        record = at(policy.first, at(policy.tape, record + 1 + symbol))
    for position in range(1, len(path)):
        if at(policy.tape, record) < 0:
            record = _action_record(policy, record, layout.actions, uniform(rng))
        cell = at(policy.tape, record)
        first = at(layout.first, cell)
        slot = draw_slot(sampler, context, first, at(layout.first, cell + 1) - first, rng)
        put(path, position, first + slot)
        record = at(policy.first, at(policy.tape, record + 1 + slot))


class Block(NamedTuple):
    """Episodes that advance together, so that their memory reads overlap."""

    generators: Words  # one for each episode, so that they vectorise
    points: Words
    contexts: Ints
    records: Ints


def new_block() -> Block:
    words = np.empty((5, _BLOCK), np.uint64)
    return Block(words[:4], words[4], *np.empty((2, _BLOCK), np.int32))


@inline
def _fill_points(block: Block) -> None:
    for lane in range(_BLOCK):
        put(block.points, lane, random_word(block.generators, lane, _BLOCK))


@inline
def _begin_block(
    layout: Layout, sampler: Sampler, policy: Automaton, root: int, block: Block,
    side: Ints, states: Ints,
) -> None:  # fmt: skip
    _, points, contexts, records = block
    count, last_row, top = len(side), len(sampler.keep) - 1, at(policy.first, root)
    informed, first = at(policy.tape, top) == SYMBOL_CELL, at(layout.first, START_CELL)
    _fill_points(block)
    for i in range(count):
        put(contexts, i, _slot_at(sampler, last_row, 0, last_row, at(points, i)))
    _fill_points(block)
    for i in range(count):
        put(
            side, i, _slot_at(sampler, at(contexts, i), FIRST_SYMBOL, layout.symbols, at(points, i))
        )
    _fill_points(block)
    for i in range(count):
        record = at(policy.first, at(policy.tape, top + 1 + at(side, i))) if informed else top
        state = _slot_at(sampler, at(contexts, i), first, layout.states, at(points, i))
        put(states, i * (layout.horizon + 1), state)
        put(records, i, at(policy.first, at(policy.tape, record + 1 + state)))


@kernel
def sample_episodes(
    layout: Layout,
    sampler: Sampler,
    policy: Automaton,
    root: int,
    mixes: bool,
    rng: Words,
    block: Block,
    side: Ints,
    states: Ints,
    actions: Ints,
    observations: Ints,
) -> None:
    """Fill the four episode arrays. `mixes` says whether the policy has any random node."""
    (generators, points, contexts, records), horizon = block, layout.horizon
    for i in range(generators.size):  # scrambled, or the lanes would start from related states
        word = random_word(rng, 0, 1)
        put(generators, i, (word ^ (word >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9))
    for low in range(0, len(side), len(points)):
        count = min(len(points), len(side) - low)
        _begin_block(layout, sampler, policy, root, block, side[low : low + count], states[low:])
        for t in range(horizon):
            if mixes:
                _fill_points(block)
                for i in range(count):
                    if at(policy.tape, at(records, i)) < 0:
                        put(
                            records,
                            i,
                            _action_record(
                                policy, at(records, i), layout.actions, as_fraction(at(points, i))
                            ),
                        )
            _fill_points(block)
            for i in range(count):
                record = at(records, i)
                cell = at(policy.tape, record)
                first = at(layout.first, cell)
                size = at(layout.first, cell + 1) - first
                slot = _slot_at(sampler, at(contexts, i), first, size, at(points, i))
                put(points, i, np.uint64(cell << 32 | first + slot))
                put(records, i, at(policy.first, at(policy.tape, record + 1 + slot)))
            for i in range(count):  # a loop of its own, since one would run out of registers
                cell, factor = np.int64(at(points, i)) >> 32, np.int64(at(points, i)) & 0xFFFFFFFF
                place = (low + i) * horizon + t
                put(actions, place, cell - step_cell(layout, at(states, place + low + i), 0))
                put(observations, place, at(layout.observation, factor))
                put(states, place + low + i + 1, at(layout.target, factor))
