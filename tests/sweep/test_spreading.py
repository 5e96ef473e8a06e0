"""A long sweep moves from threads to processes, and its rows stay the same."""

import os
import time
from contextlib import closing

import pytest
from helpers import small_spec

import fastlmdp as fl
from fastlmdp.sweep import pace, workers
from fastlmdp.sweep.dealing import Dealer


def local_family():
    def family(spread=1.0):
        return fl.random_family(spread=spread)

    return family


@pytest.mark.parametrize(
    ("family", "spreads"), [("random", True), (local_family(), True), ("refereed:arms", False)]
)
def test_rows_are_the_same_and_imported_plugins_stay(family, spreads, tmp_path, monkeypatch):
    spec = small_spec(seeds=40, instance={"family": family})
    spec["learner"] = [{"name": "omle-informed", "batch": [0.1, 0.2, 0.3, 0.4]}]
    expected = fl.read_results(fl.run_sweep(spec, tmp_path / "one", jobs=1))
    handed, submit = [], workers.Processes.submit
    monkeypatch.setattr(pace.Pace, "is_worth_processes", lambda *_: True)
    monkeypatch.setattr(workers.Processes, "submit", lambda *all: handed.append(1) or submit(*all))
    assert fl.read_results(fl.run_sweep(spec, tmp_path / "two", jobs=2)).equals(expected)
    assert bool(handed) == spreads


@pytest.mark.parametrize(
    ("models", "left", "jobs", "worth"),
    [(33, 100, 2, True), (33, 5, 2, False), (33, 100, 1, False), (10**5, 100, 2, False)],
)
def test_processes_must_be_worth_their_start(models, left, jobs, worth, monkeypatch):
    monkeypatch.setattr(pace, "_COMPILER", pace._Compiler())
    (own := pace.Pace()).add(pace.Outcome(None, 4.0, models, runs=[(0, 0, 0)] * 4))
    assert own.is_worth_processes(left, jobs) == worth


def test_a_process_keeps_to_its_pile_and_joins_the_loneliest_at_the_end():
    dealer = Dealer(map(iter, ["aaaaaa", "", "bb", "cccccc"]))
    assert "".join(map(dealer.deal, [0, 1, 1, 1, 0, 2, 3, 2, 3])) == "abbcaacac"
    assert "".join(map(dealer.deal, [0] * 5)) == "aaccc" and not dealer.has_tasks()


@pytest.mark.slow
def test_a_process_that_grows_keeps_what_it_has_built(monkeypatch):
    def hoard(task):
        if task.sweep == "large":
            os.hoarded = b"x" * 400_000_000
            time.sleep(1.1)  # loky looks at a worker's memory once a second
        return os.getpid()

    monkeypatch.setattr(workers, "perform", hoard)
    with closing(workers.Processes(1, None)) as pool:
        tasks = [workers.Task(None, None, None, size) for size in ("small", "large", "small")]
        assert len({pool.submit(task, (0, 0)).result() for task in tasks}) == 1
