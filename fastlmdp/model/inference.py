"""What episodes say about the context, and about the model."""

from collections.abc import Iterable

import numpy as np

from ..interrupt import breathe
from ..kernels.filtering import filter_beliefs, filter_log_beliefs
from ..kernels.jit import Floats
from ..kernels.likelihood import add_log_likelihoods
from ..kernels.simd import LANES, aligned
from .episodes import Episodes, paths_of
from .layout import require_room, symbol_factors
from .lmdp import LMDP, require_model
from .model_class import as_class

_PRODUCTS_PER_CALL = 400_000_000
_SMALLEST_SAFE = -290  # log10 of the least product that keeps all its digits


def beliefs(model: LMDP, episodes: Episodes, *, informed: bool) -> Floats:
    """(n, H + 1, M): the posterior over contexts at each state, with or without the symbol.

    Beliefs are all zeros from the step at which an episode is impossible.
    """
    require_model(model)
    paths = paths_of(episodes, model.layout)
    shape = (len(paths), model.horizon + 1, model.vectors.shape[1])
    require_room("The beliefs", np.prod(shape, dtype=float), "Pass fewer episodes at a time.")
    out, factors = np.empty(shape), model.vectors[: len(model.layout.target)]
    least = np.min(factors, where=factors > 0, initial=1.0)
    if (model.horizon + 3) * np.log10(least) > _SMALLEST_SAFE:
        filter_beliefs(factors, paths, bool(informed), out)
    else:
        with np.errstate(divide="ignore"):
            filter_log_beliefs(np.log(factors), paths, bool(informed), out)
    return np.ascontiguousarray(out[..., : model.contexts])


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
        add_log_likelihoods(
            tables, paths, episodes.counts, used, len(symbols), tile_rows, tile, lanes,
            low, min(low + chunk, len(models)), out,
        )  # fmt: skip
    return out
