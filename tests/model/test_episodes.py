import naive
import numpy as np
import pytest
from helpers import SURPRISE, arrays, mixed_policy, model_lists, p_value, random_model, tally
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastlmdp as fl
from fastlmdp.model.graphs import uniform_policy
from fastlmdp.model.policy import GraphPolicy


@pytest.mark.parametrize(("count", "batched"), [(100_000, False), (3000, True), (10**12, True)])
@pytest.mark.parametrize("kind", ["mixed", "blind", "informed"])
@pytest.mark.parametrize("zeros", [0.0, 0.5])
def test_samples_have_the_models_law(count, batched, kind, zeros):
    model, other = random_model(1, zeros=zeros), random_model(2, zeros=zeros)
    policy = (
        mixed_policy(model)
        if kind == "mixed"
        else fl.plan(other, informed=kind == "informed").policy
    )
    episodes = fl.sample(model, policy, count, seed=0, batched=batched)
    assert episodes.counts.sum() == count
    assert p_value(tally(episodes), naive.law(model, policy)) > SURPRISE


def test_small_batches_have_the_models_law():
    model = random_model(1, horizon=2)
    policy = mixed_policy(model)
    draws = [tally(fl.sample(model, policy, 40, seed=seed, batched=True)) for seed in range(300)]
    assert p_value(sum(draws[1:], draws[0]), naive.law(model, policy)) > SURPRISE


def test_a_trillion_episodes_find_a_one_in_a_trillion_symbol():
    side = np.array([[1 - 1e-12] * 3, [1e-12] * 3])
    model = fl.LMDP(**arrays(np.random.default_rng(0), horizon=1) | {"side": side})
    draws = [fl.sample(model, [[0, 0]], 10**12, seed=seed, batched=True) for seed in range(1500)]
    counts = np.bincount([one.counts[one.side == 1].sum() for one in draws])
    assert (
        p_value(dict(enumerate(counts)), dict(enumerate(stats.poisson.pmf(range(20), 1))))
        > SURPRISE
    )


def test_a_seed_fixes_the_sample():
    model = random_model(0)
    first, again, other = (
        fl.sample(model, mixed_policy(model), 50, seed=seed) for seed in (1, 1, 2)
    )
    assert naive.rows(first) == naive.rows(again) != naive.rows(other)


@given(model_lists(count=2), st.booleans())
def test_beliefs_match_bayes_even_for_impossible_episodes(models, informed):
    episodes = fl.sample(models[0], mixed_policy(models[0]), 30, seed=0)
    for model in models:
        expected = naive.beliefs(model, episodes, informed)
        np.testing.assert_allclose(
            fl.beliefs(model, episodes, informed=informed), expected, rtol=1e-10
        )


@given(model_lists(count=6), st.booleans())
def test_log_likelihoods_match_with_exact_zeros(models, batched):
    episodes = fl.sample(models[0], mixed_policy(models[0]), 200, seed=0, batched=batched)
    expected = [naive.log_likelihood(model, episodes) for model in models]
    np.testing.assert_allclose(
        fl.log_likelihood(models, episodes), expected, rtol=1e-11, atol=1e-11
    )


@pytest.mark.parametrize("horizon", [60, 250, 3000])
def test_long_horizons_do_not_underflow(horizon):
    models = [random_model(seed, horizon=horizon) for seed in range(5)]
    episodes = fl.sample(models[0], mixed_policy(models[0]), 4, seed=0)
    expected = [naive.log_likelihood(model, episodes) for model in models]
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(fl.log_likelihood(models, episodes), expected, rtol=1e-11)
    beliefs = fl.beliefs(models[1], episodes, informed=True)
    np.testing.assert_allclose(beliefs, naive.beliefs(models[1], episodes, True), atol=1e-9)


def test_a_context_comes_back_from_below_the_smallest_double():
    dynamics = np.array([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]]).reshape(2, 1, 1, 2, 1)
    model = fl.LMDP(
        prior=[0.5, 0.5],
        side=[[1, 1]],
        initial=[[1], [1]],
        dynamics=dynamics,
        reward=[0, 1],
        horizon=100,
    )
    episode = fl.Episodes([0], [[0] * 101], [[0] * 100], [[0] * 50 + [1] * 50])
    np.testing.assert_allclose(
        fl.beliefs(model, episode, informed=False)[0, [50, 100]], [[1, 0], [0.5, 0.5]]
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"side": [3]}, r"side\[0\] is 3, but the model has 3 symbols"),
        ({"states": [[0, 0, -1, 0]]}, r"states\[0, 2\] is -1"),
        ({"actions": [[0, 2**32, 0]]}, r"actions\[0, 1\] is 4294967296"),
        ({"observations": [[0, 0.5, 0]]}, r"observations\[0, 1\] is 0.5"),
        ({"observations": [[0, 0]]}, r"observations has shape \(1, 2\)"),
        ({"counts": [-1]}, "counts cannot be negative"),
    ],
)
def test_wrong_episodes_are_refused(change, message):
    parts = {"side": [0], "states": [[0] * 4], "actions": [[0] * 3], "observations": [[0] * 3]}
    with pytest.raises(fl.InputError, match=message):
        fl.log_likelihood(random_model(0), fl.Episodes(**parts | change))


def test_no_episodes_are_no_evidence():
    model = random_model(0)
    assert fl.log_likelihood(model, fl.sample(model, mixed_policy(model), 0, seed=0)).tolist() == [
        0
    ]


def test_masks_ragged_lists_and_overflowing_counts_are_refused():
    parts = {
        "side": [0, 0],
        "states": [[0, 0]] * 2,
        "actions": [[0]] * 2,
        "observations": [[0]] * 2,
    }
    masked = np.ma.array([[0], [1]], mask=[[0], [1]])
    for change, message in [
        ({"actions": masked}, r"actions\[1, 0\] is masked"),
        ({"observations": list(masked)}, r"observations\[1, 0\] is masked"),
        ({"states": [[0, 0], [0]]}, "states must be a rectangular array"),
        ({"counts": [2**62] * 2}, "counts of equal episodes add up"),
        ({"counts": [1, -1]}, "counts cannot be negative"),
    ]:
        with pytest.raises(fl.InputError, match=message):
            fl.Episodes.join([fl.Episodes(**parts | change)] * 2)
    assert len(fl.Episodes(**parts | {"actions": np.ma.array([[0], [1]])})) == 2
    with pytest.raises(fl.InputError, match=r"policy\[1, 0\] is masked"):
        fl.evaluate(random_model(0, states=1, horizon=2), masked)


def test_a_random_node_whose_action_is_certain_is_still_drawn_from():
    model = random_model(0)
    graph = uniform_policy(model.layout)
    graph.automaton.mix[:, :4] = 0, 1, 0, 1  # the chances of two actions, then their running sums
    assert fl.sample(model, GraphPolicy(model.layout, graph), 1000, seed=0).actions.all()
