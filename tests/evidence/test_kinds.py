"""Episodes that are drawn by their kind, against the law of each trajectory's evidence."""

from collections import Counter
from functools import partial

import naive
import numba
import numpy as np
import pytest
from helpers import SURPRISE, mixed_policy, open_loop, p_value

import fastlmdp as fl
from fastlmdp.engine import world as worlds
from fastlmdp.engine.menu import menu_of_one
from fastlmdp.engine.run import Run
from fastlmdp.engine.truth import member_truth
from fastlmdp.engine.world import add_evidence, draw, play
from fastlmdp.evidence import class_index
from fastlmdp.evidence.kinds import new_kinds
from fastlmdp.evidence.likelihoods import no_knowledge
from fastlmdp.evidence.ratios import new_ratio_cache
from fastlmdp.families.hard import HardShape
from fastlmdp.kernels.random import stream
from fastlmdp.kernels.tables import CERTAIN, FIRST_SYMBOL, PRIOR
from fastlmdp.model.paths import paths_of
from fastlmdp.model.policy import as_policy
from fastlmdp.planning.settings import EXACT

MODELS = fl.hard_family(8, 2, 2, 0.3, 0.5)
VECTORS = np.array([MODELS.vectors_of(i) for i in range(len(MODELS))])


@numba.njit
def rounds(world, knowledge, count, times):
    drawn = []
    for _ in range(times):
        play(world, 0, count)
        world.state[0].work = 0
        while True:
            found = draw(world)
            if found == 0:
                break
            if not world.walk.state[0].listing:
                drawn.append((world.walk.path.copy(), found))
            add_evidence(world, knowledge, found)
    return drawn


def evidence(path):
    chances = (VECTORS[:, PRIOR] * VECTORS[:, path].prod(axis=1)).sum(axis=1)
    return tuple((chances / chances[3]).round(9))


@pytest.mark.parametrize("kind", ["informed", "blind", "mixed"])
@pytest.mark.parametrize("held", [False, True])
@pytest.mark.parametrize(("count", "times"), [(10**9, 1), (30, 300)])
def test_the_evidence_has_its_law(kind, held, count, times):
    truth = member_truth(MODELS, 3, EXACT)
    policy = {
        "informed": fl.plan(truth.model, informed=True).policy,
        "blind": open_loop(HardShape(8, 2, 2, 0.3, 0.5), 0, [1, 0]),
        "mixed": mixed_policy(truth.model),
    }[kind]
    run = Run(truth, 10**14, np.arange(9, dtype=np.int32), stream(np.random.SeedSequence(0)))
    menu = menu_of_one(as_policy(policy).graph(MODELS.layout))._replace(is_fixed=held)
    world, knowledge = worlds.new_world(run, menu), no_knowledge(MODELS, run.order, 10, 0.5)
    drawn, seen, law = rounds(world, knowledge, float(count), times), Counter(), Counter()
    for path, found in drawn:
        seen[evidence(path)] += found
    chances = naive.law(truth.model, policy)
    every = fl.Episodes(*map(np.array, zip(*chances, strict=True)))
    for path, chance in zip(paths_of(every, MODELS.layout), chances.values(), strict=True):
        law[evidence(path)] += chance
    silent = evidence([CERTAIN, FIRST_SYMBOL])
    seen[silent] += count * times - seen.total()
    assert len(law) > 2 and p_value(seen, law) > SURPRISE
    if held and times == 1:
        assert len(drawn) == len(law) - 1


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
