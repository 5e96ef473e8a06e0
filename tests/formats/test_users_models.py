"""Model files as other people's programs write them."""

import json

import numpy as np
import pytest
from helpers import DATA, INPUTS, arrays, cli, needs_data

import fastlmdp as fl
from fastlmdp.model.payoffs import distinct_rewards

HEADER = "idstatefrom,idaction,idstateto,probability,reward\n"


@pytest.mark.parametrize(
    ("arguments", "key", "value", "note"),
    [
        ("reward-rounding.csv --horizon 2 --start 0", "blind", 0.8, ""),
        ("weight-column.csv --horizon 1", "blind", 0.5, "not read: weight. Weights"),
        ("terminal-no-rows.csv --horizon 2 --start 0", "blind", 1.25, "absorbs and pays 0"),
        ("unavailable-action.csv --horizon 2 --start 0", "blind", 4, "is not offered"),
        ("four-decimals.csv --horizon 2", "blind", 2, "normalised"),
        ("two-arms.csv --horizon 1 --side side-pandas.csv", "informed", 0.8, ""),
    ],
)
def test_solve_gives_the_right_value_and_says_what_it_assumed(arguments, key, value, note):
    done = cli("solve", *arguments.split(), "--json", cwd=INPUTS)
    assert json.loads(done.stdout)[key] == pytest.approx(value)
    assert note in done.stderr and bool(note) == bool(done.stderr)


def test_a_pomdp_file_is_refused_by_name():
    assert "is a POMDP file" in cli("solve", INPUTS / "coin.POMDP", status=2).stderr


def test_an_action_that_is_not_offered_is_no_escape_from_costs(tmp_path):
    (tmp_path / "a.csv").write_text(HEADER + "0,1,0,1,-1\n0,0,1,0,9\n1,0,1,1,5\n")
    assert (
        fl.plan(fl.load_model(tmp_path / "a.csv", horizon=3, start=0), informed=False).value == -3
    )


def test_rewards_are_merged_only_where_rounding_explains_it():
    rewards = np.array([0.1 + 0.2, 0.3, np.float32(0.3), 0.3 - 0.1 - 0.2, 0, 1, 1 + 1e-9])
    values, places = distinct_rewards(rewards)
    assert values.tolist() == [0, 0.3, 1, 1 + 1e-9] and places.tolist() == [1, 1, 1, 0, 0, 2, 3]


@pytest.mark.parametrize(
    ("chances", "accepted"),
    [
        ([0.33] * 3, True),
        ([0.667, 0.333, 0.000123], True),
        ([0.5, 0.4], False),
        ([0.75, 0.24], False),
        ([0.3333, 0.3333, 0.333], False),
    ],
)
def test_a_sum_may_miss_1_by_the_files_precision_and_no_more(tmp_path, chances, accepted):
    (tmp_path / "a.csv").write_text(
        HEADER + "".join(f"0,0,0,{p},{i}\n" for i, p in enumerate(chances))
    )
    if accepted:
        assert fl.load_model(tmp_path / "a.csv", horizon=1).dynamics.sum() == pytest.approx(1)
    else:
        with pytest.raises(fl.InputError, match=r"line 2: .* sum to 0\.9\d*, not 1$"):
            fl.load_model(tmp_path / "a.csv", horizon=1)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.round(4),
        np.float16,
        lambda x: np.float32(x).astype(float),
        lambda x: np.float32(x.round(3)),
    ],
)
def test_rounded_arrays_are_normalised_in_any_format(tmp_path, write):
    parts = arrays(np.random.default_rng(0))
    rounded = {name: write(parts[name]) for name in ("prior", "side", "initial", "dynamics")}
    np.savez(tmp_path / "a.npz", **parts | rounded)
    np.save(tmp_path / "side.npy", rounded["side"])
    model = fl.load_model(tmp_path / "a.npz", side=tmp_path / "side.npy")
    for name in rounded:
        np.testing.assert_allclose(getattr(model, name), parts[name], atol=2e-3)


def test_a_prior_comes_from_an_array_or_a_file(tmp_path):
    (tmp_path / "prior.csv").write_text("idoutcome,probability\n1,0.9\n0,0.1\n")
    done = cli(
        "solve", INPUTS / "two-arms.csv", "--horizon=1", "--json", "--prior", tmp_path / "prior.csv"
    )
    assert json.loads(done.stdout)["blind"] == pytest.approx(0.9)
    for prior in ([0.1, 0.9], tmp_path / "prior.csv"):
        assert fl.load_model(INPUTS / "two-arms.csv", horizon=1, prior=prior).prior.tolist() == [
            0.1,
            0.9,
        ]
    with pytest.raises(fl.InputError, match=r"prior has shape \(1,\)"):
        fl.load_model(INPUTS / "two-arms.csv", horizon=1, prior=[1])


@pytest.mark.parametrize(
    "text", [",0,1\n0,.9,.3\n1,.1,.7", "0,1\n.9,.3\n.1,.7", '"","a","b"\n"1",.9,.3\n"2",.1,.7']
)
def test_a_side_matrix_may_have_numbered_rows_and_columns(tmp_path, text):
    (tmp_path / "side.csv").write_text(text)
    model = fl.load_model(INPUTS / "two-arms.csv", horizon=1, side=tmp_path / "side.csv")
    np.testing.assert_allclose(model.side, [[0.9, 0.3], [0.1, 0.7]])


@pytest.mark.parametrize("through_npz", [False, True])
def test_rewards_are_matched_by_value_between_files(tmp_path, through_npz):
    p, q = (fl.load_model(INPUTS / f"pays-{name}.csv", horizon=2) for name in ("0-1", "2-3"))
    if through_npz:
        fl.save_model(q, tmp_path / "q.npz")
        q = fl.load_model(tmp_path / "q.npz")
    episodes = fl.sample(q, [[1], [0]], 5, seed=0)
    assert fl.log_likelihood([p, q], episodes).tolist() == [-np.inf, 0]
    assert fl.log_likelihood(p, episodes) == -np.inf == -fl.kl_divergence(p, q, [[0], [0]])
    assert not fl.beliefs(p, episodes, informed=False)[:, 1:].any()
    assert fl.learn([p, q], 1, learner="greedy", episodes=3)["confidence_size"][-1].as_py() == 1
    with pytest.raises(fl.InputError, match="every model in the class is impossible"):
        fl.learn([p], q, learner="greedy", episodes=3)
    # The plan's first reward is impossible in its own model, so it plays action 0 from there on.
    assert fl.evaluate(q, fl.plan(p, informed=False).policy) == 3 + 2


def test_a_shared_reward_is_one_observation_whatever_its_index(tmp_path):
    (tmp_path / "a.csv").write_text(
        HEADER + "0,0,0,1,-7\n0,1,0,0.5,1.0000000000000002\n0,1,0,0.5,9\n"
    )
    p, other = (
        fl.load_model(path, horizon=2) for path in (INPUTS / "pays-0-1.csv", tmp_path / "a.csv")
    )
    assert fl.log_likelihood(other, fl.sample(p, [[1], [1]], 1, seed=0)) == pytest.approx(
        np.log(0.25)
    )
    assert fl.evaluate(other, fl.plan(p, informed=False).policy) == pytest.approx(5 + (5 - 7) / 2)


def test_models_from_arrays_know_observations_by_index():
    p, q = (fl.load_model(INPUTS / f"pays-{name}.csv", horizon=2) for name in ("0-1", "2-3"))
    names = ("prior", "side", "initial", "dynamics", "reward", "horizon")
    plain = fl.LMDP(**{name: getattr(q, name) for name in names})
    assert fl.log_likelihood([p, plain], fl.sample(plain, [[1], [0]], 5, seed=0)).tolist() == [0, 0]
    with pytest.raises(fl.InputError, match=r"pay \[0\. 1\.\] and another's \[2\. 3\.\]"):
        fl.ModelClass([p, q, plain])


@needs_data
def test_the_hiv_plan_does_not_read_the_test_files_rewards_as_its_own():
    training, test = (
        fl.load_model(DATA / f"hiv/{name}.csv", horizon=20) for name in ("training", "test")
    )
    policy = fl.plan(training, informed=False, discount=0.9).policy
    assert fl.evaluate(test, policy, discount=0.9) == pytest.approx(37_100, abs=1)


def test_rewards_that_can_overflow_are_refused():
    parts = arrays(np.random.default_rng(0))
    with pytest.raises(fl.InputError, match=r"reward\[1\] is -1e\+308.*overflow"):
        fl.LMDP(**parts | {"reward": [0, -1e308]})
    large = fl.LMDP(**parts | {"reward": [1e306, -1e306]})
    assert np.isfinite(fl.plan(large, informed=True).value)
    with pytest.raises(fl.InputError, match="regret of 1,000 episodes can overflow"):
        fl.learn([large], learner="greedy", episodes=1000)


def test_solve_says_what_the_hint_is_worth(tmp_path):
    """Each of two doors pays in one context, so a hint of strength 1/2 adds 1/4."""
    doors = np.eye(2)[:, None]
    model = fl.LMDP(
        prior=[0.5, 0.5],
        side=[[1, 1]],
        initial=[[1], [1]],
        dynamics=np.ones((2, 1, 2, 1, 1)),
        reward=doors,
        horizon=1,
    )
    fl.save_model(model, file := tmp_path / "doors.npz")
    said = cli("solve", file, "--strength", 0.5).stdout
    assert "worth 0.250000\n" in said and "rewards hidden" in said
    assert "give one with --strength" in cli("solve", file).stdout
