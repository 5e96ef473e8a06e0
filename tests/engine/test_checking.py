"""A compiled learner gives the rows or the error of the same class in Python, or is refused."""

import math
import runpy

import numba
import numpy as np
import pytest
from helpers import INPUTS, in_python
from hypothesis import given, settings
from hypothesis import strategies as st

import fastlmdp as fl
from examples.graves_lai import GravesLai
from examples.greedy import Greedy
from examples.omle import OMLE
from examples.q_learning import QLearning
from examples.tempered import Tempered

MODELS = fl.random_family(models=4)
compiled = fl.declare(compiled=True)
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def outcome(learner, episodes):
    try:
        return fl.learn(MODELS, 2, learner=learner, episodes=episodes)["regret"].to_pylist()
    except Exception as error:
        return error


def assert_is_faithful_or_refused(learner, episodes):
    wanted, found = outcome(learner, episodes), outcome(compiled(in_python(learner)), episodes)
    if isinstance(found, fl.InputError):
        assert "propose" in str(found)
    elif isinstance(wanted, Exception):
        assert isinstance(found, type(wanted))
    else:
        assert found == pytest.approx(wanted)
    return found


@pytest.mark.parametrize(
    ("name", "error", "cause"),
    [
        ("overlap_rows", fl.InputError, "propose differs from Python after 0 episodes: the attr"),
        ("short_mask", IndexError, "boolean index did not match"),
        ("late_zero", ZeroDivisionError, "in the compiled Learner.propose"),
        ("unseeded", fl.InputError, "no seed reaches"),
    ],
)
def test_a_learner_that_would_differ_in_silence_fails_every_time(name, error, cause):
    learner = compiled(runpy.run_path(INPUTS / f"learners/{name}.py")["Learner"])
    for seed in range(2):
        with pytest.raises(error, match=cause):
            fl.learn(MODELS, 2, learner=learner, episodes=60_000, seed=seed)


# Each sets x, which decides the choice. Numba and Python differ on each, from some n on.
CONSTRUCTS = [
    "t = np.outer(scores - n, np.ones(2)); t -= t[0]; x = t[3, 0] - t[1, 0] + t[2, 1]",
    "x = scores[np.ones(2, np.bool_)].argmax()",
    "x = pow(2, -1 - n % 3) * 8",
    "x = (2 ** (n + 20) > 0) + 1",
    "x = (scores[0] < 1) + (scores[1] < 1)",
    "x = n % (n - n)",
    "x = int(np.inf * (n + 1)) % 3",
    "x = math.log(n - n) < 0",
    "x = scores[0] / (scores[1] - scores[1]) < 0",
    "if n < 0: unset = 1\n  x = unset",
    "x = n // 3 + scores.argmax()",
]
TEMPLATE = """
def __init__(self, knowledge, rng):
 self.knowledge, self.rng = knowledge, rng
def propose(self):
 scores, n, x = self.knowledge.log_likelihood, self.knowledge.episode, 0.0
 if n >= {onset}:
  {construct}
 return (int(abs(x)) + {more}) % 4
"""


def learner_with(construct, onset=0, more="0"):
    scope = {"np": np, "math": math, "__name__": __name__}
    exec(TEMPLATE.format(construct=construct, onset=onset, more=more), scope)
    return type("Made", (), {name: scope[name] for name in ("__init__", "propose")})


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_each_construct_from_the_first_round(construct):
    found = assert_is_faithful_or_refused(learner_with(construct), 400)
    assert isinstance(found, list) == (construct == CONSTRUCTS[-1])


@settings(max_examples=5)
@given(
    st.sampled_from(CONSTRUCTS),
    st.sampled_from([7, 450, 1900]),
    st.sampled_from(["0", "self.knowledge.leader", "self.rng.integers(0, 2)"]),
)
def test_small_learners_whose_fault_may_begin_late(construct, onset, more):
    assert_is_faithful_or_refused(learner_with(construct, onset, more), 2000)


def test_a_domain_error_in_one_unchecked_round_is_raised():
    learner = learner_with("x = math.sqrt(abs(n - 1507) - 0.5) > 9")
    assert isinstance(assert_is_faithful_or_refused(learner, 2500), ValueError)


def test_a_difference_in_observe_names_it():
    @compiled
    class Counting:
        def __init__(self, knowledge):
            self.any = np.False_

        def propose(self):
            return 0

        def observe(self, episodes):
            self.any = self.any + (episodes.side[0] < 9) + self.any == 1

    with pytest.raises(fl.InputError, match=r"Counting\.observe differs .* attribute any"):
        fl.learn(MODELS, 2, learner=Counting, episodes=9)


def test_a_choice_that_rounding_decides_is_no_fault():
    class Summing:
        """NumPy adds in pairs, and Numba from left to right."""

        def __init__(self, knowledge, rng):
            self.rng, self.parts = rng, rng.random(500)

        def propose(self):
            turned = np.roll(self.parts, self.rng.integers(1, 500))
            return int(turned.sum() > self.parts.sum())

    assert outcome(Summing, 200) != (found := outcome(compiled(in_python(Summing)), 200))
    assert isinstance(found, list)


@pytest.mark.parametrize("learner", [Greedy, Tempered, OMLE, GravesLai, QLearning])
def test_the_examples_pass_among_the_ties_of_the_hard_family(learner):
    run = fl.learn(fl.hard_family(), learner=learner, episodes=10**6, batch=0.1)
    assert run["episode"][-1].as_py() == 10**6


def test_a_late_difference_is_found_though_long_rounds_jump_past_the_checkpoints():
    @compiled
    class Late:
        def __init__(self, knowledge):
            self.round = 0

        def propose(self):
            self.round += 1  # from round 6,209 on, its fifth power overflows in compiled code
            return int(self.round**5 % 7 == (self.round % 7) ** 5 % 7), 101

    assert "differs from Python" in str(outcome(Late, 10**7))


def test_our_compile_notice_leaves_users_object_mode_alone():
    @numba.njit
    def successor(x):
        with numba.objmode(y="float64"):
            y = float(x) + 1
        return y

    assert successor(1.0) == 2
