import numpy as np
import pytest
from helpers import DATA, arrays, needs_data, random_model

import fastlmdp as fl
from fastlmdp.engine.world import World

NO_LIST = ["em-greedy", "em-bootstrap", "em-explore-commit", "hindsight-ucrl"]
TRUTH = random_model(0, contexts=2, horizon=2)


@pytest.mark.parametrize("learner", [*NO_LIST, "peeking"])
def test_given_the_same_episodes_any_class_and_truth_lead_to_the_same_policies(
    learner, monkeypatch
):
    """The second run has other probabilities everywhere, and is handed the first one's episodes."""

    class Peeking:  # the control: it reads the class, and must be caught
        def __init__(self, models, batch):
            self.policy = fl.plan(models[0], informed=True).policy

        def propose(self):
            return self.policy

        def observe(self, episodes):
            pass

    rounds, seen, play, commit = [], [[], []], World.play, World.committed

    def played(world, policy, length, own):
        """The round's episodes, which the learner has yet to see."""
        own.append((fl.evaluate(TRUTH, policy), length))
        episodes, observe = [], world.observe
        world.observe = episodes.append
        play(world, policy, length)
        world.observe = observe
        return episodes

    def recording(world, policy, length):
        rounds.append(played(world, policy, length, seen[0]))
        list(map(world.observe, rounds[-1]))

    def replaying(world, policy, length):
        played(world, policy, length, seen[1])
        list(map(world.observe, rounds.pop(0)))

    def committing(own):
        return lambda world: own.append(fl.evaluate(TRUTH, world.recommend())) or commit(world)

    parts = arrays(np.random.default_rng(1), contexts=2, horizon=2, zeros=0.4)
    other = fl.LMDP(**parts | {"reward": TRUTH.reward})
    for own, hook, models in zip(seen, (recording, replaying), ([TRUTH], [other] * 2), strict=True):
        monkeypatch.setattr(World, "play", hook)
        monkeypatch.setattr(World, "committed", committing(own))
        name = Peeking if learner == "peeking" else learner
        fl.learn(models, 0, learner=name, episodes=10**5, batch=0.5)
    assert (seen[0] == seen[1]) == (learner != "peeking")


@pytest.mark.parametrize("learner", NO_LIST[1:])
def test_a_class_of_one_model_is_learnt(learner):
    best = fl.plan(TRUTH, informed=True).value
    uniform = best - fl.evaluate(TRUTH, np.full((2, 2, 2), 0.5))
    regret = fl.learn([TRUTH], learner=learner, episodes=10**9)["regret"].to_numpy()
    assert regret[4] > 0 and regret[-1] < 0.01 * uniform * 1e9


def test_stops_that_share_an_exploration_give_the_rows_of_runs_of_their_own(tmp_path):
    def rows(stops):
        spec = {
            "episodes": 1e6,
            "instance": {"family": "random", "models": 1},
            "learner": {"name": "em-explore-commit", "stop": stops},
        }
        table = fl.read_results(fl.run_sweep(spec, tmp_path / str(stops), jobs=1)).to_pylist()
        return [row for row in table if row["stop"] == 0.3]

    alone = rows([0.3])
    assert alone == rows([1.0, 0.3, 0.1])
    for row in alone:
        assert (row["stopped_at"] is None) == (row["bonus"] > 0.3)
    assert alone[0]["stopped_at"] is None and alone[-1]["stopped_at"]


@pytest.mark.parametrize("learner", ["em-greedy", "em-bootstrap", "hindsight-ucrl"])
def test_long_horizons_follow_the_planning(learner):
    models = fl.bernoulli_family(contexts=2, states=3, actions=2, horizon=25, models=1)
    settings = {"episodes": 3000, "batch": 1, "planning": {"tolerance": 0.02}}
    regret = fl.learn(models, learner=learner, **settings)["regret"].to_numpy()
    assert (regret[-1] - regret[-3]) / 2000 < regret[4] / 10 / 2


def test_hidden_rewards_need_hindsight():
    hidden = [random_model(0, hidden=True)]
    with pytest.raises(fl.InputError, match="which context pays what"):
        fl.learn(hidden, learner="em-greedy", episodes=10)
    assert len(fl.learn(hidden, learner="hindsight-ucrl", episodes=10)) == 5


@pytest.mark.parametrize("hindsight", [False, True])
def test_a_plugin_gets_contexts_only_if_it_asks(hindsight):
    received = []

    @fl.declare(hindsight=hindsight)
    class Watcher:
        def propose(self):
            return np.zeros((2, 2), int), 10**6

        def observe(self, episodes):
            received.append(episodes)

    fl.learn([TRUTH], learner=Watcher, episodes=2 * 10**6)
    assert [one.contexts is not None for one in received] == [hindsight] * 2
    if hindsight:
        shares = [np.bincount(one.contexts, one.counts) / 1e6 for one in received]
        np.testing.assert_allclose(shares, [TRUTH.prior] * 2, atol=3e-3)
        assert shares[0][0] != shares[1][0]


@needs_data
def test_a_files_rewards_can_be_made_visible(tmp_path):
    instance = {"family": "csv-contexts", "file": DATA / "hiv/training.csv", "horizon": 2}
    spec = {"episodes": 100, "instance": instance | {"models": 1}, "learner": {"name": "em-greedy"}}
    with pytest.raises(RuntimeError, match="hidden rewards"):
        fl.run_sweep(spec, tmp_path / "hidden", jobs=1)
    spec["instance"]["hide_rewards"] = False
    assert len(fl.read_results(fl.run_sweep(spec, tmp_path / "visible", jobs=1))) == 9
