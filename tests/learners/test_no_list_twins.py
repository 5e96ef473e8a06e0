"""Whole runs of the learners with no list, against their pseudocode written plainly.

The two share random numbers, and EM's climb and the planner, which have twins of their own.
"""

import copy
import functools
import math

import naive
import numpy as np
import pytest
from helpers import random_model
from whole_runs import Blind, World

import fastlmdp as fl
from fastlmdp.fitting.blank import Blank
from fastlmdp.fitting.em import climb
from fastlmdp.model.drawing import draw_counts
from fastlmdp.model.policy import as_policy

TRUTHS = {
    "dense": random_model(0, contexts=2, horizon=2),
    "zeros": random_model(1, horizon=3, symbols=2, zeros=0.2),
    "hidden": random_model(2, horizon=2, actions=3, hidden=True),
}


def best_policy(model):
    return fl.plan(model, informed=True).policy


def gap_of(world, knowledge):
    return {"policy_gap": world.gap(best_policy(knowledge.estimate()))}


def play(world, knowledge, policy, length, informed=True, hindsight=False, **diagnostics):
    known = functools.partial(gap_of, world, knowledge)
    count = world.charge(naive.policy_value(world.truth, policy), length, **diagnostics)
    world.report(known, world.played - 1)
    mixtures = [[(1.0, policy)]] * (world.truth.symbols if informed else 1)
    knowledge.add(world.draw(mixtures, count, informed, hindsight))
    world.report(known, world.played)


class Fits:
    """D, and the last fit to it."""

    def __init__(self, world, contexts):
        self.blank, self.rng = Blank(world.truth, contexts, sees_contexts=False), world.generator
        self.data = fl.sample(world.truth, best_policy(world.truth), 0)
        self.theta, self.restarted_at = self.blank.random_guess(self.rng), 0
        self.random_episodes = 0

    def add(self, episodes):
        self.data = fl.Episodes.join([self.data, episodes])

    def fit(self):
        """From the last fit. Whenever D has tripled, a cold start replaces it if 2 nats better."""
        problem, count = self.blank.problem(self.data), self.data.counts.sum()
        if count:
            best = climb(problem, self.theta, 100)
            if count >= 3 * self.restarted_at:
                self.restarted_at = count
                for _ in range(2):
                    cold = climb(problem, self.blank.random_guess(self.rng), 100)
                    if cold.objective > best.objective + 2:
                        best = cold
            self.theta = best.theta
        return self.blank.model(self.theta)

    def estimate(self):
        spare = copy.copy(self)
        spare.rng = copy.deepcopy(self.rng)
        return spare.fit()


def play_forced(world, fits, theta, batch, forced):
    """A round that begins with the random play that is due by its end."""
    count = min(1 + math.floor(batch * world.played), world.episodes - world.played)
    due = math.floor(forced * math.sqrt(theta.actions * (world.played + count)))
    random = min(due - fits.random_episodes, count)
    if random > 0:
        fits.random_episodes += random
        uniform = np.full((theta.horizon, theta.states, theta.actions), 1 / theta.actions)
        world.charge(naive.policy_value(world.truth, uniform), random)
        world.report(lambda: gap_of(world, fits), world.played - 1)
        graph = as_policy(uniform).graph(world.truth.layout, world.truth.vectors)
        fits.add(draw_counts(world.truth, graph, random, world.rng))
        world.report(lambda: gap_of(world, fits), world.played)
    if count > random:
        play(world, fits, best_policy(theta), count - random)


def em_greedy(world, batch=0.25, fitted_contexts=None, forced=1):
    fits = Fits(world, fitted_contexts)  # line 1
    while world.played < world.episodes:  # line 2
        play_forced(world, fits, fits.fit(), batch, forced)  # lines 3 and 4


def em_bootstrap(world, batch=0.25, fitted_contexts=None, temperature=4.0, forced=1):
    fits = Fits(world, fitted_contexts)  # line 1
    while world.played < world.episodes:  # line 2
        fits.fit()  # line 3
        weights = fits.rng.gamma(fits.data.counts / temperature)  # line 4
        pseudo_counts = fits.rng.exponential(size=fits.theta.shape)
        drawn = fits.blank.problem(fits.data)._replace(weights=weights, pseudo_counts=pseudo_counts)
        theta = fits.blank.model(climb(drawn, fits.theta, 40).theta)
        play_forced(world, fits, theta, batch, forced)  # line 5


def em_explore_commit(world, fitted_contexts=None, stop=None, ridge=1e-3, nats=4.0, batch=0.25):
    stop = 10 / world.episodes ** (1 / 3) if stop is None else stop
    fits = Fits(world, fitted_contexts)  # line 1
    theta, fitted_at = fits.fit(), 0
    while world.played < world.episodes:  # line 2
        if world.played > (1 + batch) * fitted_at:  # line 3
            theta, fitted_at = fits.fit(), world.played
        bonus, squares, actions = naive.bonus_plan(theta, naive.rows(fits.data), ridge)  # line 4
        if bonus <= stop:  # line 5
            break
        length = 1 + math.floor(nats / squares)
        play(world, fits, Blind(actions), length, informed=False, bonus=bonus)  # line 6
    else:
        return
    policy = best_policy(fits.fit())  # line 7
    known = {"bonus": bonus, "stopped_at": world.played, "policy_gap": world.gap(policy)}
    world.rows.get(world.played, {}).update(known)
    world.charge(naive.policy_value(world.truth, policy), math.inf, **known)


class Counts:
    """N, of episodes that carry their contexts."""

    def __init__(self, like):
        self.reward, self.horizon = like.reward, like.horizon
        self.side, self.starts, self.steps = (
            np.zeros(one.shape) for one in (like.side, like.initial, like.dynamics)
        )

    def add(self, episodes):
        for m, (key, count) in zip(episodes.contexts, naive.rows(episodes), strict=True):
            symbol, states, actions, observations = key
            self.side[symbol, m] += count
            self.starts[m, states[0]] += count
            for step in zip(states[:-1], actions, observations, states[1:], strict=True):
                self.steps[m, *step] += count

    def estimate(self, reward=None):
        side, starts, steps = self.side + 1, self.starts + 1, self.steps + 1
        return fl.LMDP(
            prior=starts.sum(axis=1) / starts.sum(),
            side=side / side.sum(axis=0),
            initial=starts / starts.sum(axis=1, keepdims=True),
            dynamics=steps / steps.sum(axis=(3, 4), keepdims=True),
            reward=self.reward if reward is None else reward,
            horizon=self.horizon,
        )


def hindsight_ucrl(world, batch=0.25):
    counts = Counts(world.truth)  # line 1
    while (n := world.played) < world.episodes:  # line 2
        theta = counts.estimate()  # line 3
        with np.errstate(divide="ignore"):
            widths = np.sqrt(math.log(max(n, 2)) / counts.steps.sum(axis=(3, 4)))
        bonus = np.ptp(counts.reward) * np.minimum(counts.horizon, widths)
        theta = counts.estimate(naive.dense(theta).mean_reward + bonus)  # line 4
        play(world, counts, best_policy(theta), 1 + math.floor(batch * n), hindsight=True)  # line 5


@pytest.mark.parametrize(
    ("twin", "name", "episodes", "settings"),
    [
        (em_greedy, "dense", 10**6, {}),
        (em_greedy, "dense", 40, {"batch": 0}),
        (em_greedy, "zeros", 10**5, {"batch": 1, "fitted_contexts": 2}),
        (em_greedy, "dense", 40, {"batch": 0, "forced": 0}),
        (em_bootstrap, "dense", 10**6, {}),
        (em_bootstrap, "dense", 10**5, {"forced": 2.5}),
        (em_bootstrap, "dense", 40, {"batch": 0, "temperature": 0.5}),
        (em_bootstrap, "zeros", 10**5, {"batch": 1, "fitted_contexts": 2, "temperature": 9}),
        (em_explore_commit, "dense", 10**6, {}),
        (em_explore_commit, "dense", 300, {"stop": 0, "nats": 1, "batch": 0}),
        (em_explore_commit, "zeros", 10**5, {"stop": 0.5, "ridge": 0.1, "fitted_contexts": 2}),
        (hindsight_ucrl, "dense", 10**6, {}),
        (hindsight_ucrl, "hidden", 40, {"batch": 0}),
        (hindsight_ucrl, "zeros", 10**5, {"batch": 1}),
    ],
)
def test_a_learner_with_no_list_equals_its_twin(twin, name, episodes, settings):
    world, learner = World(TRUTHS[name], episodes, seed=1), twin.__name__.replace("_", "-")
    twin(world, **settings)
    commits = twin is em_explore_commit and settings.get("stop") != 0
    assert ("stopped_at" in world.rows[episodes]) == commits
    world.assert_equals(
        fl.learn([world.truth], 0, learner=learner, episodes=episodes, seed=1, **settings)
    )
