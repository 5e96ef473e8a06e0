"""`bound`, and `[plot] bound = true`."""

import json

import pytest
from helpers import ROOT, cli, run_command, write_spec

import fastlmdp as fl
from fastlmdp.commands import folders, sweeps
from fastlmdp.rates.question import Question
from fastlmdp.rates.sources import load
from fastlmdp.sweep import bounds

GAMES = """episodes = 1e10
[instance]
family = "analysis.games:game"
gap = { from = 0.4, to = 3e-6, points = 18 }
[fit]
worst_over = "gap"
window = [1e4, 1e10]
"""


def test_a_spec_with_no_learner_gets_a_verdict_and_a_figure(tmp_path):
    (spec := tmp_path / "games.toml").write_text(GAMES)
    (fit,) = json.loads(cli("bound", spec, "--json", "--out", tmp_path, cwd=ROOT).stdout)
    assert (fit["learner"], fit["verdict"], fit["seeds"]) == ("lower bound", "2/3", 0)
    assert "lower bound" in (tmp_path / "figures/bound.csv").read_text()
    narrow = ["--set", "instance.gap=[0.4, 0.2, 0.1]", "--out", tmp_path]
    said = cli("bound", spec, *narrow, cwd=ROOT).stdout
    assert "inconclusive" in said and "on its grid's edge" in said
    assert (
        "at most 1, not 2"
        in cli("bound", spec, *narrow, "--reference", 2, status=2, cwd=ROOT).stderr
    )


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("[true_instance]\nspread = 0.1", r"takes no \[true_instance\]"),
        ("[planning]\ntolerance = 0.1", "only brackets them"),
        ("", r"no bound for bernoulli \(.*needs every history"),
    ],
)
def test_what_has_no_bound_is_refused(more, cause, tmp_path):
    (spec := tmp_path / "a.toml").write_text(
        f'episodes = 10\n[instance]\nfamily = "bernoulli"\n{more}'
    )
    with pytest.raises(fl.InputError, match=cause):
        sweeps.bound(str(spec), [], tmp_path, 1, False, False)


def test_run_draws_both_bounds_and_computes_each_once(tmp_path, capsys, monkeypatch):
    spec = {
        "episodes": 10**5,
        "seeds": 2,
        "instance": {"family": "random", "models": 3, "horizon": 2, "spread": [0.5, 0.1]},
        "learner": [{"name": name, "batch": 1.0} for name in ("omle-blind", "hindsight-ucrl")],
        "planning": {"discount": 0.5},
    }
    path, out, computed, compute = (
        write_spec(tmp_path / "a.toml", spec),
        tmp_path / "out",
        [],
        bounds.bound_of,
    )
    monkeypatch.setattr(bounds, "bound_of", lambda *given: computed.append(1) or compute(*given))

    def run(*overrides):
        run_command(str(path), ["plot.bound=true", *overrides], out)
        return capsys.readouterr().out

    said = run()
    assert (
        "worst truth" in said and said.count("which does not bind it") == 1 and len(computed) == 4
    )
    fits = json.loads((out / "figures/fits.json").read_text())
    ends = {(one["learner"], one["metric"]): one["curve"][-1] for one in fits}
    ratio = ends["omle-blind", "regret"] / ends["lower bound", "regret"]
    assert f"omle-blind: {ratio:.3g} times the bound" in said
    run("seeds=3", "instance.spread=[0.5, 0.1, 0.02]")
    assert len(computed) == 6
    question = Question(only=["spread=0.1", "learner=omle-blind"])
    folders.plot(load(out, question=question), question, out, None, tmp_path / "again")
    (saved,) = (tmp_path / "again").glob("*.json")
    drawn = {one["metric"]: one["curve"] for one in json.loads(saved.read_text())[2:]}
    models = fl.random_family(models=3, horizon=2, spread=0.1)
    for metric, informed in [("regret", True), ("blind_regret", False)]:
        wanted = fl.lower_bound(models, 10**5, informed=informed, discount=0.5)["bound"]
        assert drawn[metric] == wanted.to_pylist() and len(computed) == 6
    next((out / "bound").glob("instance-*")).write_text("{")
    folders.plot(load(out), Question(), out, None, None)
    assert "a bound is missing" in capsys.readouterr().err
