"""Between NumPy and Arrow. PyArrow's own converters import pandas, which slows a short sweep."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa


def _bits(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def reader_of(data: bytes) -> pa.BufferReader:
    """Reads from a copy that Arrow owns.

    Arrow's threads may let go of a buffer late. If Python owns it and is exiting, that aborts.
    """
    copy = pa.BufferOutputStream()
    copy.write(data)
    return pa.BufferReader(copy.getvalue())


def from_numbers(numbers: np.ndarray) -> pa.Array:
    """An Arrow array of a vector of numbers, in which NaN becomes null."""
    buffers = [_bits(numbers == numbers), pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def from_values(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """An Arrow array of text, numbers or flags, as `kind` says. None becomes null."""
    valid = _bits(np.array([value is not None for value in values]))
    if kind == pa.string():
        texts = [(value or "").encode() for value in values]
        data = [np.cumsum([0, *map(len, texts)], dtype=np.int32), b"".join(texts)]
    else:
        numbers = np.array([value or 0 for value in values], str(kind))  # NumPy knows the name
        data = [_bits(numbers) if kind == pa.bool_() else numbers]
    return pa.Array.from_buffers(kind, len(values), [valid, *map(pa.py_buffer, data)])


def to_numbers(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A NumPy vector of a column of numbers, in which null becomes NaN. It may share memory."""
    if column.null_count:
        return column.to_numpy(zero_copy_only=False)
    return np.from_dlpack(column.combine_chunks() if hasattr(column, "chunks") else column)
