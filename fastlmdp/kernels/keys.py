"""A hash table that numbers integer sequences in order of arrival."""

from typing import NamedTuple

import numpy as np

from .jit import Floats, Ints, Longs, inline, kernel
from .simd import at, float_bits

_DROPPED_BITS = 8  # beliefs that agree to 6e-14, entry by entry, are one belief


class KeyTable(NamedTuple):
    slots: Ints  # entry + 1, or 0 where empty; a power of two long, and at most half full
    start: Ints  # entry e is keys[start[e] : start[e + 1]]
    keys: Ints
    size: Longs  # (1,): how many entries there are


def key_table(entries: int, numbers: int) -> KeyTable:
    """An empty table for at least `entries` keys with `numbers` integers between them."""
    entries = 1 << (entries - 1).bit_length()
    return KeyTable(
        np.zeros(2 * entries, np.int32),
        np.zeros(entries + 1, np.int32),
        np.empty(numbers, np.int32),
        np.zeros(1, np.int64),
    )


def grown(table: KeyTable) -> KeyTable:
    """The same entries, under the same numbers, with twice the room."""
    larger = key_table(len(table.slots), 2 * len(table.keys))  # there are two slots to an entry
    _copy_entries(table, larger)
    return larger


@kernel
def _copy_entries(old: KeyTable, table: KeyTable) -> None:
    for entry in range(old.size[0]):
        start = old.start[entry]
        intern(table, old.keys[start:], old.start[entry + 1] - start)


@inline
def has_room(table: KeyTable, length: int) -> bool:
    size = table.size[0]
    return size + 1 < len(table.start) and table.start[size] + length <= len(table.keys)


@inline
def clear(table: KeyTable) -> None:
    table.slots[:] = 0
    table.size[0] = 0


@inline
def intern(table: KeyTable, key: Ints, length: int) -> int:
    """The number of key[:length], which is added if new. The caller has checked for room."""
    mixed = np.uint64(length)
    for i in range(length - 1):
        mixed = (mixed ^ (mixed >> np.uint64(29))) + np.uint64(at(key, i))
        mixed *= np.uint64(0x9E3779B97F4A7C15)
    # Keys that differ only at the end come in turn, so they get slots that share the cache. After a
    # collision they move on by one stride, and stay together. It is odd, so it reaches every slot.
    mask, stride = len(table.slots) - 1, int(np.int64(mixed >> np.uint64(16))) | 1
    slot = (int(np.int64(mixed >> np.uint64(32))) + (at(key, length - 1) if length else 0)) & mask
    while at(table.slots, slot):
        entry = at(table.slots, slot) - 1
        start = at(table.start, entry)
        if at(table.start, entry + 1) - start == length:
            same = 0
            while same < length and at(table.keys, start + same) == at(key, same):
                same += 1
            if same == length:
                return entry
        slot = (slot + stride) & mask
    entry = table.size[0]
    start = table.start[entry]
    for i in range(length):
        table.keys[start + i] = key[i]
    table.start[entry + 1] = start + length
    table.slots[slot] = entry + 1
    table.size[0] = entry + 1
    return entry


def belief_key_length(width: int) -> int:
    return 2 + 2 * width


@inline
def intern_belief(
    table: KeyTable, key: Ints, time: int, state: int, beliefs: Floats, row: int
) -> int:
    """The number of (time, state, beliefs[row]). Rounding is relative: zero and tiny stay apart."""
    key[0], key[1] = time, state  # `key` is work space, of `belief_key_length`
    width = beliefs.shape[1]
    for m in range(width):
        bits = (float_bits(beliefs[row, m]) + (1 << (_DROPPED_BITS - 1))) >> _DROPPED_BITS
        key[2 + 2 * m] = bits >> 28  # the 56 bits that are left go into two integers
        key[3 + 2 * m] = bits & 0xFFFFFFF
    return intern(table, key, 2 + 2 * width)
