"""The folders of each release that wrote results format 1."""

import itertools
import json
import os
import shutil

import golden
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from helpers import cli, small_spec

import fastlmdp as fl

# What the stored folders were run with. Defaults that have changed since are spelt out.
OF_0_2 = {
    "episodes": [100, 1000],
    "seeds": 2,
    "truth": [0, 1],
    "checkpoints": 2,
    "instance": {"family": "random", "models": 3, "states": 1, "horizon": 1},
    "learner": [
        {"name": "greedy", "batch": 0.5},
        {"name": "em-greedy", "batch": 1, "forced": 0},
        {"name": "uniform-commit", "explore": 1000},
        {"name": "refereed:Counter", "batch": 1},
    ],
}
SPECS = {
    "results-v1": small_spec(),
    "results-v1-plugins": golden.spec(golden.MAZE | {"models": 8}, 1000, 0.5),
    "results-v1-0.2": OF_0_2 | {"planning": {"discount": 0.9}, "true_instance": {"spread": 0.9}},
    "results-v1-0.4": OF_0_2
    | {"learner": [*OF_0_2["learner"], {"name": "directed", "search": False}]},
}
ORDER = [("run_id", "ascending"), ("episode", "ascending")]


def copy_of(name, tmp_path):
    return shutil.copytree(golden.FIXTURES / name, tmp_path / "old")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_has_every_stored_row(table, name):
    stored = pq.read_table(golden.FIXTURES / name / "runs")
    own = table.filter(pc.is_in(table["run_id"], stored["run_id"])).select(stored.column_names)
    assert own.sort_by(ORDER).equals(stored.sort_by(ORDER))


def learners_in(folder):
    return set(fl.read_results(folder)["learner"].to_pylist())


@pytest.mark.parametrize("name", [*SPECS, "results-v2"])
def test_a_stored_folder_opens_whole_and_is_not_written_to(name, tmp_path):
    before = contents(folder := copy_of(name, tmp_path))
    assert_has_every_stored_row(fl.read_results(folder), name)
    assert len(fl.fit_rates(folder)) > 1 and "complete" in cli("status", folder).stdout
    assert contents(folder) == before


def test_old_defaults_become_columns_and_stored_bounds_are_drawn(tmp_path):
    before = contents(folder := copy_of("results-v1-0.4", tmp_path))
    rows = fl.read_results(folder).to_pandas()
    for learner, name in [("directed", "search"), ("em-greedy", "forced")]:
        assert rows[name].eq(0).equals(rows.learner == learner)
    fl.plot(folder, tmp_path / "figure", only={"learner": "greedy"})
    assert "lower bound" in next((tmp_path / "figure").glob("*.csv")).read_text()
    assert contents(folder) == before


@pytest.mark.parametrize("name", SPECS)
def test_with_keep_it_extends_and_no_stored_run_is_done_again(name, tmp_path):
    stored, spec = fl.read_results(folder := copy_of(name, tmp_path)), SPECS[name]
    fl.run_sweep(spec | {"seeds": 2 * spec["seeds"]}, folder, jobs=1, keep=True)
    grown = fl.read_results(fl.run_sweep(spec | {"seeds": 2 * spec["seeds"]}, folder, jobs=1))
    assert_has_every_stored_row(grown, name)
    assert len(grown) == 2 * len(stored) == len(pq.read_table(folder / "runs"))
    assert json.loads((folder / "manifest.json").read_text())["format_version"] == 2


def test_runs_of_plugins_and_of_changed_defaults_are_set_aside_and_come_back(tmp_path, capsys):
    folder, spec = copy_of(name := "results-v1-0.4", tmp_path), SPECS[name]
    plain = [{key: one[key] for key in one.keys() & {"name", "batch"}} for one in spec["learner"]]
    fl.run_sweep(spec | {"learner": plain}, folder, jobs=1, shard=(1, 10**7))
    assert "32 runs are set aside" in capsys.readouterr().err and learners_in(folder) == {"greedy"}
    assert len(learners_in(folder / "superseded/1")) == 4
    assert_has_every_stored_row(fl.read_results(fl.run_sweep(spec, folder, keep=True)), name)


def test_a_refused_spec_leaves_the_format_as_it_is(tmp_path):
    before = contents(folder := copy_of("results-v1", tmp_path))
    with pytest.raises(fl.InputError, match="seeds is 4 in the results folder"):
        fl.run_sweep(small_spec(seeds=2), folder)
    assert contents(folder).items() - before.items() <= {(folder / ".lock", b"")}


def test_an_old_run_cannot_be_explained_but_a_new_one_beside_it_can(tmp_path):
    folder = fl.run_sweep(small_spec(seeds=5), copy_of("results-v1", tmp_path))
    ids = fl.read_results(folder).to_pandas().groupby("seed").run_id.first()
    with pytest.raises(fl.InputError, match="format 1, whose seeds gave other draws"):
        fl.replay(folder, ids[0])
    assert fl.replay(folder, ids[4]).faithful


class Killed(BaseException):
    pass


@pytest.mark.parametrize("keep", [True, False])
def test_an_upgrade_that_is_killed_at_any_step_loses_nothing(keep, tmp_path, monkeypatch):
    name, replace = "results-v1-plugins", os.replace
    for steps in itertools.count():
        folder, left = copy_of(name, tmp_path / str(steps)), iter(range(steps))

        def replace_or_die(*paths, left=left):
            if next(left, None) is None:
                raise Killed
            replace(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", replace_or_die)
            try:
                fl.run_sweep(SPECS[name], folder, shard=(1, 10**7), keep=keep)
                break
            except Killed:
                pass
        found = [fl.read_results(one.parent) for one in folder.rglob("manifest.json")]
        assert len({one for table in found for one in table["run_id"].to_pylist()}) == 22
        assert keep <= (len(fl.read_results(folder)) == 22 * 13)
        assert_has_every_stored_row(
            fl.read_results(fl.run_sweep(SPECS[name], folder, keep=True)), name
        )
    assert steps >= 3
