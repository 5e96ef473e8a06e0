"""Curves that are easy to read wrongly: each gives its right result, or a refusal."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from helpers import INPUTS

import fastlmdp as fl
from fastlmdp.commands import folders
from fastlmdp.rates.fit import fit_all
from fastlmdp.rates.foreign.names import Options
from fastlmdp.rates.question import Question
from fastlmdp.rates.sources import load

EPISODES = 10 ** np.arange(1, 7)
APART = [(0.5, 3), (0.667, 3)]


def frame(rate=0.5, seeds=(0, 1, 2), episodes=EPISODES, level=1, **columns):
    rows = [
        {"seed": seed, "episode": k, "regret": level * (1 + i / 100) * k**rate}
        for i, seed in enumerate(seeds)
        for k in episodes
    ]
    return pd.DataFrame(rows).assign(**columns)


def fits(source, *columns, wide=None, per_episode=False, **asked):
    question = Question(**asked)
    return fit_all(load(source, Options.parse(columns, wide, per_episode), question), question)


def summary(found):
    return sorted((round(fit["exponent"], 3), fit["seeds"]) for fit in found)


def warns(fit, text):
    return any(text in warning for warning in fit["warnings"])


def saved(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(path, index=False)
    return path


def file_for_each_seed(folder, pattern, table):
    return [
        saved(folder / pattern.format(seed), rows.drop(columns="seed"))
        for seed, rows in table.groupby("seed")
    ]


def test_settings_in_names():
    assert summary(fits(sorted((INPUTS / "settings-in-names").iterdir()))) == APART


def test_two_numbers_in_names():
    found = fits(sorted((INPUTS / "two-numbers-in-names").iterdir()))
    assert [fit["learner"] for fit in found] == ["run1", "run2"] and summary(found) == APART


SETTINGS = [
    ("lr0.1", "lr0.2"),
    ("eps=1e-3", "eps=1e-2"),
    ("ucb_1e-3", "ucb_1e-2"),
    ("eps_0.1", "eps_0.01"),
    ("eps_0_1", "eps_0_01"),
    ("ucb_0.1", "ucb_0.2"),
    ("d5", "d10"),
    ("ucb_d_5", "ucb_d_10"),
    ("c=1", "c=-1"),
    ("n_sim=10", "n_sim=20"),
    ("sim0.5", "sim0.7"),
    ("a/eps=0.1", "a/eps=0.2"),
    ("ucb.fast", "ucb.slow"),
]


@pytest.mark.parametrize("first_seed", [0, 3])
@pytest.mark.parametrize("columns", [{}, {"learner": "ucb"}], ids=["plain", "learner"])
@pytest.mark.parametrize("names", SETTINGS, ids=str)
def test_names_that_differ_in_a_setting_are_never_pooled(tmp_path, names, columns, first_seed):
    seeds = range(first_seed, first_seed + 3)
    pairs = list(zip(names, [frame(**columns), frame(2 / 3, seeds, **columns)], strict=True))
    assert summary(fits([saved(tmp_path / f"{name}.csv", rows) for name, rows in pairs])) == APART
    for pattern in ("%s/seed{}.csv", "run{}_%s.csv"):
        files = [file_for_each_seed(tmp_path, pattern % name, rows) for name, rows in pairs]
        assert summary(fits([*files[0], *files[1]])) == APART
    runs = [rows.assign(seed=f"{name}_seed" + rows.seed.astype(str)) for name, rows in pairs]
    assert summary(fits(pd.concat(runs).rename(columns={"seed": "run"}))) == APART


@pytest.mark.parametrize(
    "pattern", ["run%d_seed{}", "seed{}_run%d", "trial%d/seed={}", "a_%d_rep{}"]
)
def test_the_seed_may_stand_before_or_after_another_number(tmp_path, pattern):
    tables = {1: frame(), 2: frame(2 / 3, [3, 4, 5])}
    files = [file_for_each_seed(tmp_path, pattern % i + ".csv", one) for i, one in tables.items()]
    assert summary(fits([*files[0], *files[1]])) == APART
    runs = [one.assign(seed=one.seed.map((pattern % i).format)) for i, one in tables.items()]
    assert summary(fits(pd.concat(runs))) == APART


def test_a_doubtful_seed_is_refused_with_the_flag_that_settles_it(tmp_path):
    files = [file_for_each_seed(tmp_path, f"run{i}_rep{{}}.csv", frame()) for i in (1, 2)]
    with pytest.raises(fl.InputError, match=r"could be run1 or rep0.*--column seed=file"):
        fits([*files[0], *files[1]])
    assert summary(fits([*files[0], *files[1]], "seed=file")) == [(0.5, 6)]
    assert summary(fits(files[0])) == [(0.5, 3)]
    table = frame(seeds=["run1_rep0", "run1_rep1", "run2_rep0"])
    with pytest.raises(fl.InputError, match="--column seed=NAME"):
        fits(table)
    assert summary(fits(table, "seed=seed")) == [(0.5, 3)]


def test_runs_with_a_name_each_are_pooled_only_on_request():
    table = frame(seeds=["ucb_seed0", "etc_seed1", "ts_seed2"])
    assert len(found := fits(table)) == 3 and warns(found[0], "--column seed=NAME")
    assert summary(fits(table, "seed=seed")) == [(0.5, 3)]


@pytest.mark.parametrize("pattern", ["ucb_{}", "a_{}", "{}/log", "2024-05-0{}_ucb", "ucb/part{}"])
def test_a_bare_number_is_pooled_where_the_files_own_seeds_differ(tmp_path, pattern):
    groups = frame().groupby("seed")
    files = [saved(tmp_path / f"{pattern.format(seed)}.csv", rows) for seed, rows in groups]
    assert summary(found := fits(files)) == [(0.5, 3)] and warns(found[0], "--column learner=file")


def test_files_taken_as_seeds_keep_their_learners(tmp_path):
    files = file_for_each_seed(tmp_path, "ucb_{}.csv", frame())
    files += file_for_each_seed(tmp_path, "etc_{}.csv", frame(2 / 3))
    assert summary(fits(files, "seed=file")) == APART
    files = file_for_each_seed(tmp_path, "{}.csv", frame(seeds=["red-1", "sky-2", "oak-3"]))
    assert summary(fits(files, "seed=file")) == [(0.5, 3)]


def test_a_setting_in_both_the_name_and_a_column_is_one_parameter(tmp_path):
    files = [saved(tmp_path / f"ucb_d={d}.csv", frame(level=d, d=d)) for d in (1, 10, 100)]
    assert summary(fits(files, against="d")) == [(1, 3)]


def test_packed_curves_of_any_mix_are_seeds_of_one_learner(tmp_path):
    files = file_for_each_seed(tmp_path, "ucb_seed{}.csv", frame())
    packed = [f"{file}.{end}" for file, end in zip(files, ["gz", "xz", "bz2"], strict=True)]
    for file, name, library in zip(files, packed, [gzip, lzma, bz2], strict=True):
        (tmp_path / name).write_bytes(library.compress(file.read_bytes()))
    assert [(fit["learner"], fit["seeds"]) for fit in fits(packed)] == [("ucb", 3)]


def test_uneven_ends_are_taken_at_the_last_k_that_all_reach():
    (fit,) = found = fits(INPUTS / "uneven-ends.csv", against="d")
    assert summary(found) == [(1, 3)] and fit["episodes"] == [1000] * 4
    assert warns(fit, "K = 1,000, the last that all reach")


def uneven(ends, **columns):
    return pd.concat(
        frame(episodes=np.geomspace(10, end, 7).round(), level=d, d=d, **columns)
        for d, end in zip((1, 10, 100), ends, strict=True)
    )


def test_uneven_ends_with_other_parameters_and_learners():
    tables = [uneven([1e6, 7e4, 3e3], learner="a", c=c) for c in (1, 2)]
    table = pd.concat([*tables, uneven([500, 1e4, 1e5], learner="b", c=1)])
    found = fits(table, against="d")
    assert summary(found) == [(1, 3)] * 3 and warns(found[0], "different K, from 500 to 3,000")
    assert summary(fits(table, against="d", best_over="c")) == [(1, 3)] * 2


def test_a_parameter_that_is_k_itself_keeps_each_runs_end():
    table = pd.concat(frame(episodes=EPISODES[:n], budget=10**n) for n in (3, 4, 5, 6))
    assert summary(fits(table, against="budget")) == [(0.5, 3)]


def test_runs_that_share_no_k_are_refused():
    table = pd.concat(frame(episodes=[k], d=d) for d, k in [(1, 500), (2, 5000), (3, 700)])
    with pytest.raises(fl.InputError, match="no K that they share"):
        fits(table, against="d")


def test_an_exact_value_beats_a_near_one():
    assert summary(fits(INPUTS / "near-values.csv", only="gamma=0.99999")) == [(0.5, 3)]
    assert summary(fits(INPUTS / "near-values.csv", only="gamma=1")) == [(0.667, 3)]


@pytest.mark.parametrize(
    ("values", "typed"),
    [
        ([1 / 3, 0.5], "0.333333"),
        ([2 / 3, 0.5], "0.666666"),
        ([0.333333, 1 / 3], "0.333333"),
        ([0.1234561, 0.1234569], "0.123456"),
        ([2**60 + 1, 2**60], str(2**60 + 1)),
        ([10_000, 10_001], "1e4"),
    ],
)
def test_only_takes_printed_digits_and_keeps_one_value(values, typed):
    table = pd.concat([frame(0.5, c=values[0]), frame(2 / 3, c=values[1])])
    assert summary(fits(table, only=f"c={typed}")) == [(0.5, 3)]


@pytest.mark.parametrize(
    ("values", "typed", "message"),
    [
        ([0.12345611, 0.12345612], "0.123456", "could be 0.12345611 or 0.12345612.*--only"),
        ([1.0, 0.9], "0.99999", "no run has c = 0.99999"),
        ([1, 2], "sNaN", "no run has"),
    ],
)
def test_only_refuses_a_doubtful_value(values, typed, message):
    with pytest.raises(fl.InputError, match=message):
        fits(pd.concat(frame(c=value) for value in values), only=f"c={typed}")


def test_a_constant_baseline_is_a_curve_of_per_episode_regret():
    found = fits(INPUTS / "constant-baseline.csv", wide="learner", per_episode=True)
    assert {one["learner"]: round(one["exponent"], 3) for one in found} == {
        "uniform": 1,
        "ucb": 0.5,
    }


STEPS = pd.DataFrame({"episode": np.arange(1, 301), "a": np.diff(np.arange(301) ** 0.5)})


@pytest.mark.parametrize("wide", ["learner", "seed"])
@pytest.mark.parametrize("order", [["flat", "episode", "a"], ["episode", "a", "flat"]])
def test_a_constant_column_is_a_curve_only_per_episode_and_is_named_either_way(wide, order):
    table = STEPS.assign(flat=0.25)[order]
    found = fits(table, wide=wide, per_episode=True)
    assert sum(fit["seeds"] for fit in found) == 2 and warns(found[0], "--only flat=VALUE")
    for options in ({"per_episode": True, "only": "flat=0.25"}, {}):
        (fit,) = fits(table, wide=wide, **options)
        assert fit["seeds"] == 1 and warns(fit, "not read as curves: flat")


def test_a_setting_in_a_wide_table_of_per_episode_regret_is_no_curve():
    table = pd.concat(STEPS.assign(gap=gap, uniform=gap / 2) for gap in (0.1, 0.2))
    assert summary(fits(table, wide="learner", per_episode=True)) == [(0.5, 1)] * 2 + [(1, 1)] * 2
    table = pd.concat(STEPS.assign(c=c) for c in (1, 2))
    assert summary(fits(table, wide="learner", per_episode=True)) == [(0.5, 1)] * 2


def test_a_data_frames_default_header_is_the_header():
    with pytest.raises(fl.InputError, match=r"Its header has: _index, 0$"):
        fits(INPUTS / "pandas-default.csv")
    assert summary(fits(INPUTS / "pandas-default.csv", wide="seed")) == [(0.5, 1)]


@pytest.mark.parametrize("wide", [None, "seed"])
@pytest.mark.parametrize("name", ["row-per-run.txt", "checkpoint-columns.csv"])
def test_episodes_must_go_down_the_rows(name, wide):
    with pytest.raises(fl.InputError, match="Episodes must go down the rows"):
        fits(INPUTS / name, wide=wide)


@pytest.mark.parametrize("text", ["1,2\n10,6\n100,20\n", "1 1\n2 3\n", "1;2,5\n2;3\n", "1\n2\n"])
def test_a_row_of_numbers_is_never_taken_for_the_header(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    for columns in ([], ["episode=1", "regret=2"]):
        with pytest.raises(fl.InputError, match=r"has no header.*down the rows"):
            fits(tmp_path / "a.csv", *columns)


@pytest.mark.parametrize(
    ("grid", "best", "warned"),
    [([0, 1, 2], 0, False), ([0, 1, 2], 2, True), ([-2, -1, 0], 0, True), ([1, 2, 3], 1, True)],
)
def test_a_grids_natural_end_of_0_is_no_edge(grid, best, warned):
    table = pd.concat(frame(level=1 + abs(c - best), c=c) for c in grid)
    (fit,) = fits(table, best_over="c")
    assert (warns(fit, "edge"), fit["verdict"] == "1/2") == (warned, not warned)


def test_a_filtered_plot_has_files_of_its_own(tmp_path):
    names = ["../a b" * 60, "../a/b" * 60]
    table = pd.concat(frame(learner=name) for name in names)
    for count, only in enumerate([None, *({"learner": name} for name in names)], 1):
        question = Question(only=only)
        data = load(table, question=question)
        data.labels = dict(zip(names, "ab", strict=True))
        folders.plot(data, question, tmp_path, None, tmp_path)
        assert len(list(tmp_path.iterdir())) == 5 * count
    assert {"rates.pdf", "fits.json"} <= {path.name for path in tmp_path.iterdir()}
