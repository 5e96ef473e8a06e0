"""Fresh rows and run ids against stored ones."""

import shutil

import golden
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastlmdp as fl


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


def test_a_released_folder_with_plugins_extends_with_its_old_rows_unchanged(tmp_path):
    folder = shutil.copytree(golden.FIXTURES / "results-v1-plugins", tmp_path / "old")
    stored, spec = (
        pq.read_table(folder / "runs"),
        golden.spec(golden.MAZE | {"models": 8}, 1000, 0.5),
    )
    grown = fl.read_results(fl.run_sweep(spec | {"seeds": 4}, folder, jobs=1))
    assert len(grown) == 2 * len(stored)
    old = grown.filter(np.array(grown["seed"]) < 2).select(stored.column_names)
    order = [("run_id", "ascending"), ("episode", "ascending")]
    assert old.sort_by(order).equals(stored.sort_by(order))
