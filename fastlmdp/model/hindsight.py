"""Contexts for episodes that have been drawn without them.

Each is drawn from its posterior given the whole episode, which gives the pair its true law.
A *path* is an episode as *factors*: rows of `vectors`, which hold their chance in each context.
`split(rng, n, a, b)` draws how many of n fall on mass a and not b.
"""

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, Words, inline, kernel
from ..kernels.random import split
from ..kernels.simd import multiply, scale
from ..kernels.tables import PRIOR
from .episodes import Episodes
from .layout import require_room
from .lmdp import LMDP
from .paths import episodes_of, paths_of

# Rows of `weights`: each context's posterior, and that of all the contexts after it.
_OWN, _LATER = 0, 1


def with_contexts(model: LMDP, episodes: Episodes, rng: Words) -> Episodes:
    """A row becomes one row for each context that its episodes had."""
    paths, room = paths_of(episodes, model.layout), episodes.counts.clip(0, model.contexts).sum()
    require_room("The episodes with their contexts", room * paths.shape[1], "Shorten the rounds.")
    owners, contexts = np.empty((2, room), np.int32)
    counts, weights = np.empty(room, np.int64), np.empty((2, model.vectors.shape[1]))
    rows = _split_all(model.vectors, paths, episodes.counts, weights, rng, owners, contexts, counts)
    return episodes_of(model, paths[owners[:rows]], counts[:rows], contexts[:rows])


@kernel
def _split_all(
    vectors: Floats, paths: Ints, totals: Longs, weights: Floats, rng: Words, owners: Ints,
    contexts: Ints, counts: Longs,
) -> int:  # fmt: skip
    row = 0
    for i in range(len(paths)):
        end = split_by_context(vectors, paths[i], totals[i], weights, rng, contexts, counts, row)
        owners[row:end], row = i, end  # the path that each new row came from
    return row


@inline
def split_by_context(
    vectors: Floats, path: Ints, count: int, weights: Floats, rng: Words, contexts: Ints,
    counts: Longs, row: int,
) -> int:  # fmt: skip
    """Share `count` equal episodes among their contexts, from `row` on. Gives the next free row."""
    scale(weights, _OWN, vectors, PRIOR, 1.0)  # weights[_OWN] = 1.0 * vectors[PRIOR]
    for factor in path:  # Bayes' rule: `multiply` works in place, and gives the new sum
        scale(
            weights,
            _OWN,
            weights,
            _OWN,
            1.0 / multiply(weights, _OWN, weights, _OWN, vectors, factor),
        )
    after = 0.0
    for context in range(weights.shape[1] - 1, -1, -1):
        weights[_LATER, context] = after
        after += weights[_OWN, context]
    left = count
    for context in range(weights.shape[1]):
        own = split(rng, left, weights[_OWN, context], weights[_LATER, context]) if left else 0
        if own:
            contexts[row], counts[row] = context, own
            row, left = row + 1, left - own
    return row
