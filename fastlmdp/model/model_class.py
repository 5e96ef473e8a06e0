"""A finite class Θ of models, on one layout (one numbering of outcomes). Equal rows are shared.

A model's *vectors* are rows over contexts: the chances of each outcome (*factor*), then the mean
rewards of each (s, a). Row r of model i is pool[base[r] + variants[column[r], i]]. variants[0] is
all zeros, so column[r] is 0 for the rows that every model shares.
"""

import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.tables import FIRST_STEP_CELL, ClassTables, Layout
from ..support.cache import Cache
from ..support.errors import InputError, TooLargeError
from . import layout as layouts
from .edits import with_common_payoffs
from .lmdp import LMDP, require_model, with_tables

MOST_MODELS = 1_100_000
_NUMBERS_AT_ONCE = 1 << 20
_Variation = tuple[int, Floats, Ints]  # a row, some vectors, and which of them each model has


def require_class_size(models: int, advice: str) -> None:
    if models > MOST_MODELS:
        size = f"{models:,}" if models < 10**15 else f"over 1e{len(str(models)) - 1}"
        raise TooLargeError(f"{size} models is past the limit of {MOST_MODELS:,}. {advice}")


class ModelClass(Sequence[LMDP]):
    """An immutable sequence of candidate models: the paper's Θ.

    Plans and likelihood tables are kept on it, so build it once for many runs.

    Parameters
    ----------
    models : iterable of LMDP
        With the same symbols, states, actions, observations and horizon. Their numbers of contexts
        may differ.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> len(fl.ModelClass(fl.random_family(contexts=count)[0] for count in (2, 3)))
    2
    """

    layout: Layout
    tables: ClassTables
    candidates: range  # the models that a sweep draws its truths from

    def __init__(self, models: Iterable[LMDP]) -> None:
        if isinstance(models, LMDP):
            raise InputError("ModelClass takes a list of models: write ModelClass([model])")
        members = list(models)
        if not members:
            raise InputError("a model class needs at least one model")
        require_class_size(len(members), "Use fewer.")
        for i, model in enumerate(members):
            require_model(model, f"models[{i}]")
        members = with_common_payoffs(members)  # renumbers observations known by what they pay
        for i, model in enumerate(members):
            layouts.require_same_sizes(f"models[{i}]", model.layout, "models[0]", members[0].layout)
        layout = layouts.union([model.layout for model in members])
        width = max(model.vectors.shape[1] for model in members)
        vectors = (layouts.embed(model.vectors, model.layout, layout, width) for model in members)
        shared = next(vectors)
        variations = _variations(shared, vectors, len(members))
        self._store(members, layout, _pack(shared, variations, len(members)))

    def _store(self, members: list[LMDP], layout: Layout, tables: ClassTables) -> None:
        self._members, self.layout, self.tables = members, layout, tables
        self.candidates = range(len(self))
        # Caches for other modules: `derived` about the whole class, the others about one model.
        self.derived = Cache(16)
        self.truths, self.graphs, self.single_plans = Cache(64), Cache(64), Cache(1024)

    def __len__(self) -> int:
        return self.tables.variants.shape[1]

    @overload
    def __getitem__(self, index: int) -> LMDP: ...
    @overload
    def __getitem__(self, index: slice) -> "ModelClass": ...
    def __getitem__(self, index: int | slice) -> "LMDP | ModelClass":
        if isinstance(index, slice):
            return ModelClass(self[i] for i in range(len(self))[index])
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"no model {index} in a class of {len(self)}")
        return self._members[index] if len(self._members) == len(self) else self.aligned(index)

    def __repr__(self) -> str:
        return f"ModelClass({len(self):,} models like {self._members[0]!r})"

    @cached_property
    def is_labelled_alike(self) -> bool:
        """Whether all its models have the same names, and the same reward for each observation."""
        first = self._members[0]._labels
        return all(
            own.names == first.names and np.array_equal(own.reward, first.reward)  # type: ignore[arg-type]
            for own in (model._labels for model in self._members)
        )

    def vectors_of(self, index: int) -> Floats:
        return vectors_in(self.tables, index)

    def index_of(self, vectors: Floats) -> int:
        """The first model with these vectors, or -1."""
        (pool, base, column, variants), alike = self.tables, np.arange(len(self))
        if (pool[base] != vectors)[column == 0].any():
            return -1
        for row in np.flatnonzero(column):
            alike = alike[
                (pool[base[row] + variants[column[row], alike]] == vectors[row]).all(axis=1)
            ]
        return int(alike[0]) if len(alike) else -1

    def aligned(self, index: int) -> LMDP:
        """Model `index` on the class's layout."""
        like = self._members[index % len(self._members)]  # a spliced class keeps only one member
        return with_tables(like, self.layout, self.vectors_of(index))


def vectors_in(tables: ClassTables, index: int) -> Floats:
    pool, base, column, variants = tables
    return pool.take(base + variants[:, index].take(column), axis=0)


def as_class(models: LMDP | Iterable[LMDP]) -> ModelClass:
    if isinstance(models, ModelClass):
        return models
    return ModelClass([models] if isinstance(models, LMDP) else models)


def spliced(templates: Sequence[LMDP], choices: Mapping[tuple[int, int], Ints]) -> ModelClass:
    """The class whose model i takes its dynamics at (s, a) from templates[choices[s, a][i]].

    Everything else comes from the first template. No model is built on the way.
    """
    small = ModelClass(templates)
    layout, size = small.layout, len(next(iter(choices.values())))
    stacked = np.stack([small.vectors_of(i) for i in range(len(small))], axis=1)

    def variations() -> Iterable[_Variation]:
        for (state, action), choice in choices.items():
            pair = state * layout.actions + action
            factors = layouts.factors_of(layout, FIRST_STEP_CELL + pair)
            for row in [*range(factors.start, factors.stop), len(layout.target) + pair]:
                if small.tables.column[row]:
                    yield row, stacked[row], choice

    models = ModelClass.__new__(ModelClass)
    models._store([templates[0]], layout, _pack(stacked[:, 0], variations(), size))
    return models


def _variations(shared: Floats, others: Iterable[Floats], size: int) -> Iterable[_Variation]:
    """The rows in which some model differs from the first, whose vectors are `shared`."""
    changes, numbered = [], enumerate(others, start=1)
    while block := list(itertools.islice(numbered, 1 + _NUMBERS_AT_ONCE // shared.size)):
        stacked = np.array([own for _, own in block])
        places, changed = np.nonzero((stacked != shared).any(axis=2))
        changes.append((changed, block[0][0] + places, stacked[places, changed]))
    if not changes:
        return
    rows, owners, vectors = map(np.concatenate, zip(*changes, strict=True))
    order = np.argsort(rows, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(rows[order])) + 1):
        if len(part):
            row, choice = int(rows[part[0]]), np.zeros(size, np.int32)
            choice[owners[part]] = np.arange(1, len(part) + 1)
            yield row, np.concatenate([shared[row : row + 1], vectors[part]]), choice


def _pack(shared: Floats, variations: Iterable[_Variation], size: int) -> ClassTables:
    """The tables of `size` models whose rows are `shared`, except for the `variations`."""
    pool, end = [shared], len(shared)
    base, column = np.arange(end, dtype=np.int32), np.zeros(end, np.int32)
    columns = {np.zeros(size, np.int32).tobytes(): 0}
    last_choice, numbered = None, dict[bytes, int]()
    for row, vectors, choice in variations:
        if choice is not last_choice:  # the rows of one step come in turn, and share their choice
            chosen, first = np.unique(choice, return_index=True)
            last_choice, chosen, numbered = choice, chosen[np.argsort(first)], {}
        as_bytes = vectors[chosen].view(f"V{vectors[0].nbytes}").ravel()
        # Numbered in order of appearance, so rows that split the class alike share a column.
        _, first, kinds = np.unique(as_bytes, return_index=True, return_inverse=True)
        variant_of = np.zeros(len(vectors), np.int32)
        variant_of[chosen] = np.argsort(np.argsort(first))[kinds]
        if (key := variant_of.tobytes()) not in numbered:
            numbered[key] = columns.setdefault(variant_of[choice].tobytes(), len(columns))
        base[row], column[row] = end, numbered[key]
        pool.append(vectors[chosen[np.sort(first)]])
        end += len(first)
    variants = np.stack([np.frombuffer(key, np.int32) for key in columns])
    return ClassTables(np.concatenate(pool), base, column, variants)
