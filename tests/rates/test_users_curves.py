"""Curves as other people's programs write them."""

import datetime
import decimal
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import INPUTS, cli, small_spec

import fastlmdp as fl
from fastlmdp.rates.fit import fit_all
from fastlmdp.rates.foreign.names import Options
from fastlmdp.rates.question import Question
from fastlmdp.rates.sources import load

EPISODES = 10 ** np.arange(1, 7)


def frame(rate=0.5, seeds=(0, 1, 2), episodes=EPISODES, **columns):
    rows = [
        {"seed": seed, "episode": k, "regret": (1 + i / 100) * k**rate}
        for i, seed in enumerate(seeds)
        for k in episodes
    ]
    return pd.DataFrame(rows).assign(**columns)


def fits(source, *columns, wide=None, per_episode=False):
    return fit_all(load(source, Options.parse(columns, wide, per_episode)), Question())


def summary(found):
    return [(round(fit["exponent"], 3), fit["seeds"]) for fit in found]


def saved(folder, table, name="curves.csv"):
    (folder / name).parent.mkdir(exist_ok=True)
    table.to_csv(folder / name, index=False)
    return folder / name


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("other-names.csv", None),
        ("run-id-column.csv", None),
        ("r-row-names.txt", None),
        ("curves.csv.gz", None),
        ("wide.csv", None),
        ("utf8-name.csv", None),
        ("run-and-steps.csv", "steps"),
        ("zero-based.csv", "counted from 0"),
        ("run-per-horizon.csv", "final regrets"),
        ("total-row.csv", "totals"),
    ],
)
def test_one_square_root_with_three_seeds(name, note):
    (fit,) = found = fits(INPUTS / name)
    assert (summary(found), fit["verdict"]) == ([(0.5, 3)], "1/2")
    assert [note in warning for warning in fit["warnings"]] == [True] * bool(note)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["ε-greedy", "Müller", "贪心", "é"])
def test_names_keep_their_letters(tmp_path, encoding, name):
    frame(learner=name).to_csv(tmp_path / "a.csv", encoding=encoding)
    assert fits(tmp_path / "a.csv")[0]["learner"] == name


@pytest.mark.parametrize(("name", "seeds"), [("bonus-column.csv", 3), ("one-seed-each.csv", 1)])
def test_a_column_that_tells_curves_apart_is_kept(name, seeds):
    assert summary(fits(INPUTS / name)) == [(0.5, seeds), (0.667, seeds)]


def test_a_setting_of_each_seed_is_kept_and_a_record_of_each_is_not():
    table = pd.concat([frame(0.5, [1], eta=0.1), frame(2 / 3, [2], eta=0.25)])
    assert summary(fits(table)) == [(0.5, 1), (0.667, 1)]
    assert summary(fits(frame().assign(score=lambda rows: np.sqrt(rows.seed + 2)))) == [(0.5, 3)]


def test_a_column_that_changes_along_a_run_is_no_parameter():
    table = pd.concat([frame(0.5, c=1), frame(2 / 3, c=2)])
    found = fits(table.assign(phase=np.where(table.episode > 1000, "commit", "explore")))
    assert [fit["parameters"] for fit in found] == [{"c": 1}, {"c": 2}]


def test_a_parameter_is_found_where_its_runs_start_at_other_episodes():
    table = pd.concat([frame(0.5, c=1), frame(2 / 3, episodes=EPISODES[1:] * 10, c=2)])
    assert summary(fits(table)) == [(0.5, 3), (0.667, 3)]


def test_other_names_apply_only_where_the_usual_ones_are_missing():
    table = pd.concat([frame(0.5, algorithm="a"), frame(2 / 3, algorithm="b")])
    assert [fit["parameters"] for fit in fits(table)] == [{"algorithm": "a"}, {"algorithm": "b"}]
    assert [fit["learner"] for fit in fits(table.rename(columns={"episode": "t"}))] == ["a", "b"]


def test_our_own_rows_as_a_file_give_the_folders_fits(tmp_path):
    table = fl.read_results(fl.run_sweep(small_spec(), tmp_path))
    over = {"worst_over": "epsilon", "best_over": "stop"}
    file = saved(tmp_path, table.to_pandas())
    for source in (table, file):
        found, expected = (fl.fit_rates(one, **over) for one in (source, tmp_path))
        assert found["parameters"].equals(expected["parameters"])
        np.testing.assert_allclose(found["exponent"], expected["exponent"])


def test_a_cumulative_column_is_trusted_over_a_plain_one():
    assert summary(fits(frame().assign(cum_regret=lambda rows: rows.regret, regret=1))) == [
        (0.5, 3)
    ]


def test_long_ids_stay_apart(tmp_path):
    for ids in ([2**63 + i for i in range(3)], ["12e345", "12e346", "1e5"]):
        assert summary(fits(saved(tmp_path, frame(seeds=ids)))) == [(0.5, 3)]
    table = pd.concat([frame(config=2**60), frame(config=2**60 + 1)])
    assert [fit["parameters"]["config"] % 2 for fit in fits(saved(tmp_path, table))] == [0, 1]


def test_the_command_says_how_it_read_a_file_and_takes_other_columns(tmp_path):
    table = frame().rename(columns={"episode": "patient", "regret": "loss", "seed": "ward"})
    file = saved(tmp_path, table.assign(dose=2))
    assert "--column episode=NAME" in cli("fit", file, status=2).stderr
    columns = ["--column=episode=patient", "--column=regret=loss", "--column=seed=ward"]
    done = cli("fit", file, "--json", *columns)
    assert summary(json.loads(done.stdout)) == [(0.5, 3)]
    assert (
        "episode: patient; regret: loss; seed: ward; learner: none; parameters: dose" in done.stderr
    )


def test_two_columns_that_could_be_the_episode_are_refused():
    with pytest.raises(fl.InputError, match="could be in t or step"):
        fits(frame(step=1).rename(columns={"episode": "t"}))


def test_wide_tables(tmp_path):
    table = pd.DataFrame(
        {"round": EPISODES, "ucb": EPISODES**0.5, "etc": EPISODES ** (2 / 3), "c": 1}
    )
    with pytest.raises(fl.InputError, match="--wide seed or --wide learner"):
        fits(saved(tmp_path, table))
    found = fits(saved(tmp_path, table), wide="learner")
    assert [(fit["learner"], round(fit["exponent"], 3)) for fit in found] == [
        ("ucb", 0.5),
        ("etc", 0.667),
    ]
    table = frame().pivot(index="episode", columns="seed", values="regret").reset_index()
    assert summary(fits(saved(tmp_path, table.assign(mean=table[1])), wide="seed")) == [(0.5, 3)]
    assert summary(fits(INPUTS / "wide.csv", wide="seed")) == [(0.5, 3)]


def test_several_files(tmp_path):
    rates = {"etc": 2 / 3, "ucb": 0.5}
    whole = [saved(tmp_path, frame(rate), f"{name}.csv") for name, rate in rates.items()]
    single = [
        saved(tmp_path, rows.drop(columns="seed"), f"{name}/seed{seed}.csv")
        for name, rate in rates.items()
        for seed, rows in frame(rate).groupby("seed")
    ]
    for files in (whole, single):
        assert [fit["learner"] for fit in fits(files)] == list(rates)
        assert summary(fits(files)) == [(0.667, 3), (0.5, 3)]
    plain = [
        saved(tmp_path, rows.drop(columns="seed"), f"a_{i}.csv")
        for i, rows in frame().groupby("seed")
    ]
    assert summary(fits(plain)) == [(0.5, 1)] * 3
    assert summary(fits(plain, "seed=file")) == [(0.5, 3)]
    parts = [saved(tmp_path, rows, f"part{seed}.csv") for seed, rows in frame().groupby("seed")]
    assert summary(json.loads(cli("fit", *parts, "--json").stdout)) == [(0.5, 3)]


def test_per_step_regret_gets_no_verdict_until_it_is_added_up():
    (fit,) = fits(INPUTS / "per-step-regret.csv")
    assert fit["verdict"] == "inconclusive" and "--per-episode" in fit["warnings"][0]
    whole = frame(episodes=np.arange(1, 10_001))
    steps = whole.assign(episode=whole.episode - 1)
    steps["regret"] -= whole.groupby("seed").regret.shift(fill_value=0)
    assert "--per-episode" in fits(steps)[0]["warnings"][-1]
    np.testing.assert_allclose(fits(steps, per_episode=True)[0]["curve"], fits(whole)[0]["curve"])


def test_copied_seeds_get_no_verdict():
    (fit,) = fits(INPUTS / "copied-seeds.csv")
    assert fit["verdict"] == "inconclusive" and "one curve" in fit["reason"]


@pytest.mark.parametrize("episodes", [EPISODES, np.arange(1, 20_001)], ids=["sparse", "dense"])
def test_a_run_that_starts_again_gets_no_verdict(episodes):
    table = frame(episodes=episodes)
    table.loc[(table.seed == 1) & (table.episode >= 10**4), "regret"] /= 5
    (fit,) = fits(table)
    assert fit["verdict"] == "inconclusive" and "a run drops at episode 10,000" in fit["reason"]
    assert fit["warnings"][0].startswith("seed 1 drops")


@pytest.mark.parametrize("step", [1, 100])
def test_the_noise_of_realised_regret_is_no_drop(step):
    table = frame(seeds=range(20), episodes=np.arange(1, 10_001))
    noise = np.random.default_rng(0).choice([-0.5, 0.5], (20, 10_000)).cumsum(axis=1)
    table["regret"] += noise.ravel()
    assert not fits(table[table.episode % step == 0])[0]["warnings"]


def test_whole_runs_of_several_lengths_give_their_final_regrets():
    runs = (
        frame(seeds=range(3 * i, 3 * i + 3), episodes=k * np.arange(1, 6) // 5).assign(
            regret=lambda rows, k=k: rows.regret * k**0.1
        )
        for i, k in enumerate(EPISODES)
    )
    assert summary(fits(pd.concat(runs))) == [(0.6, 3)]


ODD_VALUES = [
    pa.array([[1, 2], [3]]),
    pa.array([{"a": 1}, {"a": 2}]),
    pa.array([b"\xff", b"\x00"]),
    pa.array([decimal.Decimal("0.1"), decimal.Decimal("0.2")]),
    pa.array([1, 2], pa.timestamp("ns", "UTC")),
    pa.array([datetime.timedelta(1), datetime.timedelta(2)]),
    pa.array(np.array([0.5, 1.5], np.float16)),
    pa.array([np.inf, np.nan]),
    pa.array(["a", None]).dictionary_encode(),
    pa.array([b"0" * 16, b"1" * 16], pa.uuid()),
    pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
]


@pytest.mark.parametrize("values", ODD_VALUES, ids=lambda values: str(values.type))
def test_a_column_of_any_type_tells_curves_apart(values):
    table = pa.table(pd.concat([frame(0.5), frame(2 / 3)], ignore_index=True))
    table = table.append_column("odd", values.take(np.repeat([0, 1], 18)))
    found = fits(table.append_column("empty", pa.nulls(36)))
    assert sorted(summary(found)) == [(0.5, 3), (0.667, 3)]
    assert json.dumps(found, allow_nan=False)


def test_a_random_search_is_fitted_at_the_points_that_exist():
    points, names = np.random.default_rng(0).random((120, 5)), list("abcde")
    table = pd.concat(
        frame(0.5 + i / 500, **dict(zip(names, point, strict=True)))
        for i, point in enumerate(points)
    )
    (fit,) = fl.fit_rates(table, best_over=names).to_pylist()
    assert round(fit["exponent"], 3) == 0.5 and "no finished run" not in fit["reason"]
    assert [values[-1] for values in json.loads(fit["chosen"]).values()] == points[0].tolist()


def test_arrow_is_read_and_other_formats_are_refused_by_name(tmp_path):
    frame().to_feather(tmp_path / "a.feather")
    assert summary(fits(tmp_path / "a.feather")) == [(0.5, 3)]
    np.save(tmp_path / "a.npy", np.ones((3, 6)))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    for name, kind in [("a.npy", "a NumPy array"), ("a.xlsx", "a spreadsheet")]:
        with pytest.raises(fl.InputError, match=f"is {kind}.*Save it as CSV"):
            fits(tmp_path / name)
    with pytest.raises(fl.InputError, match="is a spreadsheet"):
        fl.load_model(tmp_path / "a.xlsx", horizon=1)


def test_a_label_that_the_font_lacks_gets_one_plain_note(tmp_path):
    said = cli("plot", INPUTS / "cjk-label.csv", "--out", tmp_path).stderr
    assert said.count("font lacks") == 1 and "Glyph" not in said


@pytest.mark.parametrize(
    ("name", "values"), [("lr", [0.0123456, 0.654321]), ("env_id", ["a", "b"])]
)
def test_usual_settings_are_kept_with_one_seed_each(name, values):
    table = pd.concat(frame(0.5 + i / 6, [i], **{name: value}) for i, value in enumerate(values))
    assert summary(fits(table)) == [(0.5, 1), (0.667, 1)]


def test_run_names_give_learners():
    tables = (
        frame(rate, [f"{name}/seed{i}" for i in range(3)])
        for name, rate in [("a", 0.5), ("b", 2 / 3)]
    )
    assert summary(fits(pd.concat(tables).rename(columns={"seed": "run"}))) == [
        (0.5, 3),
        (0.667, 3),
    ]


def test_files_of_other_names_are_fitted_apart(tmp_path):
    files = [
        saved(tmp_path, frame(seeds=[i, i + 1], learner="ucb"), f"{name}.csv")
        for i, name in [(0, "chain"), (5, "river")]
    ]
    assert [fit["parameters"] for fit in fits(files)] == [{"file": "chain"}, {"file": "river"}]
    assert len(fits(files, "learner=file")) == 2


def test_a_data_frames_index_and_spreads_in_a_wide_table(tmp_path):
    table = frame().pivot(index="episode", columns="seed", values="regret").rename_axis(index=None)
    table.assign(**{"0__MAX": table[0], "elapsed": table[1]}).to_csv(tmp_path / "a.csv")
    assert summary(fits(tmp_path / "a.csv", wide="seed")) == [(0.5, 3)]
    (tmp_path / "a.csv").write_text("episode,seed0,seed1\n1,1,1\n2,#DIV/0!,2\n3,3,3\n")
    with pytest.raises(fl.InputError, match="line 3: seed0 is '#DIV/0!'"):
        fits(tmp_path / "a.csv")


def test_t_and_capital_t_are_two_columns(tmp_path):
    (fit,) = fits(saved(tmp_path, frame(T=10**6).rename(columns={"episode": "t"})))
    assert fit["verdict"] == "1/2"


def test_dense_curves_of_two_lengths_are_compared_to_the_shorter_end():
    short, long = (frame(episodes=range(1, n + 1), learner=str(n)) for n in (1000, 1500))
    episodes = fl.compare(pd.concat([short, long]), "1000", "1500")["episode"].to_pylist()
    assert episodes[-1] == 1000 and len(episodes) > 40


def test_runs_that_are_named_by_learner_and_seed_are_paired():
    named = [frame(seeds=[f"{name}-seed{i}" for i in range(3)]) for name in ("ucb", "ts")]
    rows = pd.concat(named).rename(columns={"seed": "run"})
    assert set(fl.compare(rows, "ucb", "ts")["seeds"].to_pylist()) == {3}


def test_a_learner_with_one_gap_is_compared_only_there():
    rows = pd.concat(
        frame(learner=name, gap=gap) for name, gap in [("a", 0.1), ("a", 0.5), ("b", 0.5)]
    )
    assert {row["parameters"] for row in fl.compare(rows, "a", "b").to_pylist()} == {'{"gap": 0.5}'}


def test_only_drops_the_runs_that_leave_a_parameter_unset():
    rows = pd.concat(
        [frame(learner="a", c=1.0), frame(0.9, learner="a", c=np.nan), frame(learner="b", c=np.nan)]
    )
    assert summary(fl.fit_rates(rows, only={"c": 1}).to_pylist()) == [(0.5, 3), (0.5, 3)]


def test_a_number_in_a_files_name_takes_no_letter_with_it(tmp_path):
    paths = [saved(tmp_path, frame(), name) for name in ("ucb-10-envs.csv", "0.1-egreedy.csv")]
    assert [fit["learner"] for fit in fits(paths)] == ["egreedy", "ucb-envs"]


def test_one_column_cannot_be_the_episode_and_the_seed():
    with pytest.raises(fl.InputError, match="cannot be the seed too"):
        fits(frame(), "episode=episode", "seed=episode")


def test_a_slope_can_be_too_steep_for_its_level():
    rows = pd.concat(frame(n=1000 + i).eval(f"regret = regret / 2 ** {i}") for i in range(3))
    (fit,) = fl.fit_rates(rows, against="n").to_pylist()
    assert fit["level"] is None and fit["exponent"] == pytest.approx(-1001 * np.log(2), rel=1e-3)


def test_a_tiny_level_keeps_its_interval_in_latex(tmp_path):
    path = saved(tmp_path, frame().eval("regret = regret * 1e-15"))
    assert r"] $\times 10^{-12}$" in cli("fit", path, "--latex").stdout


def test_a_figure_never_takes_the_place_of_the_users_curves(tmp_path):
    paths = [saved(tmp_path, frame(), name) for name in ("rates.csv", "rates-2.csv")]
    with pytest.raises(fl.InputError, match=r"would overwrite .*rates\.csv"):
        fl.plot(paths[0], out=tmp_path)
    assert {path.read_text() for path in paths} == {frame().to_csv(index=False)}
