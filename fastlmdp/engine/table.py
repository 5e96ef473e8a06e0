"""Runs as rows of a table: one row for each run and checkpoint."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..kernels.jit import Floats, Longs
from ..result_folder.columns import checkpoint_columns
from ..support.arrow import from_numbers


def runs_table(
    labels: Mapping[str, pa.Array], marks: Longs, measures: Floats, logs: Sequence[str]
) -> pa.Table:
    """`labels` has one entry for each run, and `measures` is (runs, checkpoints, measures)."""
    run_of_row = from_numbers(np.repeat(np.arange(len(measures)), len(marks)))
    columns = {name: values.take(run_of_row) for name, values in labels.items()}
    numbers = [np.tile(marks, len(measures)), *np.moveaxis(measures, 2, 0)]
    # The columns are episode, the measures and the logs. `from_numbers` turns NaN into null.
    for (name, kind), values in zip(checkpoint_columns(labels, logs).items(), numbers, strict=True):
        columns[name] = from_numbers(values.ravel()).cast(pa.type_for_alias(kind))
    return pa.Table.from_arrays(list(columns.values()), list(columns))
