"""What a plug-in is told, against naive twins."""

import gc
import itertools
import math

import naive
import numpy as np
import pytest
from helpers import SURPRISE, in_python, mixed_policy, model_lists, p_value, random_model
from hypothesis import given, settings

import fastlmdp as fl
from examples.greedy import Greedy
from examples.tempered import Tempered
from fastlmdp.engine.truth import Truth
from fastlmdp.kernels.random import stream
from fastlmdp.model.hindsight import with_contexts

MODELS = fl.ModelClass(random_model(seed) for seed in range(4))


def given_symbol(model, policy, symbol):
    """The law of an episode, and its value, by Bayes' rule on the list of all episodes."""
    paths = {
        key: w for key, w in naive.trajectories(model, policy).items() if symbol in (None, key[0])
    }
    whole = sum(weights.sum() for weights in paths.values())
    rewards, value = naive.dense(model).mean_reward, 0.0
    for (_, states, actions, _), weights in paths.items():
        value += sum(weights @ rewards[:, s, a] for s, a in zip(states, actions, strict=False))
    return {key: weights.sum() / whole for key, weights in paths.items()}, value / (whole or 1)


@settings(max_examples=25)
@given(model_lists(count=3, horizon=2))
def test_the_tables_equal_their_twins(models):
    models = list(map(fl.ModelClass(models).aligned, range(3)))
    knowledge, added = fl.Knowledge(models), mixed_policy(models[0])
    assert knowledge.add(added) == 3
    menu = [*(fl.plan(one, informed=True).policy for one in models), added]
    for symbol in [None, *range(models[0].symbols)]:
        gaps, divergences = knowledge.gaps(symbol), knowledge.divergences(symbol)
        twins = [[given_symbol(model, policy, symbol) for policy in menu] for model in models]
        for i, j, number in itertools.product(range(3), range(3), range(4)):
            (p, value), (q, _) = twins[i][number], twins[j][number]
            assert gaps[i, number] == pytest.approx(twins[i][i][1] - value, abs=1e-10)
            kl = sum(p[key] * math.log(p[key] / q[key]) if key in q else math.inf for key in p)
            assert divergences[i, j, number] == pytest.approx(kl, abs=1e-10)
            if p and j == 0:
                found = fl.evaluate(models[i], menu[number], symbol=symbol)
                assert found == pytest.approx(value, abs=1e-10)


def test_grouped_tables_equal_those_of_pairs():
    models = fl.hard_family(8, epsilon=0.3)
    knowledge = fl.Knowledge(models, planning={"discount": 0.9})
    gaps, divergences = knowledge.gaps(), knowledge.divergences()
    assert knowledge.gaps().max() > 0 and not divergences.flags.writeable
    assert divergences.base is fl.Knowledge(models, planning={"discount": 0.9}).divergences().base
    for i, j, k in np.random.default_rng(0).integers(len(models), size=(40, 3)):
        policy = fl.plan(models[k], informed=True, discount=0.9).policy
        value = fl.evaluate(models[i], policy, discount=0.9)
        assert gaps[i, k] == pytest.approx(knowledge.values[i] - value, abs=1e-12)
        assert divergences[i, j, k] == pytest.approx(fl.kl_divergence(models[i], models[j], policy))


def test_what_cannot_be_given_is_refused():
    with pytest.raises(fl.TooLargeError, match="table of divergences would hold"):
        fl.Knowledge(fl.random_family(states=1, horizon=1, models=600)).divergences()
    with pytest.raises(fl.TooLargeError, match="over 3e\\+10 steps"):
        fl.Knowledge(fl.random_family(horizon=6, models=400)).divergences()
    with pytest.raises(fl.InputError, match="symbol must be at most 2"):
        fl.Knowledge(MODELS).gaps(3)
    never = fl.LMDP(
        prior=[1], side=[[1], [0]], initial=[[1]], dynamics=[[[[[1]]]]], reward=[1], horizon=1
    )
    with pytest.raises(fl.InputError, match="symbol 1 has probability 0"):
        fl.evaluate(never, [[0]], symbol=1)


@pytest.mark.parametrize("hindsight", [False, True])
def test_the_engine_keeps_it_up_to_date_for_every_kind_of_proposal(hindsight):
    rounds = []

    @fl.declare(hindsight=hindsight)
    class Mixed:
        def __init__(self, knowledge, rng, batch):
            self.knowledge, self.rng, self.scores = knowledge, rng, np.zeros(4)
            self.played, self.number, self.seen = [0] * 4, None, 0

        def propose(self):
            known = self.knowledge
            assert np.ptp(known.log_likelihood - self.scores) < 1e-8
            assert known.played.tolist() == self.played and known.episode == self.seen
            assert not self.seen or known.leader == self.scores.argmax()
            kind, self.number = self.rng.integers(4), None
            if kind == 0:
                return lambda symbol, states, actions, observations: symbol % 2
            if kind == 1:
                self.played.append(0)
                assert known.add(mixed_policy(MODELS[0], self.seen)) == len(self.played) - 1
            self.number = self.rng.integers(len(self.played))
            self.count = 70 if kind == 2 else 1 + self.played[self.number] // 2
            return (self.number, 70) if kind == 2 else self.number

        def observe(self, episodes):
            count = episodes.counts.sum()
            self.scores += fl.log_likelihood(MODELS, episodes)
            if self.number is not None:
                assert count == min(self.count, 10**5 - self.seen)
                self.played[self.number] += count
            self.seen += count
            rounds.append(episodes.contexts is not None)

    fl.learn(MODELS, 1, learner=Mixed, episodes=10**5, batch=0.5)
    assert len(rounds) > 30 and set(rounds) == {hindsight}


def test_an_added_policy_is_charged_its_own_regret():
    policies = [mixed_policy(MODELS[0], seed) for seed in range(5)]

    @fl.declare(compiled=True)
    class Tour:
        def __init__(self, knowledge):
            self.knowledge = knowledge
            self.numbers = np.array([0, *map(knowledge.add, policies)])

        def propose(self):
            return self.numbers[self.knowledge.episode // 100 % 6], 100

    best, first = (fl.plan(MODELS[i], informed=True) for i in (2, 0))
    gaps = [best.value - fl.evaluate(MODELS[2], one) for one in (first.policy, *policies)]
    runs = [fl.learn(MODELS, 2, learner=one, episodes=1200) for one in (Tour, in_python(Tour))]
    assert runs[0].equals(runs[1])
    assert runs[0]["regret"][-1].as_py() == pytest.approx(200 * sum(gaps))


def test_a_policy_with_too_many_histories_can_be_added_in_python():
    models = fl.bernoulli_family(contexts=2, states=3, horizon=25, models=2)
    found = []

    class Believer:
        def __init__(self, knowledge):
            self.number = knowledge.add(fl.belief_policy(models[0]))
            found.append(knowledge)

        def propose(self):
            return self.number

    fl.learn(models, 1, learner=Believer, episodes=500, batch=1, planning={"tolerance": 0.2})
    assert found[0].played.tolist() == [0, 0, 500] and found[0].leader == 1


@pytest.mark.parametrize("batch", [0, 0.1])
@pytest.mark.parametrize("models", [MODELS, fl.hard_family(8, 2, 3, 0.3)], ids=["dense", "hard"])
def test_greedy_play_gives_the_built_in_rows(models, batch):
    for seed, learner in itertools.product(range(3), (Greedy, in_python(Greedy))):
        options = {"episodes": 10**7 if batch else 3000, "batch": batch, "seed": seed}
        ours, own = (fl.learn(models, learner=one, **options) for one in ("greedy", learner))
        assert ours["regret"].equals(own["regret"]) and own["confidence_size"].null_count == len(
            own
        )


def test_the_tempered_sampler_is_held_as_fairly_as_the_built_in_one(capsys):
    models = fl.hard_family(16, 2, 4, epsilon=0.1)
    means = [
        np.mean(
            [
                fl.learn(models, learner=one, episodes=1e9, batch=0.1, seed=seed)["regret"][
                    -1
                ].as_py()
                for seed in range(16)
            ]
        )
        for one in ("posterior-informed", Tempered)
    ]
    assert 0.5 < means[1] / means[0] < 2 and "rounds" not in capsys.readouterr().err


@pytest.mark.parametrize(("models", "noted"), [(4, False), (200, True)])
def test_few_rounds_for_many_models_get_a_note(models, noted, capsys):
    family = fl.random_family(states=1, horizon=1, models=models)
    fl.learn(family, learner="golden_plugins:Patient", episodes=10**4, batch=1)
    assert ("gets only about 13 rounds to try 200 models" in capsys.readouterr().err) == noted


def test_plans_are_blind_if_the_learner_is():
    blind = in_python(Greedy, blind=True)
    run = fl.learn([MODELS[0]], learner=blind, episodes=100)
    assert run["blind_regret"][-1].as_py() == 0 < run["regret"][-1].as_py()


def test_nothing_of_the_truth_can_be_reached_or_written():
    found = []

    class Spy(in_python(Greedy)):
        def __init__(self, knowledge):
            self.knowledge = knowledge
            found.extend(value for value in vars(knowledge).values() if value is not models)
            for name in ("log_likelihood", "values", "played"):
                with pytest.raises(ValueError, match="read-only"):
                    getattr(knowledge, name)[0] = 1
            with pytest.raises(AttributeError):
                knowledge.leader = 1

    fl.learn(models := MODELS, 1, learner=Spy, episodes=10)
    for _ in range(3):
        found += gc.get_referents(*(one for one in found if isinstance(one, tuple | list)))
    assert not any(isinstance(one, Truth | fl.LMDP) for one in found)


@pytest.mark.parametrize("default", [True, False])
def test_a_parameter_of_the_users_own_keeps_the_name(default, tmp_path):
    class Informed:
        def __init__(self, knowledge):
            assert knowledge == 0.5

        def propose(self):
            return np.zeros((3, 2), int)

        def observe(self, episodes):
            pass

    Informed.__init__.__defaults__ = (0.5,) if default else None
    run = fl.learn(MODELS, learner=Informed, episodes=3, **({} if default else {"knowledge": 0.5}))
    assert run["knowledge"][0].as_py() == 0.5


def test_a_truth_that_no_model_explains_is_named():
    def sure(outcome):
        dynamics = np.eye(2)[outcome].reshape(1, 1, 1, 2, 1)
        return fl.LMDP(
            prior=[1], side=[[1]], initial=[[1]], dynamics=dynamics, reward=[0, 1], horizon=1
        )

    class Table(in_python(Greedy)):
        def propose(self):
            return [[0]]

    for learner in (Greedy, Table):
        with pytest.raises(fl.InputError, match="every model in the class is impossible after 1 "):
            fl.learn([sure(0)], sure(1), learner=learner, episodes=10)


@pytest.mark.parametrize("batched", [False, True])
def test_contexts_in_hindsight_have_their_law(batched):
    model = random_model(3, horizon=2, zeros=0.3)
    policy = mixed_policy(model)
    drawn = fl.sample(model, policy, 10**9 if batched else 10**5, seed=0, batched=batched)
    told, counts = with_contexts(model, drawn, stream(np.random.SeedSequence(0))), {}
    for (key, count), context in zip(naive.rows(told), told.contexts.tolist(), strict=True):
        counts[key, context] = counts.get((key, context), 0) + count
    law = naive.trajectories(model, policy)
    chances = {(key, m): law[key][m] for key in law for m in np.flatnonzero(law[key]).tolist()}
    assert sum(counts.values()) == drawn.counts.sum() and p_value(counts, chances) > SURPRISE


def test_neither_its_modules_name_nor_a_parameters_changes_what_a_learner_is(tmp_path, monkeypatch):
    (tmp_path / "blind_or_not.py").write_text(
        "class Informed:\n"
        "    def __init__(self, knowledge, seed=7): pass\n"
        "    def propose(self): return 3\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    run = fl.learn(fl.hard_family(8), 3, learner="blind_or_not:Informed", episodes=10, seed=2)
    last = run.to_pylist()[-1]
    assert (last["regret"], last["seed"], last["seed_"]) == (0, 2, 7)
