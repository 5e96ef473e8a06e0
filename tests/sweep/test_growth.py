"""A later version's parameters and columns, on the folders of this one."""

import dataclasses

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from helpers import small_spec

import fastlmdp as fl
from fastlmdp.learners import LEARNERS
from fastlmdp.learners.omle import omle_informed
from fastlmdp.result_folder.columns import MEASURES
from fastlmdp.support.parameters import NonNegative


def swept(spec, folder):
    return fl.read_results(fl.run_sweep(spec, folder, jobs=1))


def with_boost(default=1.0):
    def play(
        run, batch: NonNegative = 0.0, delta: NonNegative = 0.05, boost: NonNegative = default
    ):
        return omle_informed(run, batch, delta) * [boost, *[1] * (len(MEASURES) - 1)]

    return dataclasses.replace(LEARNERS["omle-informed"], play=play)


def test_a_learner_gains_a_parameter_which_moves_no_stream(tmp_path, monkeypatch):
    stored = swept(spec := small_spec(), folder := tmp_path / "old")
    monkeypatch.setitem(LEARNERS, "omle-informed", with_boost())
    for boost in ({}, {"boost": 1}):
        spec["learner"][0] |= boost
        assert swept(spec, folder).drop_columns("boost").equals(stored)
    fresh = swept(spec, tmp_path / "fresh")
    assert fresh.drop_columns("run_id").equals(fl.read_results(folder).drop_columns("run_id"))
    assert not (folder / "superseded").exists()
    spec["learner"][0]["boost"] = 2
    with pytest.raises(fl.InputError, match=r"has learner\.omle-informed\.boost = 1\.0"):
        fl.run_sweep(spec, folder)
    spec["learner"][0]["boost"] = [1, 2]
    frame = swept(spec, folder).to_pandas()
    old = frame.run_id.isin(stored["run_id"].to_pylist())
    assert old.sum() == len(stored) and set(frame.boost[~old]) == {2}
    assert (frame.boost[old] == 1).equals(frame.learner[old] == "omle-informed")
    assert fl.fit_rates(folder)["seeds"].to_pylist() == [4] * 3


@pytest.mark.parametrize(
    ("change", "cause"),
    [({}, "the default of boost has changed"), ({"revision": 2}, "has other rules")],
)
def test_a_new_default_or_revision_sets_only_its_runs_aside(
    tmp_path, monkeypatch, capsys, change, cause
):
    monkeypatch.setitem(LEARNERS, "omle-informed", with_boost())
    stored = swept(small_spec(), folder := tmp_path / "old")
    later = dataclasses.replace(with_boost(1.0 if change else 3.0), **change)
    monkeypatch.setitem(LEARNERS, "omle-informed", later)
    assert swept(small_spec(), folder).equals(swept(small_spec(), tmp_path / "fresh"))
    assert cause in capsys.readouterr().err
    own = stored.filter(pc.equal(stored["learner"], "omle-informed"))
    assert fl.read_results(folder / "superseded/1").equals(own)


@pytest.mark.parametrize(("name", "column"), [("cost", "cost"), ("cap", "cap_")])
def test_results_gain_a_column_which_yields_its_name_to_a_plugin(
    tmp_path, monkeypatch, name, column
):
    stored = swept(plugin_spec(), tmp_path)
    monkeypatch.setitem(MEASURES, name, "double")
    opened = swept(plugin_spec(), tmp_path)
    assert opened[column].null_count == len(stored) == len(pq.read_table(tmp_path / "runs")[column])
    assert opened.drop_columns(column).equals(stored)


def test_a_new_learner_takes_the_names_of_a_measure_and_of_the_stream(tmp_path):
    class Grabbing:
        def __init__(self, knowledge, policy_gap=1, stream="mine", Stop=3):
            pass

        def propose(self):
            return 0

    swept(spec := small_spec(), tmp_path / "grown")
    spec["learner"].append({"name": Grabbing, "batch": 1})
    grown = swept(spec, tmp_path / "grown")
    assert {"policy_gap_", "stream_", "stop_"} <= set(grown.column_names)
    assert grown.equals(swept(spec, tmp_path / "fresh"))


def test_values_that_would_look_alike_are_refused(tmp_path):
    with pytest.raises(fl.InputError, match="two values of n would look alike"):
        swept(plugin_spec(n=[1, "1"]), tmp_path)


def plugin_spec(**parameters):
    return small_spec(seeds=2, learner=[{"name": "troubled:Capped", **parameters}])


@pytest.mark.parametrize("values", [[1.0, 1e-5], [1e20, 2.5]])
def test_a_column_that_becomes_text_keeps_one_spelling_of_each_number(tmp_path, values):
    fl.run_sweep(plugin_spec(cap=values), tmp_path, jobs=1)
    fl.run_sweep(plugin_spec(cap=[*values, "auto"]) | {"seeds": 3}, tmp_path, jobs=1)
    assert set(pq.read_table(tmp_path / "runs")["cap"].to_pylist()) == {*map(str, values), "auto"}


@pytest.mark.parametrize("huge", [1e30, 10**30])
def test_a_huge_parameter_is_saved(tmp_path, huge):
    folder = fl.run_sweep(plugin_spec(n=[5, huge]), tmp_path, jobs=1)
    assert set(fl.read_results(folder)["n"].to_pylist()) == {5, 1e30}
