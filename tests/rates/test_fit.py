import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import cli

import fastlmdp as fl
from fastlmdp.support.cores import limited_to


def curves(shape, decades=(3, 9), seeds=16, noise=0.05, rng=None, **columns):
    """Each seed has a level and a random walk of its own, as real curves have."""
    rng = rng or np.random.default_rng(0)
    episodes = np.round(np.logspace(*decades, 4 * (decades[1] - decades[0]) + 1))
    walks = rng.normal(0, noise, (seeds, len(episodes))).cumsum(axis=1)
    walks -= noise**2 / 2 * np.arange(len(episodes))  # keeps the mean on the curve
    regret = shape(episodes) * np.exp(walks + rng.normal(0, noise, (seeds, 1)))
    table = {
        "seed": np.repeat(np.arange(seeds), len(episodes)),
        "episode": np.tile(episodes, seeds),
        "regret": regret.ravel(),
    }
    return pa.table(table | {name: [value] * regret.size for name, value in columns.items()})


def fit(table, **options):
    (found,) = fl.fit_rates(table, **options).to_pylist()
    return found


@pytest.mark.parametrize(
    ("rate", "verdict"), [(1 / 2, "1/2"), (2 / 3, "2/3"), (0.58, "other"), (1, "other")]
)
def test_true_rates_are_named(rate, verdict):
    found = fit(curves(lambda k: 3 * k**rate, noise=0.02))
    assert (found["verdict"], found["window"]) == (verdict, [1e6, 1e9])
    assert found["exponent"] == pytest.approx(rate, abs=0.01)


@pytest.mark.parametrize("noise", [0, 0.01, 0.05, 0.2])
@pytest.mark.parametrize(
    ("shape", "decades"),
    [
        (lambda k: np.sqrt(k) * np.log(k), (2, 4)),
        (lambda k: np.minimum(k, 100 * np.sqrt(k)), (3, 6)),
    ],
)
def test_look_alikes_never_get_two_thirds(shape, decades, noise):
    rng = np.random.default_rng(0)
    for seeds in [3, 10, 32] * 20:
        assert fit(curves(shape, decades, seeds, noise, rng))["verdict"] != "2/3"


def test_the_log_corrected_exponent_sees_through_a_logarithm():
    found = fit(curves(lambda k: np.sqrt(k) * np.log(k), (2, 4), noise=0))
    assert (found["exponent"], found["log_corrected"], found["log_power"]) == pytest.approx(
        (0.65, 0.5, 1), abs=0.01
    )
    assert (
        "drifts" in found["reason"]
        and found["local_slopes"][0] > 0.7 > 0.62 > found["local_slopes"][-1]
    )


@pytest.mark.parametrize("seeds", [10, 32])
def test_intervals_cover_92_to_98_percent(seeds):
    rng = np.random.default_rng(0)
    fits = [fit(curves(np.sqrt, seeds=seeds, noise=0.1, rng=rng)) for _ in range(1000)]
    assert 0.92 <= np.mean([one["low"] <= 0.5 <= one["high"] for one in fits]) <= 0.98


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (curves(np.sqrt, seeds=1), "one seed gives no interval"),
        (curves(np.sqrt, (3, 4), noise=0), "too short"),
        (curves(np.sqrt, seeds=3, noise=0.2), "add seeds"),
        (curves(lambda k: 1 / k), "must be cumulative"),
        (curves(lambda k: 0 * k), "zero or negative at 13 of 13"),
        (curves(lambda k: np.sqrt(k) - 2000), "zero or negative at 3 of 13"),
    ],
)
def test_a_verdict_gives_its_reason(table, reason):
    found = fit(table)
    assert found["verdict"] == "inconclusive" and reason in found["reason"]
    assert found["seeds"] > 1 or found["low"] is found["high"] is None


def trade_off(gaps, tunings):
    """Exploring for n episodes costs n, and misses gaps below 1/√n: the envelope is K^(2/3)."""
    return pa.concat_tables(
        curves(
            lambda k, gap=gap, n=n: n + k * gap * np.exp(-n * gap**2),
            seeds=2,
            noise=0,
            gap=gap,
            n=n,
        )
        for gap in gaps
        for n in tunings
    )


def test_the_envelope_is_the_worst_and_then_the_best():
    found = fit(
        trade_off(np.geomspace(1e-4, 1, 30), np.geomspace(10, 1e7, 30)),
        worst_over="gap",
        best_over="n",
    )
    assert (found["verdict"], found["warnings"]) == ("2/3", [])
    assert set(json.loads(found["chosen"])) == {"gap", "n"}


def test_a_grids_edge_is_reported():
    found = fit(
        trade_off(np.geomspace(1e-4, 1, 20), np.geomspace(10, 1e4, 10)),
        worst_over="gap",
        best_over="n",
    )
    assert found["verdict"] == "inconclusive"
    assert "the best n is on its grid's edge (1e+04)" in found["warnings"][0]


def test_other_parameters_get_a_fit_each_and_measurements_do_not():
    table = pa.concat_tables(
        curves(lambda k, rate=rate: k**rate, noise=0.01, size=size)
        for rate, size in [(0.5, 1), (2 / 3, 2)]
    )
    fits = fl.fit_rates(table.append_column("seconds", table["regret"])).to_pylist()
    assert [(json.loads(one["parameters"]), one["verdict"]) for one in fits] == [
        ({"size": 1}, "1/2"),
        ({"size": 2}, "2/3"),
    ]
    assert "seconds" in fits[0]["warnings"][0]


def test_a_window_beyond_the_data_is_reported():
    assert "cut to the data" in fit(curves(np.sqrt), window=(1e4, 1e12))["warnings"][0]


def test_seeds_are_counted_at_each_grid_point():
    tables = [curves(np.sqrt, seeds=2, gap=gap) for gap in range(9)]
    apart = [
        one.set_column(0, "seed", [np.array(one["seed"]) + 2 * i]) for i, one in enumerate(tables)
    ]
    assert fit(pa.concat_tables(apart), worst_over="gap")["seeds"] == 2


def test_a_column_that_only_names_each_run_does_not_split_the_seeds():
    frame = pa.concat_tables(curves(np.sqrt, seeds=4, rate=rate) for rate in (1, 2)).to_pandas()
    frame["wall"] = frame.seed + frame.rate / 10
    frame["host"] = frame.wall.astype(str)
    assert fl.fit_rates(frame)["seeds"].to_pylist() == [4, 4]


def test_runs_that_nearly_finished_are_kept():
    frame = curves(np.sqrt, seeds=4).to_pandas()
    frame["episode"] -= 10 * frame.seed
    assert fit(frame)["seeds"] == 4


def test_unfinished_runs_are_left_out_and_reported():
    table = curves(np.sqrt)
    found = fit(table.slice(0, len(table) - 5))
    assert found["exponent"] == pytest.approx(fit(table.slice(0, len(table) - 25))["exponent"])
    assert found["seeds"] == 15 and "1 unfinished runs" in found["warnings"][0]


def test_runs_that_cannot_be_told_apart_are_refused():
    with pytest.raises(fl.InputError, match="two different regrets at episode 1000"):
        fit(curves(np.sqrt).drop_columns("seed"))


TABLE = curves(np.sqrt, seeds=4, learner="Müller")
CLEAN = "\n".join(
    [
        ",".join(TABLE.column_names),
        *("{seed},{episode:.0f},{regret},{learner}".format(**row) for row in TABLE.to_pylist()),
    ]
)


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", ";").replace(".", ",").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        ("Regret, by episode\n\n" + CLEAN.replace("\n", "\n\n,,,\n")).encode(),
        CLEAN.replace("seed,episode,regret,learner", "Seed, EPISODE ,Regret,Learner").encode(),
        CLEAN.replace(",1000000,", ',"1,000,000",').encode(),
    ],
)
def test_a_file_as_people_save_it_gives_the_tables_fit(tmp_path, data):
    (tmp_path / "mine.csv").write_bytes(data)
    assert fit(tmp_path / "mine.csv") == fit(TABLE)


def test_gaps_and_look_alike_names_are_reported(tmp_path):
    (tmp_path / "odd.csv").write_text("learner,episode,regret\nucb,1,2\nucb,10,n/a\nUCB,10,4\n")
    gaps, alike, _ = fl.fit_rates(tmp_path / "odd.csv")["warnings"][0].as_py()
    assert "1 rows" in gaps and "['UCB', 'ucb']" in alike


def test_a_wrong_cell_is_refused_with_its_line(tmp_path):
    (tmp_path / "bad.csv").write_text("episode,regret\n1,2\n10,lots\n")
    assert "line 3: regret is 'lots'" in cli("fit", tmp_path / "bad.csv", status=2).stderr


def test_json_is_alone_on_stdout(tmp_path):
    pq.write_table(TABLE, tmp_path / "mine.parquet")
    (found,) = json.loads(
        cli("fit", tmp_path / "mine.parquet", "--json", "--window", "1e3", "1e9").stdout
    )
    assert list(found) == fl.fit_rates(TABLE).column_names
    assert found["exponent"] == fit(TABLE, window=(1e3, 1e9))["exponent"]


def test_very_many_seeds_get_the_plain_interval_on_any_number_of_cores():
    table, found = curves(np.sqrt, seeds=9000, noise=0.1), []
    for cores in (1, 3):
        with limited_to(cores):
            found.append(fit(table))
    last = table["regret"].to_numpy().reshape(9000, -1)[:, -1]
    margin = found[0]["curve_high"][-1] - found[0]["curve"][-1]
    assert margin == pytest.approx(1.96 * last.std() / np.sqrt(9000), rel=0.1)
    assert found[0] == found[1]
