"""What one trajectory says about each model: its log-likelihood *ratios*, cached.

A *factor* is one result of an episode's draw, such as a step's (o, s'). Its *variants* are the
vectors over contexts that it has in the class. Its *column* lists the variant of each model. A
trajectory's *key* is cache.key[:length], its factors that tell anything. Its ratios are an *entry*.

Three things keep large classes cheap. Factors that are equal in every model are keyed alike, and
those that scale all models alike are left out. Models with the same variant of every factor form a
group, whose likelihood is computed once, from the variants alone. Ratios are taken to the value
that most models share, so only the other groups' members are looked up, in bit sets, and listed.

A long trajectory can have as many groups as there are models. Those are then sorted into rows
(sorting.py), at the cost of one quick pass over the class for each factor.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, Words, apart, inline, scalars
from ..kernels.keys import KeyTable, clear, has_room, intern, key_table
from ..kernels.random import scrambled
from ..kernels.simd import at, bit_count, float_bits, multiply, padded, put
from ..kernels.tables import CERTAIN, PRIOR, ClassTables
from ..model.likelihood import TINY, careful_log_probability, path_probability
from .sorting import split_rows

LARGE_CLASS = 128  # from here on, groups and sparse entries pay
_MOST_GROUPS, _MOST_ROWS = 4096, 256
_NEVER_OVERWRITTEN = 2**62  # the turn of a sparse entry
_ROUNDING = 4e-15  # log-likelihoods this close are equal


class ClassIndex(NamedTuple):
    canonical: Ints  # (factors,): the first factor like this one; CERTAIN if it tells nothing
    counts: Ints  # (columns,): how many variants each has
    first_mask: Ints  # column c has masks[first_mask[c] : first_mask[c + 1]], or none
    masks: Words  # bit sets of the models with one variant, but for the loners
    filled: Words  # beside the masks: bit sets of their words that are not 0
    variants: Ints  # beside the masks: the variant that each stands for
    shares: Floats  # beside the masks: the share of all models that each holds
    loners: Ints  # a few models with rare variants, which would multiply the groups


_ENTRY = scalars(start=np.int64, end=np.int64, turn=np.int64, fingerprint=np.uint64)
_USED = scalars(sparse=np.int64, turns=np.int64, era=np.int64)  # an era ends when it starts afresh


class _Sorting(NamedTuple):
    models: Ints  # all of them, or none in a small class
    row_of: Ints  # (models,). Models in one row give the key the same chance in each context
    rows: Floats  # (2, _MOST_ROWS, width): before a factor and after it, in turn
    examples: Ints  # this and `bins` are work space for `split_rows`
    bins: Ints
    chances: Floats  # of each row, in the end


class RatioCache(NamedTuple):
    """An entry is values[start:end]. It is *dense* if it is as long as `logs`.

    Else it is *sparse*, and has only the ratios that are not 0. Sparse entries fill `values` as far
    as `models` goes. Dense ones take turns in the rest, so that a few of them cannot push out a
    million sparse ones. The one of turn n lies in place n % dense_places.
    """

    table: KeyTable  # gives each key the number of its entry
    entries: Records
    used: Records  # how many sparse values there are, and how many dense entries there have been
    values: Floats
    models: Ints  # beside the values of sparse entries: whose ratio each is
    dense_places: int
    key: Ints
    logs: Floats  # of each group and loner, or of each model, while an entry is computed
    columns: Ints  # those of the key
    group: Ints  # (all columns, 1): the variants of the group at hand, as if it were one model
    masks: Ints  # beside `columns`: those of that group
    words: Words  # a bit set of the words in which it may have members
    sorting: _Sorting


def new_ratio_cache(tables: ClassTables, horizon: int, room: int = 2**23) -> RatioCache:
    """`room` is the number of values for each kind of entry."""
    columns, models = tables.variants.shape
    large, width = models >= LARGE_CLASS, padded(models)
    table = key_table(entries := min(max(4 * models, 2**15), 2**21), entries * min(horizon + 2, 16))
    sparse, dense_places = max(room, width) if large else 0, max(room // width, 2)
    dense_places = min(dense_places, entries)
    return RatioCache(
        table,
        np.empty(len(table.start), _ENTRY),
        np.zeros(1, _USED),
        np.empty(sparse + dense_places * width),
        np.empty(sparse, np.int32),
        dense_places,
        np.empty(horizon + 2, np.int32),
        np.empty(width),
        np.empty(horizon + 3, np.int32),
        np.zeros((columns, 1), np.int32),
        np.empty(horizon + 3, np.int32),
        np.empty(-(-models // 64**2), np.uint64),
        _Sorting(
            *np.tile(np.arange(models if large else 0, dtype=np.int32), (2, 1)),
            np.empty((2, _MOST_ROWS, tables.pool.shape[1])),
            *np.empty((2, _MOST_ROWS), np.int32),
            np.empty(_MOST_ROWS),
        ),  # type: ignore[call-arg]
    )


@inline
def _count_groups(
    tables: ClassTables, index: ClassIndex, cache: RatioCache, length: int
) -> tuple[int, int]:
    """List the key's columns. Gives how many, and the number of groups: 0 to go model by model."""
    columns, groups = 0, 1
    for i in range(-1, length):
        column, known = tables.column[cache.key[i] if i >= 0 else PRIOR], 0
        while known < columns and cache.columns[known] != column:
            known += 1
        if known == columns:
            cache.columns[columns], columns = column, columns + 1
            groups *= index.first_mask[column + 1] - index.first_mask[column]  # 0 with no masks
            if groups > min(_MOST_GROUPS, tables.variants.shape[1] // 4):
                groups = 0
    return columns, groups


@inline
def _mask_of(index: ClassIndex, column: int, rest: int) -> tuple[int, int]:
    """A group's number has one digit for each column. Gives the lowest one's mask, and the rest."""
    first = at(index.first_mask, column)
    higher, digit = divmod(np.uint32(rest), np.uint32(at(index.first_mask, column + 1) - first))
    return first + np.int64(digit), np.int64(higher)  # type: ignore[return-value]


@inline
def _sort_models(tables: ClassTables, index: ClassIndex, cache: RatioCache, length: int) -> bool:
    """Sort the models into rows by their chance of the key. Gives False where that does not pay."""
    sorting, size, half = cache.sorting, 1, 0
    models, row_of, rows = sorting.models, sorting.row_of, sorting.rows
    row_of[:], rows[0, 0] = 0, 1.0
    for i in range(-1, length):
        factor = cache.key[i] if i >= 0 else PRIOR
        variants, old, new = index.counts[tables.column[factor]], rows[half, :size], rows[1 - half]
        if len(models) == 0 or size * variants > _MOST_ROWS:
            return False
        size = split_rows(  # `new` gets the distinct products with the factor; `row_of` follows
            tables,
            factor,
            variants,
            models,
            row_of,
            old,
            row_of,
            new,
            sorting.examples,
            sorting.bins,
        )
        half = 1 - half
    for row in range(size):  # CERTAIN is all ones, so `multiply` only gives the row's sum
        sorting.chances[row] = multiply(rows[half], row, rows[half], row, tables.pool, CERTAIN)
    return True


@inline
def _fill_logs(
    tables: ClassTables, index: ClassIndex, cache: RatioCache, length: int, columns: int,
    groups: int,
) -> int:  # fmt: skip
    """Put the key's log-chances in cache.logs, less the majority's. Gives how many are not 0.

    They are those of the groups and then the loners, or of each model if `groups` is 0. Without a
    majority, another finite value is taken off. That is as good, since only differences count.
    """
    logs, count = cache.logs, groups + len(index.loners) if groups else tables.variants.shape[1]
    unit, common, lead, sorting = 0.0, 0.0, 0.0, cache.sorting
    is_sorted = groups == 0 and _sort_models(tables, index, cache, length)
    for i in range(count):
        variants = cache.group if i < groups else tables.variants
        own, model, weight = ClassTables(tables.pool, tables.base, tables.column, variants), i, 1.0
        if i < groups:
            model, rest = 0, i
            for column in cache.columns[:columns]:
                mask, rest = _mask_of(index, column, rest)
                cache.group[column, 0], weight = index.variants[mask], weight * index.shares[mask]
        elif groups:
            model, weight = index.loners[i - groups], 0.0
        if is_sorted:
            chance = sorting.chances[sorting.row_of[model]]
        else:
            chance = path_probability(own, cache.key, length, model)
        if unit == 0.0:
            unit = chance if chance > TINY else 1.0  # ratios near 1 have the most exact logarithms
        if chance > TINY:
            logs[i] = math.log(chance / unit)
        else:  # the product may have underflowed
            logs[i] = careful_log_probability(own, cache.key, length, model) - math.log(unit)
        if logs[i] > -math.inf:  # Boyer and Moore's majority vote
            lead += weight if abs(logs[i] - common) <= _ROUNDING else -weight
            if lead < 0.0:
                common, lead = logs[i], -lead
    exceptions = 0
    for i in range(count):
        logs[i] = 0.0 if abs(logs[i] - common) <= _ROUNDING else logs[i] - common
        exceptions += logs[i] != 0.0
    return exceptions


@inline
def _find_words(index: ClassIndex, cache: RatioCache, columns: int, group: int) -> None:
    """List the group's masks, and mark the words in which none of them is empty."""
    length = len(cache.words)
    cache.words[:] = ~np.uint64(0)
    for i in range(columns):
        cache.masks[i], group = _mask_of(index, at(cache.columns, i), group)
        first = at(cache.masks, i) * length
        for word in range(length):
            put(cache.words, word, at(cache.words, word) & at(index.filled, first + word))


@inline
def _lowest_bit(word: np.uint64) -> int:
    return bit_count((word - np.uint64(1)) & ~word)  # the place of its lowest 1


@inline
def _write_entry(
    index: ClassIndex, cache: RatioCache, start: int, room: int, columns: int, groups: int,
    count: int,
) -> int:  # fmt: skip
    """Store cache.logs[:count] in cache.values from `start` on, by model. Gives where they end.

    Gives -1 if over `room` of them are not 0. A negative `room` asks for a dense entry.
    """
    end, one = start, np.uint64(1)
    if room < 0:
        cache.values[start : start + len(cache.logs)] = 0.0
    for i in range(count):
        if cache.logs[i] == 0.0:
            continue
        if i < groups:  # else it is one model, for which each loop below runs once
            _find_words(index, cache, columns, i)
        for high in range(len(cache.words) if i < groups else 1):
            words = at(cache.words, high) if i < groups else one
            while words:
                word, members = 64 * high + _lowest_bit(words), ~np.uint64(0) if i < groups else one
                words &= words - one
                for j in range(columns if i < groups else 0):
                    members &= at(index.masks, at(cache.masks, j) * index.masks.shape[1] + word)
                while members:
                    model = 64 * word + _lowest_bit(members)
                    if i >= groups:
                        model = index.loners[i - groups] if groups else i
                    members &= members - one
                    if room < 0:
                        cache.values[start + model] = cache.logs[i]
                    elif end - start == room:
                        return -1
                    else:
                        cache.values[end], cache.models[end] = cache.logs[i], model
                        end += 1
    return start + len(cache.logs) if room < 0 else end


@inline
def _fingerprint(cache: RatioCache, start: int, end: int, dense: bool) -> np.uint64:
    """The same for entries whose ratios are equal to rounding, and 0 if they tell nothing."""
    whole = np.uint64(0)
    for i in range(start, end):
        steps = np.rint(at(cache.values, i) * (1 / _ROUNDING))
        if steps != 0.0:
            model = i - start if dense else at(cache.models, i)
            whole += scrambled(scrambled(np.uint64(model + 1)) ^ np.uint64(float_bits(steps)))
    return whole


@apart
def _compute_entry(
    tables: ClassTables, index: ClassIndex, cache: RatioCache, length: int, number: int, room: int
) -> int:
    """Fill in entry `number` for cache.key: sparsely if at most `room` ratios are not 0.

    Gives the work done, in about nanoseconds.
    """
    entry, used, models = cache.entries[number], cache.used[0], tables.variants.shape[1]
    columns, groups = _count_groups(tables, index, cache, length)
    while True:
        exceptions = _fill_logs(tables, index, cache, length, columns, groups)
        if groups == 0 or exceptions * columns <= 1024 * length:
            break
        groups = 0  # looking up their members would take longer than going through the models
    count = groups + len(index.loners) if groups else models
    entry.start, entry.turn = used.sparse, _NEVER_OVERWRITTEN
    while True:  # sparsely first, and densely if that does not fit
        entry.end = _write_entry(index, cache, entry.start, room, columns, groups, count)
        if entry.end >= 0:
            break
        entry.start = len(cache.models) + used.turns % cache.dense_places * len(cache.logs)
        entry.turn, used.turns, room = used.turns, used.turns + 1, -1
    entry.fingerprint = _fingerprint(cache, entry.start, entry.end, room < 0)
    used.sparse = used.sparse if room < 0 else entry.end
    products = count * length * tables.pool.shape[1] // 4
    return (
        products
        + (exceptions * columns * len(cache.words) if groups else 0)
        + entry.end
        - entry.start
    )


@inline
def still_holds(cache: RatioCache, number: int, era: int) -> bool:
    """Whether an entry that was found in that era has not been overwritten."""
    used = cache.used[0]
    return era == used.era and cache.entries[number].turn >= used.turns - cache.dense_places


@inline
def find_ratios(
    tables: ClassTables, index: ClassIndex, cache: RatioCache, path: Ints
) -> tuple[int, int]:
    """The path's entry, and the work done in about nanoseconds. A full cache starts afresh."""
    length = 0
    for position in range(len(path)):
        factor = cache.key[np.uint64(length)] = at(index.canonical, at(path, position))
        length += factor != CERTAIN
    known, used, models = cache.table.size[0], cache.used[0], tables.variants.shape[1]
    room = models // 16 if models >= LARGE_CLASS else 0
    if used.sparse + room > len(cache.models) or not has_room(cache.table, length):
        clear(cache.table)
        known, used.sparse, used.era = 0, 0, used.era + 1
    number, work = intern(cache.table, cache.key, length), 16 * len(path)  # a new key gets `known`
    if number >= known or not still_holds(cache, number, used.era):
        work += _compute_entry(tables, index, cache, length, number, room)
    return number, work
