"""An index of a class: which factors tell its models apart, and which models share each one.

A *factor* is one result of an episode's draw, such as a step's (o, s'). Its *variants* are the
vectors over contexts that it has in the class. Its *column* lists the variant of each model.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, Words
from ..kernels.tables import CERTAIN, FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, ClassTables, Layout
from ..model.layout import factor_cells, start_factors, step_factors
from ..model.model_class import ModelClass
from .ratios import LARGE_CLASS, ClassIndex, RatioCache, new_ratio_cache

_MOST_VARIANTS = 8  # columns with more have no bit sets
_RARE, _MOST_LONERS = 0.01, 16  # a *loner* has a variant that at most this share of models has


@dataclass
class IndexedClass:
    index: ClassIndex
    silent: Flags  # states from which on no episode tells one model from another
    tables: ClassTables
    horizon: int
    _local: threading.local = field(default_factory=threading.local)

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexedClass, (self.index, self.silent, self.tables, self.horizon)

    @property
    def ratios(self) -> RatioCache:
        """This thread's cache of likelihood ratios, which all its runs on the class share."""
        if not hasattr(self._local, "ratios"):
            self._local.ratios = new_ratio_cache(self.tables, self.horizon)
        return self._local.ratios


def indexed(models: ModelClass) -> IndexedClass:
    return models.derived.get("index", lambda: _index_class(models.layout, models.tables))


def _index_class(layout: Layout, tables: ClassTables) -> IndexedClass:
    counts = tables.variants.max(axis=1) + 1  # how many variants each column has
    canonical = _canonical_factors(layout, tables, counts)
    index = ClassIndex(canonical, counts, *_bit_sets(tables.variants, counts))
    return IndexedClass(index, _silent_states(layout, canonical), tables, layout.horizon)


def _bit_sets(variants: Ints, counts: Ints) -> tuple[Ints, Words, Words, Ints, Floats, Ints]:
    """ClassIndex from `first_mask` on. A *mask* is the bit set of one variant's models, but loners.

    In order: each column's first mask; the masks; for each mask, a bit set of its words that are
    not 0, its variant, and its share of the models; the loners.
    """
    models = variants.shape[1]
    usable = np.flatnonzero((counts <= _MOST_VARIANTS) & (models >= LARGE_CLASS))
    lonely = np.zeros(models, np.bool_)
    for own in (variants[column] for column in usable):
        with_these = lonely | (np.bincount(own) <= min(_RARE * models, _MOST_LONERS))[own]
        lonely = with_these if with_these.sum() <= _MOST_LONERS else lonely
    sizes = {column: np.bincount(variants[column][~lonely]) for column in usable}
    pairs = [(column, one) for column in usable for one in np.flatnonzero(sizes[column])]
    masks = _packed(((variants[column] == one) & ~lonely for column, one in pairs), models)
    columns, kept = np.array(pairs, np.int32).reshape(-1, 2).T
    return (
        np.searchsorted(columns, np.arange(len(variants) + 1)).astype(np.int32),
        masks,
        _packed(masks != 0, masks.shape[1]),
        kept.copy(),
        np.array([sizes[column][variant] / models for column, variant in pairs], float),
        np.flatnonzero(lonely).astype(np.int32),
    )


def _packed(rows: Iterable[Flags], length: int) -> Words:
    words = -(-length // 64)
    bits = (np.packbits(row, bitorder="little").tobytes().ljust(8 * words, b"\0") for row in rows)
    return np.frombuffer(bytearray().join(bits), np.uint64).reshape(-1, words)


def _canonical_factors(layout: Layout, tables: ClassTables, counts: Ints) -> Ints:
    """For each factor, the first one that gives the same evidence, or CERTAIN if it gives none.

    A factor matters only in the `live` contexts, which can reach its state in some model. It gives
    none if it is one positive number in all of those and all models, as that cancels in any ratio.
    """
    pool, base, column, _ = tables  # a factor's variants lie in `pool`, from its `base` on
    factors, origins = range(len(layout.target)), _origins(layout)
    variants = [pool[base[factor] : base[factor] + counts[column[factor]]] for factor in factors]
    possible = np.array([vectors.any(axis=0) for vectors in variants])
    steps = step_factors(layout)
    reaching = possible[start_factors(layout)] & possible[PRIOR]  # (states, contexts)
    for _ in range(min(layout.horizon, layout.states)):
        known = reaching.sum()
        np.logical_or.at(reaching, layout.target[steps], reaching[origins] & possible[steps])
        if reaching.sum() == known:
            break
    canonical = np.array(factors, np.int32)
    seen: dict[tuple[int, bytes, bytes], int] = {}
    for factor in factors[FIRST_SYMBOL:]:  # the symbols, the starts, then the steps
        live = possible[PRIOR] if factor < steps.start else reaching[origins[factor - steps.start]]
        vectors = variants[factor][:, live]
        if vectors.size and 0 < vectors.min() == vectors.max():
            canonical[factor] = CERTAIN
        else:
            key = (column[factor], live.tobytes(), vectors.tobytes())
            canonical[factor] = seen.setdefault(key, factor)
    return canonical


def _origins(layout: Layout) -> Ints:
    """The state that each step's factor starts from. (s, a) is cell FIRST_STEP_CELL + s A + a."""
    return (factor_cells(layout)[step_factors(layout)] - FIRST_STEP_CELL) // layout.actions


def _silent_states(layout: Layout, canonical: Ints) -> Flags:
    """The states from which no factor that gives evidence can be reached."""
    steps, origins = step_factors(layout), _origins(layout)
    silent, telling = np.ones(layout.states, np.bool_), canonical[steps] != CERTAIN
    while silent[origins[telling]].any():
        silent[origins[telling]] = False
        telling = ~silent[layout.target[steps]]
    return silent
