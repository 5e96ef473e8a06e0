"""`run --settle`, on two arms: the worst gap is near K^(-1/2), and none lies past 1/2."""

import itertools
import shutil
import tomllib

import boxes
import numpy as np
import pytest
from helpers import ROOT, cli, write_spec

import fastlmdp as fl
from fastlmdp.experiments.growing import Grower
from fastlmdp.specs.additions import Additions
from fastlmdp.specs.request import Request
from fastlmdp.support import clock

AMPLE = 3000  # seconds


def spec_of(gaps, learner, **fit):
    return {
        "episodes": 10**6,
        "seeds": 2,
        "instance": {"family": "boxes:two_arms", "gap": gaps},
        "learner": [learner],
        "fit": {"worst_over": "gap", "window": [1e3, 1e6], "margin": 0.04} | fit,
    }


OMLE = {"name": "omle-informed", "batch": 0.3}


def rows_of(folder):
    return fl.read_results(folder).sort_by([("run_id", "ascending"), ("episode", "ascending")])


def test_it_reaches_its_margin_and_both_specs_give_the_folder(tmp_path):
    (own := tmp_path / "specs").mkdir()
    shutil.copy(boxes.__file__, own)
    spec = write_spec(own / "arms.toml", spec_of([0.4, 0.04], OMLE))
    assert "Settled:" in cli("run", spec, "--settle", "50m", cwd=tmp_path).stderr
    (fit,) = fl.fit_rates(folder := tmp_path / "results/arms").to_pylist()
    assert fit["high"] - fit["exponent"] <= 0.04 and fit["seeds"] >= 8 and not fit["edges"]
    assert fit["exponent"] == pytest.approx(0.5, abs=0.06) and fit["window"] == [1e3, 1e6]
    gaps = np.sort(tomllib.loads((folder / "settled.toml").read_text())["instance"]["gap"])
    assert gaps[0] < 0.004 and (gaps[1:] / gaps[:-1]).max() < 2.1
    for again in (spec, folder / "settled.toml"):
        assert cli("run", again, "--out", folder, cwd=tmp_path).stderr.startswith("0 runs in")
    cli("run", folder / "settled.toml", "--out", "fresh", cwd=tmp_path)
    assert rows_of(tmp_path / "fresh").equals(rows_of(folder))


def test_a_point_that_noise_makes_the_worst_does_not_end_the_search(tmp_path):
    """Each ε is learnt long before the window, and with this seed the middle one is worst."""
    spec = {"episodes": 1e10, "seeds": 8, "seed": 2, "fit": {"window": [1e6, 1e10], "margin": 0.2}}
    spec["instance"] = {"family": "hard", "epsilon": [0.4, 0.2, 0.1]}
    spec["learner"] = [{"name": "posterior-informed", "batch": 0.25}]
    before, after = (
        fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False, settle=time)).to_pylist()[0]
        for time in (None, AMPLE)
    )
    assert before["exponent"] < 0.01 and before["verdict"] == "inconclusive"
    assert "the worst epsilon is near its grid's edge (0.1)" in before["warnings"][0]
    assert after["exponent"] == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("beyond", [0.0, {"from": -0.4, "to": -0.2, "points": 2}])
def test_a_grid_is_filled_in_towards_zero(beyond, tmp_path):
    spec = spec_of([beyond, 0.2, 0.4], OMLE, margin=1)
    (before,) = fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False)).to_pylist()
    assert before["verdict"] == "inconclusive" and "0.1, " in before["advice"][0]
    (fit,) = fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False, settle=AMPLE)).to_pylist()
    assert fit["exponent"] == pytest.approx(0.5, abs=0.1)


def test_a_worst_point_at_the_familys_limit_is_no_objection(tmp_path):
    spec = spec_of(
        [0.05, 0.1], {"name": "uniform-commit", "explore": 10**6}, best_over=[], rates=[1]
    )
    (before,) = fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False)).to_pylist()
    (after,) = fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False, settle=AMPLE)).to_pylist()
    assert (before["verdict"], after["verdict"]) == ("inconclusive", "1")
    assert max(fl.read_results(tmp_path)["gap"].to_pylist()) == 0.5


@pytest.mark.parametrize("given", [{}, {"explore": 3000}])
def test_a_tuned_parameter_gets_a_grid_around_its_best(given, tmp_path):
    spec = spec_of([0.2, 0.1], {"name": "uniform-commit"} | given, margin=1, window=[1e5, 1e6])
    (fit,) = fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False, settle=AMPLE)).to_pylist()
    tried = set(fl.read_results(tmp_path)["explore"].to_pylist())
    assert fit["best_over"] == ["explore"] and not fit["edges"]
    assert len(tried) >= 5 and given.get("explore") in tried


@fl.declare(tuned="share")
class Fussy:
    """It explores for a share of the run. Less is better here, but it refuses under 0.02."""

    def __init__(self, episodes, share=0.1):
        if share < 0.02:
            raise ValueError("too little")
        self.plays = [([[0]], round(share * episodes)), ([[1]], episodes)]

    def propose(self):
        return self.plays.pop(0)

    def observe(self, episodes):
        pass


def test_a_value_at_which_every_run_fails_is_a_limit(tmp_path):
    spec = spec_of(0.2, {"name": Fussy, "share": [0.1, 0.2]}, worst_over=[]) | {"truth": 0}
    for time in (AMPLE, None):  # the first spec still runs
        fl.run_sweep(spec, tmp_path, jobs=1, progress=False, settle=time)
    assert min(fl.read_results(tmp_path)["share"].to_pylist()) == 0.025
    assert not fl.fit_rates(tmp_path)["edges"][0].as_py()


def test_after_an_interrupt_it_goes_on_to_the_same_rows(tmp_path, monkeypatch):
    spec, looks = spec_of([0.4, 0.2], OMLE, margin=0.1), itertools.count()

    def now():
        if next(looks) == 60:
            raise KeyboardInterrupt
        return 0.0

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(clock, "now", now)
        fl.run_sweep(spec, tmp_path / "cut", jobs=1, progress=False, settle=AMPLE)
    saved = len(rows_of(tmp_path / "cut"))
    for name in ("cut", "whole"):
        fl.run_sweep(spec, tmp_path / name, progress=False, settle=AMPLE)
    assert 0 < saved < len(rows_of(tmp_path / "cut"))
    assert rows_of(tmp_path / "cut").equals(rows_of(tmp_path / "whole"))


def test_it_says_what_is_left_when_time_runs_out_and_goes_on_later(tmp_path, monkeypatch, capsys):
    spec = spec_of([0.4, 0.2], OMLE, margin=0.1)
    with monkeypatch.context() as patch:
        patch.setattr(clock, "now", itertools.count().__next__)  # each look takes a second
        fl.run_sweep(spec, tmp_path / "cut", progress=False, settle=6)
    assert "Not settled" in capsys.readouterr().err
    for name in ("cut", "whole"):
        fl.run_sweep(spec, tmp_path / name, progress=False, settle=AMPLE)
    assert rows_of(tmp_path / "cut").equals(rows_of(tmp_path / "whole"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["10"], "with its unit"),
        (["soon"], "'soon'"),
        (["1m", "--shard", "1/2"], "one shard"),
        (["1m", "--fail-fast"], "cannot fail fast"),
    ],
)
def test_bad_settling_is_refused(options, message, tmp_path):
    assert message in cli("run", "smoke", "--settle", *options, status=2, cwd=tmp_path).stderr


def test_a_default_that_is_set_for_the_last_k_earns_no_verdict(tmp_path):
    spec = spec_of([0.2, 0.1], {"name": "uniform-commit"}, worst_over=[], rates=[1]) | {"seeds": 3}
    spec["fit"]["window"] = [1, 1e3]  # it is still exploring, so regret is exactly linear
    for fit in fl.fit_rates(fl.run_sweep(spec, tmp_path, progress=False)).to_pylist():
        assert (fit["verdict"], fit["reason"]) == ("inconclusive", "explore suits only the last K")
        assert any("no worst case is taken over gap" in one for one in fit["warnings"])


def test_the_ends_of_a_box_are_limits(tmp_path):
    spec = spec_of(0, {"name": "uniform-commit", "explore": 10**6}, worst_over="a", rates=[1])
    spec["instance"] = {"family": "boxes:trial", "a": [0.1, 0.3], "b": 0}
    spec |= {"unknown": {"a": [-0.3, 0.3]}, "box_size": 16}
    folder = fl.run_sweep(spec, tmp_path, jobs=1, progress=False)
    assert fl.fit_rates(folder)["verdict"].to_pylist() == ["1"]


def test_a_limit_that_settling_finds_joins_the_users_own(tmp_path):
    learner = {"name": "uniform-commit", "explore": 10**6}
    spec = spec_of([0.05, 0.1], learner, best_over=[], rates=[1], limits={"gap": [0.05]})
    fl.run_sweep(spec, tmp_path, progress=False, settle=AMPLE)
    settled = tomllib.loads((tmp_path / "settled.toml").read_text("utf-8"))
    assert settled["fit"]["limits"] == {"gap": [0.05, 0.5]}


def test_curves_without_an_exponent_are_not_called_settled(tmp_path):
    spec = spec_of(0.2, OMLE) | {"episodes": [100, 1000], "fit": {}}
    said = cli(
        "run",
        write_spec(tmp_path / "two.toml", spec),
        "--settle",
        "1h",
        "--out",
        tmp_path / "out",
        cwd=ROOT / "tests/fixtures",
    )
    assert "Not settled: no curve has an exponent" in said.stdout + said.stderr


def test_the_end_of_one_table_inside_another_is_no_limit(tmp_path):
    tables = [
        {"name": "uniform-commit", "batch": batch, "explore": explore}
        for batch, explore in [(0.25, [4, 8]), (0.5, [4, 8, 16, 32])]
    ]
    request, additions = (
        Request(spec_of(0.2, OMLE) | {"learner": tables}, [], tmp_path),
        Additions(),
    )
    fit = {"learner": "uniform-commit", "edges": [{"name": "explore", "value": 8}], "chosen": {}}
    fit |= {"episodes": [1], "window": [1, 2]}
    Grower(request, request.spec(), additions).follow([fit])
    assert not additions.limits and 16 in additions.values["uniform-commit"]["explore"]
