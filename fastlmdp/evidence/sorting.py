"""Models sorted into *rows* by the chance that they give one history, jointly with each context.

A history's chance is a product of *factors*, one vector over contexts for each of its draws. Most
factors have few *variants* (distinct vectors) in the class. So one history has far fewer distinct
chances than the class has models, and each is computed once.
"""

from ..kernels.jit import Floats, Ints, apart, inline
from ..kernels.simd import at, multiply, put
from ..kernels.tables import ClassTables, pool_row

_MOST_COMPARED = 32  # rows; with more, few would be equal


@apart
def split_rows(
    tables: ClassTables, factor: int, variants: int, models: Ints, row_of: Ints, rows: Floats,
    new_row_of: Ints, new_rows: Floats, examples: Ints, bins: Ints,
) -> int:  # fmt: skip
    """Extend the history by a factor that has so many `variants`. Gives the number of new rows.

    models[i] goes from rows[row_of[i]] to new_rows[new_row_of[i]], and `examples` gets one model of
    each new row. `bins` notes the new row of each pair of an old row and a variant, if they fit.
    """
    has_bins, size = len(rows) * variants <= len(bins), 0
    bins[: len(rows) * variants if has_bins else 0] = -1
    for i in range(len(models)):
        was, place = at(row_of, i), pool_row(tables, factor, at(models, i))
        # `place` is the model's vector in the pool, where a factor's variants begin at its `base`.
        key = was * variants + place - at(tables.base, factor) if has_bins else 0
        if not has_bins or at(bins, key) < 0:
            multiply(new_rows, size, rows, was, tables.pool, place)
            bins[key] = _first_equal(new_rows, size)
            if bins[key] == size:
                examples[size], size = models[i], size + 1
        put(new_row_of, i, at(bins, key))
    return size


@inline
def _first_equal(rows: Floats, last: int) -> int:
    """The first row that equals rows[last], among the first `_MOST_COMPARED`, or else `last`."""
    for row in range(min(last, _MOST_COMPARED)):
        m = 0
        while m < rows.shape[1] and rows[row, m] == rows[last, m]:
            m += 1
        if m == rows.shape[1]:
            return row
    return last
