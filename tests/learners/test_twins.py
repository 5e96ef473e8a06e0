"""The compiled loops against Algorithms 1 and 2 written plainly, fed the same episodes."""

import math

import naive
import numba
import numpy as np
import pytest
from helpers import random_model

import fastlmdp as fl
from fastlmdp.kernels.random import stream
from fastlmdp.kernels.sampling import draw_path
from fastlmdp.learners.explore_commit import _Explorer
from fastlmdp.learners.run import Run, checkpoints, member_truth, tie_order
from fastlmdp.model.layout import factor_cells
from fastlmdp.model.policy import Bound, Policy, bind

EPISODES = 150


@numba.njit
def draw(layout, source, policy, root, rng, path):
    draw_path(layout, source, policy, root, rng, path)


def next_episode(model, policy, rng):
    layout, path = model.layout, np.zeros(model.horizon + 2, np.int32)
    draw(layout, model.source, *bind(policy, layout), rng, path)
    actions = (factor_cells(layout)[path[2:]] - 2) % model.actions
    return path[0] - 3, layout.target[path[1:]], actions, layout.observation[path[2:]]


def scores_of(models, episode):
    one = fl.Episodes(*([part] for part in episode))
    return np.array([naive.log_likelihood(model, one) for model in models])


CLASSES = {
    "random": lambda: fl.random_family(models=8, spread=0.7, instance_seed=3),
    "zeros": lambda: fl.ModelClass(random_model(seed, zeros=0.15) for seed in range(8)),
    "hard": lambda: fl.hard_family(8, epsilon=0.9),
}


@pytest.mark.parametrize("name", CLASSES)
@pytest.mark.parametrize("learner", ["omle-blind", "omle-informed", "greedy"])
@pytest.mark.parametrize("seed", range(2))
def test_choosing_learners_follow_algorithm_1(name, learner, seed):
    models = CLASSES[name]()
    members, truth = list(models), models.aligned(5)
    plans = [fl.plan(model, informed=learner != "omle-blind") for model in members]
    best, blind = (naive.best_value(truth, informed) for informed in (True, False))
    values = [naive.policy_value(truth, plan.policy) for plan in plans]
    order, rng = tie_order(len(models), 0, seed), stream(np.random.SeedSequence([seed, 2]))
    beta, scores, earned, expected = math.log(EPISODES * len(models) / 0.05), 0.0 * order, 0, []
    for k in range(1, EPISODES + 1):
        inside = [
            i for i in order if scores[i] >= scores.max() - (beta if "omle" in learner else 1e-9)
        ]
        chosen = (
            max(inside, key=lambda i: round(plans[i].value, 12)) if "omle" in learner else inside[0]
        )
        earned += values[chosen]
        scores += scores_of(members, next_episode(truth, plans[chosen].policy, rng))
        kept = scores >= scores.max() - beta
        expected.append([k * best - earned, k * blind - earned, chosen, kept.sum(), kept[5]])
    table = fl.learn(models, 5, learner=learner, episodes=EPISODES, seed=seed)
    names = ["regret", "blind_regret", "estimate", "confidence_size", "truth_in_set"]
    found = np.array([table[name].to_pylist() for name in names]).T
    np.testing.assert_allclose(found, np.array(expected)[checkpoints(EPISODES) - 1], atol=1e-9)


@pytest.mark.parametrize("name", ["random", "zeros"])
def test_exploration_follows_algorithm_2_through_model_switches(name):
    models = CLASSES[name]()
    members, truth, order = list(models), models.aligned(5), tie_order(8, 0, 1)
    run = Run(member_truth(models, 5), 40, order, stream(np.random.SeedSequence(0)))
    explorer = _Explorer(run, batch=0.0, ridge=0.1, slack=1.0, delta=0.05)
    state, best = explorer._ledger.state[0], naive.best_value(truth, True)
    run.episodes, estimates, seen, scores, regret = 0, [order[0]], [], np.zeros(8), 0.0
    explorer.rows_for(stop=0.0)
    for run.episodes in range(1, 41):
        automaton = explorer._planner[-1]
        policy = Policy(
            truth.layout, Bound(automaton._replace(first=automaton.first.copy()), truth.states)
        )
        regret += best - naive.policy_value(truth, policy)
        seen.append(next_episode(truth, policy, run.rng.copy()))
        scores += scores_of(members, seen[-1])
        if scores[estimates[-1]] < scores.max() - 1.0:
            estimates.append(np.argmax(scores))
        explorer.rows_for(stop=0.0)
        episodes = fl.Episodes(*map(np.array, zip(*seen, strict=True)))
        assert state["estimate"] == estimates[-1]
        assert state["bonus"] == pytest.approx(
            naive.bonus_value(members[estimates[-1]], episodes, 0.1)
        )
        assert state["regret"] == pytest.approx(regret)
    assert len(estimates) > 1
