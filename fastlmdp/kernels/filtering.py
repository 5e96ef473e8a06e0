"""From episodes to paths of factors, and from paths to beliefs over contexts."""

import math

from .jit import Floats, Ints, inline, kernel
from .simd import LANES, at, load, splat, store, total
from .tables import CERTAIN, FIRST_SYMBOL, IMPOSSIBLE, PRIOR, START_CELL, Layout, step_cell


@inline
def _find_factor(layout: Layout, cell: int, observation: int, target: int) -> int:
    low, high = at(layout.first, cell), at(layout.first, cell + 1)
    wanted = observation * layout.states + target
    if high - low == layout.observations * layout.states:
        return low + wanted
    while low < high:
        middle = (low + high) >> 1
        found = at(layout.observation, middle) * layout.states + at(layout.target, middle)
        if found == wanted:
            return middle
        if found < wanted:
            low = middle + 1
        else:
            high = middle
    return IMPOSSIBLE


@kernel
def encode_paths(
    layout: Layout, side: Ints, states: Ints, actions: Ints, observations: Ints, paths: Ints
) -> bool:
    """Fill `paths`. Gives False at the first value out of range."""
    for i in range(len(side)):
        state = states[i, 0]
        if not (0 <= side[i] < layout.symbols and 0 <= state < layout.states):
            return False
        paths[i, 0] = FIRST_SYMBOL + side[i]
        paths[i, 1] = layout.first[START_CELL] + state
        for t in range(layout.horizon):
            action, observation, target = actions[i, t], observations[i, t], states[i, t + 1]
            if not (
                0 <= action < layout.actions
                and 0 <= observation < layout.observations
                and 0 <= target < layout.states
            ):
                return False
            cell = step_cell(layout, state, action)
            paths[i, t + 2] = _find_factor(layout, cell, observation, target)
            state = target
    return True


@kernel
def filter_beliefs(vectors: Floats, paths: Ints, informed: bool, out: Floats) -> None:
    """Fill out (n, H + 1, width), for a model whose products cannot underflow."""
    steps, width = out.shape[1], out.shape[2]
    for i in range(len(paths)):
        symbol = paths[i, 0] if informed else CERTAIN
        offset = i * steps * width
        for m in range(0, width, LANES):
            weight = load(vectors, PRIOR * width + m) * load(vectors, symbol * width + m)
            for t in range(steps):
                weight = weight * load(vectors, paths[i, t + 1] * width + m)
                store(out, offset + t * width + m, weight)
        for row in range(offset, offset + steps * width, width):
            sums = splat(0.0)
            for m in range(0, width, LANES):
                sums = sums + load(out, row + m)
            mass = total(sums)
            inverse = splat(1.0 / mass if mass > 0.0 else 0.0)
            for m in range(0, width, LANES):
                store(out, row + m, load(out, row + m) * inverse)


@kernel
def filter_log_beliefs(logs: Floats, paths: Ints, informed: bool, out: Floats) -> None:
    """The same from log vectors: a context can fall below 1e-308 and still come back."""
    steps, width = out.shape[1], out.shape[2]
    for i in range(len(paths)):
        symbol = paths[i, 0] if informed else CERTAIN
        for m in range(width):
            weight = logs[PRIOR, m] + logs[symbol, m]
            for t in range(steps):
                weight += logs[paths[i, t + 1], m]
                out[i, t, m] = weight
        for t in range(steps):
            top, mass = -math.inf, 0.0
            for m in range(width):
                top = max(top, out[i, t, m])
            for m in range(width):
                out[i, t, m] = math.exp(out[i, t, m] - top) if top > -math.inf else 0.0
                mass += out[i, t, m]
            for m in range(width):
                out[i, t, m] /= max(mass, 1.0)
