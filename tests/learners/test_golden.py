"""Fresh rows and run ids against stored ones."""

import golden
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def assert_same_rows(found, stored):
    """Columns may have been added since."""
    for name in stored.column_names:
        if pa.types.is_floating(stored[name].type):
            np.testing.assert_allclose(found[name], stored[name], rtol=1e-7, atol=1e-9)
        else:
            assert found[name].equals(stored[name]), name


@pytest.mark.parametrize("name", golden.CASES)
def test_rows_equal_the_stored_ones(name):
    stored = pq.read_table(golden.FIXTURES / f"golden/{name}.parquet")
    assert_same_rows(golden.CASES[name](), stored)
