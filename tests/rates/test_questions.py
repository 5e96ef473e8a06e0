"""Each statistic beside a plain computation from the rows, and its law on made-up data."""

import json

import numpy as np
import pyarrow as pa
import pytest
from helpers import cli, small_spec
from scipy import stats

import fastlmdp as fl

LEARNERS = ("explore-commit", "omle-informed")
EXPLORING = {"learner": LEARNERS[0]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    spec = small_spec(seeds=6, episodes=10**9)
    spec["instance"] |= {"epsilon": [0.8, 0.2, 0.05], "alpha": [0.3, 0.9]}
    spec["learner"][1]["stop"] = [1.0, 0.3, 0.03]
    return fl.run_sweep(spec, tmp_path_factory.mktemp("sweep"), progress=False)


@pytest.fixture(scope="module")
def rows(folder):
    return fl.read_results(folder).to_pandas().query("alpha == 0.9").fillna({"stop": 0})


def means(rows, learner, metric="regret"):
    own = rows[rows.learner == learner]
    return own.groupby(["episode", "stop", "epsilon"])[metric].mean()


def enveloped(table):
    return table.groupby(["episode", "stop"]).max().groupby("episode").min()


def one_fit(folder, only=EXPLORING, metric="regret", **options):
    (fit,) = fl.fit_rates(folder, metric=metric, only=only | {"alpha": 0.9}, **options).to_pylist()
    return fit


def slope(x, y):
    return np.polyfit(np.log(x), np.log(y), 1)[0]


@pytest.mark.parametrize("metric", ["policy_gap", "bonus", "confidence_size"])
def test_any_column_is_fitted_like_regret(folder, rows, metric):
    fit, curve = one_fit(folder, metric=metric, window=(1, 100)), means(rows, LEARNERS[0], metric)
    curve = enveloped(curve).astype(float)
    assert fit["curve"] == pytest.approx(list(curve))
    assert fit["exponent"] == pytest.approx(slope(curve.index[:9], curve.iloc[:9]), abs=1e-9)
    assert "cumulative" not in fit["reason"]


def test_a_column_with_nulls_gets_no_verdict(folder):
    assert "so the means leave them out" in one_fit(folder, metric="stopped_at")["reason"]


def test_tuning_is_held_along_a_worst_axis_and_free_along_any_other(folder, rows):
    final = means(rows, LEARNERS[0])[10**9].unstack()
    held, fit = final.loc[final.max(axis=1).idxmin()], one_fit(folder, against="epsilon")
    assert (held > final.min()).any()
    assert fit["against_values"] == list(held.index) and fit["curve"] == pytest.approx(list(held))
    assert fit["exponent"] == pytest.approx(slope(held.index, held))
    free = one_fit(folder, against="epsilon", worst_over=[])
    assert fit["holds_tuning"] and not free["holds_tuning"]
    assert free["curve"] == pytest.approx(list(final.min()))
    assert one_fit(folder, against="stop")["curve"] == pytest.approx(list(final.max(axis=1)))


def test_some_seeds_choose_and_the_others_score(folder, rows):
    choosing, scoring = (means(rows.query(one), LEARNERS[0]) for one in ("seed < 2", "seed >= 2"))
    expected = []
    for episode in rows.episode.unique():
        table = choosing[episode].unstack()
        stop = table.max(axis=1).idxmin()
        expected.append(scoring[episode, stop, table.loc[stop].idxmax()])
    fit = one_fit(folder, tune_seeds=2)
    assert fit["curve"] == pytest.approx(expected) and fit["seeds"] == 4


def test_compare_takes_the_curves_of_fit_and_pairs_their_seeds(folder, rows):
    table = fl.compare(folder, *LEARNERS).to_pandas()
    assert set(table.parameters) == {'{"alpha": 0.3}', '{"alpha": 0.9}'}
    own = table[table.parameters == '{"alpha": 0.9}']
    a, b = (enveloped(means(rows, name)).to_numpy() for name in LEARNERS)
    np.testing.assert_allclose(own[["difference", "ratio"]].T, [a - b, a / b], atol=1e-9)
    point = {"alpha": 0.9, "epsilon": 0.8, "stop": 0.3}
    last = fl.compare(folder, *LEARNERS, only=point).to_pylist()[-1]
    ends = rows.query("episode == 1e9 and epsilon == 0.8 and stop in (0, 0.3)")
    paired = stats.ttest_rel(*(ends[ends.learner == name].regret for name in LEARNERS))
    low, high = paired.confidence_interval()
    assert last["high"] - last["low"] == pytest.approx(high - low, rel=0.07)
    printed = json.loads(cli("compare", folder, *LEARNERS, "--json", "--only", "alpha=0.9").stdout)
    assert [row["difference"] for row in printed] == pytest.approx(list(own.difference))


def made_up(curves, **columns):
    """`curves` is (learners, seeds, grid, episodes)."""
    learner, seed, grid, step = np.indices(curves.shape).reshape(4, -1)
    names = np.array(["a", "b"])[learner]
    table = {"learner": names, "seed": seed, "gap": grid, "episode": 10**step}
    return pa.table(table | {"regret": curves.ravel()} | columns)


@pytest.mark.parametrize("levels", [[1.0], [1.0, 0.8, 0.5]])
def test_the_intervals_of_compare_cover_95_percent(levels):
    rng, covered = np.random.default_rng(0), []
    truth = np.array([1.2, 1.0])[:, None, None, None] * np.outer(levels, [1, 3, 10])
    for _ in range(400):
        shared = rng.gamma(9, 1 / 9, (12, len(levels), 1))
        curves = truth * shared * rng.gamma(50, 1 / 50, (2, 12, len(levels), 1))
        last = fl.compare(made_up(curves), "a", "b", worst_over="gap").to_pylist()[-1]
        covered.append(last["low"] <= 2 <= last["high"])
    assert 0.92 <= np.mean(covered) <= 0.98


def test_held_out_tuning_is_unbiased_for_the_chosen_point_and_the_usual_one_is_not():
    rng, truth, errors = np.random.default_rng(0), np.linspace(1, 0.9, 8), {0: [], 4: []}
    for _ in range(200):
        curves = truth[:, None] * rng.gamma(4, 1 / 4, (1, 8, 8, 1)) * [1, 3, 10]
        for seeds, own in errors.items():
            (fit,) = fl.fit_rates(made_up(curves), worst_over="gap", tune_seeds=seeds).to_pylist()
            own.append(fit["curve"][0] - truth[json.loads(fit["chosen"])["gap"][0]])
    assert stats.ttest_1samp(errors[4], 0).pvalue > 0.01
    assert stats.ttest_1samp(errors[0], 0).statistic > 10


def test_compare_says_where_one_overtakes(tmp_path):
    episodes = 10.0 ** np.arange(7)
    noise = np.random.default_rng(0).gamma(400, 1 / 400, (2, 8, 1, 1))
    table = made_up(noise * np.array([20 * episodes**0.3, episodes**0.8])[:, None, None])
    table.to_pandas().to_csv(tmp_path / "mine.csv", index=False)
    rows = fl.compare(table, "a", "b").to_pydict()
    assert rows["ahead"] == [*"bbbaaaa"] and np.flatnonzero(rows["overtakes"]).tolist() == [3]
    said = cli("compare", tmp_path / "mine.csv", "a", "b").stdout
    assert "a overtakes, and is ahead at 4 checkpoints, from K = 1e3 to 1e6." in said


def test_a_users_falling_metric_earns_the_rate_that_is_named():
    noise = np.random.default_rng(0).gamma(400, 1 / 400, (1, 8, 1, 1))
    curves = noise * 10.0 ** np.arange(7)
    table = made_up(curves, error=curves.ravel() ** -0.5)
    fit = fl.fit_rates(table, metric="error", rates=["-1/2", -1]).to_pylist()[0]
    assert (fit["metric"], fit["verdict"]) == ("error", "-1/2")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "policy-gap"}, "Did you mean 'policy_gap'"),
        ({"against": "epsilom"}, "Did you mean 'epsilon'"),
        ({"only": {"alfa": 1}}, "Did you mean 'alpha'"),
        ({"only": "alpha=0.4"}, "no run has alpha = 0.4. There are: 0.3, 0.9"),
        ({"only": "alpha"}, "KEY=VALUE"),
        ({"tune_seeds": 6}, "tune_seeds = 6 leaves none"),
        ({"tune_seeds": -1}, "tune_seeds"),
        ({"rates": ["half"]}, "rates must hold"),
    ],
)
def test_a_bad_question_is_refused_by_name(folder, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit_rates(folder, **options)


def test_compare_warns_of_an_unfinished_sweep(tmp_path):
    fl.run_sweep(small_spec(seeds=2), tmp_path)
    fl.run_sweep(small_spec(), tmp_path, shard=(1, 2))
    assert "warning: the sweep is unfinished" in cli("compare", tmp_path, *LEARNERS).stdout
