"""How often each episode has been seen: as its path, or as its history, which lacks the symbol."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, inline
from ..kernels.keys import KeyTable, grown, intern, key_table
from ..model.layout import require_room


class Histories(NamedTuple):
    table: KeyTable  # numbers the distinct ones
    counts: Floats  # by that number. Its length is the room for them
    length: int  # draws kept of each: H + 2 for a path (symbol, start, steps), H + 1 for a history


def no_histories(length: int) -> Histories:
    """With a `length` of 0, none are kept."""
    room = 1024 if length else 1
    return Histories(key_table(room, room * length), np.zeros(room), length)


def doubled(histories: Histories) -> Histories:
    """The same histories, with twice the room."""
    table, counts, length = histories
    require_room(
        "The distinct episodes", 2 * len(table.keys), "Reduce the horizon or the episodes."
    )
    return Histories(grown(table), np.concatenate([counts, np.zeros(len(counts))]), length)


def listed(histories: Histories) -> tuple[Ints, Floats]:
    """A row for each distinct history, and its count."""
    (table, counts, length), seen = histories, histories.table.size[0]
    return table.keys[: seen * length].reshape(seen, length), counts[:seen]


@inline
def remember(histories: Histories, path: Ints, count: int) -> None:
    """Count `count` more episodes with this path. The caller has checked `is_full`."""
    key = path[len(path) - histories.length :]
    histories.counts[intern(histories.table, key, len(key))] += count


@inline
def is_full(histories: Histories) -> bool:
    return histories.table.size[0] == len(histories.counts)
