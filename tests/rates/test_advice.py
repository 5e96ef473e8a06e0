"""The verdict "log", advice on inconclusive verdicts, and the figure from Python."""

import shlex

import numpy as np
import pyarrow as pa
import pytest
from helpers import run_command, write_spec

import fastlmdp as fl

EPISODES = np.logspace(0, 10, 41)


def fit_of(curve, noise=0.02, seeds=16):
    rng = np.random.default_rng(0)
    steps = np.diff(curve, prepend=0) * (1 + noise * rng.normal(size=(seeds, len(curve))))
    columns = {"seed": np.repeat(range(seeds), len(curve)), "episode": np.tile(EPISODES, seeds)}
    table = pa.table(columns | {"regret": steps.cumsum(axis=1).ravel()})
    return fl.fit_rates(table, rates=["log", "1/2"]).to_pylist()[0]


@pytest.mark.parametrize("start", [0.1, 5, 1000])
def test_logarithmic_regret_is_named_with_its_constant(start):
    fit = fit_of(start + 7 * np.log(EPISODES))
    assert fit["verdict"] == "log" and fit["log_constant"] == pytest.approx(7, rel=0.01)


@pytest.mark.parametrize(
    "curve",
    [EPISODES**0.1, np.minimum(EPISODES, 50), 1 + np.log(EPISODES) ** 2, 9 - EPISODES**-0.2],
)
def test_other_slow_growth_is_not(curve):
    fit = fit_of(curve)
    assert fit["verdict"] != "log" and fit["log_constant"] is None


def test_other_rates_are_still_named():
    assert fit_of(np.sqrt(EPISODES))["verdict"] == "1/2"


def test_pasting_the_advice_settles_a_small_sweep(tmp_path, capsys):
    instance = {"family": "analysis.clinics:clinic", "gap": [0.1, 0.05, 0.025, 0.0125, 0.00625]}
    spec = {"episodes": 10**7, "seeds": 4, "instance": instance, "fit": {"worst_over": "gap"}}
    path = write_spec(
        tmp_path / "a.toml", spec | {"learner": [{"name": "omle-informed", "batch": 0.2}]}
    )
    settings, ids = [], []
    for _ in range(4):
        run_command(str(path), settings, tmp_path / "out")
        ids.append(set(fl.read_results(tmp_path / "out")["run_id"].to_pylist()))
        settings += shlex.split(capsys.readouterr().out.partition("and add: ")[2])[1::2]
    assert ids[0] < ids[1] <= ids[-1] and {one.split("=")[0] for one in settings} == {
        "seeds",
        "instance.gap",
    }
    assert fl.fit_rates(tmp_path / "out")["verdict"].to_pylist() == ["1/2"]


def test_plot_gives_the_figure_and_saves_only_when_asked(tmp_path):
    spec = {"episodes": 1000, "seeds": 2, "instance": {"family": "random", "models": 3}}
    folder = fl.run_sweep(spec | {"learner": [{"name": "omle-informed"}]}, tmp_path / "out", jobs=1)
    figure = fl.plot(folder, bound=True, columns=2, window=(10, 1000))
    assert figure.get_figwidth() == 6.75 and not (folder / "figures").exists()
    assert any("lower bound" in text.get_text() for text in figure.legends[0].get_texts())
    fl.plot(folder, tmp_path / "saved")
    assert (tmp_path / "saved/rates.pdf").exists()
    with pytest.raises(fl.InputError, match="Did you mean 'columns'"):
        fl.plot(folder, colums=2)


def test_objects_print_as_short_summaries():
    models = fl.random_family()
    best = fl.plan(models[0], informed=True)
    episodes = fl.sample(models[0], best.policy, 500, seed=0)
    fit = fl.fit_model(episodes, contexts=1)
    assert repr(episodes) == "Episodes(500 in 500 rows, of 3 steps)"
    for one in (
        models,
        models[0],
        best,
        fit,
        fit.report,
        episodes[:0],
        fl.belief_policy(models[0]),
    ):
        assert len(repr(one)) < 200 and "\n" not in repr(one) and " at 0x" not in repr(one)


def test_too_few_values_of_k_get_more_of_them(tmp_path):
    spec = {"episodes": [10, 30, 100], "seeds": 2, "instance": {"family": "random", "spread": 0.01}}
    folder = fl.run_sweep(spec | {"learner": [{"name": "uniform-commit"}]}, tmp_path, jobs=1)
    assert "episodes=[10, 30, 100, 1000, 10000]" in fl.fit_rates(folder)["advice"][0].as_py()
