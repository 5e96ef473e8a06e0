import json
import threading

import naive
import numpy as np
import pytest
from helpers import mixed_policy, model_lists, random_model
from hypothesis import given

import fastlmdp as fl
from fastlmdp.commands import solving
from fastlmdp.planning.settings import EXACT
from fastlmdp.support.interrupt import aside, watched


@given(model_lists(count=2))
def test_divergences_match_sums_over_trajectories(models):
    for policy in (mixed_policy(models[0]), fl.plan(models[0], informed=True).policy):
        kl, distance = naive.divergences(*models, policy)
        assert fl.kl_divergence(*models, policy) == pytest.approx(kl, abs=1e-12)
        assert fl.total_variation(*models, policy) == pytest.approx(distance, abs=1e-12)
    assert fl.total_variation(*models) == pytest.approx(
        naive.largest_total_variation(*models), abs=1e-12
    )


def test_operators_give_trajectory_probabilities():
    model = random_model(0, symbols=4, zeros=0.2)
    operators, starts = fl.psr_operators(model)
    policy = mixed_policy(model).argmax(axis=2)
    for (symbol, states, actions, observations), chance in naive.law(model, policy).items():
        state = starts[states[0]]
        for step in zip(states[:-1], actions, observations, states[1:], strict=True):
            state = operators[step] @ state
        assert state[symbol] == pytest.approx(chance, abs=1e-12)


def test_operators_need_a_left_inverse():
    with pytest.raises(fl.InputError, match="rank 2 for 3 contexts"):
        fl.psr_operators(random_model(0, symbols=2))


@pytest.mark.parametrize("seed", range(12))
def test_alpha_matches_a_search_of_all_vertices(seed, capfd):
    side = np.random.default_rng(seed).dirichlet(np.ones(7), 2 + seed % 5).T
    exact, (low, high) = naive.revealing_alpha(side), fl.revealing_alpha_bounds(side)
    assert fl.revealing_alpha(side) == pytest.approx(exact, rel=1e-7)
    assert low * (1 - 1e-9) <= exact <= high * (1 + 1e-9)
    assert capfd.readouterr().out == ""


def test_alpha_at_its_extremes():
    assert fl.revealing_alpha(np.eye(40)) == pytest.approx(1)
    assert fl.revealing_alpha(random_model(0, symbols=2)) == 0
    assert fl.revealing_alpha(
        fl.random_family(contexts=5, symbols=12, strength=0.3)[0]
    ) == pytest.approx(0.3)


@pytest.mark.parametrize(("contexts", "share"), [(8, 1 / 8), (16, 1 / 24)])
@pytest.mark.parametrize("alpha", [0.003, 0.0016, 1e-4])
def test_alpha_of_the_hard_family_is_in_proportion_to_its_parameter(contexts, share, alpha):
    model = fl.hard_family(contexts, alpha=alpha)[0]
    assert fl.revealing_alpha(model) == pytest.approx(share * alpha, rel=1e-8)


def test_past_its_limit_alpha_has_bounds():
    side = np.random.default_rng(0).dirichlet(np.ones(60), 30).T
    with pytest.raises(fl.TooLargeError, match="revealing_alpha_bounds"):
        fl.revealing_alpha(side)
    low, high = fl.revealing_alpha_bounds(side)
    assert 0 < low < high < 1


@pytest.mark.parametrize(("size", "width"), [(4, 6), (5, 6), (6, 6), (8, 4)])
def test_alpha_of_a_weak_channel(size, width):
    side = np.exp(-(np.subtract.outer(range(size), range(size)) ** 2) / (2 * width**2))
    side /= side.sum(axis=0)
    assert fl.revealing_alpha(side) == pytest.approx(naive.revealing_alpha(side), rel=1e-5, abs=0)


def test_solve_gives_bounds_when_alpha_takes_too_long(tmp_path, monkeypatch, capsys):
    fl.save_model(random_model(0, contexts=20, symbols=60, horizon=1), tmp_path / "a.npz")
    monkeypatch.setattr(solving, "_ALPHA_SECONDS", 0.01)
    solving.solve(fl.load_model(tmp_path / "a.npz"), "", EXACT, as_json=True)
    found = json.loads((said := capsys.readouterr()).out)
    assert found["alpha"] is None and 0 < found["alpha_bounds"][0] < found["alpha_bounds"][1]
    assert "not found in 0.01 seconds" in said.err


def test_a_stop_is_heard_while_the_solver_works():
    heard = threading.Event()

    def stop():
        raise KeyboardInterrupt

    with watched(stop), pytest.raises(KeyboardInterrupt):
        aside(heard.wait)
    heard.set()
