"""Compiled plug-ins. Their twin is the same class in Python, which plays by other code."""

import math
import re
import signal
import subprocess
import sys
import threading
import time

import numba
import numpy as np
import pytest
from helpers import ROOT, cli, in_python, random_model, write_spec
from numba.core import event

import fastlmdp as fl
from examples.graves_lai import GravesLai
from examples.greedy import Greedy
from examples.omle import OMLE
from examples.q_learning import QLearning
from examples.tempered import Tempered
from fastlmdp.support.interrupt import watched
from fastlmdp.sweep.tasks import cause_of

MODELS = fl.ModelClass(random_model(seed, zeros=0.2 * (seed % 2)) for seed in range(5))
compiled = fl.declare(compiled=True)


def same_rows(learner, models=MODELS, truth=2, **options):
    own, twin = (
        fl.learn(models, truth, learner=one, **options) for one in (learner, in_python(learner))
    )
    for name in own.column_names[1:]:
        found, wanted = (np.array(one[name].to_pylist(), float) for one in (own, twin))
        np.testing.assert_allclose(found, wanted, rtol=1e-12, err_msg=name)
    return own


@pytest.mark.parametrize("learner", [Greedy, Tempered, OMLE, GravesLai, QLearning])
@pytest.mark.parametrize(
    "options",
    [
        {"episodes": 400},
        {"episodes": 10**9, "batch": 0.3},
        {"episodes": 10**4, "batch": 0.3, "planning": {"tolerance": 0.01, "discount": 0.8}},
    ],
    ids=["single", "batched", "planning"],
)
def test_an_example_gives_the_same_rows_in_python(learner, options):
    models = fl.random_family(models=6, spread=0.3)
    runs = [same_rows(learner, models, None, seed=seed, **options) for seed in range(3)]
    assert max(run["regret"][-1].as_py() for run in runs) > 0


@pytest.mark.parametrize("learner", [Tempered, OMLE, GravesLai])
def test_an_example_with_a_list_finds_the_best_policy(learner):
    for seed in range(4):
        run = fl.learn(
            fl.hard_family(8, epsilon=0.3), learner=learner, episodes=1e8, batch=0.1, seed=seed
        )
        assert run["regret"][-1].as_py() < 1e4  # a wrong plan loses over 1e6


def test_q_learning_finds_the_best_policy_where_the_hint_names_the_context():
    model = fl.bernoulli_family(contexts=2, states=2, horizon=3, strength=1, models=1)[0]
    regret = fl.learn([model], learner=QLearning, episodes=10**5)["regret"].to_numpy()
    assert 0 < regret[-1] < 3 * regret[-5]  # over the last decade


def softened(values, sharpness):
    weights = np.exp(sharpness * (values - values.max()))
    return weights / weights.sum()


@pytest.mark.parametrize("hindsight", [False, True])
def test_random_tables_logs_and_recommendations_give_the_same_rows(hindsight):
    @fl.declare(compiled=True, hindsight=hindsight, logs=["_seen", "mean", "fit"], recommends=True)
    class Soft:
        _seen = 0

        def __init__(self, knowledge, models, rng):
            self.knowledge, self.models, self.rng, self.fit = knowledge, models, rng, 0.0
            self.totals, self.sum = np.zeros((3, 2, 2)), np.float32(0)

        @property
        def mean(self):
            return self.sum / max(self._seen, 1)

        def propose(self):
            chances = np.empty_like(self.totals)
            for t, state in np.ndindex(3, 2):
                chances[t, state] = softened(self.totals[t, state], 1e3 * self.rng.integers(0, 2))
            self.fit = self.knowledge.log_likelihood[0] - self.knowledge.log_likelihood[2]
            return chances, 1.0 + self.knowledge.episode // 4

        def observe(self, episodes):
            for row in range(len(episodes)):
                self.tally(episodes, row, weight=episodes.counts[row])
                self.sum = float(self.sum) + (
                    episodes.contexts[row] if hindsight else episodes.side[row]
                )

        def tally(self, episodes, row, weight=1):
            self._seen += weight
            for t in range(episodes.lengths[row]):
                place = t, episodes.states[row, t], episodes.actions[row, t]
                self.totals[place] += weight * (episodes.observations[row, t] - self.mean / 4)

        def recommend(self):
            return fl.plan(self.models[self.knowledge.leader], informed=True).policy

    run = same_rows(Soft, episodes=10**7)
    assert run["_seen"][-1].as_py() == 10**7 and run["policy_gap"][-1].as_py() == 0


def test_a_long_round_comes_in_portions():
    @fl.declare(compiled=True, logs=["seen", "calls"])
    class Counter:
        def __init__(self):
            self.seen = self.calls = 0

        def propose(self):
            return np.zeros((40, 2), np.int8), 60_000

        def observe(self, episodes):
            self.seen, self.calls = self.seen + episodes.counts.sum(), self.calls + 1

    model = random_model(0, horizon=40)
    run = fl.learn([model], learner=Counter, episodes=60_000, planning={"tolerance": 0.5})
    assert (run["seen"][-1].as_py(), run["calls"][-1].as_py()) == (60_000, 3)


class Faulty:
    def __init__(self, knowledge, rng):
        self.rng = rng
        self.knowledge, self.zeros, self.table = knowledge, np.zeros(3), np.zeros((3, 2), int)
        self.total, self.best, self.listed = 0, None, [1]


@numba.njit
def unchecked(array, index):
    array[index] = 1.0


def with_line(line, method="propose"):
    """A compiled learner whose method is this one line."""
    scope = {"np": np, "fl": fl, "math": math, "unchecked": unchecked, "__name__": __name__}
    scope |= {"rand": np.random.rand, "take": np.take}
    exec(f"def {method}(self{', episodes' * (method == 'observe')}):\n {line}", scope)
    return compiled(type("Own", (Faulty,), {"propose": Greedy.propose, method: scope[method]}))


@pytest.mark.parametrize(
    ("line", "error", "cause"),
    [
        ("return int(self.zeros[self.knowledge.episode])", IndexError, "compiled Own.propose"),
        ("self.zeros[np.array([0, 10**9])] = 1; return 0", IndexError, "out of bounds"),
        ("unchecked(self.zeros, -10**9); return 0", IndexError, "out of bounds"),
        ("assert self.knowledge.episode < 5, 'tired'; return 0", AssertionError, "tired"),
        ("self.zeros.flat[10**9] = 1; return 0", fl.InputError, "indices of `flat`"),
        ("self.total += 0.5; return 0", fl.InputError, "total changes .* int64 in .* to float64"),
        ("self.table = self.table / 2; return 0", fl.InputError, "table changes .* of float64"),
        ("self.best = 1; return 0", fl.InputError, "attribute best starts as None"),
        ("return self.listed[0]", fl.InputError, "attribute listed is a list"),
        ("self.fresh = 1; return 0", fl.InputError, "line 2.*fresh"),
        ("self.knowledge.played[0] = 1; return 0", fl.InputError, "line 2.*drop compiled=True"),
        ("return np.random.randint(3)", fl.InputError, "no seed reaches, so use `rng`"),
        ("return int(3 * rand())", fl.InputError, "no seed reaches"),
        ("return take(self.table[0], 10**9)", fl.InputError, "indices of `take`"),
        ("return (self.knowledge.episode - 3) ** 2", fl.InputError, "at most 4, not 9"),
        ("return self.rng.integers(3)", fl.InputError, "needs both ends"),
        ("return self.rng.choice(3)", fl.InputError, "has no rng.choice"),
        ("return 0.5", fl.InputError, "it returns float64"),
        (
            "return self.knowledge.episode",
            fl.InputError,
            r"number from propose\(\) must be at most 4",
        ),
        ("return -1", fl.InputError, "must be at least 0, not -1"),
        ("return 0, 2.5", fl.InputError, "episodes from propose.* whole number, not 2.5"),
        ("return self.table + self.knowledge.episode", fl.InputError, "is 2.0, but actions are"),
        ("return self.table.T", fl.InputError, r"has shape \(2, 3\), but must"),
        ("return np.full((3, 2, 2), 0.4)", fl.InputError, "sums to 0.8, not 1"),
        ("return np.full((3, 2), np.nan)", fl.InputError, "must be finite"),
        ("return fl.by_symbol(np.zeros((2, 3, 2)))", fl.InputError, "has 2 policies, but the"),
    ],
)
def test_a_fault_fails_the_run_by_name(line, error, cause):
    with pytest.raises(error) as caught:
        fl.learn(MODELS, 0, learner=with_line(line), episodes=100)
    assert re.search(cause, cause_of(caught.value.with_traceback(caught.tb.tb_next)))


def test_an_exception_in_observe_keeps_its_words():
    learner = with_line("raise ValueError(f'saw {len(episodes)} rows')", "observe")
    with pytest.raises(ValueError, match=r"saw 1 rows\nin the compiled Own.observe"):
        fl.learn(MODELS, 0, learner=learner, episodes=100)


def test_code_that_cannot_be_compiled_gets_its_innermost_line():
    @compiled
    class Sorting(Faulty):
        def propose(self):
            return self.pick()

        def pick(self):
            return np.lexsort((self.zeros, self.zeros))[0]

    with pytest.raises(fl.InputError) as caught:
        fl.learn(MODELS, 0, learner=Sorting, episodes=100)
    place = (
        f"pick ({__file__}, line {Sorting.pick.__code__.co_firstlineno + 1}: `return np.lexsort("
    )
    assert place in str(caught.value) and len(str(caught.value)) < 400
    assert str(caught.value).endswith("drop compiled=True to run it in Python")


def test_a_number_needs_knowledge():
    @compiled
    class Lost:
        def propose(self):
            return 0

        def observe(self, episodes):
            pass

    with pytest.raises(fl.InputError, match="__init__ must take `knowledge`"):
        fl.learn(MODELS, 0, learner=Lost, episodes=100)


CHOICE = 0


def test_a_class_is_compiled_once_and_again_after_any_edit(monkeypatch):
    @compiled
    class Fixed(Faulty):
        def propose(self):
            return CHOICE

    def regret():
        return fl.learn(MODELS, 0, learner=Fixed, episodes=10)["regret"][-1].as_py()

    assert regret() == 0
    with event.install_recorder("numba:compile") as recorder:
        assert regret() == 0 and not recorder.buffer
    monkeypatch.setitem(globals(), "CHOICE", 1)
    assert regret() > 0
    Fixed.propose = lambda self: 0
    assert regret() == 0


SLOW = """
import numpy as np, fastlmdp as fl

@fl.declare(compiled=True, logs="calls")
class Slow:
    def __init__(self, knowledge):
        self.state, self.calls = np.ones(1), 0

    def propose(self):
        self.calls += 1
        while self.calls > 1 and self.state[0] > 0:  # for ever
            self.state[0] = np.cos(self.state[0])
        return 0

fl.learn(fl.random_family(), learner=Slow, episodes=1)
print("compiled", flush=True)
fl.learn(fl.random_family(), learner=Slow, episodes=10)
"""


def test_ctrl_c_stops_a_method_that_never_returns():
    def hear():
        signal.signal(signal.SIGINT, signal.default_int_handler)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SLOW], preexec_fn=hear, **pipes) as process:
        assert process.stdout.readline() == "compiled\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        assert process.returncode == -signal.SIGINT


def test_a_run_that_is_stopped_leaves_no_thread_playing():
    fl.learn(MODELS, 0, learner=Greedy, episodes=1)
    before = set(threading.enumerate())

    def stop_once_it_plays():
        if set(threading.enumerate()) - before:
            playing.extend(set(threading.enumerate()) - before)
            raise KeyboardInterrupt

    playing = []
    with pytest.raises(KeyboardInterrupt), watched(stop_once_it_plays):
        fl.learn(MODELS, 0, learner=Greedy, episodes=10**14)
    playing[0].join(60)
    assert not playing[0].is_alive()


def test_a_sweep_in_shards_has_the_rows_of_one_in_threads(tmp_path):
    learners = [
        {"name": name, "batch": 0.2} for name in ("examples.omle:OMLE", "examples.greedy:Greedy")
    ]
    spec = {"episodes": 10**6, "seeds": 6, "instance": {"family": "random"}, "learner": learners}
    whole = fl.read_results(fl.run_sweep(spec, tmp_path / "whole", jobs=2))
    path = write_spec(tmp_path / "spec.toml", spec)
    fl.run_sweep(spec, tmp_path / "parts", shard=(1, 2), jobs=1)
    cli("run", path, "--out", tmp_path / "parts", cwd=ROOT)
    assert fl.read_results(tmp_path / "parts").equals(whole)
    assert whole["candidates"].null_count == len(whole) / 2


def test_with_one_action_its_chance_is_not_read_as_an_action():
    @compiled
    class Certain:
        def __init__(self):
            self.chances = np.ones((3, 3, 1))

        def propose(self):
            return self.chances

        def observe(self, episodes):
            pass

    for learner in (Certain, in_python(Certain)):
        run = fl.learn(fl.random_family(actions=1), learner=learner, episodes=5)
        assert run["regret"][-1].as_py() == 0
