"""Columns of users' Parquet and Arrow tables, coded by their distinct values."""

import math
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrow import reader_of, to_numbers
from ..choices import in_order
from ..errors import InputError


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
    """Python values as a coded column. Numbers are sorted before texts."""
    ordered = in_order(values)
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
