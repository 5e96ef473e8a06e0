"""A later version's parameters and columns, on the folders of this one."""

import dataclasses
import shutil
from typing import Annotated

import golden
import pyarrow.parquet as pq
import pytest
from helpers import small_spec

import fastlmdp as fl
from fastlmdp.columns import MEASURES
from fastlmdp.learners import LEARNERS
from fastlmdp.learners.omle import omle_informed
from fastlmdp.parameters import LATER, NonNegative


def with_boost(
    run,
    batch: NonNegative = 0.0,
    delta: NonNegative = 0.05,
    boost: Annotated[NonNegative, LATER] = 1.0,
):
    return omle_informed(run, batch, delta) * [boost, *[1] * (len(MEASURES) - 1)]


def test_a_learner_gains_a_parameter(tmp_path, monkeypatch):
    folder = shutil.copytree(golden.FIXTURES / "results-v1", tmp_path / "old")
    stored, spec = fl.read_results(folder), small_spec()
    later = dataclasses.replace(LEARNERS["omle-informed"], play=with_boost)
    monkeypatch.setitem(LEARNERS, "omle-informed", later)
    for boost in ({}, {"boost": 1}):
        spec["learner"][0] |= boost
        assert fl.read_results(fl.run_sweep(spec, folder)).equals(stored)
    spec["learner"][0]["boost"] = 2
    with pytest.raises(fl.InputError, match=r"has learner\.omle-informed\.boost = 1\.0"):
        fl.run_sweep(spec, folder)
    spec["learner"][0]["boost"] = [1, 2]
    fl.run_sweep(spec, folder)
    frame = pq.read_table(folder / "runs").to_pandas()
    old = frame.run_id.isin(stored["run_id"].to_pylist())
    assert old.sum() == len(stored) and set(frame.boost[~old]) == {2}
    assert (frame.boost[old] == 1).equals(frame.learner[old] == "omle-informed")
    assert fl.fit_rates(folder)["seeds"].to_pylist() == [4] * 3


@pytest.mark.parametrize(("name", "column"), [("cost", "cost"), ("policy_gap", "policy_gap_")])
def test_results_gain_a_column_which_yields_its_name_to_a_plugin(
    tmp_path, monkeypatch, capsys, name, column
):
    folder = shutil.copytree(golden.FIXTURES / "results-v1-plugins", tmp_path / "old")
    stored = fl.read_results(folder)
    monkeypatch.setitem(MEASURES, name, "double")
    opened = fl.read_results(folder)
    assert opened[column].null_count == len(stored)
    assert opened.select(stored.column_names).equals(stored)
    fl.run_sweep(golden.spec(golden.MAZE | {"models": 8}, 1000, 0.5) | {"seeds": 3}, folder, jobs=1)
    assert "damaged" not in capsys.readouterr().err
    assert len(pq.read_table(folder / "runs")[column]) == 1.5 * len(stored)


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
