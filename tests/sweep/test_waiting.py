"""Every kind of learner through every path that waits, on a clock that runs fast."""

import re

import numpy as np
import pytest
from helpers import hurry, write_spec

import fastlmdp as fl
from fastlmdp.commands import sweeps
from fastlmdp.learners import LEARNERS
from fastlmdp.specs.runs import cases
from fastlmdp.specs.spec import load_spec
from fastlmdp.sweep.provenance import with_provenance
from fastlmdp.sweep.tasks import Task, perform

KINDS = [*LEARNERS, "golden_plugins:Patient", "examples.greedy:Greedy"]


def spec_of(learner, **changes):
    instance = {"family": "random", "models": 3, "states": 2, "horizon": 2}
    learners = [{"name": learner, "batch": 1.0}]
    return {"episodes": 300, "seeds": 3, "instance": instance, "learner": learners} | changes


@pytest.mark.parametrize("learner", KINDS)
def test_long_runs_show_progress_are_handed_back_and_keep_their_rows(
    learner, tmp_path, monkeypatch, capsys
):
    expected = fl.read_results(fl.run_sweep(spec_of(learner), tmp_path / "quick", jobs=1))
    hurry(monkeypatch, 20)
    found = fl.read_results(fl.run_sweep(spec_of(learner), tmp_path / "slow", jobs=1))
    assert found.equals(expected)
    assert re.search(rf"{learner}, seed \d: at episode", capsys.readouterr().err)
    (case,) = cases(with_provenance(load_spec(spec_of(learner)), "three seeds"))
    outcome = perform(Task(case, np.arange(3), np.ones((3, 1), bool), "three seeds"))
    assert [seed for seed, _, _ in outcome.runs] == [0] and not outcome.failures


@pytest.mark.parametrize("learner", KINDS)
def test_a_forecast_that_runs_out_of_time_still_gives_one(learner, tmp_path, monkeypatch, capsys):
    spec = spec_of(learner, episodes=10**14)
    spec["learner"][0]["batch"] = 1e-12
    hurry(monkeypatch, 0.1)
    sweeps.dry_run(str(write_spec(tmp_path / "a.toml", spec)), [], tmp_path / "out", 1, (1, 1))
    assert re.search(r"time: about [\d,.]+ \w+ on 1 cores", capsys.readouterr().out)


def test_a_trial_that_fails_is_named(tmp_path):
    spec = spec_of("troubled:Dice")
    spec["learner"][0]["mood"] = "bad"
    with pytest.raises(fl.InputError, match=r"mood=bad.*ZeroDivisionError: a bad mood"):
        sweeps.dry_run(str(write_spec(tmp_path / "a.toml", spec)), [], tmp_path / "out", 1, (1, 1))
