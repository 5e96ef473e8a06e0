"""The bounded planner against exact optima. `plan` would solve models this small exactly."""

import json

import naive
import numpy as np
import pytest
from helpers import DATA, INPUTS, cli, hurry, model_lists, needs_data, random_model
from hypothesis import given
from hypothesis import strategies as st

import fastlmdp as fl
from fastlmdp.model.policy import GraphPolicy
from fastlmdp.planning import bounded
from fastlmdp.planning.bounded import BoundedPlanner
from fastlmdp.support.interrupt import watched

SLACK = 1e-10


def bounds(model, informed, discount, tolerance, budget=1e6):
    planner = BoundedPlanner(model, informed, discount)
    reached = planner.solve(tolerance, budget)
    return planner.value, planner.upper, GraphPolicy(model.layout, planner.policy()), reached


@given(
    model_lists(count=2, horizon=5),
    st.booleans(),
    st.sampled_from([1.0, 0.7, 0.0]),
    st.sampled_from([0.3, 1e-9]),
)
def test_bounds_enclose_the_optimum_and_the_value_is_the_policys(
    models, informed, discount, tolerance
):
    value, upper, policy, reached = bounds(models[0], informed, discount, tolerance)
    assert value - SLACK <= naive.best_value(models[0], informed, discount) <= upper + SLACK
    assert reached and upper - value <= tolerance * abs(upper) + SLACK
    assert naive.policy_value(models[0], policy, discount) == pytest.approx(value, abs=SLACK)
    assert policy.informed == informed
    assert fl.evaluate(models[1], policy) == pytest.approx(naive.policy_value(models[1], policy))


@pytest.mark.parametrize("seed", range(12))
def test_bounds_enclose_the_optimum_at_every_budget_in_deep_trees(seed, monkeypatch):
    monkeypatch.setattr(bounded, "_FIRST_POINTS", 5)
    sizes = {"contexts": 6, "actions": 2 + seed % 4, "zeros": seed % 3 / 5, "hidden": seed % 2 == 0}
    model = random_model(seed, horizon=7, observations=2 - seed % 4 // 2, **sizes)
    best, gaps = fl.plan(model, informed=False, discount=0.95).value, []
    for budget in (1, 1e3, 1e5):
        value, upper, _, _ = bounds(model, False, 0.95, 0.0, budget)
        assert value - SLACK <= best <= upper + SLACK
        gaps.append(upper - value)
    assert gaps[-1] <= gaps[0] / 10 + SLACK


DENSE = fl.bernoulli_family(contexts=3, states=4, horizon=25, models=1)[0]


def test_a_long_horizon_is_refused_without_a_tolerance_and_repeats_with_one():
    with pytest.raises(fl.TooLargeError, match="pass tolerance"):
        fl.plan(DENSE, informed=True, node_budget=1e5)
    one, again = (fl.plan(DENSE, informed=True, tolerance=3e-3, discount=0.95) for _ in "ab")
    assert (one.value, one.upper) == (again.value, again.upper)
    assert 0 < one.upper - one.value <= 3e-3 * one.upper
    assert one.value == fl.evaluate(DENSE, one.policy, discount=0.95)


def test_out_of_budget_it_gives_its_bounds_and_says_so(capsys, monkeypatch):
    hurry(monkeypatch, 10)
    best = fl.plan(DENSE, informed=False, tolerance=1e-9, node_budget=12_345)
    said = capsys.readouterr().err
    assert best.value < best.upper and "budget of 12,345 nodes" in said and "planning: " in said


def test_a_stop_is_heard_at_short_intervals():
    calls = []

    def stop():
        calls.append(1)
        if len(calls) > 300:
            raise KeyboardInterrupt

    with watched(stop), pytest.raises(KeyboardInterrupt):
        fl.plan(DENSE, informed=False, tolerance=0, node_budget=1e15)


def test_solve_takes_a_tolerance_and_a_strength(tmp_path):
    done = cli("solve", INPUTS / "two-arms.csv", "--horizon=1", "--strength=0.5", "--json")
    assert json.loads(done.stdout)["informed_bounds"] == [0.75, 0.75]
    fl.save_model(DENSE, tmp_path / "a.npz")
    assert "pass --tolerance" in cli("solve", tmp_path / "a.npz", "--node-budget=1e4").stderr
    found = json.loads(cli("solve", tmp_path / "a.npz", "--tolerance=0.01", "--json").stdout)
    low, high = found["blind_bounds"]
    assert found["blind"] == low < high <= low / 0.99 and low < found["informed"]


@needs_data
def test_the_hiv_file_has_its_published_value():
    model = fl.load_model(DATA / "hiv/training.csv", horizon=20, hide_rewards=True)
    best = fl.plan(model, informed=False, discount=0.9, tolerance=1e-6)
    assert (best.value, best.upper) == pytest.approx((44_734.5, 44_734.5), abs=0.15)


def test_the_first_bernoulli_model_is_the_seeds_first_draw():
    rng, model = np.random.default_rng(0), fl.bernoulli_family(models=2)[0]
    np.testing.assert_allclose(model.dynamics.sum(axis=3), rng.dirichlet(np.ones(15), (7, 15, 3)))
    np.testing.assert_allclose(model.dynamics[:, :, :, 1].sum(axis=3), rng.random((7, 15, 3)))


def test_a_huge_penalty_that_is_never_met_does_not_loosen_the_tolerance():
    parts = {name: getattr(DENSE, name) for name in ("prior", "side", "horizon")}
    dynamics = np.pad(DENSE.dynamics, [(0, 0), (0, 1), (0, 0), (0, 1), (0, 1)])
    dynamics[:, -1, :, -1, -1] = 1
    initial = np.pad(DENSE.initial, [(0, 0), (0, 1)])
    model = fl.LMDP(dynamics=dynamics, initial=initial, reward=[0, 1, -1e14], **parts)
    best = fl.plan(model, informed=True, tolerance=3e-3)
    assert best.upper - best.value <= 3e-3 * best.upper


def test_a_full_sawtooth_leaves_bounds_that_hold(monkeypatch):
    monkeypatch.setattr(bounded, "_MOST_NUMBERS", 5000)
    fine = fl.plan(DENSE, informed=False, tolerance=0.5)
    value, upper, _, reached = bounds(DENSE, False, 1.0, 1e-9, budget=1e5)
    assert not reached and value <= fine.upper and fine.value <= upper
