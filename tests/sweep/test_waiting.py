"""Every kind of learner through every path that waits, on a clock that runs fast."""

import itertools
import re
import time

import pytest
from helpers import write_spec

import fastlmdp as fl
from fastlmdp.commands import sweeps
from fastlmdp.learners import LEARNERS
from fastlmdp.support import clock, notes
from fastlmdp.sweep import session, tasks

KINDS = [*LEARNERS, "golden_plugins:Patient", "examples.greedy:Greedy"]


def spec_of(learner, **changes):
    instance = {"family": "random", "models": 3, "states": 2, "horizon": 2}
    learners = [{"name": learner, "batch": 1.0}]
    return {"episodes": 300, "seeds": 3, "instance": instance, "learner": learners} | changes


def hurry(monkeypatch, step):
    """Each look at the clock finds it `step` seconds later."""
    ticks = itertools.count(time.monotonic(), step)
    monkeypatch.setattr(clock, "source", lambda: next(ticks))
    monkeypatch.setattr(tasks, "_patience", notes.Patience(15))


@pytest.mark.parametrize("learner", KINDS)
def test_long_runs_show_progress_are_handed_back_and_keep_their_rows(
    learner, tmp_path, monkeypatch, capsys
):
    expected = fl.read_results(fl.run_sweep(spec_of(learner), tmp_path / "quick", jobs=1))
    blocks, take = [], session.Session._take
    hurry(monkeypatch, 20)
    monkeypatch.setattr(
        session.Session, "_take", lambda *both: blocks.append(len(both[1].runs)) or take(*both)
    )
    monkeypatch.setattr(  # all seeds in one block
        session.Session,
        "_seed_ranges",
        lambda self, cases, _: (self._task(*missing) for missing in cases),
    )
    found = fl.read_results(fl.run_sweep(spec_of(learner), tmp_path / "slow", jobs=1))
    assert found.equals(expected) and blocks == [1, 1, 1]
    assert re.search(rf"{learner}, seed \d: at episode", capsys.readouterr().err)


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
