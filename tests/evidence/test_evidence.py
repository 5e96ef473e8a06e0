"""The cached ratios, bit sets, silent states and blocks, against plain log-likelihoods."""

from collections import Counter

import naive
import numba
import numpy as np
import pytest
from helpers import SURPRISE, arrays, mixed_policy, p_value, random_model

import fastlmdp as fl
from fastlmdp.evidence.class_index import indexed
from fastlmdp.evidence.ratios import find_ratios, new_ratio_cache
from fastlmdp.evidence.scores import (
    add_ratios,
    draw_from_posterior,
    first_within,
    new_evidence,
    settle,
)
from fastlmdp.kernels.random import stream
from fastlmdp.kernels.tables import CERTAIN
from fastlmdp.model.paths import paths_of
from fastlmdp.model.policy import as_policy
from fastlmdp.model.walk import begin_walk, new_walk, next_trajectory


@numba.njit
def weigh(tables, index, cache, evidence, paths, counts, margin):
    for i in range(len(paths)):
        add_ratios(evidence, cache, find_ratios(tables, index, cache, paths[i])[0], counts[i])
        settle(evidence)
    return first_within(evidence, margin)


@numba.njit
def posterior_draws(evidence, played, batch, rng, draws):
    return np.array([draw_from_posterior(evidence, played, batch, rng) for _ in range(draws)])


@numba.njit
def step(walk, layout, sampler, policy, root, count, rng):
    if count:
        begin_walk(walk, sampler, policy, root, count)
    return next_trajectory(walk, layout, sampler, policy, rng)


def crossed(models=130):
    """Each (s, a) has one of two laws, so most episodes split the class into too many groups."""
    rng = np.random.default_rng(0)
    one, other = (arrays(rng, states=4, horizon=10) for _ in range(2))
    choices = rng.random((models, 1, 4, 2, 1, 1)) < 0.5
    laws = np.where(choices, one["dynamics"], other["dynamics"])
    return fl.ModelClass(fl.LMDP(**one | {"dynamics": law}) for law in laws)


CLASSES = {
    "small hard": lambda: fl.hard_family(8, 2, 2, 0.3, 0.5),
    "large hard": lambda: fl.hard_family(12, 2, 7, 0.3, 0.5),
    "huge hard": lambda: fl.hard_family(8, 2, 100, 0.3, 0.5),
    "large dense": lambda: fl.random_family(models=300, spread=0.1),
    "large crossed": crossed,
    "with zeros": lambda: fl.ModelClass(random_model(i, zeros=0.05) for i in range(140)),
    "long": lambda: fl.random_family(models=5, horizon=600, spread=0.05),
}


def weighed(models, episodes, cache, margin=3.0):
    evidence = new_evidence(np.random.default_rng(0).permutation(len(models)).astype(np.int32))
    paths = paths_of(episodes, models.layout)
    return evidence, weigh(
        models.tables, indexed(models).index, cache, evidence, paths, episodes.counts, margin
    )


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("cramped", [False, True])
def test_scores_are_log_likelihoods_up_to_a_constant(name, cramped):
    models = CLASSES[name]()
    truth, cache = models[3], new_ratio_cache(models.tables, models[0].horizon)
    if cramped:  # it has to start afresh again and again
        cache = new_ratio_cache(models.tables, truth.horizon, room=1)
    policy = mixed_policy(truth)
    if len(models) > 10**4:  # few sequences, in both parts of the bit sets
        policy = np.zeros(policy.shape)
        policy[0, :, :2], policy[1:, :, [6, 8, 105]] = 1 / 2, 1 / 3
    episodes = fl.sample(truth, policy, 30_000 if "hard" in name else 20, seed=0, batched=True)
    evidence, first = weighed(models, episodes, cache)
    expected = fl.log_likelihood(models, episodes)
    expected -= expected.max()
    assert np.ptp(expected[np.isfinite(expected)]) > 0.1
    np.testing.assert_allclose(
        evidence.scores[: len(models)] - evidence.state["top"], expected, atol=1e-8
    )
    assert first == next(model for model in evidence.order if expected[model] >= -3.0)


def test_posterior_draws_share_the_episodes_by_likelihood():
    models = CLASSES["large dense"]()
    episodes = fl.sample(models[0], mixed_policy(models[0]), 30, seed=0)
    evidence, _ = weighed(models, episodes, new_ratio_cache(models.tables, 3))
    played = np.arange(len(models)) % 7 * 10
    drawn = posterior_draws(evidence, played, 0.1, stream(np.random.SeedSequence(0)), 100_000)
    logs = fl.log_likelihood(models, episodes) - np.log(1 + played // 10)
    assert p_value(Counter(drawn.tolist()), dict(enumerate(naive.normalised(logs)))) > SURPRISE


def test_a_walk_with_silent_states_gives_evidence_and_histories_of_the_right_laws():
    models = CLASSES["small hard"]()
    truth, policy, silent = models.aligned(3), mixed_policy(models[3]), indexed(models).silent
    assert 0 < silent.sum() < len(silent)
    evidence, histories = Counter(), Counter()
    law = naive.law(truth, policy)
    every = fl.Episodes(*map(np.array, zip(*law, strict=True)))
    for path, (key, chance) in zip(paths_of(every, truth.layout), law.items(), strict=True):
        histories[tuple(path[1:])] += chance
        path[2 + np.argmax([*silent[list(key[1])][:-1], True]) :] = CERTAIN
        evidence[tuple(path)] += chance
    walk = new_walk(truth.layout, truth.sampler, silent, wants_histories=True)
    bound, rng = as_policy(policy).graph(truth.layout), stream(np.random.SeedSequence(0))
    seen = Counter(), Counter()
    count = step(walk, truth.layout, truth.sampler, *bound, 10**9, rng)
    while count:
        is_history = int(walk.state["is_history"][0])
        seen[is_history][tuple(walk.path[is_history:])] += count
        count = step(walk, truth.layout, truth.sampler, *bound, 0, rng)
    assert seen[0].total() == seen[1].total() == 10**9
    assert p_value(seen[0], evidence) > SURPRISE
    assert p_value(seen[1], histories) > SURPRISE
