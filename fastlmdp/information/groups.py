"""Models that agree on all that a policy can reach form a *group*, and are computed once.

The *variants* of a row of the model tables, such as one outcome of a step, are its distinct vectors
in the class. Its *column* lists the variant of each model. A policy is a `root` of an automaton.
Node n is at tape[first[n]]: a *cell* (a draw, negative for a random action), then its next nodes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..evidence.posterior import Posterior
from ..kernels.jit import Flags, Floats, Ints, Longs, inline, kernel
from ..kernels.simd import at, put
from ..kernels.tables import (
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    Automaton,
    ClassTables,
    Layout,
    reward_row,
)
from ..model.model_class import ModelClass

_BLOCK = 2048  # models, whose keys stay in the cache while the columns go by
_TURNS = 4  # sums for each group, used in turn so that an addition need not wait for the last


class Groups(NamedTuple):
    """The likeliest model is group 0, and alone in it. Groups with no weight are left out."""

    models: Ints  # one of each group
    weights: Floats  # each group's posterior weight


class Grouper:
    """Groups a class for the policies of one automaton, and keeps the room to do so."""

    def __init__(self, models: ModelClass, automaton: Automaton) -> None:
        self._layout, self._tables, self._automaton = models.layout, models.tables, automaton
        self._variants, self.counts = _narrow(models)  # counts: of each column's variants
        self._seen = np.zeros(len(automaton.first), np.bool_)
        self._queue = np.empty(len(automaton.first), np.int32)
        room = max(len(models), 256)
        self._keys, self._bins = np.empty(room, np.int32), np.empty(4 * room, np.int32)
        self._sums = np.empty(_TURNS * room)
        self._posterior: Posterior | None = None
        self._known: dict[bytes, Groups] = {}  # under that posterior, by the columns in use

    def columns_of(self, root: int) -> Longs:
        """The columns of the class's tables on which the policy's episodes and rewards depend."""
        used = np.zeros(len(self.counts), np.bool_)
        _mark_columns(
            self._layout, self._tables, self._automaton, root, self._seen, self._queue, used
        )
        return np.flatnonzero(used)

    def groups(self, root: int, posterior: Posterior) -> Groups:
        columns = self.columns_of(root)
        if posterior is not self._posterior:
            self._posterior, self._known = posterior, {}
        if (key := columns.tobytes()) not in self._known:
            self._known[key] = self._by_columns(columns, posterior)
        return self._known[key]

    def _by_columns(self, columns: Longs, posterior: Posterior) -> Groups:
        """The leader has 0 in `posterior.weights`, so its `lead` is counted only in group 0."""
        variants, weights, few = self._variants, posterior.weights, posterior.few
        counts = self.counts[columns]
        if few is not None:  # only these models have weight, so only they are grouped
            variants, weights = variants[columns[:, None], few], weights[few]
            columns = np.arange(len(columns))
        keys, bins, sums = self._keys[: len(weights)], self._bins, self._sums
        count = _group(variants, columns, counts, weights, keys, bins, sums)
        models = bins[:count] if few is None else few[bins[:count]]
        return Groups(
            np.concatenate([[posterior.leader], models]).astype(np.int32),
            np.concatenate([[posterior.lead], sums[:count]]),
        )


def grouped(models: ModelClass, columns: Longs) -> tuple[Longs, Longs]:
    """One model of each group that agrees on these columns, and each model's group.

    With very many variants, models that agree may be left in different groups.
    """
    variants, counts = _narrow(models)
    keys, bins = np.empty(len(models), np.int32), np.empty(4 * max(len(models), 256), np.int32)
    _fill_keys(variants, columns, counts[columns], keys, bins)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _narrow(models: ModelClass) -> tuple[Any, Longs]:
    """The variants as bytes, if they fit, and how many each column has."""

    def build() -> tuple[Any, Longs]:
        variants = models.tables.variants
        counts = variants.max(axis=1).astype(np.int64) + 1
        return variants.astype(np.uint8) if counts.max() <= 256 else variants, counts

    return models.derived.get("narrow", build)


@kernel
def _mark_columns(
    layout: Layout, tables: ClassTables, policy: Automaton, root: int,
    seen: Flags, queue: Ints, used: Flags,
) -> None:  # fmt: skip
    """Mark in `used` the columns that `root` can reach. `seen` is all False before and after."""
    for factor in range(PRIOR, FIRST_SYMBOL + layout.symbols):
        used[tables.column[factor]] = True
    queue[0], seen[root], done, end = root, True, 0, 1
    while done < end:
        record = policy.first[queue[done]]
        cell, done = policy.tape[record], done + 1
        if cell >= FIRST_STEP_CELL:
            used[tables.column[reward_row(layout, cell)]] = True
        for slot in range(
            layout.first[cell + 1] - layout.first[cell] if cell >= 0 else layout.actions
        ):
            if cell >= 0:
                used[tables.column[layout.first[cell] + slot]] = True
            child = policy.tape[record + 1 + slot]
            if not seen[child]:
                queue[end], seen[child], end = child, True, end + 1
    for i in range(end):
        seen[queue[i]] = False
    used[0] = False  # all models agree in column 0


@inline
def _renumber(keys: Ints, bins: Ints, size: int) -> int:
    """Replace the keys, all below `size`, by 0, 1, … in order of appearance. Gives how many."""
    bins[:size], distinct = -1, 0
    for i in range(len(keys)):
        if at(bins, at(keys, i)) < 0:
            bins[keys[i]], distinct = distinct, distinct + 1
        put(keys, i, at(bins, at(keys, i)))
    return distinct


@kernel
def _fill_keys(variants: Any, columns: Longs, counts: Longs, keys: Ints, bins: Ints) -> int:
    """A key has the variant in columns[j] as a digit of base counts[j]. Gives a bound on keys."""
    keys[:], size, done = 0, 1, 0
    while done < len(columns):
        end, room = done, min(4 * len(keys) + 1024, len(bins))
        while end < len(columns) and size * counts[end] <= room:
            size, end = size * counts[end], end + 1
        if end == done:  # the keys would outgrow `bins`, so each model gets a key of its own
            for i in range(len(keys)):
                keys[i] = i
            return len(keys)
        for low in range(0, len(keys), _BLOCK):
            for place in range(done, end):
                base, first = counts[place], columns[place] * len(keys)
                for i in range(low, min(low + _BLOCK, len(keys))):
                    put(keys, i, np.int32(at(keys, i) * base + at(variants, first + i)))
        if end < len(columns) or size > len(keys):
            size = _renumber(keys, bins, size)
        done = end
    return size


@kernel
def _group(
    variants: Any, columns: Longs, counts: Longs, weights: Floats, keys: Ints, bins: Ints,
    sums: Floats,
) -> int:  # fmt: skip
    """Gives how many groups have weight. `bins` begins with a model of each, `sums` its weight."""
    size, groups = _fill_keys(variants, columns, counts, keys, bins), 0
    sums[: _TURNS * size] = 0.0
    for i in range(len(keys)):
        key = at(keys, i)
        place = _TURNS * key + (i & (_TURNS - 1))
        put(bins, key, np.int32(i))
        put(sums, place, at(sums, place) + at(weights, i))
    for key in range(size):
        weight = 0.0
        for turn in range(_TURNS):
            weight += sums[_TURNS * key + turn]
        if weight > 0.0:
            bins[groups], sums[groups], groups = bins[key], weight, groups + 1
    return groups
