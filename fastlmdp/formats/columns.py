"""Columns of users' Parquet and Arrow tables, coded by their distinct values."""

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..support.arrow import reader_of, to_numbers
from ..support.choices import in_order
from ..support.errors import InputError


class Coded(NamedTuple):
    """A column of few distinct values. Row i holds values[codes[i]]."""

    codes: np.ndarray
    values: list[Any]  # sorted, with None last


def arrow_table(path: Path, data: bytes) -> pa.Table | None:
    """The table of a Parquet or Arrow file, or None for a file of another kind."""
    try:
        if data.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
            return pq.ParquetFile(reader_of(data)).read()
        return pa.ipc.open_file(reader_of(data)).read_all() if data.startswith(b"ARROW1") else None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet or Arrow file ({error})") from None


def coded_values(values: Sequence[Any]) -> Coded:
    """Python values as a coded column. `in_order` gives the distinct ones: numbers, texts, None."""
    ordered = in_order(values)
    place = {value: i for i, value in enumerate(ordered)}
    return Coded(np.array([place[value] for value in values], np.int32), ordered)


def recoded(codes: np.ndarray, labels: Sequence[Any]) -> Coded:
    """The column whose row i holds labels[codes[i]]. Equal labels get one code."""
    places, values = coded_values(labels)
    return Coded(places[codes], values)


def coded(column: pa.Array | pa.ChunkedArray) -> Coded:
    """An Arrow column of any type, coded. What is neither a number nor a text becomes a text."""
    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    if pa.types.is_dictionary(column.type):
        codes, values = coded((whole := column.combine_chunks()).dictionary)
        used, rows = np.unique(
            to_numbers(whole.indices.cast(pa.int64()).fill_null(-1)), return_inverse=True
        )
        return recoded(rows, [None if one < 0 else values[codes[one]] for one in used])
    if getattr(column.type, "extension_name", "").startswith("pandas."):  # as from pandas.cut
        return coded_values([str(one) if one == one else None for one in column.to_pandas()])
    if pa.types.is_null(column.type):
        return constant(None, len(column))
    if pa.types.is_temporal(column.type) and not pa.types.is_interval(column.type):
        column = column.cast(pa.string())
    try:
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    except pa.ArrowNotImplementedError:
        return coded_values(list(map(_plain, column.to_pylist())))
    return recoded(to_numbers(encoded.indices), list(map(_plain, encoded.dictionary.to_pylist())))


def _plain(value: Any) -> Any:
    """An int, a finite float, a text or None. NaN is None, and an infinity is a text."""
    if isinstance(value, Decimal) and value == int(value):
        return int(value)
    if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
        return str(value)  # a float could merge it with another
    if isinstance(value, float | Decimal | np.floating):
        return None if math.isnan(value) else float(value) if math.isfinite(value) else str(value)
    return value if isinstance(value, int | str | None) else str(value)


def constant(value: Any, rows: int) -> Coded:
    return Coded(np.zeros(rows, np.int32), [value])


def combined(*codes: np.ndarray) -> np.ndarray:
    """Number the distinct rows of these columns from 0, sorted by the first column, and so on."""
    key = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        size = int(column.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * size >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * size + column
    if key.max(initial=0) < 4 * len(key):  # the same result, without sorting
        return (np.cumsum(np.bincount(key) > 0) - 1)[key]
    return np.unique(key, return_inverse=True)[1]
