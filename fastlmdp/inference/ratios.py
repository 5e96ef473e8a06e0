"""What one trajectory says about each model: its log-likelihood *ratios*, cached.

Three things keep large classes cheap. Factors that are equal in every model are keyed alike, and
those that scale all models alike are left out. Models with the same variant of every factor form a
group, found with bit sets, and are computed once. Ratios are taken to the value that most
models share, so an entry of the cache often lists only a few exceptions.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, Words, inline, scalars
from ..kernels.keys import KeyTable, clear, has_room, intern, key_table
from ..kernels.random import scrambled
from ..kernels.simd import at, bit_count, float_bits, padded
from ..kernels.tables import CERTAIN, PRIOR, ClassTables
from ..model.likelihood import TINY, careful_log_probability, path_probability

LARGE_CLASS = 128  # from here on, groups and sparse entries pay
MOST_VARIANTS = 8  # columns with more have no bit sets
_MOST_GROUPS = 512
_NEVER_OVERWRITTEN = 2**62  # the turn of a sparse entry
_ROUNDING = 4e-15  # log-likelihoods this close are equal


class ClassIndex(NamedTuple):
    canonical: Ints  # (factors,): the first factor like this one; CERTAIN if it tells nothing
    first_mask: Ints  # column c has masks[first_mask[c] : first_mask[c + 1]], one per variant
    masks: Words  # bit sets over models; masks[0] holds them all


_ENTRY = scalars(start=np.int64, end=np.int64, turn=np.int64, fingerprint=np.uint64)
_USED = scalars(sparse=np.int64, turns=np.int64)


class RatioCache(NamedTuple):
    """An entry is values[start:end]. It is *dense* if it is as long as `logs`.

    Sparse entries fill `values` as far as `models` goes. Dense ones take turns in the rest, so that
    a few of them cannot push out a million sparse ones.
    """

    table: KeyTable
    entries: Records
    used: Records
    values: Floats
    models: Ints  # beside the values of sparse entries
    dense_places: int
    key: Ints
    logs: Floats  # of each group or model, while an entry is computed
    groups: Words
    populations: Ints  # of the groups


def new_ratio_cache(models: int, horizon: int, room: int = 2**23) -> RatioCache:
    """`room` is the number of values for each kind of entry."""
    large, width = models >= LARGE_CLASS, padded(models)
    table = key_table(entries := min(max(4 * models, 2**15), 2**21), entries * min(horizon + 2, 16))
    sparse, dense_places = max(room, width) if large else 0, max(room // width, 2)
    dense_places = min(dense_places, entries)
    groups = min(_MOST_GROUPS, models // 2) if large else 0
    return RatioCache(
        table,
        np.empty(len(table.start), _ENTRY),
        np.zeros(1, _USED),
        np.empty(sparse + dense_places * width),
        np.empty(sparse, np.int32),
        dense_places,
        np.empty(horizon + 2, np.int32),
        np.empty(width),
        np.empty((groups, -(-models // 64)), np.uint64),
        np.empty(groups, np.int32),
    )


@inline
def _lowest_bit(word: np.uint64) -> int:
    return bit_count((word - np.uint64(1)) & ~word)


@inline
def _split_groups(tables: ClassTables, index: ClassIndex, cache: RatioCache, length: int) -> int:
    """Group the models by their variants of the key's factors. Gives 0 if that does not pay."""
    groups, words = cache.groups, cache.groups.shape[1]
    if len(groups) == 0:
        return 0
    for word in range(words):
        groups[0, word] = index.masks[0, word]
    count = 1
    for i in range(-1, length):
        column = tables.column[cache.key[i] if i >= 0 else PRIOR]
        low, high = index.first_mask[column], index.first_mask[column + 1]
        if low == high:
            return 0
        for group in range(count):
            for mask in range(low, high - 1):  # the last variant is what remains
                if count == len(groups):
                    return 0
                whole, part, chosen = groups[group], groups[count], index.masks[mask]
                inside = outside = np.uint64(0)
                for word in range(words):
                    inside |= whole[word] & chosen[word]
                    outside |= whole[word] & ~chosen[word]
                if not outside:
                    break
                if inside:
                    for word in range(words):
                        part[word] = whole[word] & chosen[word]
                        whole[word] &= ~chosen[word]
                    count += 1
    return count


@inline
def _population(members: Words) -> int:
    population = 0
    for word in range(len(members)):
        population += bit_count(members[word])
    return population


@inline
def _fill_logs(tables: ClassTables, cache: RatioCache, length: int, groups: int) -> int:
    """Fill cache.logs, relative to the majority's value. Gives the number of models that differ."""
    logs, count = cache.logs, groups or tables.variants.shape[1]
    unit, common, lead = 0.0, 0.0, 0
    for i in range(count):
        model, weight = i, 1
        if groups:
            word = 0
            while not cache.groups[i, word]:
                word += 1
            model = 64 * word + _lowest_bit(cache.groups[i, word])
            weight = cache.populations[i] = _population(cache.groups[i])
        chance = path_probability(tables, cache.key, length, model)
        if unit == 0.0:
            unit = chance if chance > TINY else 1.0  # ratios near 1 have the most exact logarithms
        if chance > TINY:
            logs[i] = math.log(chance / unit)
        else:
            logs[i] = careful_log_probability(tables, cache.key, length, model) - math.log(unit)
        if logs[i] > -math.inf:  # Boyer and Moore's majority vote
            lead += weight if abs(logs[i] - common) <= _ROUNDING else -weight
            if lead < 0:
                common, lead = logs[i], -lead
    exceptions = 0
    for i in range(count):
        logs[i] = 0.0 if abs(logs[i] - common) <= _ROUNDING else logs[i] - common
        if logs[i] != 0.0:
            exceptions += cache.populations[i] if groups else 1
    return exceptions


@inline
def _write_entry(cache: RatioCache, end: int, models: int, groups: int, dense: bool) -> int:
    if dense:
        cache.values[end : end + len(cache.logs)] = 0.0
    for i in range(groups or models):
        if cache.logs[i] == 0.0:
            continue
        for word in range(cache.groups.shape[1] if groups else 1):
            members = cache.groups[i, word] if groups else np.uint64(1)
            while members:
                model = 64 * word + _lowest_bit(members) if groups else i
                members &= members - np.uint64(1)
                if dense:
                    cache.values[end + model] = cache.logs[i]
                else:
                    cache.values[end], cache.models[end] = cache.logs[i], model
                    end += 1
    return end + len(cache.logs) if dense else end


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


@inline
def find_ratios(
    tables: ClassTables, index: ClassIndex, cache: RatioCache, path: Ints
) -> tuple[int, bool]:
    """The path's entry, and whether it had to be computed. A full cache starts afresh."""
    length = 0
    for position in range(len(path)):
        factor = cache.key[np.uint64(length)] = at(index.canonical, at(path, position))
        length += factor != CERTAIN
    known, used, models = cache.table.size[0], cache.used[0], tables.variants.shape[1]
    most_exceptions = models // 16 if models >= LARGE_CLASS else 0
    if used.sparse + most_exceptions > len(cache.models) or not has_room(cache.table, length):
        clear(cache.table)
        known = used.sparse = 0
    number = intern(cache.table, cache.key, length)
    entry = cache.entries[number]
    if number < known and entry.turn >= used.turns - cache.dense_places:
        return number, False
    groups = _split_groups(tables, index, cache, length)
    dense = _fill_logs(tables, cache, length, groups) > most_exceptions
    if dense:
        entry.start = len(cache.models) + used.turns % cache.dense_places * len(cache.logs)
        entry.turn, used.turns = used.turns, used.turns + 1
    else:
        entry.start, entry.turn = used.sparse, _NEVER_OVERWRITTEN
    entry.end = _write_entry(cache, entry.start, models, groups, dense)
    entry.fingerprint = _fingerprint(cache, entry.start, entry.end, dense)
    if not dense:
        used.sparse = entry.end
    return number, True
