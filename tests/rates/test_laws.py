"""Joint laws, maps and tables, on planted curves and on a sweep."""

import csv
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli, small_spec, write_spec

import fastlmdp as fl

MARKS = np.logspace(2, 8, 7)
TRUE = {"episode": 0.5, "n": 0.4, "m": 0.2}


def planted(law, seed=0, seeds=8, noise=0.3, **axes):
    """A seed's luck tilts all its curves alike, so its cells are far from independent."""
    rng, axes = np.random.default_rng(seed), axes or {"n": [4, 16, 64], "m": [1, 2, 3]}
    rows = pd.DataFrame(
        itertools.product(range(seeds), MARKS, *axes.values()), columns=["seed", "episode", *axes]
    )
    tilts = rng.normal(0, noise / 10, (seeds, 2))[rows["seed"]]
    luck = (tilts * np.log(rows[["episode", "n"]] / [1e5, 16])).sum(axis=1)
    return rows.assign(regret=law(rows) * (1 + luck + rng.uniform(-noise, noise, len(rows))))


def one_law(rows):
    return 3 * rows.episode**0.5 * rows.n**0.4 * np.exp(0.2 * rows.m)


def fitted(rows, **options):
    options = {"against": ["episode", "n"], "exponential": "m", "window": (1e2, 1e8)} | options
    (fit,) = fl.fit_rates(rows, **options).to_pylist()
    return fit


def test_intervals_cover_the_exponents_of_a_law():
    fits = [fitted(planted(one_law, seed)) for seed in range(200)]
    for place, (name, true) in enumerate(TRUE.items()):
        terms = [fit["law"][place] for fit in fits]
        assert {term["name"] for term in terms} == {name}
        assert 0.9 <= np.mean([term["low"] <= true <= term["high"] for term in terms]) < 1
    assert np.mean([fit["verdict"] == "one law" for fit in fits]) > 0.9


def test_a_law_without_noise_is_a_direct_regression():
    rows = planted(lambda rows: one_law(rows) * (1 + 0.01 * np.sin(rows.n)), seeds=2, noise=0)
    design = np.c_[np.ones(len(rows)), np.log(rows[["episode", "n"]]), rows.m]
    level, *exponents = found = np.linalg.lstsq(design, np.log(rows.regret))[0]
    fit = fitted(rows)
    assert [term["exponent"] for term in fit["law"]] == pytest.approx(exponents)
    assert [term["form"] for term in fit["law"]] == ["power", "power", "exponential"]
    misfit = np.exp(np.abs(np.log(rows.regret) - design @ found).max())
    assert (fit["level"], fit["misfit"]) == pytest.approx((np.exp(level), misfit))
    ends = fitted(rows, against="n", window=None)  # at the last K
    assert [term["exponent"] for term in ends["law"]] == pytest.approx(exponents[1:])


def test_two_regimes_are_no_single_law():
    rows = planted(lambda rows: np.minimum(rows.episode ** (2 / 3), np.sqrt(rows.n * rows.episode)))
    fit = fitted(rows)
    assert fit["verdict"] == "no single law" and "the exponent of n goes from" in fit["reason"]


@pytest.mark.parametrize(
    ("twin", "message"),
    [
        (lambda rows: rows.n**2, "n and twin move together"),
        (lambda rows: 1 + 2.0**rows.n, "n and twin move together"),
        (lambda rows: rows.n * np.exp(rows.m), "n and twin and m move together"),
        (lambda rows: 7, "twin has one value"),
        (lambda rows: rows.n.astype(str) + "x", "twin is not a quantity"),
    ],
)
def test_axes_that_have_no_exponents_of_their_own_are_refused(twin, message):
    with pytest.raises(fl.InputError, match=message):
        fitted(planted(one_law).assign(twin=twin), against=["episode", "n", "twin"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    instance = {
        "family": "hard",
        "contexts": 8,
        "control_actions": [2, 3, 5],
        "epsilon": [0.4, 0.1],
    }
    spec = small_spec(instance=instance, plot={"bound": True})
    return fl.run_sweep(spec, tmp_path_factory.mktemp("sizes"), progress=False)


def test_a_size_stands_for_the_parameter_that_sets_it(folder):
    by_size, by_parameter = (
        fl.fit_rates(folder, against=name).to_pylist()[-1] for name in ("models", "control_actions")
    )
    assert by_size["against_values"] == [9, 19, 51] and by_size["curve"] == by_parameter["curve"]
    assert "control_actions, actions moved with models" in by_size["warnings"]
    only = fl.fit_rates(folder, only={"models": 19}).to_pylist()[-1]
    assert only["curve"][-1] == by_size["curve"][1]
    with pytest.raises(fl.InputError, match="models and control_actions move together"):
        fl.fit_rates(folder, against=["episode", "models", "control_actions"])


@pytest.mark.parametrize(
    "instance",
    [{"family": "hard", "symbol_copies": 2}, {"family": "bernoulli", "models": 3, "horizon": 2}],
)
def test_stored_sizes_are_those_of_the_class(instance, tmp_path):
    spec = {"episodes": 1, "instance": instance, "learner": [{"name": "greedy"}]}
    manifest = json.loads((fl.run_sweep(spec, tmp_path) / "manifest.json").read_text())
    build = getattr(fl, f"{instance['family']}_family")
    models = build(**{key: instance[key] for key in instance if key != "family"})
    sizes = [getattr(models[1], key) for key in ("contexts", "states", "actions", "horizon")]
    assert list(manifest["sizes"].values()) == [[len(models), *sizes, models[1].symbols]]


def test_the_commands_give_laws_of_learners_and_of_the_bound(folder, tmp_path):
    law = ["--against", "episode", "--against", "models"]
    fits = json.loads(cli("fit", folder, *law, "--json").stdout)
    assert {fit["learner"] for fit in fits} == {"omle-informed", "explore-commit", "lower bound"}
    assert fits[-1]["warnings"] == ["control_actions, actions moved with models"]
    assert fl.fit_rates(folder, against=["episode", "models"])["law"][-1].as_py() == fits[-1]["law"]
    assert fits[-1]["warnings"] == ["control_actions, actions moved with models"]
    assert fl.fit_rates(folder, against=["episode", "models"])["law"][-1].as_py() == fits[-1]["law"]
    instance = {
        "family": "hard",
        "contexts": 8,
        "control_actions": [2, 3, 5],
        "epsilon": [0.4, 0.1],
    }
    spec = write_spec(tmp_path / "spec.toml", small_spec(instance=instance))
    (alone,) = json.loads(cli("bound", spec, "--out", folder, *law, "--json").stdout)
    assert alone["law"] == fits[-1]["law"]
    assert "(exact)" in cli("fit", folder, *law).stdout
    assert (
        "exponent of K & exponent of models & constant"
        in cli("fit", folder, *law, "--latex").stdout
    )


def test_the_map_names_the_winner_and_its_ties(tmp_path):
    laws = {
        "small": lambda rows: np.sqrt(rows.n * rows.episode),
        "twin": lambda rows: np.sqrt(rows.n * rows.episode) * np.where(rows.n == 4, 1, 9),
        "=large": lambda rows: rows.episode ** (2 / 3) / 3,
    }
    rows = pd.concat(
        planted(law, seed, noise=0.05, n=[4, 64]).assign(learner=name)
        for seed, (name, law) in enumerate(laws.items())
    )
    fl.plot(rows, tmp_path, map="n")
    with (tmp_path / "map-by-n.csv").open() as file:
        cells = {(float(one["episode"]), float(one["n"])): one for one in csv.DictReader(file)}
    assert len(cells) == 2 * len(MARKS) and (tmp_path / "map-by-n.pdf").exists()
    assert [cells[1e2, 4]["winner"], cells[1e2, 4]["ties"]] == ["'=large", ""]
    assert {cells[1e6, 4]["winner"], cells[1e6, 4]["ties"]} == {"small", "twin"}
    assert [cells[1e6, 64]["winner"], cells[1e8, 64]["winner"]] == ["'=large", "'=large"]


def test_a_map_needs_one_problem_in_each_cell(folder, tmp_path):
    cli("plot", folder, "--map", "models", "--out", tmp_path)
    assert (tmp_path / "map-by-models.png").exists()
    with pytest.raises(fl.InputError, match="control_actions is swept too"):
        fl.plot(folder, map="epsilon")


def test_the_table_has_the_columns_that_were_picked(folder):
    usual, picked = (
        cli("fit", folder, *more).stdout.splitlines()[2:5:2]
        for more in (["--latex"], ["--table", "seeds", "--table", "learner"])
    )
    assert [one.split()[0] for one in usual[0].split("&")] == ["learner", "exponent", "level"]
    assert usual[1].count("[") == 2
    assert picked[0].startswith("seeds & learner") and picked[1].startswith("4 & explore-commit")
    assert "--table" in cli("fit", folder, "--table", "slope", status=2).stderr


def test_a_remark_is_printed_once(folder):
    table, remarks = cli("fit", folder).stdout.split("\n\n")
    assert table.count("\n") >= 6
    assert remarks.count("lies on its grid's edge") == remarks.count("To settle it") == 1


def test_ten_learners_share_one_wide_panel_in_the_order_of_their_curves():
    rows = planted(lambda rows: rows.episode**0.5, noise=0, n=[4])
    figure = fl.plot(
        pd.concat(rows.assign(learner=f"L{i}", regret=rows.regret * 2**i) for i in range(10))
    )
    assert len(figure.axes) == 1 and figure.get_figwidth() == 6.75
    assert [one.get_text()[:2] for one in figure.legends[0].get_texts()] == [
        f"L{9 - i}" for i in range(10)
    ]


def test_blind_regret_is_drawn_only_for_blind_learners(tmp_path):
    rows = planted(lambda rows: rows.episode**0.5, n=[4]).assign(
        blind_regret=lambda r: r.regret / 2
    )
    fl.plot(pd.concat(rows.assign(learner=name) for name in ("mine", "mine-blind")), tmp_path)
    drawn = pd.read_csv(tmp_path / "rates.csv")["series"].str.partition(":")[0]
    assert set(drawn) == {"mine", "mine-blind", "mine-blind, blind regret"}


def test_a_table_says_what_the_verdict_other_is_other_than(tmp_path):
    planted(lambda rows: rows.episode**0.9, noise=0.01, n=[4]).to_csv(file := tmp_path / "a.csv")
    assert "not 1/2 or 2/3" in cli("fit", file).stdout.splitlines()[1]
    assert "not 1/2 or 2/3" in cli("fit", file, "--table", "verdict").stdout
    assert fl.fit_rates(file)["verdict"].to_pylist() == ["other"]


def test_two_values_cannot_show_one_law():
    fit = fitted(planted(one_law, n=[4, 16], m=[1, 2, 3]))
    assert (fit["verdict"], fit["reason"]) == ("inconclusive", "two values of n cannot show a bend")


def test_the_command_does_not_draw_a_law_as_one_of_its_axes(folder):
    law = ["--against", "episode", "--against", "models"]
    assert "one parameter" in cli("plot", folder, *law, status=2).stderr


def test_runs_at_a_default_that_is_no_number_stay_out_of_a_law():
    rows = planted(one_law, noise=0)
    defaults = rows[rows.n == 64].assign(n=None)
    fit = fitted(pd.concat([rows.astype({"n": object}), defaults]))
    assert {one["name"]: one["exponent"] for one in fit["law"]} == pytest.approx(TRUE)


def test_a_law_over_several_values_of_k_needs_no_window(tmp_path):
    instance = {"family": "random", "models": [2, 4, 8], "spread": [0.25, 0.5, 1.0]}
    spec = small_spec(episodes=[10, 100, 1000], instance=instance, learner=[{"name": "greedy"}])
    fl.run_sweep(spec, tmp_path, jobs=1)
    fits = fl.fit_rates(tmp_path, against=["episode", "models"], metric="regret").to_pylist()
    assert {tuple(fit["window"]) for fit in fits} == {(10, 1000)}
    with pytest.raises(fl.InputError, match="K runs from 10 to 1000"):
        fl.fit_rates(tmp_path, against=["episode", "models"], window=[1e5, 1e6])
