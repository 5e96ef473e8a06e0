"""Log-likelihoods of episodes under every model of a class (eq. 6, without the policy's factor)."""

import math
from collections.abc import Iterable

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Longs, inline, kernel
from ..kernels.simd import LANES, aligned, at, load, smallest, splat, store, total, transposed
from ..kernels.tables import PRIOR, ClassTables, pool_row
from .episodes import Episodes, paths_of
from .layout import symbol_factors
from .lmdp import LMDP
from .model_class import as_class

TINY = 1e-150  # the product of two numbers above this does not underflow
_PRODUCTS_PER_CALL = 400_000_000


@inline
def path_probability(tables: ClassTables, factors: Ints, length: int, model: int) -> float:
    """P(factors[:length]) in one model. Below TINY it may have underflowed."""
    width = tables.pool.shape[1]
    sums = splat(0.0)
    for m in range(0, width, LANES):
        product = load(tables.pool, pool_row(tables, PRIOR, model) * width + m)
        for i in range(length):
            row = pool_row(tables, at(factors, i), model)
            product = product * load(tables.pool, row * width + m)
        sums = sums + product
    return total(sums)


@inline
def careful_log_probability(tables: ClassTables, factors: Ints, length: int, model: int) -> float:
    """Its logarithm, which is -inf only if the path is impossible."""
    top, sum_below_top = -math.inf, 0.0
    for m in range(tables.pool.shape[1]):
        product, logarithm = 1.0, 0.0
        for i in range(-1, length):
            chance = tables.pool[pool_row(tables, factors[i] if i >= 0 else PRIOR, model), m]
            if chance == 0.0:
                product = 0.0
                break
            if product * chance < TINY:
                logarithm += math.log(product) + math.log(chance)
                product = 1.0
            else:
                product *= chance
        if product > 0.0:
            logarithm += math.log(product)
            higher = max(top, logarithm)
            sum_below_top = sum_below_top * math.exp(top - higher) + math.exp(logarithm - higher)
            top = higher
    return top + math.log(sum_below_top) if sum_below_top > 0.0 else -math.inf


@inline
def _four_models(tables: ClassTables, factor: int, low: int, m: int) -> tuple:
    """Contexts m to m + 3 of a factor, each with four models in its lanes."""
    pool, width, last = tables.pool, tables.pool.shape[1], tables.variants.shape[1] - 1
    a = load(pool, pool_row(tables, factor, low) * width + m)
    b = load(pool, pool_row(tables, factor, min(low + 1, last)) * width + m)
    c = load(pool, pool_row(tables, factor, min(low + 2, last)) * width + m)
    d = load(pool, pool_row(tables, factor, min(low + 3, last)) * width + m)
    return transposed((a, b, c, d))


@inline
def _fill_tile(tables: ClassTables, used: Ints, symbols: int, low: int, tile: Floats) -> None:
    """Copy four models' rows side by side, with the prior folded into the symbols."""
    width = tables.pool.shape[1]
    for row in range(len(used)):
        for m in range(0, width, LANES):
            chances = _four_models(tables, at(used, row), low, m)
            if row < symbols:
                chances = _products(chances, _four_models(tables, PRIOR, low, m))
            for k in range(LANES):
                store(tile, (row * width + m + k) * LANES, chances[k])


@inline
def _tile_chances(tile: Floats, tile_rows: Ints, start: int, length: int, width: int) -> object:
    """The probability of one episode in the tile's four models, eight contexts at a time."""
    chances, half = splat(0.0), LANES * LANES
    for m in range(0, width * LANES, 2 * half):
        offset = at(tile_rows, start) * width * LANES + m
        other = half if m + half < width * LANES else 0  # four last contexts are done twice
        front, back = _four_contexts(tile, offset), _four_contexts(tile, offset + other)
        for position in range(start + 1, start + length):
            offset = at(tile_rows, position) * width * LANES + m
            front = _products(front, _four_contexts(tile, offset))
            back = _products(back, _four_contexts(tile, offset + other))
        chances = chances + ((front[0] + front[1]) + (front[2] + front[3]))
        if other:
            chances = chances + ((back[0] + back[1]) + (back[2] + back[3]))
    return chances


@inline
def _four_contexts(tile: Floats, offset: int) -> tuple:
    a, b = load(tile, offset), load(tile, offset + LANES)
    return a, b, load(tile, offset + 2 * LANES), load(tile, offset + 3 * LANES)


@inline
def _products(left: tuple, right: tuple) -> tuple:
    return left[0] * right[0], left[1] * right[1], left[2] * right[2], left[3] * right[3]


@kernel
def _add_log_likelihoods(
    tables: ClassTables,
    paths: Ints,
    counts: Longs,
    used: Ints,
    symbols: int,
    tile_rows: Ints,
    tile: Floats,
    lanes: Floats,
    low: int,
    high: int,
    out: Floats,
) -> None:
    """Add to out[low:high], four models at a time, so that their rows stay in the cache.

    `used` lists the factors in `paths`, its `symbols` symbols first; `tile_rows` is `paths` as
    positions in that list. Episodes are multiplied up, with one logarithm before each underflow.
    """
    width, length = tables.pool.shape[1], paths.shape[1]
    for model in range(low, high, LANES):
        _fill_tile(tables, used, symbols, model, tile)
        running = splat(1.0)
        for i in range(len(paths)):
            if width == 8:  # a constant width turns every offset into a shift
                chances = _tile_chances(tile, tile_rows, i * length, length, 8)
            else:
                chances = _tile_chances(tile, tile_rows, i * length, length, width)
            if counts[i] == 1 and smallest(running * chances) > TINY * TINY:
                running = running * chances
            elif counts[i] == 1 and smallest(chances) > TINY:
                store(lanes, 0, running)
                running = chances
                for lane in range(min(LANES, high - model)):
                    out[model + lane] += math.log(lanes[lane])
            elif counts[i]:
                store(lanes, 0, running)
                store(lanes, LANES, chances)
                running = splat(1.0)
                for lane in range(min(LANES, high - model)):
                    if out[model + lane] == -math.inf:
                        continue
                    if lanes[LANES + lane] > TINY:
                        logarithm = math.log(lanes[LANES + lane])
                    else:
                        logarithm = careful_log_probability(tables, paths[i], length, model + lane)
                    out[model + lane] += math.log(lanes[lane]) + counts[i] * logarithm
        store(lanes, 0, running)
        for lane in range(min(LANES, high - model)):
            out[model + lane] += math.log(lanes[lane])


def log_likelihood(models: LMDP | Iterable[LMDP], episodes: Episodes) -> Floats:
    """(len(models),): Σ counts · log P(ι, τ), without the policy's factor; -inf if impossible."""
    models = as_class(models)
    layout, tables, width = models.layout, models.tables, models.tables.pool.shape[1]
    paths = paths_of(episodes, layout)
    seen = np.zeros(len(layout.target), np.bool_)
    seen[paths.ravel()] = True
    symbols = np.flatnonzero(seen[symbol_factors(layout)]) + symbol_factors(layout).start
    seen[symbols] = False
    used = np.concatenate([symbols, np.flatnonzero(seen)]).astype(np.int32)
    position = np.zeros(len(seen), np.int32)
    position[used] = np.arange(len(used))
    tile_rows, tile = position.take(paths), aligned(len(used) * width * LANES)
    out, lanes = np.zeros(len(models)), np.empty(2 * LANES)
    chunk = LANES * max(_PRODUCTS_PER_CALL // (LANES * width * (paths.size + 1)), 1)
    for low in range(0, len(models), chunk):
        breathe()
        _add_log_likelihoods(
            tables, paths, episodes.counts, used, len(symbols), tile_rows, tile, lanes,
            low, min(low + chunk, len(models)), out,
        )  # fmt: skip
    return out
