"""Many single episodes at once. A block of them advances together, so their memory reads overlap.

A policy's node n starts at tape[first[n]]: a *cell* (the symbol, start or (s, a) to draw, or -1 - k
to draw an action from mix[k]), then a node for each result. Cell c's results are the *factors* from
layout.first[c] on. *Move* e holds what the result at tape[e] shows, and what the next draw needs.
`at` and `put` take flat offsets. `slot_at` turns a random word into a result's place in its cell.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Ints, Words, inline, kernel
from ..kernels.random import as_fraction, random_word, scrambled
from ..kernels.simd import at, put
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, SYMBOL_CELL, Automaton, Layout
from .sampling import Sampler, action_at, slot_at

_BLOCK = 128
# A move begins with the next node's first move, first factor and number of factors. A node that
# draws an action has its row of `mix` for a factor, and size 0.
_NEXT_MOVE, _NEXT_FACTOR, _NEXT_SIZE, _ACTION, _OBSERVATION, _STATE, _COLUMNS = *range(6), 8


class Block(NamedTuple):
    generators: Words  # one for each episode, so that they vectorise
    draws: Words
    rows: Ints  # where each episode's context starts in the sampler's table
    taken: Ints  # (H + 2, _BLOCK): each episode's moves, for the symbol, start and steps
    moves: Ints  # (tape + 1, _COLUMNS); the last leads to the root


def new_block(layout: Layout, policy: Automaton, root: int) -> Block:
    words = np.empty((5, _BLOCK), np.uint64)
    moves = np.empty((len(policy.tape) + 1, _COLUMNS), np.int32)
    _write_moves(layout, policy, root, moves)
    numbers = np.empty((layout.horizon + 3, _BLOCK), np.int32)
    return Block(words[:4], words[4], numbers[0], numbers[1:], moves)


@inline
def _lead_to(layout: Layout, policy: Automaton, node: int, move: Ints) -> None:
    record = at(policy.first, node)
    cell = at(policy.tape, record)
    move[_NEXT_MOVE], move[_NEXT_FACTOR], move[_NEXT_SIZE] = record + 1, -1 - cell, 0
    if cell >= 0:
        move[_NEXT_FACTOR] = at(layout.first, cell)
        move[_NEXT_SIZE] = at(layout.first, cell + 1) - at(layout.first, cell)


@kernel
def _write_moves(layout: Layout, policy: Automaton, root: int, moves: Ints) -> None:
    _lead_to(layout, policy, root, moves[-1])
    for record in policy.first:
        cell = at(policy.tape, record)
        first, action = at(layout.first, max(cell, 0)), (cell - FIRST_STEP_CELL) % layout.actions
        for slot in range(at(layout.first, cell + 1) - first if cell >= 0 else layout.actions):
            move = moves[record + 1 + slot]
            _lead_to(layout, policy, at(policy.tape, record + 1 + slot), move)
            if cell >= 0:
                move[_ACTION], move[_OBSERVATION] = action, at(layout.observation, first + slot)
                move[_STATE] = at(layout.target, first + slot)


@inline
def _fill_draws(block: Block) -> None:
    for lane in range(_BLOCK):
        put(block.draws, lane, random_word(block.generators, lane, _BLOCK))


@inline
def _draw_outcomes(slots: Words, block: Block, before: Ints, after: Ints) -> None:
    """Draw one result for each episode: `before` has its latest move, and `after` gets the next."""
    _fill_draws(block)
    for i in range(_BLOCK):
        move = _COLUMNS * at(before, i)
        first = at(block.rows, i) + at(block.moves, move + _NEXT_FACTOR)
        slot = slot_at(slots, first, at(block.moves, move + _NEXT_SIZE), at(block.draws, i))
        put(after, i, np.int32(at(block.moves, move + _NEXT_MOVE) + slot))


@inline
def _draw_actions(policy: Automaton, actions: int, block: Block, before: Ints, after: Ints) -> None:
    _fill_draws(block)
    for i in range(_BLOCK):
        move = at(before, i)
        if at(block.moves, _COLUMNS * move + _NEXT_SIZE) == 0:
            row = at(block.moves, _COLUMNS * move + _NEXT_FACTOR)
            action = action_at(policy.mix, row, actions, as_fraction(at(block.draws, i)))
            move = at(block.moves, _COLUMNS * move + _NEXT_MOVE) + action
        put(after, i, np.int32(move))


@kernel
def sample_episodes(
    layout: Layout, sampler: Sampler, policy: Automaton, mixes: bool, rng: Words, block: Block,
    side: Ints, states: Ints, actions: Ints, observations: Ints,
) -> None:  # fmt: skip
    """Fill the four episode arrays. Without `mixes`, no node that draws an action may be met."""
    (generators, draws, rows, taken, moves), horizon = block, layout.horizon
    slots, top = sampler.slots, len(moves) - 1
    contexts, columns = len(sampler.prior_slots), slots.shape[1]
    informed = moves[top, _NEXT_FACTOR] == layout.first[SYMBOL_CELL]
    for i in range(generators.size):  # scrambled, or the lanes would start from related states
        put(generators, i, scrambled(random_word(rng, 0, 1)))
    for low in range(0, len(side), _BLOCK):
        count = min(_BLOCK, len(side) - low)
        _fill_draws(block)
        for i in range(_BLOCK):
            context = slot_at(sampler.prior_slots, 0, contexts, at(draws, i))
            put(rows, i, np.int32(columns * context))
        _fill_draws(block)
        taken[0] = top
        for i in range(count):
            symbol = slot_at(slots, at(rows, i) + FIRST_SYMBOL, layout.symbols, at(draws, i))
            put(side, low + i, np.int32(symbol))
            if informed:
                put(taken, i, np.int32(at(moves, _COLUMNS * top + _NEXT_MOVE) + symbol))
        for t in range(horizon + 1):  # the start, then the steps
            before = taken[t]
            if mixes and t > 0:
                _draw_actions(policy, layout.actions, block, before, taken[t + 1])
                before = taken[t + 1]
            _draw_outcomes(slots, block, before, taken[t + 1])
        for i in range(count):
            place, state = (low + i) * horizon, (low + i) * (horizon + 1)
            put(states, state, at(moves, _COLUMNS * at(taken, _BLOCK + i) + _STATE))
            for t in range(horizon):
                move = _COLUMNS * at(taken, (t + 2) * _BLOCK + i)
                put(actions, place + t, at(moves, move + _ACTION))
                put(observations, place + t, at(moves, move + _OBSERVATION))
                put(states, state + t + 1, at(moves, move + _STATE))
