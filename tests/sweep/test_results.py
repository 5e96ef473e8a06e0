import json
import shutil
import subprocess

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from helpers import COMMAND, DATA, ROOT, cli, needs_data, small_spec, write_spec

import fastlmdp as fl

FIXTURES = ROOT / "tests/fixtures"


def swept(spec, out, **options):
    return fl.read_results(fl.run_sweep(spec, out, **options))


def parts(out):
    return {path.name: path.read_bytes() for path in (out / "runs").iterdir()}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return swept(small_spec(seeds=16), tmp_path_factory.mktemp("reference"), jobs=1)


def test_every_run_has_every_checkpoint_once(reference):
    assert len(reference) == 16 * 2 * 3 * 17
    assert len(
        set(zip(reference["run_id"].to_pylist(), reference["episode"].to_pylist(), strict=True))
    ) == len(reference)
    frame = reference.to_pandas()
    assert (frame.groupby("seed").truth.nunique() == 1).all() and frame.truth.nunique() > 1
    assert frame.truth.min() > 0
    assert (frame.stop.isna() == (frame.learner == "omle-informed")).all()


def test_two_jobs_give_the_rows_of_one(tmp_path, reference):
    assert swept(small_spec(seeds=16), tmp_path, jobs=2).equals(reference)


def test_three_shards_give_the_same_rows(tmp_path, reference):
    sizes = [len(swept(small_spec(seeds=16), tmp_path, shard=(i, 3))) for i in (2, 3, 1)]
    assert sizes[0] < sizes[1] < sizes[2]
    assert fl.read_results(tmp_path).equals(reference)


def test_a_sweep_grown_step_by_step_gives_the_same_rows(tmp_path, reference):
    spec = small_spec(seeds=8)
    spec["instance"]["epsilon"], second = [0.1], spec["learner"].pop()
    for change in [
        {},
        {"learner": [second | {"stop": 0.3}, *spec["learner"]]},
        small_spec(seeds=8),
    ]:
        fl.run_sweep(spec | change, tmp_path)
    before = parts(tmp_path)
    assert swept(small_spec(seeds=16, fit={"window": [10, 1000]}), tmp_path).equals(reference)
    assert before.items() < parts(tmp_path).items()
    assert len({pq.read_schema(path) for path in (tmp_path / "runs").iterdir()}) == 1
    before = parts(tmp_path)
    fl.run_sweep(small_spec(seeds=16), tmp_path)
    assert parts(tmp_path) == before


def test_two_commands_on_one_folder_never_duplicate_rows(tmp_path, reference):
    command = [
        *COMMAND,
        "run",
        write_spec(tmp_path / "spec.toml", small_spec(seeds=16)),
        "--out",
        tmp_path / "out",
    ]
    assert [one.wait() for one in [subprocess.Popen(command) for _ in range(3)]] == [0, 0, 0]
    assert len(pq.read_table(tmp_path / "out/runs")) == len(reference)
    assert fl.read_results(tmp_path / "out").equals(reference)


def test_another_root_seed_gives_other_runs(tmp_path, reference):
    other = swept(small_spec(seeds=16, seed=1), tmp_path)
    assert not set(other["run_id"].to_pylist()) & set(reference["run_id"].to_pylist())
    assert not other["truth"].equals(reference["truth"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episodes": 10**5}, "episodes is 10000 in the results folder"),
        ({"seeds": 3}, "seeds is 4"),
        ({"seed": 1}, "seed is 0"),
        ({"truth": 1}, "truth is None"),
        ({"instance": {"family": "random"}}, "instance.family"),
        ({"instance": {"family": "hard", "contexts": 8, "epsilon": 0.4}}, "instance.epsilon = 0.1"),
        ({"learner": small_spec()["learner"][:1]}, "'explore-commit', and this spec lacks it"),
        (
            {"learner": [one | {"batch": 1} for one in small_spec()["learner"]]},
            r"omle-informed.batch = 0.25|explore-commit.batch = 0.1",
        ),
    ],
)
def test_any_other_change_is_refused_by_its_key(tmp_path, change, message):
    before = swept(small_spec(), tmp_path)
    with pytest.raises(fl.InputError, match=message):
        fl.run_sweep(small_spec(**change), tmp_path)
    assert fl.read_results(tmp_path).equals(before)


@pytest.mark.parametrize("damage", ["cut", "flip", "empty"])
def test_a_damaged_part_is_named_set_aside_and_recomputed(tmp_path, reference, damage, capsys):
    fl.run_sweep(small_spec(seeds=16), tmp_path)
    part = next((tmp_path / "runs").iterdir())
    data = bytearray(part.read_bytes())
    data[100] ^= 0xFF
    part.write_bytes({"cut": part.read_bytes()[:-50], "flip": data, "empty": b""}[damage])
    with pytest.raises(fl.InputError, match=f"{part.name} is damaged"):
        fl.read_results(tmp_path)
    assert part.name in cli("status", tmp_path).stdout
    assert swept(small_spec(seeds=16), tmp_path).equals(reference)
    assert part.name in capsys.readouterr().err and (tmp_path / "damaged" / part.name).exists()


def test_runs_open_in_pandas_polars_and_duckdb(tmp_path):
    fl.run_sweep(small_spec(learner=small_spec()["learner"][:1]), tmp_path)
    table, runs = swept(small_spec(), tmp_path), tmp_path / "runs"
    for frame in (
        pd.read_parquet(runs),
        pl.read_parquet(runs),
        duckdb.read_parquet(f"{runs}/*.parquet").df(),
    ):
        assert (list(frame.columns), len(frame)) == (table.column_names, len(table))
        assert frame["regret"].sum() == pytest.approx(np.sum(table["regret"]))


def test_a_newer_folder_is_refused(tmp_path):
    path = shutil.copytree(FIXTURES / "results-v1", tmp_path / "new") / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 3}))
    for command in (
        ["status", path.parent],
        ["fit", path.parent],
        ["run", "smoke", "--out", path.parent],
    ):
        assert "format version 3, newer than ours" in cli(*command, status=2).stderr


def test_a_files_content_is_part_of_the_run_id(tmp_path):
    text = (FIXTURES / "two_doors.csv").read_text()
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "b.csv").write_text(text.replace("2.5", "3"))
    spec = small_spec(instance={"family": "files", "files": ["a.csv", "b.csv"], "horizon": 2})
    first = swept(write_spec(tmp_path / "spec.toml", spec), tmp_path / "first")
    assert set(first["files"].to_pylist()) == {"a.csv, b.csv"}
    assert first.to_pandas().query("episode == 10000").confidence_size.max() == 1
    (tmp_path / "b.csv").write_text(text.replace("2.5", "4"))
    second = swept(tmp_path / "spec.toml", tmp_path / "second")
    assert not set(first["run_id"].to_pylist()) & set(second["run_id"].to_pylist())
    assert swept(tmp_path / "spec.toml", tmp_path / "first").equals(second)
    assert fl.read_results(tmp_path / "first/superseded/1").equals(first)
    (tmp_path / "b.csv").rename(tmp_path / "c.csv")
    spec["instance"]["files"] = ["a.csv", "c.csv"]
    assert swept(write_spec(tmp_path / "spec.toml", spec), tmp_path / "first").equals(second)


@needs_data
def test_on_candidates_from_the_hiv_file_regret_grows_and_then_bends(tmp_path):
    overrides = ["--set", f"instance.file={DATA / 'hiv/training.csv'}", "--set", "seeds=4"]
    cli("run", ROOT / "tests/fixtures/hiv.toml", "--out", tmp_path, *overrides)
    assert (tmp_path / "figures/rates.pdf").exists()
    for fit in fl.fit_rates(tmp_path).to_pylist():
        assert fit["local_slopes"][0] > 0.7 and fit["local_slopes"][-1] < 0.1
