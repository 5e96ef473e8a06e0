"""How long a plug-in's proposals are held."""

import math
import runpy

import numpy as np
import pytest
from helpers import INPUTS, in_python, write_spec

import fastlmdp as fl
from fastlmdp.commands import sweeps

TRIAL = runpy.run_path(INPUTS / "trial.py")


def rounds_by_hand(episodes, is_random):
    played = rounds = 0
    while played < episodes:
        limit = math.sqrt(played) if is_random(rounds) else math.inf
        played, rounds = played + 1 + math.floor(min(0.1 * played, limit)), rounds + 1
    return rounds


@fl.declare(compiled=True, logs="rounds")
class Number:
    def __init__(self, knowledge, rng, every=1):
        self.rng, self.every, self.rounds = rng, every, int(rng.random())

    def propose(self):
        if self.every and self.rounds % self.every == 0:
            self.rng.integers(0, 2)  # half a word, so every other one leaves the 128 bits alone
        self.rounds += 1
        return self.choice()

    def choice(self):
        return 0


class Table(Number):
    def choice(self):
        return np.zeros((1, 1), np.int64)


class Allowing(Number):
    def __init__(self, knowledge, rng, every, batch):
        super().__init__(knowledge, rng, every)


@pytest.mark.parametrize("every", [0, 1, 3])
@pytest.mark.parametrize(
    "learner", [Number, Table, in_python(Number), in_python(Table), in_python(Allowing)]
)
def test_a_drawn_proposal_is_held_for_the_root_of_all_episodes(learner, every):
    run = fl.learn(TRIAL["pair"](), learner=learner, episodes=10**5, batch=0.1, every=every)
    draws = every and not issubclass(learner, Allowing)
    assert run["rounds"][-1].as_py() == rounds_by_hand(10**5, lambda i: draws and i % every == 0)


@pytest.mark.parametrize("hindsight", [False, True])
def test_arrays_give_the_rows_of_the_same_tables_as_lists(hindsight):
    """Arrays enter the compiled loop, and lists are played by other code."""

    @fl.declare(hindsight=hindsight, logs="total")
    class Varied:
        def __init__(self, knowledge, rng, as_lists):
            self.knowledge, self.rng, self.as_lists, self.total = knowledge, rng, as_lists, 0.0

        def propose(self):
            rng, convert = self.rng, np.ndarray.tolist if self.as_lists else np.asarray
            kinds = [
                lambda: convert(rng.integers(2, size=(3, 3))),
                lambda: convert(rng.dirichlet([1, 1], (3, 3))),
                lambda: fl.by_symbol(convert(rng.integers(2, size=(4, 3, 3)))),
                lambda: fl.by_symbol([convert(rng.dirichlet([1, 1], (3, 3))) for _ in range(4)]),
                lambda: self.knowledge.leader,
            ]
            policy = kinds[self.knowledge.episode // 40 % 5]()
            return (policy, 7) if rng.random() < 0.3 else policy

        def observe(self, episodes):
            told = episodes.contexts if hindsight else episodes.side
            self.total += episodes.counts @ (episodes.observations.sum(axis=1) + told)

    runs = [
        fl.learn(fl.random_family(), learner=Varied, episodes=3000, batch=0.01, as_lists=one)
        for one in (False, True)
    ]
    for name in ("regret", "total"):
        np.testing.assert_allclose(runs[0][name], runs[1][name], rtol=1e-12)


def test_a_dry_run_says_what_that_costs(tmp_path, capsys):
    spec = {"episodes": 1000, "instance": {"family": "random"}}
    for name, is_said in [("golden_plugins:Patient", False), ("golden_plugins:Dice", True)]:
        path = write_spec(tmp_path / "a.toml", spec | {"learner": [{"name": name, "batch": 0.1}]})
        sweeps.dry_run(str(path), [], tmp_path / "out", 1, (1, 1))
        assert ("2√K rounds" in capsys.readouterr().out) == is_said
