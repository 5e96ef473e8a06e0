"""Runs as rows of a table: one row for each run and checkpoint."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ..arrow import from_numbers
from ..kernels.jit import Floats, Longs
from .run import MEASURES

_TYPES = {
    "confidence_size": pa.int64(),
    "truth_in_set": pa.bool_(),
    "estimate": pa.int64(),
    "stopped_at": pa.int64(),
}
CHECKPOINT_FIELDS = [
    ("episode", pa.int64()),
    *((name, _TYPES.get(name, pa.float64())) for name in MEASURES),
]


def runs_table(labels: Mapping[str, pa.Array], marks: Longs, rows: Floats) -> pa.Table:
    """`labels` has one entry for each run, and `rows` is (runs, checkpoints, measures)."""
    run_of_row = from_numbers(np.repeat(np.arange(len(rows)), len(marks)))
    columns = {name: values.take(run_of_row) for name, values in labels.items()}
    columns["episode"] = from_numbers(np.tile(marks, len(rows)))
    for i, (name, kind) in enumerate(CHECKPOINT_FIELDS[1:]):
        columns[name] = from_numbers(rows[:, :, i].ravel()).cast(kind)
    return pa.Table.from_arrays(list(columns.values()), list(columns))
