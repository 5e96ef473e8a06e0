"""What the learners' kernels need to know of a class to treat alike what it cannot tell apart."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..kernels.jit import Flags, Ints
from ..kernels.rows import LARGE_CLASS, MOST_VARIANTS, ClassIndex, RowCache, new_row_cache
from ..kernels.tables import CERTAIN, FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, ClassTables, Layout
from .layout import factor_cells, step_factors


@dataclass
class IndexedClass:
    index: ClassIndex
    silent: Flags  # states from which on no episode tells one model from another
    models: int
    horizon: int
    _local: threading.local = field(default_factory=threading.local)

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexedClass, (self.index, self.silent, self.models, self.horizon)

    @property
    def rows(self) -> RowCache:
        """This thread's cache of likelihood rows, which all its runs on the class share."""
        if not hasattr(self._local, "rows"):
            self._local.rows = new_row_cache(self.models, self.horizon)
        return self._local.rows


def index_class(layout: Layout, tables: ClassTables) -> IndexedClass:
    counts = tables.variants.max(axis=1) + 1
    canonical = _canonical_factors(layout, tables, counts)
    models = tables.variants.shape[1]
    masked = np.where((counts <= MOST_VARIANTS) & (models >= LARGE_CLASS), counts, 0)
    masked[0] = 1
    masks = np.zeros((masked.sum(), -(-models // 64) * 8), np.uint8)
    first_mask = np.concatenate([[0], np.cumsum(masked)]).astype(np.int32)
    for column, variants in enumerate(tables.variants):
        bits = np.packbits(
            variants == np.arange(masked[column])[:, None], axis=1, bitorder="little"
        )
        masks[first_mask[column] : first_mask[column + 1], : bits.shape[1]] = bits
    index = ClassIndex(canonical, first_mask, masks.view(np.uint64))
    return IndexedClass(index, _silent_states(layout, canonical), models, layout.horizon)


def _canonical_factors(layout: Layout, tables: ClassTables, counts: Ints) -> Ints:
    pool, base, column, _ = tables

    def variants_of(factor: int) -> np.ndarray:
        return pool[base[factor] : base[factor] + counts[column[factor]]]

    live = variants_of(PRIOR).any(axis=0)
    canonical = np.arange(len(layout.target), dtype=np.int32)
    seen: dict[tuple[int, bytes], int] = {}
    for factor in range(FIRST_SYMBOL, len(canonical)):
        vectors = variants_of(factor)[:, live]
        if 0 < vectors.min() == vectors.max():
            canonical[factor] = CERTAIN
        else:
            canonical[factor] = seen.setdefault((column[factor], vectors.tobytes()), factor)
    return canonical


def _silent_states(layout: Layout, canonical: Ints) -> Flags:
    steps = step_factors(layout)
    origins = (factor_cells(layout)[steps] - FIRST_STEP_CELL) // layout.actions
    silent, telling = np.ones(layout.states, np.bool_), canonical[steps] != CERTAIN
    while silent[origins[telling]].any():
        silent[origins[telling]] = False
        telling = ~silent[layout.target[steps]]
    return silent
