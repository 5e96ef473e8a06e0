"""Log-likelihoods of episodes under every model of a class (eq. 6, without the policy's factor).

A *path* is an episode as H + 2 *factors*: its symbol, start and steps. `pool_row` finds a factor's
chances by context in `pool`, so P(path) = Σ_m prior[m] · Π_f chance[f, m]. CERTAIN's are all ones.
A *tile* holds the chances of WIDE = 8 models side by side, so that they are multiplied at once.
`at`, `put`, `load` and `store` take flat offsets. `load` reads LANES = 4 numbers, `load_wide` 8.
"""

import math
from collections.abc import Iterable

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, inline, kernel
from ..kernels.simd import (
    LANES,
    WIDE,
    aligned,
    at,
    load,
    load_wide,
    put,
    smallest,
    splat,
    splat_wide,
    store,
    total,
    transposed,
)
from ..kernels.tables import CERTAIN, PRIOR, ClassTables, pool_row
from ..support.interrupt import breathe
from .episodes import Episodes
from .layout import require_room
from .lmdp import LMDP
from .model_class import ModelClass, as_class
from .paths import matched_to, paths_of, require_episodes

TINY = 1e-150  # the product of two numbers above this does not underflow
_EPISODES_AT_ONCE = 4096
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
    """log P(factors[:length]) in one model, without underflow: -inf only if it is impossible."""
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
def _four_rows(tables: ClassTables, factor: int, low: int) -> tuple[int, int, int, int]:
    """The flat offsets in the pool of a factor in models low to low + 3. The last model repeats."""
    width, last = tables.pool.shape[1], tables.variants.shape[1] - 1
    return (
        width * pool_row(tables, factor, min(low, last)),
        width * pool_row(tables, factor, min(low + 1, last)),
        width * pool_row(tables, factor, min(low + 2, last)),
        width * pool_row(tables, factor, min(low + 3, last)),
    )


@inline
def _fill_tile(tables: ClassTables, used: Ints, low: int, tile: Floats) -> None:
    """Set tile[m // 2, row, m % 2, k] to the product of used[row] in context m of model low + k."""
    pool = tables.pool
    for row in range(len(used)):
        for half in range(0, WIDE, LANES):
            a, b, c, d = _four_rows(tables, at(used, 2 * row), low + half)
            e, f, g, h = _four_rows(tables, at(used, 2 * row + 1), low + half)
            for m in range(0, pool.shape[1], LANES):
                chances = transposed((
                    load(pool, a + m) * load(pool, e + m), load(pool, b + m) * load(pool, f + m),
                    load(pool, c + m) * load(pool, g + m), load(pool, d + m) * load(pool, h + m),
                ))  # fmt: skip
                for k in range(LANES):
                    store(
                        tile,
                        (((m + k) // 2 * len(used) + row) * 2 + k % 2) * WIDE + half,
                        chances[k],
                    )


@inline
def _times(rows: Floats, offset: int, products: tuple) -> tuple:
    return products[0] * load_wide(rows, offset), products[1] * load_wide(rows, offset + WIDE)


@inline
def _add_two_contexts(rows: Floats, offsets: Ints, chances: Floats) -> None:
    """Add to chances[i] episode i's probability in the two contexts that the tile's `rows` hold."""
    length = offsets.shape[1]
    for i in range(len(offsets)):
        place, end = i * length + 2, (i + 1) * length
        both = (
            load_wide(rows, at(offsets, place - 2)),
            load_wide(rows, at(offsets, place - 2) + WIDE),
        )
        both = _times(rows, at(offsets, place - 1), both)
        while place + 4 <= end:
            both = _times(rows, at(offsets, place + 1), _times(rows, at(offsets, place), both))
            both = _times(rows, at(offsets, place + 3), _times(rows, at(offsets, place + 2), both))
            place += 4
        if (length - 2) & 2:
            both = _times(rows, at(offsets, place + 1), _times(rows, at(offsets, place), both))
        if length & 1:
            both = _times(rows, at(offsets, end - 1), both)
        store(chances, i * WIDE, (both[0] + both[1]) + load_wide(chances, i * WIDE))


@kernel
def _number_rows(paths: Ints, numbers: Ints, used: Ints, offsets: Ints) -> int:
    """List the rows of a tile, and give how many there are.

    A row is the product of two factors: a symbol and the prior, a first step and its start, or a
    later step and ones. `used` gets each row's two factors, and `offsets` each path's H + 1 rows,
    as flat places. `numbers`, all -1 at first, has each factor's row, and its row as a first step.
    """
    rows = 0
    for i in range(len(paths)):
        for position in range(offsets.shape[1]):
            factor = at(paths, i * paths.shape[1] + position + (position > 0))
            slot = 2 * factor + (position == 1)
            if at(numbers, slot) < 0:
                numbers[slot], used[rows, 0] = rows, factor
                used[rows, 1] = (
                    PRIOR if position == 0 else paths[i, 1] if position == 1 else CERTAIN
                )
                rows += 1
            put(offsets, i * offsets.shape[1] + position, np.int32(2 * WIDE * at(numbers, slot)))
    return rows


@inline
def _add_logs(
    tables: ClassTables, paths: Ints, counts: Longs, chances: Floats, lanes: Floats, model: int,
    out: Floats,
) -> None:  # fmt: skip
    """Add Σ_i counts[i] · log chances[i, k] to out[model + k], and clear `chances`.
    To save logarithms, episodes of count 1 are multiplied into `running` until it would underflow.
    A last turn, with count -1, adds what is left there. `lanes` is scratch space."""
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
    tables: ClassTables, paths: Ints, counts: Longs, used: Ints, offsets: Ints, tile: Floats,
    chances: Floats, lanes: Floats, low: int, high: int, out: Floats,
) -> None:  # fmt: skip
    """Add to out[low:high], eight models at a time.

    `tile` is (pairs of contexts, used, 2, WIDE), and `offsets` is `paths` as places in one pair.
    """
    for model in range(low, high, WIDE):
        _fill_tile(tables, used, model, tile)
        for first in range(0, len(paths), _EPISODES_AT_ONCE):
            part = slice(first, first + _EPISODES_AT_ONCE)
            for pair in range(len(tile)):
                _add_two_contexts(tile[pair], offsets[part], chances)
            _add_logs(tables, paths[part], counts[part], chances, lanes, model, out)


def log_likelihood(models: LMDP | Iterable[LMDP], episodes: Episodes, each: bool = False) -> Floats:
    """The log-likelihood of episodes under each model, without the policy's factor (eq. 6).

    Parameters
    ----------
    models : LMDP or sequence of LMDP
    episodes : Episodes
        A log is matched to each model by its names.
    each : bool
        Give that of one episode of each row, in place of their sum.

    Returns
    -------
    (models,) array, or (models, rows) with `each`
        Σ counts · log P(ι, τ), which is -inf if some episode is impossible.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> models = fl.random_family()
    >>> episodes = fl.sample(models[3], [[0, 1, 0]] * 3, 1000, seed=0)
    >>> int(fl.log_likelihood(models, episodes).argmax())
    3
    """
    require_episodes(episodes)
    if episodes._labels.is_log and not isinstance(models, LMDP | ModelClass):
        parts = [ModelClass([one]) for one in models] or [ModelClass([])]  # their sizes may differ
    elif episodes._labels.names is None:
        return _log_likelihood(as_class(models), episodes, each)
    else:
        whole = as_class(models)
        # `matched_to` renumbers episodes by one model's names, so only alike models share a part.
        parts = [whole] if whole.is_labelled_alike else [ModelClass([one]) for one in whole]
    return np.concatenate(
        [_log_likelihood(one, matched_to(one[0], episodes), each) for one in parts]
    )


@kernel
def _fill_each(tables: ClassTables, paths: Ints, model: int, out: Floats) -> None:
    for i in range(len(paths)):
        chance = path_probability(tables, paths[i], paths.shape[1], model)
        if chance > TINY:
            out[i] = math.log(chance)
        else:
            out[i] = careful_log_probability(tables, paths[i], paths.shape[1], model)


def _log_likelihood(models: ModelClass, episodes: Episodes, each: bool) -> Floats:
    layout, tables, width = models.layout, models.tables, models.tables.pool.shape[1]
    paths, counts = paths_of(episodes, layout), episodes.counts
    if each:
        require_room("The likelihoods", len(models) * len(paths), "Pass fewer episodes at a time.")
        table = np.empty((len(models), len(paths)))
        for model, row in enumerate(table):
            breathe()
            _fill_each(tables, paths, model, row)
        return table
    if episodes._lengths is not None:  # where there is no first step, the start takes its place
        stepless = episodes.lengths == 0
        paths[stepless, 1:3] = paths[stepless, 2:0:-1]
    numbers = np.full(2 * len(layout.target), -1, np.int32)
    used = np.empty((len(numbers), 2), np.int32)
    offsets = np.empty((len(paths), paths.shape[1] - 1), np.int32)
    used = used[: _number_rows(paths, numbers, used, offsets)]
    tile = aligned(width // 2, len(used), 2, WIDE)
    out, lanes = np.zeros(len(models)), np.empty(2 * WIDE)
    chances = aligned(min(len(paths), _EPISODES_AT_ONCE) + 1, WIDE)
    chances[:] = 0.0
    chunk = WIDE * max(_PRODUCTS_PER_CALL // (WIDE * width * (paths.size + 1)), 1)
    for low in range(0, len(models), chunk):
        breathe()
        _add_log_likelihoods(
            tables, paths, counts, used, offsets, tile, chances, lanes,
            low, min(low + chunk, len(models)), out,
        )  # fmt: skip
    return out
