"""The trajectory counts of n episodes, drawn exactly by binomial splitting down the policy's tree.

The cost is that of the distinct trajectories, whatever n is. A `Walk` gives them one by one, so it
needs no memory for them and can be paused. Under a blind policy the symbol is drawn last:
the tree is then walked once, not once for each symbol.

A walk can also *offer* a subtree to its caller, who may know a quicker way to draw it, or ask for a
list of its trajectories with their chances. evidence/kinds.py does that.

A *cell* is one draw: the symbol, the start, an (s, a), or -1 - k for an action from mix[k]. Its
results are *slots*. A *factor* is a result's row of chances in `vectors`, and a *path* is H + 2 of
them, symbol first. A policy's *record* on its tape is a cell, then the next node for each slot.

`split(rng, n, a, b)` draws how many of n fall on mass a and not b. `at` and `put` use flat offsets.
`scale`, `multiply` and `dot` take (array, row) pairs, any output first. `multiply` gives the sum.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, Longs, Records, Words, inline, kernel, scalars
from ..kernels.random import split, uniform
from ..kernels.simd import at, dot, multiply, put, scale
from ..kernels.tables import CERTAIN, PRIOR, SYMBOL_CELL, Automaton, Layout
from .sampling import Sampler, draw_path

_ONE_BY_ONE = 48  # so few episodes are quicker drawn singly
_FEWEST_OFFERED = 4  # episodes, for which a list can pay
_FEW_FOR_ACTIONS = 8  # episodes, which leave most actions of a random node without one
OFFERED, LISTED = -1, -2  # what `next_trajectory` gives in place of a count
_STATE = scalars(
    depth=np.int64, singles=np.int64,  # the frames in use; the episodes left to draw singly
    root=np.int64, most_singles=np.int64,
    wants_histories=np.bool_, is_evidence=np.bool_, is_history=np.bool_,
    offers_roots=np.bool_, offers_leaves=np.bool_,  # the whole tree; a symbol that is drawn last
    listing=np.int64,  # the depth of the subtree that is being listed, or 0
    chance=np.float64,  # of the latest trajectory within that subtree
)  # fmt: skip
_FRAME = scalars(
    record=np.int64,
    cell=np.int64,
    position=np.int64,  # where in the path this draw goes
    slot=np.int64,  # the next result to split off
    left=np.int64,  # the episodes that the earlier slots have not taken
    past_evidence=np.bool_,  # the evidence ended higher up, so only the history is still wanted
    to_offer=np.bool_,
    chance=np.float64,  # of getting here from the top of the subtree that is being listed
)


class Walk(NamedTuple):
    """A walk gives two kinds of path, and `state` says which kind the latest is.

    *Evidence* has the symbol, and ends at the first silent state, after which no step tells one
    model from another. A *history* is a blind policy's whole trajectory, without the symbol.
    """

    state: Records
    path: Ints
    frames: Records  # one for each draw on the way down the tree
    beliefs: Floats  # for each frame: the posterior over contexts before its draw
    masses: Floats  # (depth, slots, 2): each slot's mass, and that of the slots after it
    silent: Flags  # (S,)


def new_walk(
    layout: Layout, sampler: Sampler, silent: Flags | None = None, wants_histories: bool = False
) -> Walk:
    depth = 2 * layout.horizon + 4
    slots = max(int(np.diff(layout.first).max()), layout.actions)
    state = np.zeros(1, _STATE)
    state["wants_histories"], state["most_singles"] = wants_histories, _ONE_BY_ONE
    return Walk(
        state,
        np.zeros(layout.horizon + 2, np.int32),
        np.zeros(depth, _FRAME),
        np.empty((depth + 1, sampler.vectors.shape[1])),
        np.empty((depth, slots, 2)),
        np.zeros(layout.states, np.bool_) if silent is None else silent,
    )


def undrawn(walk: Walk) -> int:
    """The episodes that the walk has yet to give."""
    state = walk.state[0]
    return int(state["singles"] + walk.frames["left"][: state["depth"]].sum())


@inline
def begin_walk(walk: Walk, sampler: Sampler, policy: Automaton, root: int, count: int) -> None:
    state = walk.state[0]
    state.root, offered = root, state.offers_roots and count >= _FEWEST_OFFERED
    if count <= state.most_singles and not offered:
        state.singles = count
        return
    record = policy.first[root]
    cell = policy.tape[record]
    scale(walk.beliefs, 0, sampler.vectors, PRIOR, 1.0)
    _push(walk, record, cell, 0 if cell == SYMBOL_CELL else 1, count, False)
    walk.frames[0].to_offer = offered


@inline
def _push(
    walk: Walk, record: int, cell: int, position: int, count: int, past_evidence: bool
) -> None:
    frame = walk.frames[walk.state[0].depth]
    frame.record, frame.cell, frame.position = record, cell, position
    frame.slot, frame.left, frame.past_evidence = 0, count, past_evidence
    frame.to_offer, frame.chance = False, walk.state[0].chance
    walk.state[0].depth += 1


@inline
def decline(walk: Walk) -> None:
    """Have the offered subtree drawn as if it had never been offered."""
    state = walk.state[0]
    if state.depth == 1 and walk.frames[0].left <= state.most_singles:
        state.depth, state.singles = 0, walk.frames[0].left


@inline
def begin_listing(walk: Walk) -> None:
    """Give each trajectory of the offered subtree once, and then LISTED."""
    state = walk.state[0]
    state.listing, walk.frames[state.depth - 1].chance = state.depth, 1.0


@inline
def end_listing(walk: Walk) -> None:
    """Return to the top of that subtree, and offer it again."""
    state = walk.state[0]
    frame = walk.frames[state.listing - 1]
    state.depth, state.listing, frame.slot, frame.to_offer = state.listing, 0, 0, True


@inline
def _weigh(
    walk: Walk, layout: Layout, sampler: Sampler, policy: Automaton, level: int, cell: int
) -> None:
    """Fill masses[level] for the slots of `cell`, under that frame's belief."""
    size = layout.actions if cell < 0 else at(layout.first, cell + 1) - at(layout.first, cell)
    after, offset = 0.0, 2 * level * walk.masses.shape[1]
    for slot in range(size - 1, -1, -1):
        if cell < 0:
            mass = policy.mix[-1 - cell, slot]
        else:
            mass = dot(walk.beliefs, level, sampler.vectors, at(layout.first, cell) + slot)
        put(walk.masses, offset + 2 * slot, mass)
        put(walk.masses, offset + 2 * slot + 1, after)
        after += mass


@inline
def _first_taken(masses: Floats, offset: int, left: int, rng: Words) -> tuple[int, int]:
    """How many slots from `offset` on get no episode, and the count of the next one.

    Lay the masses end to end, and let the episodes fall on them. One draw gives the place of the
    first, and the others fall evenly on what lies `beyond` it.
    """
    fraction, place = uniform(rng), offset
    beyond = at(masses, offset) + at(masses, offset + 1)
    beyond *= fraction if left == 1 else fraction ** (1.0 / left)
    while at(masses, place + 1) > beyond or at(masses, place) == 0.0:
        place += 2
    later = at(masses, place + 1)
    others = split(rng, left - 1, beyond - later, later) if left > 1 else 0
    return (place - offset) // 2, 1 + others


@inline
def next_trajectory(
    walk: Walk, layout: Layout, sampler: Sampler, policy: Automaton, rng: Words
) -> int:
    """Put the next trajectory in walk.path and give its count, 0 at the end, OFFERED or LISTED."""
    state = walk.state[0]
    if state.singles:
        state.singles -= 1
        state.is_evidence = state.is_history = True
        draw_path(layout, sampler, policy, state.root, rng, walk.path)
        return 1
    state.is_evidence, state.is_history = True, False
    while state.depth:
        level = state.depth - 1
        frame = walk.frames[level]
        if frame.left == 0:
            state.depth -= 1
            continue
        if frame.to_offer:
            frame.to_offer = False
            return OFFERED
        slot, cell, position = frame.slot, frame.cell, frame.position
        if slot == 0:
            _weigh(walk, layout, sampler, policy, level, cell)
        offset = 2 * (level * walk.masses.shape[1] + slot)
        frame.slot += 1
        if not state.listing and frame.left <= (_FEW_FOR_ACTIONS if cell < 0 else 1):
            skipped, count = _first_taken(walk.masses, offset, frame.left, rng)
            slot, frame.slot, frame.left = slot + skipped, frame.slot + skipped, frame.left - count
        elif not state.listing:
            count = split(rng, frame.left, at(walk.masses, offset), at(walk.masses, offset + 1))
            frame.left -= count
        elif slot == 0 or at(walk.masses, offset - 1) > 0.0:  # listing, and some mass is left
            state.chance = frame.chance * at(walk.masses, offset)
            count = int(state.chance > 0.0)
        elif state.depth == state.listing:
            return LISTED
        else:
            count = frame.left = 0
        if count == 0:
            continue
        factor, last, ends_evidence = CERTAIN, False, False
        if cell >= 0:
            factor = walk.path[position] = at(layout.first, cell) + slot
            if position == 0 and level > 0:  # a symbol that was drawn last ends its evidence
                return count
            last = position > layout.horizon
            ends_evidence = (
                position > 0
                and not frame.past_evidence
                and (last or walk.silent[layout.target[factor]])
            )
            position += 1
        if ends_evidence:
            for later in range(position, len(walk.path)):
                put(walk.path, later, np.int32(CERTAIN))
            if walk.frames[0].cell == SYMBOL_CELL:
                return count
        mass = multiply(walk.beliefs, level + 1, walk.beliefs, level, sampler.vectors, factor)
        scale(walk.beliefs, level + 1, walk.beliefs, level + 1, 1.0 / mass)
        if not last and (state.wants_histories or not ends_evidence):
            record = policy.first[policy.tape[frame.record + 1 + slot]]
            is_past = ends_evidence or frame.past_evidence
            _push(walk, record, policy.tape[record], position, count, is_past)
        if ends_evidence:  # the policy is blind, so the symbol is still to be drawn
            scale(walk.beliefs, state.depth, walk.beliefs, level + 1, 1.0)
            _push(walk, 0, SYMBOL_CELL, 0, count, True)
            walk.frames[state.depth - 1].to_offer = state.offers_leaves and count >= _FEWEST_OFFERED
        if last and state.wants_histories:
            state.is_evidence, state.is_history = False, True
            return count
    return 0


@kernel
def sample_counts(
    walk: Walk, layout: Layout, sampler: Sampler, policy: Automaton, root: int, count: int,
    rng: Words, paths: Ints, counts: Longs,
) -> int:  # fmt: skip
    """Begin a walk, or go on with it if `count` is 0. Gives the number of rows filled."""
    if count:
        begin_walk(walk, sampler, policy, root, count)
    for row in range(len(counts)):
        counts[row] = next_trajectory(walk, layout, sampler, policy, rng)
        if counts[row] == 0:
            return row
        for position in range(len(walk.path)):
            paths[row, position] = walk.path[position]
    return len(counts)
