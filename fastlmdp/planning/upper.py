"""The upper bound of the bounded planner: a sawtooth for each step, state and action.

An agent that is told the context gets b · Q at the belief b, and no policy gets more. A *point* p
holds by how much a backup has lowered that bound at p, for each action. The true value is convex,
so the bound at b falls by c times as much, for the largest c with c · p ≤ b.

A *trial* goes down by the best action of the bound, draws each outcome by the gap that is left
there, and makes a point of each belief on the way home.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, Words, inline, kernel, scalars
from ..kernels.random import uniform
from ..kernels.simd import LANES, at, dot, load, minimum, multiply, smallest, splat, store
from ..kernels.tables import CERTAIN, Layout, reward_row, step_cell
from .lower import BLOCK, Beliefs, Shelves, best_node
from .search import Bounds, block_bounds

_COUNTS = scalars(blocks=np.int64, products=np.int64, sampled=np.int64)
_NO_BLOCK = -1
_STRAYING = 0.1  # the chance of a random action in a sampled episode


class Sawtooth(NamedTuple):
    """The points of a shelf, which is one (t, s), lie in a chain of blocks."""

    counts: Records
    latest: Ints  # (shelves,): the block that begins each chain
    earlier: Ints  # (blocks,): the next in the chain
    blocks: Floats  # (blocks, M + A, BLOCK): 1 / p, then the change in each choice's bound
    contexts: int


class Trail(NamedTuple):
    """Room for one trajectory."""

    beliefs: Floats  # (H + 1, width); the last row is for work
    states: Ints
    chances: Floats  # of the outcomes or openings that may come next
    choices: Floats  # (3, A): bounds, the changes that the sawtooth gives, and backed-up bounds
    lanes: Floats


class Samples(NamedTuple):
    """Beliefs for the lower bound to improve at. They go round, so the latest are kept."""

    times: Ints
    states: Ints
    weights: Floats


def new_sawtooth(layout: Layout, contexts: int) -> Sawtooth:
    shelves = np.full(layout.horizon * layout.states, _NO_BLOCK, np.int32)
    blocks = np.empty((0, contexts + layout.actions, BLOCK))
    return Sawtooth(np.zeros(1, _COUNTS), shelves, np.empty(0, np.int32), blocks, contexts)


def with_room(sawtooth: Sawtooth, blocks: int, most: int) -> Sawtooth:
    """With so many free blocks, as far as `most` blocks in all allow."""
    used = int(sawtooth.counts["blocks"][0])
    if min(used + blocks, most) <= len(sawtooth.earlier):
        return sawtooth
    room = min(2 * (used + blocks), most)
    earlier, larger = np.empty(room, np.int32), np.empty((room, *sawtooth.blocks.shape[1:]))
    earlier[:used], larger[:used] = sawtooth.earlier[:used], sawtooth.blocks[:used]
    return sawtooth._replace(earlier=earlier, blocks=larger)


def new_trail(layout: Layout, width: int, openings: int) -> Trail:
    longest = max(int(np.diff(layout.first).max()), layout.actions, openings)
    return Trail(
        np.empty((layout.horizon + 1, width)),
        np.empty(layout.horizon, np.int32),
        np.empty(longest),
        np.empty((3, layout.actions + LANES)),
        np.empty(BLOCK),
    )


@inline
def _upper(
    bounds: Bounds, sawtooth: Sawtooth, trail: Trail, t: int, state: int, weights: Floats, row: int
) -> float:
    """The bound of a belief of any size. Leaves each choice's two parts in trail.choices."""
    blocks, contexts, choices = sawtooth.blocks, sawtooth.contexts, bounds.choices[state]
    for first in range(0, choices, LANES):
        store(trail.choices, first, block_bounds(bounds, t, state, first // LANES, weights, row))
    trail.choices[1, :choices] = 0.0
    block, visited = at(sawtooth.latest, t * len(bounds.choices) + state), 2
    while block != _NO_BLOCK:
        offset = block * blocks.shape[1] * BLOCK
        a = b = c = d = splat(math.inf)
        for m in range(
            contexts
        ):  # where both b and p are 0 the ratio is NaN, which `minimum` skips
            weight = splat(at(weights, row * weights.shape[1] + m))
            a = minimum(weight * load(blocks, offset), a)
            b = minimum(weight * load(blocks, offset + LANES), b)
            c = minimum(weight * load(blocks, offset + 2 * LANES), c)
            d = minimum(weight * load(blocks, offset + 3 * LANES), d)
            offset += BLOCK
        for choice in range(choices):
            front = minimum(a * load(blocks, offset), b * load(blocks, offset + LANES))
            back = minimum(
                c * load(blocks, offset + 2 * LANES), d * load(blocks, offset + 3 * LANES)
            )
            trail.choices[1, choice] = min(trail.choices[1, choice], smallest(minimum(front, back)))
            offset += BLOCK
        block, visited = at(sawtooth.earlier, block), visited + 1
    sawtooth.counts[0].products += visited * BLOCK * (contexts + 2 * choices)
    best = -math.inf
    for choice in range(choices):
        best = max(best, trail.choices[0, choice] + trail.choices[1, choice])
    return best


@inline
def _look_ahead(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, trail: Trail, t: int
) -> int:
    """Put a bound on each choice at step t in trail.choices[2], and give the best choice.

    A choice is looked into only while its old bound could still be the highest.
    """
    state, work, choices = trail.states[t], layout.horizon, bounds.choices[trail.states[t]]
    _upper(bounds, sawtooth, trail, t, state, trail.beliefs, t)
    for choice in range(choices):
        trail.choices[2, choice] = trail.choices[0, choice] + trail.choices[1, choice]
        trail.chances[choice] = 0.0  # marks those that have been looked into
    while True:
        best = 0
        for choice in range(1, choices):
            if trail.choices[2, choice] > trail.choices[2, best]:
                best = choice
        if trail.chances[best]:
            return best
        cell, ahead = step_cell(layout, state, bounds.actions[state, best]), 0.0
        for factor in range(layout.first[cell], layout.first[cell + 1]):
            if multiply(trail.beliefs, work, trail.beliefs, t, vectors, factor) > 0.0:
                target = layout.target[factor]
                ahead += _upper(bounds, sawtooth, trail, t + 1, target, trail.beliefs, work)
        value = dot(trail.beliefs, t, vectors, reward_row(layout, cell)) + bounds.discount * ahead
        trail.choices[2, best], trail.chances[best] = min(trail.choices[2, best], value), 1.0


@inline
def _is_dominated(
    sawtooth: Sawtooth, trail: Trail, t: int, choices: int, block: int, place: int
) -> bool:
    """Whether the new point at step t makes this one needless. A free place is."""
    point, inverse = sawtooth.blocks[block, :, place], 0.0
    for m in range(sawtooth.contexts):
        if trail.beliefs[t, m] > 0.0:
            inverse = max(inverse, trail.beliefs[t, m] * point[m])
    for choice in range(choices):
        if point[sawtooth.contexts + choice] < trail.choices[2, choice] / inverse * (1 + 1e-12):
            return False
    return True


@inline
def _add_point(bounds: Bounds, sawtooth: Sawtooth, trail: Trail, t: int) -> None:
    """Keep the bounds that `_look_ahead` found at step t, if they are news."""
    state, contexts, counts = trail.states[t], sawtooth.contexts, sawtooth.counts[0]
    choices, shelf, news = bounds.choices[state], t * len(bounds.choices) + state, False
    _upper(bounds, sawtooth, trail, t, state, trail.beliefs, t)
    for choice in range(choices):
        change = trail.choices[2, choice] = min(
            trail.choices[2, choice] - trail.choices[0, choice], 0.0
        )
        news |= change < trail.choices[1, choice] - 1e-14 * abs(trail.choices[0, choice])
    if not news:
        return
    block, place = sawtooth.latest[shelf], 0
    while block != _NO_BLOCK and not _is_dominated(sawtooth, trail, t, choices, block, place):
        place, counts.products = (place + 1) % BLOCK, counts.products + 8 * contexts
        if place == 0:
            block = sawtooth.earlier[block]
    if block == _NO_BLOCK:
        block, counts.blocks = counts.blocks, counts.blocks + 1
        sawtooth.earlier[block], sawtooth.latest[shelf] = sawtooth.latest[shelf], block
        sawtooth.blocks[block, :contexts], sawtooth.blocks[block, contexts:] = 1.0, 0.0
    for m in range(contexts):
        sawtooth.blocks[block, m, place] = 1.0 / trail.beliefs[t, m]
    for choice in range(choices):
        sawtooth.blocks[block, contexts + choice, place] = trail.choices[2, choice]


@inline
def _drawn(chances: Floats, count: int, rng: Words) -> int:
    """An index by these weights, or -1 if all are 0."""
    whole, last = 0.0, -1
    for i in range(count):
        whole += chances[i]
    point = uniform(rng) * whole
    for i in range(count):
        if chances[i] > 0.0:
            point, last = point - chances[i], i
            if point < 0.0:
                break
    return last


@inline
def _arrive(
    sawtooth: Sawtooth,
    trail: Trail,
    samples: Samples,
    t: int,
    state: int,
    weights: Floats,
    row: int,
) -> None:
    """Make weights[row] the belief at step t, and offer it to the lower bound."""
    mass, place = 0.0, sawtooth.counts[0].sampled % len(samples.times)
    for m in range(weights.shape[1]):
        mass += weights[row, m]
    for m in range(weights.shape[1]):
        trail.beliefs[t, m] = samples.weights[place, m] = weights[row, m] / mass
    trail.states[t] = samples.states[place] = state
    samples.times[place] = t
    sawtooth.counts[0].sampled += 1


@inline
def _excess(
    bounds: Bounds, sawtooth: Sawtooth, shelves: Shelves, trail: Trail, t: int, state: int,
    weights: Floats, row: int, allowed: float,
) -> float:  # fmt: skip
    """By how much the gap of a belief is above what is `allowed`."""
    shelf = t * len(bounds.choices) + state
    blocks = shelves.first_block[shelf + 1] - shelves.first_block[shelf]
    sawtooth.counts[0].products += blocks * BLOCK * sawtooth.contexts
    lower = best_node(shelves, shelf, weights, row, trail.lanes)[0]
    return max(_upper(bounds, sawtooth, trail, t, state, weights, row) - lower - allowed, 0.0)


@kernel
def run_trials(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, shelves: Shelves,
    openings: Beliefs, trail: Trail, samples: Samples, rng: Words, allowed: float, until: int,
) -> float:  # fmt: skip
    """Until the products done reach `until`, or the blocks run out. Gives the bound of the whole.

    `allowed` is the gap that a trial need not close. `shelves` holds all the lower bound's steps.
    """
    counts, work, count = sawtooth.counts[0], layout.horizon, len(openings.states)
    while counts.products < until and counts.blocks + layout.horizon <= len(sawtooth.earlier):
        for i in range(count):
            mass = multiply(trail.beliefs, work, openings.weights, i, vectors, CERTAIN)
            trail.chances[i] = _excess(
                bounds, sawtooth, shelves, trail, 0, openings.states[i], openings.weights, i,
                allowed * mass,
            )  # fmt: skip
        opening, t, slack = _drawn(trail.chances, count, rng), 0, allowed
        if opening < 0:
            break
        _arrive(sawtooth, trail, samples, 0, openings.states[opening], openings.weights, opening)
        while t < layout.horizon - 1:  # the clairvoyant bound of the last step is exact
            state, slack = trail.states[t], slack / bounds.discount
            choice = _look_ahead(layout, vectors, bounds, sawtooth, trail, t)
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            for slot in range(size):
                mass = multiply(trail.beliefs, work, trail.beliefs, t, vectors, first + slot)
                trail.chances[slot] = 0.0
                if mass > 0.0:
                    trail.chances[slot] = _excess(
                        bounds, sawtooth, shelves, trail, t + 1, layout.target[first + slot],
                        trail.beliefs, work, slack * mass,
                    )  # fmt: skip
            slot = _drawn(trail.chances, size, rng)
            if slot < 0:
                break
            multiply(trail.beliefs, work, trail.beliefs, t, vectors, first + slot)
            t += 1
            _arrive(sawtooth, trail, samples, t, layout.target[first + slot], trail.beliefs, work)
        for step in range(min(t, layout.horizon - 2), -1, -1):
            _look_ahead(layout, vectors, bounds, sawtooth, trail, step)
            _add_point(bounds, sawtooth, trail, step)
    whole = 0.0
    for i in range(count):
        whole += _upper(bounds, sawtooth, trail, 0, openings.states[i], openings.weights, i)
    return whole


@kernel
def sample_beliefs(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, openings: Beliefs,
    trail: Trail, samples: Samples, rng: Words, count: int,
) -> None:  # fmt: skip
    """Add `count` samples from episodes that mostly play the bound's best action.

    An episode ends early by the discount, so that each step is sampled by its worth.
    """
    work, t = layout.horizon, 0
    for _ in range(count):
        if t == 0:
            for i in range(len(openings.states)):
                trail.chances[i] = multiply(
                    trail.beliefs, work, openings.weights, i, vectors, CERTAIN
                )
            i = _drawn(trail.chances, len(openings.states), rng)
            _arrive(sawtooth, trail, samples, 0, openings.states[i], openings.weights, i)
        else:
            state = trail.states[t - 1]
            best, choice = _upper(bounds, sawtooth, trail, t - 1, state, trail.beliefs, t - 1), 0
            while trail.choices[0, choice] + trail.choices[1, choice] < best:
                choice += 1
            if uniform(rng) < _STRAYING:
                choice = int(uniform(rng) * bounds.choices[state])
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            for slot in range(size):
                trail.chances[slot] = dot(trail.beliefs, t - 1, vectors, first + slot)
            factor = first + _drawn(trail.chances, size, rng)
            multiply(trail.beliefs, work, trail.beliefs, t - 1, vectors, factor)
            _arrive(sawtooth, trail, samples, t, layout.target[factor], trail.beliefs, work)
        t = (t + 1) % layout.horizon if uniform(rng) < bounds.discount else 0
