"""One folder under several commands, versions and owners of a name."""

import json
import shutil

import golden
import pyarrow as pa
import pytest
import refereed
from helpers import before_the_first_save, small_spec, write_spec

import fastlmdp as fl
from fastlmdp.commands import folders, sweeps
from fastlmdp.support import notes

OMLE = {"name": "omle-informed", "batch": 0.25}


def with_epsilons(*values):
    return small_spec(instance={"family": "hard", "contexts": 8, "epsilon": values}, learner=[OMLE])


def test_the_old_spec_leaves_an_extension_that_has_stored_nothing_yet(tmp_path, monkeypatch):
    fl.run_sweep(with_epsilons(0.4), tmp_path)

    def meanwhile():
        fl.run_sweep(with_epsilons(0.4), tmp_path)
        with pytest.raises(fl.InputError, match="another command is adding runs"):
            fl.run_sweep(with_epsilons(0.4, 0.3), tmp_path)

    before_the_first_save(monkeypatch, meanwhile)
    table = fl.read_results(fl.run_sweep(with_epsilons(0.4, 0.1), tmp_path))
    assert len(table) == 2 * 4 * 17 and set(table["epsilon"].to_pylist()) == {0.4, 0.1}


def test_a_killed_command_does_not_hold_the_spec(tmp_path):
    fl.run_sweep(with_epsilons(0.4), tmp_path)
    fl.run_sweep(with_epsilons(0.4, 0.1), tmp_path, shard=(1, 10**7))
    (tmp_path / ".writers/left-behind").touch()
    fl.run_sweep(with_epsilons(0.4), tmp_path)
    assert json.loads((tmp_path / "manifest.json").read_text())["runs"] == 4


def test_rows_of_two_versions_are_reported_once_they_are_there(tmp_path, capsys):
    folder = shutil.copytree(golden.FIXTURES / "results-v1", tmp_path / "old")
    for seeds, lines in [(4, 0), (5, 1)]:
        for command in (
            lambda: fl.fit_rates(fl.run_sweep(small_spec(seeds=seeds), folder)),  # noqa: B023
            lambda: folders.status(folder),
            lambda: fl.fit_rates(folder),
        ):
            notes.say_once.cache_clear()
            command()
            assert "".join(capsys.readouterr()).count(f"0.1.0 and {fl.__version__}") == lines


def test_arrow_never_reads_from_memory_that_python_owns(tmp_path, monkeypatch):
    """Its threads may free that memory while Python exits, which aborts the process."""
    folder, reader, owned = fl.run_sweep(with_epsilons(0.4), tmp_path / "out"), pa.BufferReader, []

    def spy(data):
        owned.append(isinstance(data, pa.Buffer) and data.is_mutable)
        return reader(data)

    monkeypatch.setattr(pa, "BufferReader", spy)
    frame = fl.read_results(folder).to_pandas()
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "a.feather")
    for name in ("a.parquet", "a.feather"):
        fl.fit_rates(tmp_path / name)
    assert len(owned) >= 3 and all(owned)


def test_a_familys_parameters_keep_their_names_beside_a_learners(tmp_path, monkeypatch):
    def family(accuracy=0.8, stop=7, Batch=1, nats=2):
        return refereed.arms(accuracy / 4)

    monkeypatch.setattr(refereed, "named", family, raising=False)
    learners = [
        {"name": "explore-commit", "stop": [1.0, 0.1], "batch": 0.002, "nats": 3},
        {"name": "refereed:Counter", "batch": 2},
    ]
    spec = small_spec(instance={"family": "refereed:named", "accuracy": 0.6}, learner=learners)
    rows = fl.read_results(fl.run_sweep(spec, tmp_path, jobs=1)).to_pandas()
    assert rows[["accuracy", "stop", "Batch", "nats"]].drop_duplicates().to_numpy().tolist() == [
        [0.6, 7, 1, 2]
    ]
    assert set(rows.batch_) == {0.002, 2} and set(rows.nats_.dropna()) == {3}
    stopped = rows.groupby("stop_").stopped_at.max()
    assert 0 < stopped[1.0] < stopped[0.1]
    assert fl.fit_rates(tmp_path, only={"learner": "explore-commit"})["best_over"][0].as_py() == [
        "stop_"
    ]
    assert len(fl.read_results(fl.run_sweep(spec | {"seeds": 8}, tmp_path, jobs=1))) == 2 * len(
        rows
    )


def test_a_dry_run_lists_a_gained_parameter(tmp_path, monkeypatch, capsys):
    spec = small_spec(instance={"family": "refereed:arms"}, learner=[OMLE])
    fl.run_sweep(spec, tmp_path / "out")
    arms = refereed.arms
    monkeypatch.setattr(refereed, "arms", lambda gap=0.2, count=2, new=5: arms(gap, count))
    sweeps.dry_run(str(write_spec(tmp_path / "a.toml", spec)), [], tmp_path / "out", 1, (1, 1))
    assert "gap = 0.2, new = 5" in capsys.readouterr().out
