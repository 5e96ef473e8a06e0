"""Beliefs over contexts, step by step along episodes.
A *path* is an episode as H + 2 *factors* (its symbol, start and steps). Row f of `vectors` is f's
chance in each context, padded to a multiple of LANES = 4 (WIDE = 8). Row CERTAIN is all ones.
`at`, `load` (LANES numbers), `load_wide` (WIDE numbers) and `store` take flat offsets."""

import math

import numpy as np

from ..kernels.jit import Floats, Ints, kernel
from ..kernels.simd import (
    LANES,
    WIDE,
    aligned,
    at,
    load,
    load_wide,
    splat,
    splat_wide,
    store,
    total,
)
from ..kernels.tables import CERTAIN, PRIOR
from .episodes import Episodes
from .layout import require_room
from .lmdp import LMDP, require_model
from .paths import matched_to, paths_of

_SMALLEST_SAFE = -290  # log10 of the least product that keeps all its digits


def beliefs(model: LMDP, episodes: Episodes, *, informed: bool) -> Floats:
    """The posterior over contexts at each state of each episode.

    Parameters
    ----------
    model : LMDP
    episodes : Episodes
    informed : bool
        Whether the symbol counts as evidence.

    Returns
    -------
    (n, H + 1, M) array
        It is all zeros from the step at which an episode is impossible. Past the end of a cut
        episode it stays as it was.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.random_family(contexts=2, symbols=2, horizon=1, strength=1)[0]
    >>> episode = fl.Episodes([1], [[0, 0]], [[0]], [[0]])
    >>> fl.beliefs(model, episode, informed=True)[0, 0].round(6)
    array([0., 1.])
    """
    require_model(model)
    paths = paths_of(matched_to(model, episodes), model.layout)
    shape = (len(paths), paths.shape[1] - 1, model.vectors.shape[1])
    require_room("The beliefs", np.prod(shape, dtype=float), "Pass fewer episodes at a time.")
    out, factors = aligned(*shape), model.vectors[: len(model.layout.target)]
    least = np.min(factors, where=factors > 0, initial=1.0)
    if (paths.shape[1] + 1) * np.log10(least) > _SMALLEST_SAFE:
        (_filter_narrow if shape[2] == WIDE else _filter_beliefs)(
            factors, paths, bool(informed), out
        )
    else:
        with np.errstate(divide="ignore"):
            _filter_log_beliefs(np.log(factors), paths, bool(informed), out)
    return np.ascontiguousarray(out[:, : episodes.states.shape[1], : model.contexts])


@kernel
def _filter_narrow(vectors: Floats, paths: Ints, informed: bool, out: Floats) -> None:
    """As `_filter_beliefs`, for a width of exactly WIDE, where a belief can stay in a register."""
    steps, prior = out.shape[1], load_wide(vectors, PRIOR * WIDE)
    for i in range(len(paths)):
        first = i * (steps + 1)
        weights = prior * load_wide(vectors, (at(paths, first) if informed else CERTAIN) * WIDE)
        for t in range(steps):
            weights = weights * load_wide(vectors, at(paths, first + t + 1) * WIDE)
            store(
                out, (i * steps + t) * WIDE, weights * splat_wide(1.0 / max(total(weights), 1e-300))
            )


@kernel
def _filter_beliefs(vectors: Floats, paths: Ints, informed: bool, out: Floats) -> None:
    """Fill out (n, H + 1, width), for a model whose products cannot underflow."""
    steps, width = out.shape[1], out.shape[2]
    for i in range(len(paths)):
        first, offset = i * (steps + 1), i * steps * width
        symbol = at(paths, first) if informed else CERTAIN
        for m in range(0, width - LANES, WIDE):
            wide = load_wide(vectors, PRIOR * width + m) * load_wide(vectors, symbol * width + m)
            for t in range(steps):
                wide = wide * load_wide(vectors, at(paths, first + t + 1) * width + m)
                store(out, offset + t * width + m, wide)
        if width % WIDE:
            m = width - LANES
            weight = load(vectors, PRIOR * width + m) * load(vectors, symbol * width + m)
            for t in range(steps):
                weight = weight * load(vectors, at(paths, first + t + 1) * width + m)
                store(out, offset + t * width + m, weight)
        for row in range(offset, offset + steps * width, width):
            sums, last = splat_wide(0.0), row + width - LANES
            for place in range(row, last, WIDE):
                sums = sums + load_wide(out, place)
            mass = total(sums) + (total(load(out, last)) if width % WIDE else 0.0)
            inverse = 1.0 / mass if mass > 0.0 else 0.0
            for place in range(row, last, WIDE):
                store(out, place, load_wide(out, place) * splat_wide(inverse))
            if width % WIDE:
                store(out, last, load(out, last) * splat(inverse))


@kernel
def _filter_log_beliefs(logs: Floats, paths: Ints, informed: bool, out: Floats) -> None:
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
