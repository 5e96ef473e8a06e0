import naive
import numpy as np
import pytest
from helpers import arrays, mixed_policy, model_lists, random_model
from hypothesis import given
from hypothesis import strategies as st

import fastlmdp as fl
from fastlmdp.model.model_class import spliced
from fastlmdp.planning import whole_class
from fastlmdp.planning.exact import clairvoyant_value
from fastlmdp.planning.plans import class_plans
from fastlmdp.support.cores import limited_to


def close(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-12)


@given(model_lists(horizon=5), st.booleans(), st.sampled_from([1.0, 0.7]))
def test_plans_are_optimal(models, informed, discount):
    best = fl.plan(models[0], informed=informed, discount=discount)
    assert best.value == close(naive.best_value(models[0], informed, discount))
    assert best.policy.informed == informed


@pytest.mark.parametrize("seed", range(6))
def test_pruning_is_sound_in_deep_trees(seed):
    model = random_model(
        seed, contexts=4, actions=3, observations=1, horizon=6, zeros=seed / 10, hidden=True
    )
    assert fl.plan(model, informed=False).value == close(naive.best_value(model, False))


@given(model_lists(count=2), st.booleans())
def test_a_plan_acts_in_any_other_model(models, informed):
    policy = fl.plan(models[0], informed=informed).policy
    assert fl.evaluate(models[1], policy) == close(naive.policy_value(models[1], policy))


@given(model_lists(), st.sampled_from([1.0, 0.5]))
def test_markov_policies_are_evaluated_exactly(models, discount):
    for policy in (mixed_policy(models[0]), mixed_policy(models[0]).argmax(axis=2)):
        expected = naive.policy_value(models[0], policy, discount)
        assert fl.evaluate(models[0], policy, discount=discount) == close(expected)


@given(model_lists(count=3), st.booleans())
def test_plans_shared_by_a_class_are_each_models_own(models, informed):
    expected = [naive.best_value(model, informed) for model in models]
    assert class_plans(fl.ModelClass(models), informed).values == close(expected)


def test_clairvoyance_is_a_side_channel_that_names_the_context():
    model = fl.LMDP(**arrays(np.random.default_rng(0)) | {"side": np.eye(3)})
    assert clairvoyant_value(model, 0.9) == close(naive.best_value(model, True, 0.9))


def test_equal_beliefs_merge_over_a_long_horizon():
    model = random_model(0, contexts=1, states=3, horizon=2000)
    assert fl.plan(model, informed=True).value == close(clairvoyant_value(model))


def test_a_problem_past_the_budget_is_refused_with_its_size():
    with pytest.raises(
        fl.TooLargeError, match=r"budget of 100,000 nodes.*about 1e\d+ .*Reduce the horizon"
    ):
        fl.plan(random_model(0, horizon=40), informed=True, node_budget=10**5)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((3, 2), 2), r"policy\[0, 0\] is 2.0, but actions are whole numbers from 0 to 1"),
        (np.full((3, 2, 2), 0.4), r"policy\[0, 0, :\] sums to 0.8"),
        (np.zeros((4, 2)), r"must have shape \(H=3, S=2\)"),
    ],
)
def test_wrong_policies_are_refused(policy, message):
    with pytest.raises(fl.InputError, match=message):
        fl.evaluate(random_model(0), policy)


def test_a_policy_for_other_sizes_is_refused():
    policy = fl.plan(random_model(0, horizon=2), informed=False).policy
    with pytest.raises(fl.InputError, match="the policy has horizon = 2"):
        fl.evaluate(random_model(0), policy)


@pytest.mark.parametrize("cores", [1, 3])
def test_a_large_class_gets_the_plans_of_its_models_one_by_one(cores, monkeypatch):
    models = fl.hard_family(12, 3, 8, epsilon=0.3)
    with limited_to(cores):
        found = whole_class.plan_all(models.layout, models.tables, [True, False])
    monkeypatch.setattr(whole_class, "_WORTH_COMPILING", 10**9)
    automaton, roots, values = whole_class.plan_all(models.layout, models.tables, [True, False])
    for own, wanted in zip([*found[0], *found[1:]], [*automaton, roots, values], strict=True):
        np.testing.assert_array_equal(own, wanted)
    assert len(np.unique(roots[0])) > 1500


@pytest.mark.parametrize("seed", range(4))
def test_solutions_are_kept_only_where_the_next_model_agrees(seed, monkeypatch):
    """Each model differs from the last at one (s, a). States lead onwards, so some stay unseen."""
    rng, states = np.random.default_rng(seed), 70 if seed == 0 else 9
    onwards = np.minimum(np.arange(states)[:, None] + [1, 2], states - 1)

    def template():
        dynamics = np.zeros((2, states, 2, 2, states))
        for m, state, action in np.ndindex(2, states, 2):
            dynamics[m, state, action, [0, 1], onwards[state]] = rng.dirichlet([1, 1])
        start = np.eye(states)[[max(states - 9, 0)] * 2]
        hint = {"prior": [0.5, 0.5], "side": [[0.9, 0.2], [0.1, 0.8]]}
        return fl.LMDP(**hint, initial=start, dynamics=dynamics, reward=[0, 1], horizon=5)

    edits = np.eye(18, dtype=int)[rng.integers(18, size=300)].cumsum(axis=0) % 3
    choices = {(states - 9 + i // 2, i % 2): own for i, own in enumerate(edits.T)}
    models = spliced([template() for _ in range(3)], choices)
    wanted = whole_class.plan_all(models.layout, models.tables, [True, False])
    monkeypatch.setattr(whole_class, "_MANY_MODELS", 300)
    found = whole_class.plan_all(models.layout, models.tables, [True, False])
    np.testing.assert_array_equal(found[1], wanted[1])
    np.testing.assert_array_equal(found[2], wanted[2])
    assert len(np.unique(wanted[1])) > 10
