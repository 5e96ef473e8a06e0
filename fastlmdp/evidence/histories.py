"""How often each history has been seen. A history is an episode's path without its symbol."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, inline
from ..kernels.keys import KeyTable, grown, intern, key_table
from ..model.layout import require_room


class Histories(NamedTuple):
    table: KeyTable
    counts: Floats
    length: int


def no_histories(horizon: int) -> Histories:
    return Histories(key_table(2048, 2048 * (horizon + 1)), np.zeros(2048), horizon + 1)


def doubled(histories: Histories) -> Histories:
    """The same histories, with twice the room."""
    table, counts, length = histories
    require_room("The distinct histories", 2 * len(table.keys), "Reduce the horizon.")
    return Histories(grown(table), np.concatenate([counts, np.zeros(len(counts))]), length)


def listed(histories: Histories) -> tuple[Ints, Floats]:
    """A row for each distinct history, and its count."""
    (table, counts, length), seen = histories, histories.table.size[0]
    return table.keys[: seen * length].reshape(seen, length), counts[:seen]


@inline
def remember(histories: Histories, history: Ints, count: int) -> None:
    histories.counts[intern(histories.table, history, len(history))] += count


@inline
def room_left(histories: Histories) -> int:
    return len(histories.counts) - histories.table.size[0]
