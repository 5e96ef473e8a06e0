"""The upper bound: a sawtooth (Hauskrecht 2000), lowered by HSVI's trials (Smith and Simmons 2004).

It starts from QMDP: an agent that is told the context gets b · Q(t, s, a), and no policy gets more.
Each site (t, s) keeps *belief points* p, with the change δ_p(a) ≤ 0 that a backup at p has made to
that bound. The true value is convex in the belief, so

    Q*(t, s, b, a) ≤ b · Q(t, s, a) + min_p c(b, p) δ_p(a),   c(b, p) = min_m b(m) / p(m)

A *trial* is one simulated episode:

1. Draw an initial belief, in proportion to its excess gap: upper - lower - what is allowed.
2. Take the action with the highest upper bound.
3. Draw an outcome in proportion to its excess gap, and go to 2, until no outcome has any.
4. From the last belief back to the first, back up the bound and keep the belief as a point.

A state's *choices* are its actions of distinct effect. A *cell* is an (s, a), and its outcomes are
*factors*, numbered from layout.first[cell]. Factor f has the chance vectors[f, m] in context m.
`multiply(out, i, ...)` puts the product of two rows in out[i], and gives its sum. CERTAIN is 1s.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, Words, inline, kernel, scalars
from ..kernels.random import uniform
from ..kernels.simd import LANES, at, dot, load, minimum, multiply, smallest, splat, store
from ..kernels.tables import CERTAIN, Layout, reward_row, step_cell
from .lower import TILE, AlphaVectors, Beliefs, best_node
from .search import Bounds, tile_bounds

_COUNTS = scalars(tiles=np.int64, products=np.int64, sampled=np.int64)
_NO_TILE = -1
_RANDOM_ACTION = 0.1  # the chance of a random action in a sampled episode


class Sawtooth(NamedTuple):
    """The belief points of each site, in a linked list of tiles of TILE points side by side."""

    counts: Records  # tiles in use, multiplications done, and beliefs given to BeliefPoints
    latest: Ints  # (sites,): the first tile of site t * S + s, or _NO_TILE
    earlier: Ints  # (tiles,): the next tile in its list
    tiles: Floats  # (tiles, M + A, TILE): 1 / p, then the change in each choice's bound
    contexts: int


class Trial(NamedTuple):
    """Work arrays for one trial: its belief and state at each step."""

    beliefs: Floats  # (H + 1, width); the last row is for work
    states: Ints
    chances: Floats  # of the outcomes or initial beliefs that may come next
    # These three have an entry for each choice.
    qmdp: Floats  # QMDP's bound
    changes: Floats  # what the sawtooth takes off that
    backed_up: Floats  # the bound after a backup; `_add_point` makes it a change too
    lanes: Floats


class BeliefPoints(NamedTuple):
    """Where the lower bound will be backed up next. When full, the oldest are overwritten."""

    times: Ints
    states: Ints
    weights: Floats


def new_sawtooth(layout: Layout, contexts: int) -> Sawtooth:
    latest = np.full(layout.horizon * layout.states, _NO_TILE, np.int32)
    tiles = np.empty((0, contexts + layout.actions, TILE))
    return Sawtooth(np.zeros(1, _COUNTS), latest, np.empty(0, np.int32), tiles, contexts)


def with_room(sawtooth: Sawtooth, tiles: int, most: int) -> Sawtooth:
    """The sawtooth, enlarged if need be to have `tiles` free tiles, but at most `most` in all."""
    used = int(sawtooth.counts["tiles"][0])
    if min(used + tiles, most) <= len(sawtooth.earlier):
        return sawtooth
    room = min(2 * (used + tiles), most)
    earlier, larger = np.empty(room, np.int32), np.empty((room, *sawtooth.tiles.shape[1:]))
    earlier[:used], larger[:used] = sawtooth.earlier[:used], sawtooth.tiles[:used]
    return sawtooth._replace(earlier=earlier, tiles=larger)


def new_trial(layout: Layout, width: int, starts: int) -> Trial:
    longest = max(int(np.diff(layout.first).max()), layout.actions, starts)
    return Trial(
        np.empty((layout.horizon + 1, width)),
        np.empty(layout.horizon, np.int32),
        np.empty(longest),
        *np.empty((3, layout.actions + LANES)),
        lanes=np.empty(TILE),
    )  # type: ignore[misc]


@inline
def _upper(
    bounds: Bounds, sawtooth: Sawtooth, trial: Trial, t: int, state: int, weights: Floats, row: int
) -> float:
    """The upper bound at the belief weights[row], which need not sum to 1.

    Leaves each choice's QMDP bound in trial.qmdp, and its change in trial.changes.
    """
    tiles, contexts, choices = sawtooth.tiles, sawtooth.contexts, bounds.choices[state]
    for first in range(0, choices, LANES):
        store(trial.qmdp, first, tile_bounds(bounds, t, state, first // LANES, weights, row))  # b·Q
    trial.changes[:choices] = 0.0
    tile, visited = at(sawtooth.latest, t * len(bounds.choices) + state), 2
    while tile != _NO_TILE:
        offset = tile * tiles.shape[1] * TILE
        a = b = c = d = splat(math.inf)
        # Where both b and p are 0 the ratio is NaN, which `minimum` skips as its first argument.
        for m in range(contexts):
            weight = splat(at(weights, row * weights.shape[1] + m))
            a = minimum(weight * load(tiles, offset), a)
            b = minimum(weight * load(tiles, offset + LANES), b)
            c = minimum(weight * load(tiles, offset + 2 * LANES), c)
            d = minimum(weight * load(tiles, offset + 3 * LANES), d)
            offset += TILE
        for choice in range(choices):
            front = minimum(a * load(tiles, offset), b * load(tiles, offset + LANES))
            back = minimum(c * load(tiles, offset + 2 * LANES), d * load(tiles, offset + 3 * LANES))
            trial.changes[choice] = min(trial.changes[choice], smallest(minimum(front, back)))
            offset += TILE
        tile, visited = at(sawtooth.earlier, tile), visited + 1
    sawtooth.counts[0].products += visited * TILE * (contexts + 2 * choices)
    best = -math.inf
    for choice in range(choices):
        best = max(best, trial.qmdp[choice] + trial.changes[choice])
    return best


@inline
def _back_up(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, trial: Trial, t: int
) -> int:
    """Back up the upper bound at the trial's step t, and give the best choice.

    Each choice's bound goes in trial.backed_up. Only a choice that could be the best is expanded.
    """
    state, work, choices = trial.states[t], layout.horizon, bounds.choices[trial.states[t]]
    _upper(bounds, sawtooth, trial, t, state, trial.beliefs, t)
    for choice in range(choices):
        trial.backed_up[choice] = trial.qmdp[choice] + trial.changes[choice]
        trial.chances[choice] = 0.0  # becomes 1 once the choice is expanded
    while True:
        best = 0
        for choice in range(1, choices):
            if trial.backed_up[choice] > trial.backed_up[best]:
                best = choice
        if trial.chances[best]:
            return best
        cell, ahead = step_cell(layout, state, bounds.actions[state, best]), 0.0
        for factor in range(layout.first[cell], layout.first[cell + 1]):
            if multiply(trial.beliefs, work, trial.beliefs, t, vectors, factor) > 0.0:
                target = layout.target[factor]
                ahead += _upper(bounds, sawtooth, trial, t + 1, target, trial.beliefs, work)
        value = dot(trial.beliefs, t, vectors, reward_row(layout, cell)) + bounds.discount * ahead
        trial.backed_up[best], trial.chances[best] = min(trial.backed_up[best], value), 1.0


@inline
def _is_dominated(
    sawtooth: Sawtooth, trial: Trial, t: int, choices: int, tile: int, place: int
) -> bool:
    """Whether the trial's belief at step t bounds as well as a stored point, so can replace it.

    Its changes δ are in trial.backed_up. An unused place has changes of 0, so it always qualifies.
    """
    point, inverse = sawtooth.tiles[tile, :, place], 0.0  # `inverse` becomes 1 / c(p, b)
    for m in range(sawtooth.contexts):
        if trial.beliefs[t, m] > 0.0:
            inverse = max(inverse, trial.beliefs[t, m] * point[m])
    for choice in range(choices):
        if point[sawtooth.contexts + choice] < trial.backed_up[choice] / inverse * (1 + 1e-12):
            return False
    return True


@inline
def _add_point(bounds: Bounds, sawtooth: Sawtooth, trial: Trial, t: int) -> None:
    """Store the belief at step t as a point, if `_back_up` has tightened its bound."""
    state, contexts, counts = trial.states[t], sawtooth.contexts, sawtooth.counts[0]
    choices, site, tighter = bounds.choices[state], t * len(bounds.choices) + state, False
    _upper(bounds, sawtooth, trial, t, state, trial.beliefs, t)
    for choice in range(choices):
        change = min(trial.backed_up[choice] - trial.qmdp[choice], 0.0)
        trial.backed_up[choice] = change
        tighter |= change < trial.changes[choice] - 1e-14 * abs(trial.qmdp[choice])
    if not tighter:
        return
    tile, place = sawtooth.latest[site], 0
    while tile != _NO_TILE and not _is_dominated(sawtooth, trial, t, choices, tile, place):
        place, counts.products = (place + 1) % TILE, counts.products + 8 * contexts
        if place == 0:
            tile = sawtooth.earlier[tile]
    if tile == _NO_TILE:
        tile, counts.tiles = counts.tiles, counts.tiles + 1
        sawtooth.earlier[tile], sawtooth.latest[site] = sawtooth.latest[site], tile
        sawtooth.tiles[tile, :contexts], sawtooth.tiles[tile, contexts:] = 1.0, 0.0
    for m in range(contexts):
        sawtooth.tiles[tile, m, place] = 1.0 / trial.beliefs[t, m]
    for choice in range(choices):
        sawtooth.tiles[tile, contexts + choice, place] = trial.backed_up[choice]


@inline
def _drawn(chances: Floats, count: int, rng: Words) -> int:
    """Draw an index in proportion to the first `count` chances. Gives -1 if all are 0."""
    whole, last = 0.0, -1
    for i in range(count):
        whole += chances[i]
    left = uniform(rng) * whole
    for i in range(count):
        if chances[i] > 0.0:
            left, last = left - chances[i], i
            if left < 0.0:
                break
    return last


@inline
def _arrive(
    sawtooth: Sawtooth, trial: Trial, points: BeliefPoints, t: int, state: int, weights: Floats,
    row: int,
) -> None:  # fmt: skip
    """Normalise weights[row] as the trial's belief at step t, and add it to `points`."""
    mass, place = 0.0, sawtooth.counts[0].sampled % len(points.times)
    for m in range(weights.shape[1]):
        mass += weights[row, m]
    for m in range(weights.shape[1]):
        trial.beliefs[t, m] = points.weights[place, m] = weights[row, m] / mass
    trial.states[t] = points.states[place] = state
    points.times[place] = t
    sawtooth.counts[0].sampled += 1


@inline
def _excess(
    bounds: Bounds, sawtooth: Sawtooth, alphas: AlphaVectors, trial: Trial, t: int, state: int,
    weights: Floats, row: int, allowed: float,
) -> float:  # fmt: skip
    """The excess gap at the belief weights[row]: upper - lower - `allowed`, or else 0."""
    site = t * len(bounds.choices) + state
    tiles = alphas.first_tile[site + 1] - alphas.first_tile[site]
    sawtooth.counts[0].products += tiles * TILE * sawtooth.contexts
    lower = best_node(alphas, site, weights, row, trial.lanes)[0]  # the highest b · α at the site
    return max(_upper(bounds, sawtooth, trial, t, state, weights, row) - lower - allowed, 0.0)


@kernel
def run_trials(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, alphas: AlphaVectors,
    initial: Beliefs, trial: Trial, points: BeliefPoints, rng: Words, allowed: float, until: int,
) -> float:  # fmt: skip
    """Run trials, and give the upper bound on the value of the whole problem.

    They stop when the count of multiplications reaches `until`, the tiles run out, or no gap is
    above `allowed`. `alphas` holds the lower bound of every step.
    """
    counts, work, count = sawtooth.counts[0], layout.horizon, len(initial.states)
    while counts.products < until and counts.tiles + layout.horizon <= len(sawtooth.earlier):
        for i in range(count):  # 1
            mass = multiply(trial.beliefs, work, initial.weights, i, vectors, CERTAIN)
            trial.chances[i] = _excess(
                bounds, sawtooth, alphas, trial, 0, initial.states[i], initial.weights, i,
                allowed * mass,
            )  # fmt: skip
        start, t, slack = _drawn(trial.chances, count, rng), 0, allowed
        if start < 0:
            break
        _arrive(sawtooth, trial, points, 0, initial.states[start], initial.weights, start)
        while t < layout.horizon - 1:  # the clairvoyant bound of the last step is exact
            state, slack = trial.states[t], slack / bounds.discount
            choice = _back_up(layout, vectors, bounds, sawtooth, trial, t)  # 2
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            for slot in range(size):
                mass = multiply(trial.beliefs, work, trial.beliefs, t, vectors, first + slot)
                trial.chances[slot] = 0.0
                if mass > 0.0:
                    trial.chances[slot] = _excess(
                        bounds, sawtooth, alphas, trial, t + 1, layout.target[first + slot],
                        trial.beliefs, work, slack * mass,
                    )  # fmt: skip
            slot = _drawn(trial.chances, size, rng)  # 3
            if slot < 0:
                break
            multiply(trial.beliefs, work, trial.beliefs, t, vectors, first + slot)
            t += 1
            _arrive(sawtooth, trial, points, t, layout.target[first + slot], trial.beliefs, work)
        for step in range(min(t, layout.horizon - 2), -1, -1):  # 4
            _back_up(layout, vectors, bounds, sawtooth, trial, step)
            _add_point(bounds, sawtooth, trial, step)
    whole = 0.0
    for i in range(count):
        whole += _upper(bounds, sawtooth, trial, 0, initial.states[i], initial.weights, i)
    return whole


@kernel
def sample_beliefs(
    layout: Layout, vectors: Floats, bounds: Bounds, sawtooth: Sawtooth, initial: Beliefs,
    trial: Trial, points: BeliefPoints, rng: Words, count: int,
) -> None:  # fmt: skip
    """Add `count` belief points from episodes that mostly play the upper bound's best action.

    An episode goes on with probability γ, so that each step is sampled as much as it counts.
    """
    work, t = layout.horizon, 0
    for _ in range(count):
        if t == 0:
            for i in range(len(initial.states)):
                trial.chances[i] = multiply(
                    trial.beliefs, work, initial.weights, i, vectors, CERTAIN
                )
            i = _drawn(trial.chances, len(initial.states), rng)
            _arrive(sawtooth, trial, points, 0, initial.states[i], initial.weights, i)
        else:
            state = trial.states[t - 1]
            best, choice = _upper(bounds, sawtooth, trial, t - 1, state, trial.beliefs, t - 1), 0
            while trial.qmdp[choice] + trial.changes[choice] < best:
                choice += 1
            if uniform(rng) < _RANDOM_ACTION:
                choice = int(uniform(rng) * bounds.choices[state])
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            for slot in range(size):
                trial.chances[slot] = dot(trial.beliefs, t - 1, vectors, first + slot)
            factor = first + _drawn(trial.chances, size, rng)
            multiply(trial.beliefs, work, trial.beliefs, t - 1, vectors, factor)
            _arrive(sawtooth, trial, points, t, layout.target[factor], trial.beliefs, work)
        t = (t + 1) % layout.horizon if uniform(rng) < bounds.discount else 0
