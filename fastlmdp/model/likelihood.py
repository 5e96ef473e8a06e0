"""Log-likelihoods of episodes under every model of a class (eq. 6, without the policy's factor)."""

import math
from collections.abc import Iterable

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Longs, inline, kernel
from ..kernels.simd import (
    LANES,
    WIDE,
    aligned,
    at,
    fma,
    load,
    load_wide,
    smallest,
    splat,
    splat_wide,
    store,
    total,
    transposed,
)
from ..kernels.tables import PRIOR, ClassTables, pool_row
from .episodes import Episodes, paths_of
from .layout import symbol_factors
from .lmdp import LMDP
from .model_class import as_class

TINY = 1e-150  # the product of two numbers above this does not underflow
_EPISODES_AT_ONCE = 1024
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
    a = load(pool, pool_row(tables, factor, min(low, last)) * width + m)
    b = load(pool, pool_row(tables, factor, min(low + 1, last)) * width + m)
    c = load(pool, pool_row(tables, factor, min(low + 2, last)) * width + m)
    d = load(pool, pool_row(tables, factor, min(low + 3, last)) * width + m)
    return transposed((a, b, c, d))


@inline
def _fill_tile(tables: ClassTables, used: Ints, symbols: int, low: int, tile: Floats) -> None:
    """Copy eight models' rows side by side, with the prior folded into the symbols."""
    for row in range(len(used)):
        for half in range(0, WIDE, LANES):
            for m in range(0, len(tile), LANES):
                chances = _four_models(tables, at(used, row), low + half, m)
                if row < symbols:
                    prior = _four_models(tables, PRIOR, low + half, m)
                    chances = (
                        chances[0] * prior[0], chances[1] * prior[1],
                        chances[2] * prior[2], chances[3] * prior[3],
                    )  # fmt: skip
                for k in range(LANES):
                    store(tile, ((m + k) * len(used) + row) * WIDE + half, chances[k])


@inline
def _add_context(rows: Floats, offsets: Ints, chances: Floats) -> None:
    """Add each episode's probability in one context. Its `rows` alone fit the nearest cache."""
    length = offsets.shape[1]
    for i in range(len(offsets)):
        first = i * length
        even, odd = load_wide(rows, at(offsets, first)), load_wide(rows, at(offsets, first + 1))
        position = first + 2
        while position + 1 < first + length:
            even = even * load_wide(rows, at(offsets, position))
            odd = odd * load_wide(rows, at(offsets, position + 1))
            position += 2
        if length & 1:
            even = even * load_wide(rows, at(offsets, position))
        store(chances, i * WIDE, fma(even, odd, load_wide(chances, i * WIDE)))


@inline
def _add_logs(
    tables: ClassTables, paths: Ints, counts: Longs, chances: Floats, lanes: Floats, model: int,
    out: Floats,
) -> None:  # fmt: skip
    """Episodes are multiplied up, with one logarithm before each underflow. Clears `chances`."""
    running, models = splat_wide(1.0), min(WIDE, len(out) - model)
    for i in range(len(paths) + 1):
        own, count = load_wide(chances, i * WIDE), at(counts, i) if i < len(paths) else -1
        store(chances, i * WIDE, splat_wide(0.0))
        if count == 1 and smallest(running * own) > TINY * TINY:
            running = running * own
        elif count:
            simple = count == 1 and smallest(own) > TINY
            store(lanes, 0, running)
            store(lanes, WIDE, own)
            running = own if simple else splat_wide(1.0)
            for lane in range(models):
                if lanes[lane] != 1.0:
                    out[model + lane] += math.log(lanes[lane])
                if simple or count < 0 or out[model + lane] == -math.inf:
                    continue
                if lanes[WIDE + lane] > TINY:
                    logarithm = math.log(lanes[WIDE + lane])
                else:
                    logarithm = careful_log_probability(
                        tables, paths[i], paths.shape[1], model + lane
                    )
                out[model + lane] += count * logarithm


@kernel
def _add_log_likelihoods(
    tables: ClassTables,
    paths: Ints,
    counts: Longs,
    used: Ints,
    symbols: int,
    offsets: Ints,
    tile: Floats,
    chances: Floats,
    lanes: Floats,
    low: int,
    high: int,
    out: Floats,
) -> None:
    """Add to out[low:high], eight models at a time.

    `used` lists the factors in `paths`, its `symbols` symbols first. `tile` is (contexts, used,
    WIDE), and `offsets` is `paths` as places in one context of it.
    """
    for model in range(low, high, WIDE):
        _fill_tile(tables, used, symbols, model, tile)
        for first in range(0, len(paths), _EPISODES_AT_ONCE):
            part = slice(first, first + _EPISODES_AT_ONCE)
            for context in range(len(tile)):
                _add_context(tile[context], offsets[part], chances)
            _add_logs(tables, paths[part], counts[part], chances, lanes, model, out)


def log_likelihood(models: LMDP | Iterable[LMDP], episodes: Episodes) -> Floats:
    """(len(models),): Σ counts · log P(ι, τ), without the policy's factor; -inf if impossible."""
    models = as_class(models)
    layout, tables, width = models.layout, models.tables, models.tables.pool.shape[1]
    paths = paths_of(episodes, layout)
    seen = np.bincount(paths.ravel(), minlength=len(layout.target)) > 0
    symbols = np.flatnonzero(seen[symbol_factors(layout)]) + symbol_factors(layout).start
    seen[symbols] = False
    used = np.concatenate([symbols, np.flatnonzero(seen)]).astype(np.int32)
    offset = np.zeros(len(seen), np.int32)
    offset[used] = WIDE * np.arange(len(used))
    offsets, tile = offset.take(paths), aligned(width, len(used), WIDE)
    out, lanes = np.zeros(len(models)), np.empty(2 * WIDE)
    chances = aligned(min(len(paths), _EPISODES_AT_ONCE) + 1, WIDE)
    chances[:] = 0.0
    chunk = WIDE * max(_PRODUCTS_PER_CALL // (WIDE * width * (paths.size + 1)), 1)
    for low in range(0, len(models), chunk):
        breathe()
        _add_log_likelihoods(
            tables, paths, episodes.counts, used, len(symbols), offsets, tile, chances, lanes,
            low, min(low + chunk, len(models)), out,
        )  # fmt: skip
    return out
