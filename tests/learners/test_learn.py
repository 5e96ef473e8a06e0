import numpy as np
import pytest
from helpers import arrays, random_model
from scipy import stats

import fastlmdp as fl
from fastlmdp.engine.account import checkpoints
from fastlmdp.learners import LEARNERS
from fastlmdp.result_folder.columns import MEASURES

HARD = fl.hard_family(16, 2, 2, 0.5, 0.5)


def last(table, name="regret"):
    return table[name][-1].as_py()


def test_checkpoints_are_quarter_decades_and_the_end():
    assert checkpoints(1).tolist() == [1]
    assert checkpoints(100).tolist() == [1, 2, 3, 6, 10, 18, 32, 56, 100]
    assert checkpoints(101).tolist()[-2:] == [100, 101]


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("models", [HARD, fl.random_family()], ids=["hard", "random"])
def test_regret_never_falls_and_a_seed_fixes_the_run(learner, models):
    has_list = "truth_in_set" in LEARNERS[learner].traits.diagnostics
    episodes = 10**9 if has_list else 30
    if (
        models is HARD and not has_list
    ):  # a fitted model is dense, so its plan needs a short horizon
        models = fl.hard_family(8)
    table, again = (
        fl.learn(models, learner=learner, episodes=episodes, seed=3, batch=0.2) for _ in "ab"
    )
    assert table.equals(again)
    assert table.column_names[-len(MEASURES) :] == list(MEASURES)
    assert (np.diff(table["regret"], prepend=0) >= 0).all()
    filled = [name for name in list(MEASURES)[2:] if table[name].null_count < len(table)]
    assert {*filled, "stopped_at"} == {*LEARNERS[learner].traits.diagnostics, "stopped_at"}
    assert bool(last(table, "truth_in_set")) == has_list and last(table, "episode") == episodes


@pytest.mark.parametrize("learner", ["omle-informed", "posterior-informed", "greedy"])
def test_the_optimal_policy_has_no_regret(learner):
    table = fl.learn([random_model(0)], 0, learner=learner, episodes=10**14, batch=0.5)
    assert set(table["regret"].to_pylist()) == {0}


def test_blind_omle_learns_the_blind_optimum_and_stays_linear_against_the_informed_one():
    table = fl.learn(HARD, 3, learner="omle-blind", episodes=10**12, batch=0.1)
    assert 0 < table["blind_regret"][-9].as_py() == last(table, "blind_regret")
    assert last(table) / 1e12 == pytest.approx(15 / 32 - 7 * 0.5 / 256)
    assert (last(table, "estimate"), last(table, "confidence_size")) == (3, 1)


@pytest.mark.parametrize(
    ("learner", "metric", "episodes", "seeds", "settings"),
    [
        ("omle-blind", "blind_regret", 30_000, 200, {"batch": 0.1}),
        ("omle-informed", "regret", 30_000, 200, {"batch": 0.1}),
        ("posterior-informed", "regret", 5000, 4000, {"batch": 0.1}),
        ("explore-commit", "regret", 10**5, 24, {"batch": 0.0005, "stop": 0.4}),
    ],
)
def test_batched_and_per_episode_runs_agree_in_mean_regret(
    learner, metric, episodes, seeds, settings
):
    """Batching is a variant, with a cost of its own, so the claim is a 95% interval within 10%."""

    def regrets(**change):
        runs = (
            fl.learn(HARD, learner=learner, episodes=episodes, seed=seed, **settings | change)
            for seed in range(seeds)
        )
        return np.array([last(run, metric) for run in runs])

    plain = regrets(batch=0.0)
    extra = (regrets() - plain) / plain.mean()
    assert extra.any()
    assert abs(extra.mean()) + 2 * stats.sem(extra) < 0.1


def test_explore_commit_stops_at_its_threshold_and_then_plays_the_likeliest_model():
    rows = fl.learn(
        HARD, 7, learner="explore-commit", episodes=10**9, batch=0.05, stop=0.05
    ).to_pylist()
    stopped = rows[-1]["stopped_at"]
    for row in rows:
        assert (row["stopped_at"] is None) == (row["episode"] < stopped) == (row["bonus"] > 0.05)
    assert rows[-1]["estimate"] == 7 and rows[-1]["regret"] == rows[-2]["regret"] > 0.4 * stopped


def test_uniform_commit_pays_the_uniform_policys_gap_while_it_explores():
    models = fl.random_family()
    gap = fl.plan(models[2], informed=True).value - fl.evaluate(models[2], np.full((3, 3, 2), 0.5))
    table = fl.learn(models, 2, learner="uniform-commit", episodes=10**8, explore=12_345)
    assert (last(table), last(table, "stopped_at")) == (pytest.approx(12_345 * gap), 12_345)


def test_the_papers_constants_never_let_exploration_stop():
    table = fl.learn(
        fl.hard_family(8),
        1,
        learner="explore-commit",
        episodes=10**14,
        batch=0.5,
        constants="paper",
        accuracy=0.1,
    )
    assert last(table, "stopped_at") is None
    printed = fl.paper_constants(
        contexts=2, horizon=3, models=1, alpha=0.5, accuracy=0.1, episodes=1, delta=np.exp(-1)
    )
    assert printed == pytest.approx({"ridge": 144, "stop": 0.05 / (120 * np.sqrt(144 * 16 + 1))})


@pytest.mark.parametrize("learner", ["omle-blind", "explore-commit"])
@pytest.mark.parametrize("batch", [0.0, 10.0])
def test_an_error_says_when_every_model_is_impossible(learner, batch):
    parts = arrays(np.random.default_rng(0))
    never_one = fl.LMDP(**parts | {"initial": [[1, 0]] * 3})
    with pytest.raises(fl.InputError, match="every model in the class is impossible"):
        fl.learn(
            [never_one, never_one], fl.LMDP(**parts), learner=learner, episodes=1000, batch=batch
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"truth": 33}, "truth must be at most 32"),
        ({"learner": "omle-blnd"}, "Did you mean 'omle-blind'"),
        ({"batch": -1}, "batch must be at least 0, not -1"),
        ({"stop": 1}, "unknown key 'stop'"),
        ({"episodes": 1e15}, "episodes must be at most"),
        ({"learner": "explore-commit", "constants": "paper"}, "accuracy and constants"),
    ],
)
def test_wrong_arguments_are_refused(change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.learn(HARD, **{"learner": "omle-blind", "episodes": 10} | change)


def test_a_plugin_gets_exact_regret_and_every_episode():
    received = []

    class Constant:
        def __init__(self, models, hold=None, quiet=True):
            self.policy, self.hold = np.zeros((models[0].horizon, models[0].states)), hold

        def propose(self):
            return (self.policy, self.hold) if self.hold else self.policy

        def observe(self, episodes):
            received.append(episodes.counts.sum())

    gap = fl.plan(HARD[9], informed=True).value - fl.evaluate(HARD[9], np.zeros((5, 10)))
    for more, expected in [({"hold": 400}, [400, 400, 200]), ({"batch": 9}, [1, 10, 100, 889])]:
        table = fl.learn(HARD, 9, learner=Constant, episodes=1000, **more)
        np.testing.assert_allclose(table["regret"], gap * checkpoints(1000))
        assert received == expected
        received.clear()
    with pytest.raises(fl.InputError, match="quiet must be true or false, not 'false'"):
        fl.learn(HARD, learner=Constant, episodes=1, quiet="false")


def test_a_batch_that_biases_explore_commit_gets_a_note_that_names_nats(capsys):
    for pace, noted in [({"batch": 0.0123}, True), ({"batch": 0.002}, False), ({"nats": 4}, False)]:
        fl.learn(HARD, learner="explore-commit", episodes=10, **pace)
        assert ("nats" in capsys.readouterr().err) == noted
