"""Functions, belief policies and policies by symbol, wherever a policy goes."""

from collections import Counter

import naive
import numpy as np
import pytest
from helpers import SURPRISE, mixed_policy, model_lists, p_value, random_model, tally
from hypothesis import given
from hypothesis import strategies as st

import fastlmdp as fl


def wrapped(policy):
    return lambda symbol, states, actions, observations: policy.action(symbol, states, observations)


@given(model_lists(count=2))
def test_a_function_that_wraps_a_plan_is_that_plan(models):
    policy = fl.plan(models[0], informed=True).policy
    for model in models:
        expected = fl.evaluate(model, policy, discount=0.8)
        assert fl.evaluate(model, wrapped(policy), discount=0.8) == pytest.approx(expected)
    for measure in (fl.kl_divergence, fl.total_variation):
        assert measure(*models, wrapped(policy)) == pytest.approx(measure(*models, policy))


def test_a_function_is_shown_its_own_history_and_only_possible_ones():
    model, seen = random_model(0, zeros=0.5), set()

    def policy(symbol, states, actions, observations):
        seen.add((symbol, states, actions, observations))
        return (symbol + sum(states) + sum(actions) + sum(observations)) % 2

    fl.evaluate(model, policy)
    listed, episodes = set(seen), fl.sample(model, policy, 10**12, seed=0, batched=True)
    steps = [
        ((symbol, states[: t + 1], actions[:t], observations[:t]), actions[t])
        for (symbol, states, actions, observations), _ in naive.rows(episodes)
        for t in range(3)
    ]
    assert {history for history, _ in steps} == listed
    assert all(policy(*history) == action for history, action in steps)


class Greedy:
    """The twin of a belief policy. It finds its own earlier actions again."""

    def __init__(self, model, informed, values):
        self.model, self.informed, self.values = naive.dense(model), informed, values

    def action(self, symbol, states, observations):
        m, belief, action = self.model, self.model.prior, None
        evidence = [m.side[symbol]] * self.informed + [m.initial[:, states[0]]]
        for t, state in enumerate(states):
            if t:
                evidence = [m.dynamics[:, states[t - 1], action, observations[t - 1], state]]
            for chances in evidence:
                belief = belief * chances if (belief * chances).any() else belief
            action = int(np.argmax(self.values[t, state] @ belief))
        return action


@given(model_lists(count=2), st.booleans())
def test_a_belief_policy_equals_its_twin_in_any_model(models, informed):
    own = models[0]
    values = np.random.default_rng(0).random((own.horizon, own.states, own.actions, own.contexts))
    policy, twin = fl.belief_policy(own, informed, values), Greedy(own, informed, values)
    for model in models:
        assert fl.evaluate(model, policy) == pytest.approx(naive.policy_value(model, twin))


def test_a_belief_policy_is_qmdp_by_default():
    model = random_model(3, horizon=4, hidden=True)
    m, values = naive.dense(model), np.zeros((5, 2, 2, 3))
    for t in range(3, -1, -1):
        ahead = np.einsum("msaot,tm->sam", m.dynamics, values[t + 1].max(axis=1))
        values[t] = m.mean_reward.transpose(1, 2, 0) + 0.5 * ahead
    expected = naive.policy_value(model, Greedy(model, True, values))
    assert fl.evaluate(model, fl.belief_policy(model, discount=0.5)) == pytest.approx(expected)


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize("batched", [False, True])
def test_a_policy_by_symbol_has_the_law_and_value_of_its_parts(stepwise, batched):
    model = random_model(1, symbols=4, zeros=0.2, hidden=True)
    plan = fl.plan(model, informed=True).policy
    parts = [mixed_policy(model), plan, mixed_policy(model, 1), plan]
    policy = fl.by_symbol([*parts[:3], wrapped(plan) if stepwise else plan])
    law, value, rewards = {}, 0.0, naive.dense(model).mean_reward
    for symbol, part in enumerate(parts):
        for key, weights in naive.trajectories(model, part).items():
            if key[0] == symbol:
                law[key] = weights.sum()
                value += weights @ rewards[:, key[1][:-1], key[2]] @ 0.9 ** np.arange(3)
    assert fl.evaluate(model, policy, discount=0.9) == pytest.approx(value)
    assert p_value(tally(fl.sample(model, policy, 30_000, seed=0, batched=batched)), law) > SURPRISE
    mean, error = fl.simulate_value(model, policy, 30_000, discount=0.9)
    assert abs(mean - value) < 4 * error


def test_the_simulated_error_is_the_spread_of_the_mean():
    model = random_model(0)
    found = np.array(
        [fl.simulate_value(model, mixed_policy(model), 100, seed) for seed in range(400)]
    )
    assert found[:, 0].std() == pytest.approx(found[:, 1].mean(), rel=0.15)


def test_a_policy_too_large_to_evaluate_is_pointed_to_simulation():
    model = fl.bernoulli_family(models=1, strength=0)[0]
    policy = fl.belief_policy(model)
    with pytest.raises(fl.TooLargeError, match="simulate_value"):
        fl.evaluate(model, policy)
    mean, error = fl.simulate_value(model, policy, 200_000)
    assert abs(mean - 21.99) < 3 * error + 0.005
    assert fl.sample(model, policy, 50, seed=0, batched=True).counts.sum() == 50


@pytest.mark.parametrize("use", [fl.evaluate, lambda model, policy: fl.sample(model, policy, 5)])
@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda symbol, states, *_: len(states) - 1, "gave 2 at step 2 .*from 0 to 1"),
        (lambda *_: None, "gave None at step 0"),
        (lambda *_: 0.5, "gave 0.5 at step 0"),
        (lambda symbol, states, *_: 1 // (2 - len(states)), "ZeroDivisionError.*at step 1"),
        (fl.by_symbol([lambda *_: 0]), "has 1 policies, but the model has 3 symbols"),
    ],
)
def test_a_wrong_policy_names_its_step(use, policy, message):
    with pytest.raises(fl.InputError, match=message):
        use(random_model(0), policy)


def every_kind(model):
    plan = fl.plan(model, informed=True).policy
    belief, table = fl.belief_policy(model), np.array([[0, 1], [1, 1], [1, 0]])

    def repeat(symbol, states, actions, observations):
        return (sum(actions) + states[-1] + symbol) % 2

    return {
        "plan": plan,
        "belief": belief,
        "by symbol": fl.by_symbol([belief, table, fl.by_symbol([plan, plan, repeat])]),
    }


@pytest.mark.parametrize("kind", ["plan", "belief", "by symbol"])
def test_every_kind_answers_action_as_it_plays_also_in_another_model(kind):
    own, other = random_model(4, zeros=0.5), random_model(5)
    policy = every_kind(own)[kind]
    value = fl.evaluate(other, policy)
    assert naive.policy_value(other, policy) == pytest.approx(value)
    assert fl.evaluate(other, policy.action) == value

    def told(symbol, states, actions, observations):
        return policy.action(symbol, states, observations, actions=actions)

    assert fl.evaluate(other, told) == pytest.approx(value)


def test_a_random_policy_draws_its_action_from_a_generator():
    policy, rng = fl.by_symbol([[[[0.2, 0.8]], [[1, 0]]]]), np.random.default_rng(0)
    drawn = Counter(policy.action(0, [0], actions=[], rng=rng) for _ in range(1000))
    assert p_value(drawn, {0: 0.2, 1: 0.8}) > SURPRISE and policy.action(0, [0, 0], [1]) == 0
    for history, message in [
        ((0, [0]), "needs rng="),
        ((1, [0]), "symbol must be at most 0"),
        ((0, [0, 1], [0]), "a state must be at most 0"),
        ((0, [0, 0]), "one observation fewer"),
    ]:
        with pytest.raises(fl.InputError, match=message):
            policy.action(*history)
