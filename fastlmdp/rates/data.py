"""Regret curves as plain columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import to_numbers
from ..traits import Traits

METRICS = ("regret", "blind_regret")


class Coded(NamedTuple):
    """A column of few distinct values. Row i holds values[codes[i]]."""

    codes: np.ndarray
    values: list[Any]  # sorted, with None last


@dataclass
class Data:
    """A row is one checkpoint of a run. From a sweep it is a whole run instead: then `episode`
    lists the checkpoints that all runs share, and each metric has a column for each."""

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
    optimum_gaps: np.ndarray | None = None  # by row; NaN where planning was exact
    labels: dict[str, str] = field(default_factory=dict)  # the spec's [labels] and [plot]
    plot: dict[str, Any] = field(default_factory=dict)
    learner_order: list[str] = field(default_factory=list)  # as in the spec
    metric: str | None = None  # the one that was asked for
    total: str | None = None  # the column of K, if each checkpoint is the end of a run of its own
    reading: str | None = None  # which column of a user's file is what

    @property
    def is_sweep(self) -> bool:
        return next(iter(self.metrics.values())).ndim == 2


def coded_values(values: Sequence[Any]) -> Coded:
    """Python values as a coded column. Numbers are sorted before texts."""
    ordered = sorted(
        set(values), key=lambda one: (one is None, isinstance(one, str), 0 if one is None else one)
    )
    place = {value: i for i, value in enumerate(ordered)}
    return Coded(np.array([place[value] for value in values], np.int32), ordered)


def coded(column: pa.Array | pa.ChunkedArray) -> Coded:
    """An Arrow column of any type, coded. What is neither a number nor a text becomes a text."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type):
        return constant(None, len(column))
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        column = column.cast(pa.string())
    try:
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    except pa.ArrowNotImplementedError:
        return coded_values(list(map(_plain, column.to_pylist())))
    codes, values = coded_values(list(map(_plain, encoded.dictionary.to_pylist())))
    return Coded(codes[to_numbers(encoded.indices)], values)


def _plain(value: Any) -> Any:
    if isinstance(value, float | Decimal | np.floating):
        return None if math.isnan(value) else float(value) if math.isfinite(value) else str(value)
    return value if isinstance(value, int | str | None) else str(value)


def constant(value: Any, rows: int) -> Coded:
    return Coded(np.zeros(rows, np.int32), [value])


def joined(columns: Sequence[Coded]) -> Coded:
    """The columns end to end, with common codes."""
    codes, values = coded_values([value for column in columns for value in column.values])
    own = np.split(codes, np.cumsum([len(column.values) for column in columns[:-1]], dtype=int))
    recoded = [new[column.codes] for new, column in zip(own, columns, strict=True)]
    return Coded(np.concatenate(recoded), values)


def ranks(numbers: np.ndarray) -> np.ndarray:
    """The rank of each number among the distinct ones."""
    return np.unique(numbers, return_inverse=True)[1]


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
