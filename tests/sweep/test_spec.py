import re
import shutil
from typing import Literal

import pytest
from helpers import ROOT, cli, small_spec, write_spec

import fastlmdp as fl
from fastlmdp.specs.files import read_spec, shipped_sweeps
from fastlmdp.specs.spec import load_spec

TEXT = """episodes = 1000000
[instance]
family = "hard"
epsilon = { from = 1, to = 0.01, points = 3 }
[[learner]]
name = "greedy"
"""


def instance(**parameters):
    return {"instance": {"family": "hard"} | parameters}


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("1000000", "1e6"),
        TEXT.replace("1000000", "1_000_000"),
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("{ from = 1, to = 0.01, points = 3 }", "[1, 0.1, 0.01, 0.1]\ncontexts = 16.0"),
        TEXT.replace("{ from = 1, to = 0.01, points = 3 }", "[{from=1, to=0.1, points=2}, 0.01]"),
        TEXT.replace("[[learner]]", "[learner]") + "batch = 0  # déjà the default",
    ],
)
def test_a_spec_as_people_write_it_equals_the_clean_one(tmp_path, text):
    (tmp_path / "clean.toml").write_text(TEXT)
    (tmp_path / "my spéc.toml").write_bytes(text.encode())
    assert repr(load_spec(tmp_path / "my spéc.toml")) == repr(load_spec(tmp_path / "clean.toml"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"episode": 3}, "unknown key 'episode'. Did you mean 'episodes'"),
        ({"episodes": 1e15}, "episodes must be at most 100000000000000"),
        ({"episodes": 10.5}, "episodes must be a whole number, not 10.5"),
        ({"episodes": True}, "episodes .* not True"),
        ({"seeds": 0}, "seeds .* not 0"),
        ({"seeds": 1e9}, "seeds must be at most 1000000"),
        (
            {"seeds": 10**6} | instance(epsilon={"from": 1, "to": 0.1, "points": 99}),
            "runs is past the limit",
        ),
        ({"truth": 9}, "truth = 9, but the class has models 0 to 8"),
        ({"learner": []}, "learner is an empty list"),
        ({"learner": [{"name": "omle"}]}, "Did you mean 'omle-blind'"),
        ({"learner": [{"name": "greedy", "bach": 1}]}, "Did you mean 'learner.batch'"),
        ({"learner": [{"name": "nowhere:Learner"}]}, "cannot import nowhere:Learner"),
        ({"learner": [{"name": "explore-commit", "constants": "papr"}]}, "Did you mean 'paper'"),
        (instance(family="mine.py:family"), "as in mine:family"),
        (instance(family="herd"), "Did you mean 'hard'"),
        (instance(epsilon=float("nan")), "instance.epsilon must be a finite number"),
        (instance(epsilon=[]), "instance.epsilon is an empty list"),
        (instance(epsilon=[0.1, 2]), "instance.epsilon must be at most 1, not 2"),
        (instance(epsilon="0.1"), "instance.epsilon .* not '0.1'"),
        (instance(epsilon={"from": 0, "to": 1, "points": 3}), "epsilon .* from 0 to 1"),
        (instance(alpha={"from": -1, "to": 1, "points": 3}), "alpha .* a range for each sign"),
        (instance(epsilon={"from": 1, "to": 0.1, "points": 1e12}), "instance.epsilon.points"),
        (instance(contexts=128, control_actions=1000), "models is past the limit"),
        (instance(family="random", states=10**5), "past the limit"),
        (instance(family="random", seed=1), "Did you mean 'instance.instance_seed'|unknown key"),
        (instance(family="files", files=["absent.npz"]), "cannot read .*absent.npz"),
        ({"fit": {"worst_over": "epsilom"}}, "Did you mean 'epsilon'"),
        ({"fit": {"window": [10, 1]}}, "fit.window must be"),
    ],
)
def test_a_wrong_spec_is_refused_before_anything_is_written(tmp_path, change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.run_sweep(small_spec(**change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_refuses_with_status_2(tmp_path):
    (tmp_path / "broken.toml").write_text("episodes = \n")
    shutil.copy(ROOT / "tests/fixtures/troubled.py", tmp_path)
    write_spec(tmp_path / "clash.toml", small_spec(instance={"family": "troubled:clashing"}))
    for arguments, message in [
        (["broken.toml"], "line 1"),
        (
            ["clash.toml"],
            "seed is both a parameter of the family troubled:clashing and a result column",
        ),
        (["smok"], "Did you mean 'smoke'"),
        (["smoke", "--set", "instance.alpha=nan"], "instance.alpha"),
        (["smoke", "--shard", "0/2"], "at least 1"),
        (["smoke", "--jobs", "0"], "jobs"),
    ]:
        assert message in cli("run", *arguments, status=2, cwd=tmp_path).stderr


def test_a_plugins_default_is_the_same_run_as_that_value_given(tmp_path):
    (tmp_path / "plain.py").write_text("def family(scale: float = 1, family='mine'): ...")
    specs = (small_spec(instance={"family": "plain:family"} | more) for more in ({}, {"scale": 1}))
    left_out, given = (load_spec(write_spec(tmp_path / "spec.toml", spec)) for spec in specs)
    assert repr(left_out.instance.axes) == repr(given.instance.axes) == "{'scale': [1.0]}"


def test_set_reaches_every_level():
    overrides = [
        "instance.alpha=0.9",
        "seeds=2",
        "learner.batch=1",
        "learner.explore-commit.stop=[2, 1]",
        "learner.0.delta=0.1",
        "fit.worst_over=alpha",
    ]
    spec = load_spec("smoke", overrides)
    assert (spec.instance.axes["alpha"], spec.seeds, spec.views["fit"]["worst_over"]) == (
        [0.9],
        2,
        ["alpha"],
    )
    assert [(grid.axes["batch"], grid.axes["delta"]) for grid in spec.learners] == [
        ([1], [0.1]),
        ([1], [0.05]),
        ([1], [0.05]),
    ]
    assert spec.learners[2].axes["stop"] == [2, 1]


def test_every_shipped_sweep_is_valid_and_listed():
    listed = cli("list").stdout
    for name in shipped_sweeps():
        assert load_spec(name).learners and f"  {name} " in listed


def test_a_dry_run_catches_a_trillion_single_episodes(tmp_path):
    spec = small_spec(episodes=10**12, seeds=32, learner=[{"name": "omle-blind"}])
    said = cli("run", write_spec(tmp_path / "slow.toml", spec), "--dry-run", cwd=tmp_path).stdout
    assert all(
        part in said for part in ("64 runs", "time:", "memory:", "disk:", "warning: batch = 0")
    )
    assert not (tmp_path / "results").exists()


def test_a_forecast_leaves_out_compiling_and_counts_the_closing_fit(tmp_path):
    spec = small_spec(
        seeds=10**5,
        checkpoints=40,
        episodes=10**14,
        instance={"family": "random", "spread": [0.5, 1]},
        learner=[{"name": "examples.greedy:Greedy", "batch": 1e6}],  # no cache holds a plug-in
    )
    said = cli("run", write_spec(tmp_path / "a.toml", spec), "--dry-run", cwd=tmp_path).stdout
    assert "years" not in said and "days" not in said
    assert int(re.search(r"memory: about ([\d,]+) MB", said)[1].replace(",", "")) > 2 * 57 * 16


class Wide:
    def __init__(self, knowledge, width: int | None = None, kind: Literal["p", "q"] = "p"):
        pass

    def propose(self):
        return 0


def wide_axes(overrides=(), **parameters):
    spec = small_spec(learner={"name": f"{__name__}:Wide"} | parameters)
    return load_spec(spec, overrides).learners[0].axes


def test_an_optional_whole_number_is_rounded_and_checked():
    assert wide_axes(width={"from": 1, "to": 10, "points": 3})["width"] == [1, 3, 10]
    for wrong, cause in [({"width": 2.5}, "whole number"), ({"kind": "r"}, "unknown .*'r'")]:
        with pytest.raises(fl.InputError, match=cause):
            wide_axes(**wrong)


def test_set_finds_a_learner_in_a_package_and_in_a_single_table():
    spec = {"learner": {"name": "package.module:Mine"}}
    data, _ = read_spec(spec, ["learner.package.module:Mine.batch=0.1"])
    assert data["learner"] == [{"name": "package.module:Mine", "batch": 0.1}]


def test_a_single_table_from_set_is_a_list_of_one():
    data, _ = read_spec({}, ['learner={name="greedy"}', "learner.greedy.batch=0.1"])
    assert data["learner"] == [{"name": "greedy", "batch": 0.1}]
