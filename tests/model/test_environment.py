from collections import Counter

import naive
import pytest
from helpers import SURPRISE, p_value, random_model

import fastlmdp as fl

checker = pytest.importorskip("gymnasium.utils.env_checker")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hidden", [False, True])
def test_check_env_passes(hidden):
    checker.check_env(fl.make_env(random_model(0, zeros=0.3, hidden=hidden)))


def test_episodes_have_the_models_law_and_rewards():
    model = random_model(0, horizon=2)
    policy, environment, counts = (
        fl.plan(model, informed=True).policy,
        fl.make_env(model),
        Counter(),
    )
    environment.reset(seed=0)
    for _ in range(4000):
        seen, done = environment.reset()[0], False
        states, actions, observations = (seen["state"],), (), ()
        while not done:
            actions += (policy.action(seen["symbol"], states, observations),)
            seen, reward, done, _, _ = environment.step(actions[-1])
            states, observations = (*states, seen["state"]), (*observations, seen["observation"])
            assert reward == model.reward[seen["observation"]]
        counts[seen["symbol"], states, actions, observations] += 1
    assert p_value(counts, naive.law(model, policy)) > SURPRISE
