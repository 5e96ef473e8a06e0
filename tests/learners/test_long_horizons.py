"""Runs under [planning]: with a discount, with bounded plans, and with scored policies."""

import itertools

import naive
import numpy as np
import pytest
from helpers import cli, small_spec, write_spec

import fastlmdp as fl
from fastlmdp.engine import world

SIZES = {"contexts": 2, "states": 3, "actions": 2, "horizon": 20, "models": 3}
LONG, PLANNING = fl.bernoulli_family(**SIZES), {"tolerance": 0.01, "discount": 0.9}


def last(table, name="regret"):
    return table[name][-1].as_py()


def proposing(make):
    class Fixed:
        received = []  # noqa: RUF012

        def __init__(self, models, hold=None):
            self.policy, self.hold = make(models), hold

        def propose(self):
            return (self.policy, self.hold) if self.hold else self.policy

        def observe(self, episodes):
            self.received.append(episodes.counts.sum())

    return Fixed


@pytest.mark.parametrize(
    "learner", ["omle-informed", "posterior-blind", "greedy", "explore-commit"]
)
def test_regret_is_in_discounted_value(learner):
    models = fl.random_family(models=5)
    run = fl.learn(
        models, 2, learner=learner, episodes=10**9, batch=0.5, planning={"discount": 0.3}
    )
    informed = "blind" not in learner
    policy = fl.plan(models[last(run, "estimate")], informed=informed, discount=0.3).policy
    gap = naive.best_value(models[2], True, 0.3) - naive.policy_value(models[2], policy, 0.3)
    slope = (last(run) - run["regret"][-2].as_py()) / (10**9 - run["episode"][-2].as_py())
    assert slope == pytest.approx(gap, abs=1e-9) and last(run, "optimum_gap") is None


@pytest.mark.parametrize(
    "learner", ["omle-blind", "omle-informed", "posterior-informed", "greedy", "uniform-commit"]
)
def test_learners_find_the_truth_at_a_long_horizon(learner):
    run = fl.learn(LONG, 1, learner=learner, episodes=5000, batch=0.2, planning=PLANNING)
    plans = [fl.plan(LONG[1], informed=informed, **PLANNING) for informed in (True, False)]
    assert last(run, "optimum_gap") == max(one.upper - one.value for one in plans) > 0
    metric = "blind_regret" if "blind" in learner else "regret"
    assert last(run, "estimate") == 1 and last(run, metric) == run[metric][-2].as_py()
    assert last(run, "regret_error") is None


def test_a_policy_that_beats_the_bounded_plan_has_negative_regret():
    fine = fl.plan(LONG[0], informed=True, tolerance=1e-4)
    coarse = fl.plan(LONG[0], informed=True, tolerance=0.5)
    learner = proposing(lambda models: fine.policy)
    run = fl.learn(
        LONG, 0, learner=learner, episodes=10**5, hold=10**5, planning={"tolerance": 0.5}
    )
    assert last(run) == pytest.approx(10**5 * (coarse.value - fine.value)) and last(run) < 0
    assert len(learner.received) > 1 and sum(learner.received) == 10**5  # in portions


@pytest.mark.parametrize("hold", [1, 700])
def test_scored_regret_agrees_with_exact_regret_within_its_error(monkeypatch, hold):
    models = fl.random_family(models=2, horizon=4)
    learner = proposing(lambda models: fl.belief_policy(models[1]))
    settings = {
        "learner": learner,
        "episodes": 1000 if hold > 1 else 40,
        "hold": hold,
        "planning": {"discount": 0.8},
    }
    exact = fl.learn(models, 0, **settings)
    assert last(exact, "regret_error") is None
    monkeypatch.setattr(world, "_MOST_HISTORIES", 0)
    runs = [fl.learn(models, 0, seed=seed, **settings) for seed in range(100)]
    for row in (-3, -1):
        misses = np.array(
            [run["regret"][row].as_py() - exact["regret"][row].as_py() for run in runs]
        )
        errors = np.array([run["regret_error"][row].as_py() for run in runs])
        assert abs(misses.mean()) < 4 * misses.std() / 10
        assert 0.75 < misses.std() / errors.mean() < 1.25


def test_policies_that_take_turns_are_not_mistaken_for_noise(monkeypatch):
    class Turns:
        def __init__(self):
            self.policies = itertools.cycle([lambda *_: 0, fl.belief_policy(LONG[0])])

        def propose(self):
            return next(self.policies)

        def observe(self, episodes):
            pass

    monkeypatch.setattr(world, "_MOST_HISTORIES", 0)
    settings = {"learner": Turns, "episodes": 60, "planning": {"tolerance": 0.5}}
    runs = [fl.learn(LONG, 0, seed=seed, **settings) for seed in range(40)]
    spread, errors = np.std(list(map(last, runs))), [last(run, "regret_error") for run in runs]
    assert 0.6 < spread / np.mean(errors) < 1.4


def test_a_plugin_keeps_a_parameter_named_planning():
    class Own(proposing(lambda models: np.zeros((3, 3)))):
        def __init__(self, models, planning="none"):
            super().__init__(models, hold=10)

    assert (
        last(fl.learn(fl.random_family(), learner=Own, episodes=10, planning="deep"), "planning")
        == "deep"
    )


def long_spec(**changes):
    learners = [{"name": "uniform-commit", "explore": 50}]
    instance = {"family": "bernoulli", **SIZES}
    return small_spec(instance=instance, learner=learners, planning=PLANNING) | changes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"learner": [{"name": "directed"}]}, "directed cannot run"),
        ({"learner": [{"name": "explore-commit"}]}, "explore-commit cannot run"),
        ({"planning": {"tolerence": 0.1}}, "Did you mean 'planning.tolerance'"),
        ({"planning": {"discount": 2}}, "planning.discount .* not 2"),
        ({"planning": 0.1}, "planning must be a table"),
    ],
)
def test_what_cannot_run_is_refused_at_once(tmp_path, change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.run_sweep(long_spec(**change), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_fit_gives_no_verdict_that_the_gap_could_move_and_a_folder_keeps_its_planning(tmp_path):
    folder = fl.run_sweep(long_spec(episodes=10**8), tmp_path)
    for source in (folder, fl.read_results(folder)):
        fit = fl.fit_rates(source).to_pylist()[-1]
        assert fit["verdict"] == "inconclusive" and "the optimum is known only to" in fit["reason"]
    with pytest.raises(fl.InputError, match=r"planning is .*0\.01"):
        fl.run_sweep(long_spec(episodes=10**8, planning={"tolerance": 0.1}), tmp_path)


def test_a_dry_run_knows_that_episodes_which_never_repeat_are_each_drawn(tmp_path):
    spec = long_spec(episodes=10**14, seeds=100, learner=[{"name": "greedy", "batch": 1}])
    said = cli("run", write_spec(tmp_path / "a.toml", spec), "--dry-run", cwd=tmp_path).stdout
    assert "years" in said and "each is drawn" in said
