"""Episodes that are drawn by their kind, against the law of each trajectory's evidence."""

from functools import partial

import naive
import numpy as np
import pytest
from helpers import mixed_policy, open_loop

import fastlmdp as fl
from fastlmdp.engine import world as worlds
from fastlmdp.evidence import class_index
from fastlmdp.evidence.kinds import new_kinds
from fastlmdp.evidence.ratios import new_ratio_cache
from fastlmdp.families.hard import HardShape

MODELS, SHAPE, ROUNDS = fl.hard_family(8, 2, 2, 0.3, 0.5), HardShape(8, 2, 2, 0.3, 0.5), 5000


class Repeating:
    """Plays one number in rounds of one length, and notes what each round says of each model."""

    def __init__(self, knowledge, policy, count, gains):
        self.number = 3 if policy is None else knowledge.add(policy)
        self.knowledge, self.count, self.gains, self.before = knowledge, count, gains, 0.0

    def propose(self):
        scores = self.knowledge.log_likelihood - self.knowledge.log_likelihood[3]
        self.gains.append(scores - self.before)
        self.before = scores
        return self.number, self.count


@pytest.mark.parametrize("kind", ["plan", "blind", "mixed"])
@pytest.mark.parametrize("count", [30, 10**9])
def test_the_evidence_of_a_round_has_its_mean_and_its_spread(kind, count):
    policy = {"blind": open_loop(SHAPE, 0, [1, 0]), "mixed": mixed_policy(MODELS[3])}.get(kind)
    gains = []
    given = {"policy": policy, "count": count, "gains": gains}
    fl.learn(MODELS, 3, learner=Repeating, episodes=(ROUNDS + 1) * count, **given)
    played = fl.plan(MODELS[3], informed=True).policy if policy is None else policy
    chances = naive.law(MODELS[3], played)
    every = fl.Episodes(*map(np.array, zip(*chances, strict=True)))
    each, weights = fl.log_likelihood(MODELS, every, each=True), np.array([*chances.values()])
    ratios = (each - each[3])[np.isfinite(each).all(axis=1)]
    gains = np.array(gains[1:])[:, np.isfinite(each).all(axis=1)]
    mean = ratios @ weights
    spread = np.sqrt(count * ((ratios - mean[:, None]) ** 2 @ weights))
    telling = spread > 1e-6
    assert telling.sum() > 2 and np.allclose(gains[:, ~telling], 0, atol=1e-3)
    scaled = (gains - count * mean)[:, telling] / spread[telling]
    assert np.abs(scaled.mean(axis=0)).max() < 4.5 / ROUNDS**0.5
    assert scaled.std(axis=0) == pytest.approx(1, abs=0.05 if count > 30 else 0.25)


@pytest.mark.parametrize("learner", ["posterior-blind", "omle-informed", "explore-commit"])
def test_a_run_is_the_same_when_the_store_keeps_starting_afresh(learner, monkeypatch):
    roomy = fl.learn(MODELS, 3, learner=learner, episodes=10**8, batch=0.1)
    monkeypatch.setattr(worlds, "new_kinds", lambda horizon, _: new_kinds(horizon, 2))
    assert fl.learn(MODELS, 3, learner=learner, episodes=10**8, batch=0.1).equals(roomy)


def test_a_run_is_the_same_when_the_ratios_of_its_kinds_are_overwritten(monkeypatch):
    def run():
        return fl.learn(fl.hard_family(), 3, learner="omle-blind", episodes=10**8, batch=0.1)

    roomy = run()
    monkeypatch.setattr(class_index, "new_ratio_cache", partial(new_ratio_cache, room=1))
    assert run().equals(roomy)
