"""Threads or processes, and which process gets which task. The rows are the same."""

from unittest.mock import Mock

import pytest
from helpers import small_spec

import fastlmdp as fl
from fastlmdp.sweep import session
from fastlmdp.sweep.dealing import Dealer
from fastlmdp.sweep.workers import Workers


def started_workers(monkeypatch):
    started = []
    for kind in ("Threads", "Processes"):
        make = getattr(session, kind)
        monkeypatch.setattr(
            session, kind, lambda *given, make=make: started.append(make.__name__) or make(*given)
        )
    return started


def local_family():
    def family(spread=1.0):
        return fl.random_family(spread=spread, horizon=1, models=3)

    return family


@pytest.mark.parametrize(
    ("family", "seeds", "kind"),
    [
        (local_family(), 9000, "Processes"),
        (local_family(), 50, "Threads"),
        ("refereed:arms", 9000, "Threads"),  # a script may have changed its module
    ],
)
def test_only_many_runs_get_processes(family, seeds, kind, tmp_path, monkeypatch):
    spec = small_spec(seeds=seeds, episodes=10, instance={"family": family})
    spec["learner"] = [{"name": "uniform-commit"}]
    started = started_workers(monkeypatch)
    monkeypatch.setattr(Workers, "outcomes", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        fl.run_sweep(spec, tmp_path, jobs=2)
    assert started == [kind]


def test_processes_give_the_rows_of_a_thread(tmp_path, monkeypatch):
    spec = small_spec(seeds=42, episodes=5, instance={"family": local_family()})
    spec["learner"], started = [{"name": "directed"}], started_workers(monkeypatch)
    one, two = (fl.run_sweep(spec, tmp_path / str(jobs), jobs=jobs) for jobs in (1, 2))
    assert started == ["Threads", "Processes"]
    assert fl.read_results(one).equals(fl.read_results(two))


def test_a_process_keeps_to_its_pile_until_no_new_one_is_left():
    dealer, dealt = Dealer(map(iter, ["aaaaaa", "", "bb", "cccccc"])), {0: "", 1: ""}
    while dealer.has_tasks():
        process = min(dealt, key=lambda one: len(dealt[one]))
        dealt[process] += dealer.deal(process)
    assert sorted("".join(dealt.values())) == sorted("aaaaaabbcccccc")
    assert sum(len(set(own)) for own in dealt.values()) == 4  # only the last pile is shared
