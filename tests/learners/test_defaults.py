"""At their defaults, learners do not get stuck."""

import numpy as np
import pytest

import fastlmdp as fl
from fastlmdp.learners import directed


def game(seed):
    """Rewards are hidden. Action 0 shows the context at a price, and the others may show a part."""
    rng = np.random.default_rng(seed)
    reward = rng.random((3, 1, 4)) - [0.3, 0, 0, 0]
    shown = rng.integers(3, size=(3, 4)) * (rng.random(4) < 0.5)
    shown[:, 0] = range(3)
    parts = {"side": [[1] * 3], "initial": [[1]] * 3, "reward": reward, "horizon": 1}
    dynamics = np.eye(3)[shown][:, None, :, :, None]
    return [fl.LMDP(prior=p, dynamics=dynamics, **parts) for p in rng.dirichlet(np.ones(3), 4)]


def is_linear(seed, **settings):
    regret = fl.learn(game(seed), learner="directed", episodes=1e9, seed=seed, **settings)["regret"]
    return regret[-1].as_py() > 8 * regret[-5].as_py() + 100  # over the last decade


def test_directed_searches_where_its_plans_teach_nothing(monkeypatch):
    stuck = [seed for seed in range(40) if is_linear(seed, search=False)]
    assert stuck and not any(map(is_linear, stuck))
    for name in ("_QUICK_SEARCH", "_SLOW_SEARCH"):  # as if every search were costly
        monkeypatch.setattr(directed, name, 0)
    assert not any(map(is_linear, stuck))


def test_only_a_required_search_refuses_a_class_with_too_many_histories(monkeypatch):
    monkeypatch.setattr("fastlmdp.information.history_tree._MOST_STEPS", 1)
    assert len(fl.learn(game(0), learner="directed", episodes=10)) == 5
    with pytest.raises(fl.TooLargeError, match="every history"):
        fl.learn(game(0), learner="directed", episodes=10, search=True)


@pytest.mark.parametrize(
    ("learner", "pace", "spelt_out"),
    [
        ("uniform-commit", {}, {"explore": 10**6}),
        ("explore-commit", {"nats": 4}, {"stop": 0.01}),
        ("em-explore-commit", {}, {"stop": 0.01}),
    ],
)
def test_a_learner_that_commits_follows_k(learner, pace, spelt_out):
    models = fl.random_family(models=6, spread=0.3, horizon=2)
    default, given = (
        fl.learn(models, learner=learner, episodes=1e9, **pace, **own) for own in ({}, spelt_out)
    )
    assert default["stopped_at"].equals(given["stopped_at"]) and given["stopped_at"][-1].is_valid
