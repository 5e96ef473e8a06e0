"""An index of a class: which factors tell its models apart, and which models share each one."""

import threading
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..kernels.jit import Flags, Ints
from ..kernels.tables import CERTAIN, FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, ClassTables, Layout
from ..model.layout import factor_cells, start_factors, step_factors
from ..model.model_class import ModelClass
from .ratios import LARGE_CLASS, MOST_VARIANTS, ClassIndex, RatioCache, new_ratio_cache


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
    def ratios(self) -> RatioCache:
        """This thread's cache of likelihood ratios, which all its runs on the class share."""
        if not hasattr(self._local, "ratios"):
            self._local.ratios = new_ratio_cache(self.models, self.horizon)
        return self._local.ratios


def indexed(models: ModelClass) -> IndexedClass:
    return models.derived.get("index", lambda: _index_class(models.layout, models.tables))


def _index_class(layout: Layout, tables: ClassTables) -> IndexedClass:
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
    """A factor matters only in the contexts that can reach its state in some model."""
    pool, base, column, _ = tables
    factors, origins = range(len(layout.target)), _origins(layout)
    variants = [pool[base[factor] : base[factor] + counts[column[factor]]] for factor in factors]
    possible = np.array([vectors.any(axis=0) for vectors in variants])
    steps = step_factors(layout)
    reaching = possible[start_factors(layout)] & possible[PRIOR]
    for _ in range(min(layout.horizon, layout.states)):
        known = reaching.sum()
        np.logical_or.at(reaching, layout.target[steps], reaching[origins] & possible[steps])
        if reaching.sum() == known:
            break
    canonical = np.array(factors, np.int32)
    seen: dict[tuple[int, bytes, bytes], int] = {}
    for factor in factors[FIRST_SYMBOL:]:
        live = possible[PRIOR] if factor < steps.start else reaching[origins[factor - steps.start]]
        vectors = variants[factor][:, live]
        if vectors.size and 0 < vectors.min() == vectors.max():
            canonical[factor] = CERTAIN
        else:
            key = (column[factor], live.tobytes(), vectors.tobytes())
            canonical[factor] = seen.setdefault(key, factor)
    return canonical


def _origins(layout: Layout) -> Ints:
    """The state that each step's factor starts from."""
    return (factor_cells(layout)[step_factors(layout)] - FIRST_STEP_CELL) // layout.actions


def _silent_states(layout: Layout, canonical: Ints) -> Flags:
    steps, origins = step_factors(layout), _origins(layout)
    silent, telling = np.ones(layout.states, np.bool_), canonical[steps] != CERTAIN
    while silent[origins[telling]].any():
        silent[origins[telling]] = False
        telling = ~silent[layout.target[steps]]
    return silent
