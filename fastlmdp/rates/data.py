"""Regret curves as plain columns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import to_numbers
from ..traits import Traits

METRICS = ("regret", "blind_regret")


class Coded(NamedTuple):
    """A column of few distinct values."""

    codes: np.ndarray
    values: list[Any]  # sorted, with None last


@dataclass
class Data:
    name: str
    episode: np.ndarray
    metrics: dict[str, np.ndarray]
    learner: Coded
    seed: Coded
    parameters: dict[str, Coded]
    fit: dict[str, Any] = field(default_factory=dict)  # the spec's [fit] table
    notes: list[str] = field(default_factory=list)
    runs_lacking: int = 0  # of a sweep
    traits: dict[str, Traits] = field(default_factory=dict)  # of the learners that declare any


def coded(column: pa.Array | pa.ChunkedArray) -> Coded:
    if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
        column = column.cast(getattr(column.type, "value_type", pa.string()))
    encoded = column.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = [None if value != value else value for value in encoded.dictionary.to_pylist()]
    ordered = sorted(set(values), key=lambda value: (value is None, 0 if value is None else value))
    place = {value: i for i, value in enumerate(ordered)}
    return Coded(
        np.array([place[value] for value in values], np.int32)[to_numbers(encoded.indices)], ordered
    )


def combined(*codes: np.ndarray) -> np.ndarray:
    """One code for each distinct row of these columns, in their order."""
    key = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        size = int(column.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * size >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * size + column
    if key.max(initial=0) < 4 * len(key):
        return (np.cumsum(np.bincount(key) > 0) - 1)[key]
    return np.unique(key, return_inverse=True)[1]
