"""Each compiled learner against its method written plainly. The two share only random numbers."""

import math
from collections import Counter

import naive
import numba
import numpy as np
import pytest
from helpers import random_model

import fastlmdp as fl
from fastlmdp.engine.account import checkpoints
from fastlmdp.engine.run import tie_order
from fastlmdp.kernels.random import stream, uniform
from fastlmdp.kernels.tables import FIRST_STEP_CELL, START_CELL, Automaton
from fastlmdp.model.drawing import draw_counts
from fastlmdp.model.graphs import NO_MIX, PolicyGraph
from fastlmdp.model.policy import as_policy

TRUTH = 5
CLASSES = {
    "random": lambda: fl.random_family(states=2, models=8, spread=0.4, instance_seed=3),
    "zeros": lambda: fl.ModelClass(random_model(seed, zeros=0.15) for seed in range(8)),
    "hard": lambda: fl.hard_family(8, epsilon=0.9),
}
# The hard family has silent states, where a long round uses its random numbers in another order.
SETTINGS = [("random", 0), ("zeros", 0), ("hard", 0), ("random", 0.5), ("zeros", 0.5)]


@numba.njit
def next_fraction(rng):
    return uniform(rng)


class Table:
    """A blind policy from {(states, observations): action}. It plays 0 after other histories."""

    def __init__(self, actions):
        self.actions = actions

    def action(self, symbol, states, observations):
        return self.actions.get((states, observations), 0)

    def bound(self, layout):
        first, tape = [], []

        def node(cell, states, observations):
            children = []
            for factor in range(layout.first[cell], layout.first[cell + 1]):
                state, seen = layout.target[factor], layout.observation[factor]
                history = (*states, state), (*observations, seen) if states else ()
                step = FIRST_STEP_CELL + state * layout.actions + self.action(0, *history)
                children.append(node(step, *history) if len(states) < layout.horizon else 0)
            first.append(len(tape))
            tape.extend([cell, *children])
            return len(first) - 1

        root = node(START_CELL, (), ())
        return PolicyGraph(
            Automaton(np.array(first, np.int32), np.array(tape, np.int32), NO_MIX), root
        )


class Twin:
    """The truth, the data and the regret, with a row for each episode that has been played."""

    def __init__(self, models, episodes, seed, delta):
        self.members, self.truth, self.episodes = list(models), models.aligned(TRUTH), episodes
        self.order, self.scores = list(tie_order(len(models), 0, seed)), np.zeros(len(models))
        self.rng, self.data = stream(np.random.SeedSequence([seed, 2])), Counter()
        self.beta = math.log(episodes * len(models) / delta)
        self.optima = np.array([naive.best_value(self.truth, informed) for informed in (1, 0)])
        self.rows, self.regrets, self.values = [], np.zeros(2), {}

    def within(self, margin):
        return [i for i in self.order if self.scores[i] >= self.scores.max() - margin]

    def likeliest(self):
        return self.within(1e-9)[0]

    def confidence(self):
        inside = self.within(self.beta)
        return {"confidence_size": len(inside), "truth_in_set": TRUTH in inside}

    def play(self, policy, count, learn=True, **diagnostics):
        count = int(min(count, self.episodes - len(self.rows)))
        if id(policy) not in self.values:  # the entry keeps the policy, and so its id
            self.values[id(policy)] = naive.policy_value(self.truth, policy), policy
        gaps, known = self.optima - self.values[id(policy)][0], self.confidence()
        for _ in range(count):
            self.regrets = self.regrets + gaps
            self.rows.append({"regret": self.regrets[0], "blind_regret": self.regrets[1]})
            self.rows[-1] |= known | diagnostics
        if learn:
            layout = self.truth.layout
            bound = (
                policy.bound(layout)
                if isinstance(policy, Table)
                else as_policy(policy).graph(layout)
            )
            episodes = draw_counts(self.truth, bound, count, self.rng)
            self.scores += [naive.log_likelihood(model, episodes) for model in self.members]
            for key, times in naive.rows(episodes):
                self.data[key] += times
            self.rows[-1] |= self.confidence()
        return count

    def commit(self, **diagnostics):
        chosen = self.likeliest()
        diagnostics |= {"estimate": chosen, "stopped_at": len(self.rows)}
        self.rows[-1] |= diagnostics
        policy = fl.plan(self.members[chosen], informed=True).policy
        self.play(policy, self.episodes, learn=False, **diagnostics)

    def assert_equals(self, table):
        for row, episode in zip(table.to_pylist(), checkpoints(self.episodes), strict=True):
            expected = dict.fromkeys(["estimate", "bonus", "stopped_at"]) | self.rows[episode - 1]
            assert {key: row[key] for key in expected} == pytest.approx(expected, abs=1e-8)


def most_valuable(twin, plans, holds):
    return max(twin.within(twin.beta), key=lambda i: round(plans[i].value, 12))


def likeliest(twin, plans, holds):
    return twin.likeliest()


def drawn(twin, plans, holds):
    """Its chance is its posterior over its hold, so that its share of episodes is its posterior."""
    sums = np.cumsum((np.exp(twin.scores - twin.scores.max()) / holds)[twin.order])
    return twin.order[np.searchsorted(sums, next_fraction(twin.rng) * sums[-1], side="right")]


CHOICES = {
    "omle-blind": most_valuable,
    "omle-informed": most_valuable,
    "greedy": likeliest,
    "posterior-blind": drawn,
    "posterior-informed": drawn,
}


@pytest.mark.parametrize(("name", "batch"), SETTINGS)
@pytest.mark.parametrize("learner", CHOICES)
@pytest.mark.parametrize(("seed", "delta"), [(0, 0.05), (1, 0.9)])
def test_learners_that_choose_a_model_equal_their_twins(name, batch, learner, seed, delta):
    models, episodes = CLASSES[name](), 3000 if batch else 150
    twin, played = Twin(models, episodes, seed, delta), np.zeros(len(models))
    plans = [fl.plan(model, informed="blind" not in learner) for model in models]
    while len(twin.rows) < episodes:
        holds = 1 + np.floor(batch * played)
        chosen = CHOICES[learner](twin, plans, holds)
        played[chosen] += twin.play(plans[chosen].policy, holds[chosen], estimate=chosen)
    settings = {"episodes": episodes, "seed": seed, "batch": batch, "delta": delta}
    twin.assert_equals(fl.learn(models, TRUTH, learner=learner, **settings))


def explore_commit(twin, batch, stop, ridge, slack, nats=0):
    """Gives the θ^k that it went through."""
    thetas = [twin.order[0]]
    while True:
        if thetas[-1] not in twin.within(min(slack, twin.beta)):
            thetas.append(twin.likeliest())
        bonus, squares, actions = naive.bonus_plan(
            twin.members[thetas[-1]], twin.data.items(), ridge
        )
        diagnostics = {"estimate": thetas[-1], "bonus": bonus}
        if twin.rows:
            twin.rows[-1] |= diagnostics
        if bonus <= stop:
            twin.commit(bonus=bonus)
        if len(twin.rows) == twin.episodes:
            return thetas
        length = 1 + (nats / squares if nats else batch * len(twin.rows))
        twin.play(Table(actions), length, **diagnostics)


@pytest.mark.parametrize("name", ["random", "zeros"])
@pytest.mark.parametrize(
    ("episodes", "batch", "stop", "slack"),
    [(60, 0, 0.0, 1.0), (100, 0, 1.0, 1.0), (10**4, 0.5, 0.0, 0.2), (10**4, 0.5, 0.3, 0.2)],
)
def test_explore_commit_equals_its_twin_through_model_switches(name, episodes, batch, stop, slack):
    models, settings = CLASSES[name](), {"batch": batch, "stop": stop, "ridge": 0.1, "slack": slack}
    twin = Twin(models, episodes, seed=1, delta=0.05)
    assert len(explore_commit(twin, **settings)) > 1
    assert ("stopped_at" in twin.rows[-1]) == (stop > 0)
    table = fl.learn(models, TRUTH, learner="explore-commit", episodes=episodes, seed=1, **settings)
    twin.assert_equals(table)


@pytest.mark.parametrize("pace", [{"batch": 0.5}, {"batch": 0, "nats": 4}])
def test_explore_commit_equals_its_twin_in_long_rounds_and_switches_after_them(pace):
    models = fl.random_family(states=2, models=8, spread=0.02)
    settings = pace | {"stop": 0.0, "ridge": 0.1, "slack": 0.1}
    twin = Twin(models, 10**4, seed=1, delta=0.05)
    explore_commit(twin, **settings)
    assert len({row["estimate"] for row in twin.rows[1000:]}) > 1 or "nats" in pace
    twin.assert_equals(
        fl.learn(models, TRUTH, learner="explore-commit", episodes=10**4, seed=1, **settings)
    )


def test_explore_commit_commits_to_the_likeliest_model_where_theta_trails_it():
    models, settings = CLASSES["random"](), {"batch": 0, "stop": 1.5, "ridge": 0.1, "slack": 100}
    twin = Twin(models, 100, seed=1, delta=0.05)
    assert explore_commit(twin, **settings)[-1] != twin.likeliest()
    twin.assert_equals(
        fl.learn(models, TRUTH, learner="explore-commit", episodes=100, seed=1, **settings)
    )


@pytest.mark.parametrize("explore", [25, 500, 2000])
def test_uniform_commit_equals_its_twin(explore):
    models = CLASSES["random"]()
    twin, model = Twin(models, 1000, seed=0, delta=0.05), models[0]
    policy = np.full((model.horizon, model.states, model.actions), 1 / model.actions)
    for end in np.unique(np.minimum(checkpoints(1000), explore)):
        twin.play(policy, end - len(twin.rows))
    if explore <= 1000:
        twin.commit()
    table = fl.learn(models, TRUTH, learner="uniform-commit", episodes=1000, explore=explore)
    twin.assert_equals(table)
