"""Random models, small specs and a way to call the command line."""

import itertools
import subprocess
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import naive
import numpy as np
import pytest
from forking import forked
from hypothesis import strategies as st
from scipy import stats

import fastlmdp as fl
from fastlmdp.commands import sweeps
from fastlmdp.engine.adapter.declared import declared_by
from fastlmdp.result_folder.store import Store
from fastlmdp.support import clock

ROOT = Path(__file__).parents[1]
INPUTS = ROOT / "tests/fixtures/inputs"
DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data folder is absent")
COMMAND = [sys.executable, "-m", "fastlmdp"]
EPOCHS = itertools.count(1e10, 1e9)  # seconds, at which hurried clocks start
SURPRISE = 1e-4  # a seeded test of a law fails below this p-value


def arrays(
    rng,
    contexts=3,
    states=2,
    actions=2,
    observations=2,
    symbols=3,
    horizon=3,
    zeros=0.0,
    hidden=False,
):
    def draw(*shape):
        weights = rng.exponential(size=shape) * (rng.random(shape) >= zeros)
        np.put_along_axis(weights, rng.integers(shape[-1], size=(*shape[:-1], 1)), 1.0, axis=-1)
        return weights / weights.sum(axis=-1, keepdims=True)

    pairs = (contexts, states, actions)
    return {
        "prior": draw(contexts),
        "side": draw(contexts, symbols).T,
        "initial": draw(contexts, states),
        "dynamics": draw(*pairs, observations * states).reshape(*pairs, observations, states),
        "reward": rng.normal(size=pairs if hidden else observations),
        "horizon": horizon,
    }


def random_model(seed, **sizes):
    return fl.LMDP(**arrays(np.random.default_rng(seed), **sizes))


@st.composite
def model_lists(draw, count=1, horizon=3):
    """Models of equal sizes, often with exact zeros, and not always with equally many contexts."""
    sizes = {name: draw(st.integers(1, 3)) for name in ("states", "symbols")}
    sizes |= {
        "actions": draw(st.sampled_from([1, 2, 2, 3, 5])),
        "observations": draw(st.integers(1, 2)),
        "zeros": draw(st.sampled_from([0.0, 0.4, 0.8])),
        "hidden": draw(st.booleans()),
    }
    branches = sizes["states"] * sizes["observations"] * sizes["actions"]
    sizes["horizon"] = draw(
        st.integers(1, horizon if branches <= 8 else 3 if branches <= 12 else 2)
    )
    seed, contexts = draw(st.integers(0, 2**32)), st.sampled_from([1, 2, 3, 5, 9])
    return [random_model([seed, i], contexts=draw(contexts), **sizes) for i in range(count)]


def mixed_policy(model, seed=0):
    return np.random.default_rng(seed).dirichlet(
        np.ones(model.actions), (model.horizon, model.states)
    )


def open_loop(shape, explore, sequence):
    """The hard family's policy that plays this explore action, then these control actions."""
    actions = [explore, *(shape.first_control + control for control in sequence)]
    return np.repeat(np.array(actions)[:, None], shape.states, axis=1)


def p_value(counts, chances):
    """Pearson's test of {outcome: count} against {outcome: probability}, with rare ones pooled."""
    assert set(counts) <= set(chances)
    expected = np.array(list(chances.values())) * sum(counts.values())
    seen, rare = np.array([counts.get(key, 0) for key in chances], float), expected < 5
    if rare.any():
        seen, expected = (np.append(a[~rare], a[rare].sum()) for a in (seen, expected))
    return stats.chi2.sf(((seen - expected) ** 2 / expected).sum(), len(seen) - 1)


def tally(episodes):
    counts = Counter()
    for key, count in naive.rows(episodes):
        counts[key] += count
    return counts


def small_spec(**changes):
    return {
        "episodes": 10**4,
        "seeds": 4,
        "instance": {"family": "hard", "contexts": 8, "epsilon": [0.4, 0.1]},
        "learner": [
            {"name": "omle-informed", "batch": 0.25},
            {"name": "explore-commit", "batch": 0.1, "stop": [1.0, 0.3]},
        ],
    } | changes


def write_spec(path, spec):
    def value(one):
        return str(one).lower() if isinstance(one, bool) else repr(one)

    def pairs(table):
        return [f"{key} = {value(one)}" for key, one in table.items() if key not in tables]

    tables = ("instance", "learner", "fit", "planning", "unknown")
    lines = [*pairs(spec), "[instance]", *pairs(spec["instance"])]
    for learner in spec["learner"]:
        lines += ["[[learner]]", *pairs(learner)]
    for table in ("planning", "unknown"):
        lines += [f"[{table}]", *pairs(spec[table])] if table in spec else []
    path.write_text("\n".join([*lines, "[fit]", *pairs(spec.get("fit", {})), ""]), encoding="utf-8")
    return path


def cli(*arguments, status=0, cwd=None, **options):
    """A process that needs `options` of its own starts from nothing."""
    if options:
        command = [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, **options)
    else:
        done = forked("fastlmdp", *arguments, cwd=cwd)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def run_command(spec, overrides, out):
    """`fastlmdp run`, in this process."""
    runner = sweeps.Runner(1, (1, 1), None, False, True, False, is_command=True)
    sweeps.run(sweeps.Request(spec, overrides, out), runner, None)


def hurry(monkeypatch, step):
    """Each look at the clock finds it `step` seconds later. Timers from earlier tests are up."""
    ticks = itertools.count(next(EPOCHS), step)
    monkeypatch.setattr(clock, "source", lambda: next(ticks))


def before_the_first_save(monkeypatch, call):
    commit = Store.commit

    def committing(store, table):
        monkeypatch.setattr(Store, "commit", commit)
        call()
        commit(store, table)

    monkeypatch.setattr(Store, "commit", committing)


def in_python(learner, **changes):
    """The same plug-in, without `compiled`."""
    declared = asdict(declared_by(learner)) | {"compiled": False} | changes
    return fl.declare(**declared)(type(learner.__name__, (learner,), {}))
