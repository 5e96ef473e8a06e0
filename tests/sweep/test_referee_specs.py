"""The spec keys and declarations that a referee's requests need."""

import json
import shutil
import sys

import numpy as np
import pytest
from helpers import ROOT, hurry, small_spec

import fastlmdp as fl

sys.path.append(str(ROOT / "tests/fixtures"))

import refereed

OMLE = {"name": "omle-informed", "batch": 0.25}
ARMS = {"episodes": 100, "seeds": 2, "instance": {"family": "refereed:arms"}, "learner": [OMLE]}


def swept(spec, folder):
    return fl.read_results(fl.run_sweep(spec, folder, jobs=1, progress=False)).to_pandas()


def test_every_truth_gets_the_runs_that_it_gets_alone(tmp_path):
    spec = ARMS | {"instance": {"family": "refereed:arms", "count": [2, 3]}}
    alone = swept(spec | {"truth": 1}, tmp_path / "grown")
    whole = swept(spec | {"truth": "all"}, tmp_path / "all")
    assert whole.groupby("count").truth.nunique().to_dict() == {2: 2, 3: 3}
    assert whole.query("truth == 1").reset_index(drop=True).equals(alone)
    assert len(swept(spec | {"truth": [0, 1]}, tmp_path / "grown")) == 2 * len(alone)
    assert swept(spec | {"truth": "all"}, tmp_path / "grown").equals(whole)
    for fit in fl.fit_rates(tmp_path / "all", metric="regret").to_pylist():
        own = whole[whole["count"] == json.loads(fit["parameters"])["count"]]
        worst = own.groupby(["episode", "truth"]).regret.mean().groupby("episode").max()
        assert fit["curve"] == pytest.approx(worst.tolist()) and not fit["warnings"]


def test_a_truth_from_outside_is_the_changed_familys_model(tmp_path):
    spec = ARMS | {"true_instance": {"gap": [0.2, 0.4]}, "truth": 1}
    rows = swept(spec | {"learner": [{"name": "uniform-commit", "explore": 1000}]}, tmp_path)
    np.testing.assert_allclose(rows.regret, rows.episode * rows.true_gap * 2 / 3)
    assert set(rows.truth) == {1} and not rows.query("true_gap == 0.4").truth_in_set.any()
    assert rows.query("true_gap == 0.2").truth_in_set.all()


def test_each_k_is_the_run_that_it_is_alone_and_fits_take_their_ends(tmp_path):
    first = swept(small_spec(episodes=1000), tmp_path / "grown")
    spec = small_spec(episodes={"from": 100, "to": 1e4, "points": 3})
    rows = swept(spec, tmp_path / "grown")
    assert rows.equals(swept(spec, tmp_path / "fresh"))
    own = rows.query("total_episodes == 1000").drop(columns="total_episodes")
    assert own.reset_index(drop=True).equals(first)
    omle = rows.query("learner == 'omle-informed'")
    for only, used in [
        ({}, omle.query("episode == total_episodes")),
        ({"total_episodes": 1e3}, omle.query("total_episodes == 1000")),
    ]:
        only |= {"learner": "omle-informed"}
        (fit,) = fl.fit_rates(tmp_path / "grown", metric="regret", only=only).to_pylist()
        worst = used.groupby(["episode", "epsilon"]).regret.mean().groupby("episode").max()
        assert (fit["episodes"], fit["curve"]) == (list(worst.index), pytest.approx(list(worst)))


def test_denser_checkpoints_show_the_same_run_and_cannot_join_a_folder(tmp_path):
    usual, dense = swept(ARMS, tmp_path / "a"), swept(ARMS | {"checkpoints": 12}, tmp_path / "b")
    assert dense.episode.nunique() == 21
    assert dense[dense.episode.isin(usual.episode)].reset_index(drop=True).equals(usual)
    with pytest.raises(fl.InputError, match="checkpoints is 4 in the results folder"):
        swept(ARMS | {"checkpoints": 12}, tmp_path / "a")


@pytest.mark.parametrize("learner", ["greedy", "uniform-commit", "posterior-blind"])
def test_policy_gap_is_the_loss_of_the_likeliest_models_plan(learner):
    models, informed = fl.random_family(spread=0.3), "blind" not in learner
    values = np.array(
        [fl.evaluate(models[5], fl.plan(m, informed=informed).policy) for m in models]
    )
    settings = {"explore": 100} if learner == "uniform-commit" else {}
    rows = fl.learn(models, 5, learner=learner, episodes=10**5, **settings).to_pandas()
    gaps = values[5] - values
    assert np.isclose(rows.policy_gap.to_numpy()[:, None], gaps).any(axis=1).all()
    assert rows.policy_gap.max() > 0
    if settings:
        assert rows.policy_gap.iloc[-1] == pytest.approx(gaps[int(rows.estimate.iloc[-1])])
    else:
        assert rows.policy_gap.iloc[-1] == 0
    if learner == "greedy":  # it plays its recommendation next
        np.testing.assert_allclose(np.diff(rows.regret[:3]), rows.policy_gap[:2], atol=1e-12)


@pytest.mark.parametrize(("batch", "seen"), [(0, [1, 2, 3, 6, 10, 18]), (1, [1, 1, 3, 3, 7, 18])])
def test_a_plugin_logs_and_recommends_what_it_knew_at_each_checkpoint(batch, seen):
    rows = fl.learn(
        refereed.arms(), 1, learner=refereed.Counter, episodes=18, batch=batch, rounds=6
    )
    assert rows["seen"].to_pylist() == seen and set(rows["rounds_"].to_pylist()) == {6}
    assert rows["late"].to_pylist() == [1 if one >= 6 else None for one in seen]
    assert rows["policy_gap"].to_pylist() == pytest.approx([0.2 * (one < 6) for one in seen])


def test_a_declared_plugin_joins_a_released_folder(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/results-v1", tmp_path / "old")
    with pytest.raises(fl.InputError, match="only nulls in the column policy_gap"):
        fl.fit_rates(folder, metric="policy_gap")
    learners = fl.read_results(folder)["learner"].unique().to_pylist()
    assert len(fl.compare(folder, *learners[:2], tune_seeds=1))
    assert len(fl.fit_rates(folder, metric="confidence_size", against="epsilon", rates=["-2"]))
    spec = ARMS | {"truth": 1}
    swept(spec, tmp_path / "new")
    spec["learner"] = [OMLE, {"name": "refereed:Counter", "rounds": [5, 50]}]
    rows = swept(spec, tmp_path / "new")
    assert rows.seen.isna().equals(rows.learner == "omle-informed")
    (fit,) = fl.fit_rates(tmp_path / "new", metric="seen").to_pylist()
    assert fit["exponent"] == pytest.approx(1) and fit["best_over"] == ["rounds"]
    assert "runs of omle-informed have only nulls" in fit["warnings"][-1]
    own = fl.fit_rates(tmp_path / "new", only="learner=refereed:Counter")
    assert own["metric"].to_pylist() == ["blind_regret", "regret"]


@pytest.mark.parametrize("name", ["c", "stop", "policy_gap"])
def test_with_keep_plugins_that_gain_a_parameter_keep_their_runs(name, tmp_path, monkeypatch):
    def learner_with(defaults):
        space = {}
        exec(f"def __init__(self, {defaults}): self.seen = self.rounds = 0", space)
        own = type("Grown", (refereed.Counter,), {"__init__": space["__init__"]})
        monkeypatch.setattr(refereed, "Grown", fl.declare(recommends=True)(own), raising=False)

    learner_with("")
    spec = ARMS | {"learner": [{"name": "refereed:Grown"}]}
    before, arms = swept(spec, tmp_path), refereed.arms
    learner_with(f"{name}=1.0")
    monkeypatch.setattr(refereed, "arms", lambda gap=0.2, count=2, new=5: arms(gap, count))
    fl.run_sweep(spec, tmp_path, keep=True)
    rows = swept(spec | {"learner": [{"name": "refereed:Grown", name: [1, 2]}]}, tmp_path)
    old = rows[rows[name] == 1]
    assert list(old.run_id) == list(before.run_id) and len(rows) == 2 * len(before)
    assert list(old["policy_gap" + "_" * (name == "policy_gap")]) == list(before.policy_gap)
    learner_with(f"{name}=2.0")
    assert set(swept(spec, tmp_path)[name]) == {2}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": "every"}, 'truth must be an index, a list of them or "all"'),
        ({"truth": [0, -1]}, "truth .* not -1"),
        ({"truth": [0, 9]}, "the class has models 0 to 8"),
        ({"truth": "all", "seeds": 10**6, "learner": [OMLE]}, "past the limit"),
        ({"episodes": [10, 0.5]}, "episodes .* not 0.5"),
        ({"episodes": []}, "episodes is an empty list"),
        ({"checkpoints": 0}, "checkpoints .* not 0"),
        ({"true_instance": 3}, "true_instance must be a table"),
        ({"true_instance": {"alfa": 0.1}}, "Did you mean 'true_instance.alpha'"),
        ({"true_instance": {"alpha": 2}}, "true_instance.alpha .* not 2"),
        ({"true_instance": {"contexts": 10}}, "true_instance"),
        ({"true_instance": {"contexts": 12}}, "true_instance has symbols = 25"),
        ({"fit": {"worst_over": "truth"}}, "truth must be a list"),
        ({"fit": {"tune_seeds": 4}}, "fit.tune_seeds = 4 leaves none"),
        ({"fit": {"rates": ["1/0"]}}, "fit.rates"),
        ({"labels": {"epsilom": "e"}}, "Did you mean 'epsilon'"),
        ({"labels": {"epsilon": 3}}, "labels.epsilon"),
        ({"labels": {"epsilon": "$\beta$"}}, "labels.epsilon.*single quotes"),
        ({"labels": {"epsilon": "$x"}}, "labels.epsilon has a . that is not closed"),
        ({"labels": {"epsilon": r"$\nosuch$"}}, "labels.epsilon is not mathematics"),
        ({"plot": {"columns": 3}}, "plot.columns .* not 3"),
        ({"plot": {"notes": "no"}}, "plot.notes"),
    ],
)
def test_a_bad_value_is_refused_by_name(change, message, tmp_path):
    with pytest.raises(fl.InputError, match=message):
        fl.run_sweep(small_spec(**change), tmp_path)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"tuned": ["round"]}, "Did you mean 'rounds'"),
        ({"logs": ["regret"]}, "a result column"),
        ({"logs": ["unseen"]}, "no such attribute"),
        ({"logs": ["propose"]}, "must be a number"),
        ({"blind": "yes"}, "blind .* not 'yes'"),
    ],
)
def test_a_bad_declaration_is_refused_by_name(declared, message):
    with pytest.raises(fl.InputError, match=message):
        learner = fl.declare(**declared)(type("Mine", (refereed.Counter,), {}))
        fl.learn(refereed.arms(), learner=learner, episodes=5)


def test_long_planning_and_a_long_run_speak(tmp_path, monkeypatch, capsys):
    spec = small_spec(instance={"family": "random", "models": 37}, learner=[OMLE])
    for progress in (False, True):
        hurry(monkeypatch, 20)
        fl.run_sweep(spec, tmp_path / str(progress), jobs=1, progress=progress)
        said = capsys.readouterr().err
        assert said.count("planning for each of 37 models") == (not progress)
        assert ("omle-informed, seed 0: at episode" in said) == progress
