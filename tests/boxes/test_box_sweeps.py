"""Specs with [unknown], through the commands."""

import json
import shutil

import boxes
import pyarrow.compute as pc
import pytest
from helpers import cli, write_spec

import fastlmdp as fl

RANGES = {"a": [-0.3, 0.3], "b": [-0.3, 0.3]}


def box_spec(**changes):
    return {
        "episodes": 10**4,
        "seeds": 2,
        "box_size": 32,
        "instance": {"family": "boxes:trial", "a": [0.2, 0.02], "accuracy": 0.9},
        "unknown": RANGES,
        "learner": [{"name": "posterior-informed", "batch": 0.3}],
    } | changes


def swept(spec, out):
    rows = fl.read_results(fl.run_sweep(spec, out, jobs=1, progress=False))
    return rows.sort_by([("run_id", "ascending"), ("episode", "ascending")])


def test_a_resumed_sweep_equals_a_whole_one_and_records_what_the_seed_drew(tmp_path):
    swept(box_spec(seeds=1), tmp_path / "resumed")
    rows = swept(box_spec(), tmp_path / "resumed")
    assert rows.equals(swept(box_spec(), tmp_path / "whole"))
    drawn = rows.group_by("seed").aggregate([("b", "distinct")])["b_distinct"].to_pylist()
    assert [len(one) for one in drawn] == [1, 1] and drawn[0] != drawn[1]
    assert set(rows["a"].to_pylist()) == {0.2, 0.02}


def test_other_ranges_never_mix_with_stored_runs(tmp_path):
    swept(box_spec(seeds=1), tmp_path)
    for changes in ({"unknown": RANGES | {"b": [-0.1, 0.1]}}, {"box_size": 64}):
        with pytest.raises(fl.InputError, match=next(iter(changes))):
            swept(box_spec(**changes), tmp_path)


def test_run_explain_and_bound(tmp_path):
    shutil.copy(boxes.__file__, tmp_path)
    spec = box_spec(episodes=10**6, instance={"family": "boxes:trial", "a": 0.2, "b": 0.1})
    cli("run", write_spec(tmp_path / "box.toml", spec), "--jobs", 2, cwd=tmp_path)
    rows = fl.read_results(tmp_path / "results/box")
    last = rows.filter(pc.field("episode") == 10**6).to_pylist()[0]
    done = cli("explain", "results/box", "--run", last["run_id"], "--json", cwd=tmp_path)
    story = json.loads(done.stdout)
    assert story["regret"] == pytest.approx(last["regret"])
    assert story["parameters"] == {"a": 0.2, "b": 0.1}
    assert story["estimate"] == pytest.approx(story["parameters"], abs=0.01)
    assert "within 0.03 of 1/2" in cli("bound", "box.toml", cwd=tmp_path).stdout


def test_a_true_instance_changes_a_known_parameter_for_the_truth_alone(tmp_path):
    instance = {"family": "boxes:trial", "a": 0.2, "b": -0.2, "accuracy": 0.8}
    spec = box_spec(seeds=1, instance=instance, true_instance={"accuracy": [0.8, 0.5]})
    rows = swept(spec, tmp_path).filter(pc.field("episode") == 10**4).to_pylist()
    regret = {row["true_accuracy"]: row["regret"] for row in rows}
    assert regret[0.5] == pytest.approx(0, abs=1e-6) and regret[0.8] > 1  # all policies tie at 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"instance": {"family": "boxes:trial", "a": [0.1, 0.5]}}, "a = 0.5 is outside its range"),
        ({"unknown": {"a": [0.3, -0.3], "b": [0, 0.1]}}, "the range of a is empty"),
        ({"unknown": RANGES | {"c": [0, 1]}}, "'c'"),
        ({"truth": 0}, "truth"),
        ({"instance": {"family": "hard"}, "unknown": {"epsilon": [0.1, 0.2]}}, "one LMDP"),
    ],
)
def test_a_bad_spec_is_refused_by_name(changes, message, tmp_path):
    with pytest.raises(fl.InputError, match=message):
        swept(box_spec(**changes), tmp_path)


@pytest.mark.parametrize(("shift", "is_outside"), [(0.08, True), (0.0, False)])
def test_the_fit_points_to_a_box_when_a_list_ends_linear(shift, is_outside, tmp_path):
    spec = {"episodes": 10**8, "seeds": 4, "truth": 0, "instance": {"family": "boxes:pair"}}
    spec |= {"true_instance": {"shift": shift}, "learner": [{"name": "greedy", "batch": 0.3}]}
    fl.run_sweep(spec, tmp_path, jobs=1, progress=False)
    assert ("[unknown]" in cli("fit", tmp_path).stdout) == is_outside


def test_the_size_of_the_list_is_part_of_a_runs_id(tmp_path):
    ids = [
        set(swept(box_spec(episodes=10, box_size=size), tmp_path / str(size))["run_id"].to_pylist())
        for size in (16, 32)
    ]
    assert len(ids[0]) == 4 and not ids[0] & ids[1]


def test_episodes_that_cannot_fit_in_memory_are_refused_before_any_run(tmp_path):
    instance = {"family": "boxes:trial", "horizon": 60}
    spec = box_spec(episodes=10**12, instance=instance, learner=[{"name": "em-greedy"}])
    spec["planning"] = {"tolerance": 0.5}
    with pytest.raises(fl.TooLargeError, match="keeps every distinct episode"):
        swept(spec, tmp_path)


class Trier:
    """It tries the old drug until `stop`."""

    def __init__(self, knowledge, stop=10):
        self.knowledge, self.stop, self.old = knowledge, stop, knowledge.add([[0]])

    def propose(self):
        return self.old if self.knowledge.played[self.old] < self.stop else self.knowledge.leader


def test_a_run_does_not_depend_on_the_other_stops_of_its_sweep(tmp_path):
    def regrets(stops):
        spec = box_spec(episodes=300, seeds=1, learner=[{"name": Trier, "stop": stops}])
        return swept(spec, tmp_path / str(len(stops))).filter(pc.field("stop") == 100)["regret"]

    assert regrets([50, 100]) == regrets([100])
