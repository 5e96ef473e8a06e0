"""read_episodes, and logs that meet a model."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import INPUTS

import fastlmdp as fl

ROLES = {"order": "t", "state": "s", "action": "a", "reward": "r", "symbol": "hint"}
ROLES |= {"terminal": False}
LOG = pd.DataFrame(
    [
        ("b", 2, "bad", "wait", 0.0, "y"),
        ("a", 10, "bad", "wait", 7.0, "y"),
        ("a", 1, "mild", "treat", 1.5, "x"),
        ("b", 1, "mild", "wait", 0.0, "y"),
        ("a", 2, "mild", "wait", 0.0, "y"),
    ],
    columns=["id", "t", "s", "a", "r", "hint"],
)


def spelled(episodes):
    """Each episode as (symbol, states, actions, rewards), in the log's own labels."""
    names, paid = episodes.names, episodes._labels.reward
    return [
        (
            names["symbol"][episodes.side[i]],
            [names["state"][s] for s in episodes.states[i, : n + 1]],
            [names["action"][a] for a in episodes.actions[i, :n]],
            [] if paid is None else paid[episodes.observations[i, :n]].tolist(),
        )
        for i, n in enumerate(episodes.lengths)
    ]


EXPECTED = [
    ("x", ["mild", "mild", "bad"], ["treat", "wait"], [1.5, 0.0]),
    ("y", ["mild", "bad"], ["wait"], [0.0]),
]


def saved(path, data):
    path.write_bytes(data)
    return path


SOURCES = {
    "pandas": lambda folder: LOG,
    "categories": lambda folder: LOG.astype({"s": "category", "id": "category"}),
    "shuffled index": lambda folder: LOG.set_axis([5, 3, 3, 9, 0]),
    "polars": lambda folder: pl.from_pandas(LOG),
    "arrow": lambda folder: pa.Table.from_pandas(LOG),
    "dict": lambda folder: LOG.to_dict("list"),
    "dates": lambda folder: LOG.assign(t=pd.to_datetime(LOG.t, unit="D")),
    "csv": lambda folder: saved(folder / "a.csv", LOG.to_csv().encode()),
    "excel": lambda folder: saved(
        folder / "a.csv", LOG.to_csv(index=False, sep=";", decimal=",").encode("utf-8-sig")
    ),
    "packed": lambda folder: saved(folder / "a.csv.gz", gzip.compress(LOG.to_csv().encode())),
    "parquet": lambda folder: str(saved(folder / "a.parquet", LOG.to_parquet())),
}


@pytest.mark.parametrize("source", SOURCES)
def test_every_kind_of_source_gives_the_same_episodes(source, tmp_path):
    episodes = fl.read_episodes(SOURCES[source](tmp_path), **ROLES)
    assert spelled(episodes) == EXPECTED
    assert episodes.names == {
        "state": ["bad", "mild"],
        "action": ["treat", "wait"],
        "symbol": ["x", "y"],
    }


def test_a_terminal_step_is_kept_and_leads_to_a_state_of_its_own():
    episodes = fl.read_episodes(LOG.assign(done=LOG.t == 10), **ROLES | {"terminal": "done"})
    ended = ("x", ["mild", "mild", "bad", "terminal"], ["treat", "wait", "wait"], [1.5, 0, 7])
    assert spelled(episodes) == [ended, EXPECTED[1]]
    fit = fl.fit_model(episodes, contexts=1, smoothing=0, horizon=50)
    assert fl.plan(fit, informed=False).value < 1.5 * 50 + 7
    assert fit.dynamics[0, -1, :, list(fit.reward).index(0), -1].tolist() == [1, 1]


def test_with_one_state_the_last_step_is_kept():
    episodes = fl.read_episodes(LOG, order="t", action="a", reward="r")
    assert [one[3] for one in spelled(episodes)] == [[1.5, 0, 7], [0, 0]]


@pytest.mark.parametrize(("column", "length"), [("s", 0), ("a", 1), ("r", 1)])
def test_a_missing_value_cuts_its_episode_with_a_note(column, length, capsys):
    log = LOG.copy()
    log.loc[4, column] = None
    assert fl.read_episodes(log, **ROLES).lengths.tolist() == [length, 1]
    assert "cut at a missing value" in capsys.readouterr().err


def test_a_wide_table_is_one_melt_and_its_empty_ends_need_no_note(capsys):
    wide = pd.DataFrame({"id": [1, 2], "y1": ["a", "b"], "y2": ["b", "b"], "y10": ["a", None]})
    episodes = fl.read_episodes(wide.melt(id_vars="id", value_name="state"), state="state")
    assert [one[1] for one in spelled(episodes)] == [["a", "b", "a"], ["b", "b"]]
    assert not capsys.readouterr().err


def test_ids_that_differ_only_as_text_stay_apart(tmp_path):
    path = saved(tmp_path / "a.csv", b"id,s\n07,1\n07,10\n7,2\n7,1\n")
    episodes = fl.read_episodes(path, state="s")
    assert [one[1] for one in spelled(episodes)] == [[1, 10], [2, 1]]


@pytest.mark.parametrize(
    ("log", "changes", "message"),
    [
        (LOG, {"state": "stage"}, "column for the state.*stage"),
        (LOG.assign(t=["y2", "y10", "y1", "y1", "y2"]), {}, "order takes numbers"),
        (LOG.assign(r=["1", "2", "x", "0", "0"]), {}, "r must hold finite numbers"),
        (LOG.assign(id=["b", None, "a", "b", "a"]), {}, "id is missing in row 2"),
        (LOG.assign(n=[1, 2, 2, 3, 2]), {"count": "n"}, "'b' has rows with different counts"),
        (LOG.assign(done=LOG.t == 1), {"terminal": "done"}, "rows after a terminal one"),
        (LOG.assign(done="maybe"), {"terminal": "done"}, "done must hold true or false"),
        (LOG[:0], {}, "no rows"),
        (5, {}, "not a path, or a table"),
    ],
)
def test_a_wrong_log_is_refused_with_its_cause(log, changes, message):
    with pytest.raises(fl.InputError, match=message):
        fl.read_episodes(log, **ROLES | changes)


def test_a_reward_with_thousands_of_values_is_refused():
    with pytest.raises(fl.InputError, match=r"r has 3,000 distinct values.*round them"):
        fl.read_episodes({"id": range(3000), "r": np.arange(3000) / 7}, reward="r")


def test_a_held_out_log_is_matched_by_name_and_by_reward(tmp_path):
    whole = fl.read_episodes(LOG, **ROLES)
    fl.save_model(fl.fit_model(whole, contexts=2), tmp_path / "fit.npz")
    fit = fl.load_model(tmp_path / "fit.npz")
    alone = fl.read_episodes(LOG[LOG.id == "b"], **ROLES)  # its labels have other numbers
    assert fit.names == whole.names != alone.names and whole[1:].names == whole.names
    each = fl.log_likelihood(fit, whole, each=True)
    assert each.shape == (1, 2) and fl.log_likelihood(fit, alone) == pytest.approx(each[0, 1])
    beliefs = [fl.beliefs(fit, one, informed=True)[0, 1] for one in (alone, whole[[1]])]
    np.testing.assert_allclose(*beliefs)
    assert sorted(spelled(fl.Episodes.join([alone, whole[:1]]))) == EXPECTED
    for changed, message in [({"s": "gone"}, "no state 'gone'"), ({"r": 3}, "no reward 3")]:
        with pytest.raises(fl.InputError, match=message):
            fl.log_likelihood(fit, fl.read_episodes(LOG.assign(**changed), **ROLES))


def test_a_csv_models_ids_are_its_names(tmp_path):
    rows = "idstatefrom,idaction,idstateto,probability,reward\n"
    rows += "10,5,10,0.25,1\n10,5,30,0.75,0\n30,5,30,1,0\n"
    model = fl.load_model(saved(tmp_path / "m.csv", rows.encode()), horizon=2, start=10)
    assert model.names == {"state": [10, 30], "action": [5], "symbol": [0]}
    log = {"id": [1] * 3, "s": [10, 10, 30], "a": [5] * 3, "r": [1, 0, 0]}
    episodes = fl.read_episodes(log, state="s", action="a", reward="r")
    assert np.exp(fl.log_likelihood(model, episodes)) == pytest.approx(0.25 * 0.75)


def test_visits_of_unequal_number_are_counted_as_they_are():
    log = fl.read_episodes(INPUTS / "visits-long.csv", "person", "visit", "stage")
    fit = fl.fit_model(log, contexts=1, smoothing=0)
    assert log.lengths.tolist() == [2, 1, 4] and fit.names["state"] == ["bad", "mild"]
    np.testing.assert_allclose(fit.dynamics[0, :, 0, 0], [[1, 0], [0.5, 0.5]], atol=1e-9)


@pytest.mark.parametrize("slip", ["Mild", "mild."])
def test_labels_that_look_alike_stay_apart_with_a_note(slip, capsys):
    log = fl.read_episodes({"id": [1, 1], "stage": ["mild", slip]}, state="stage")
    assert len(log.names["state"]) == 2 and "look alike" in capsys.readouterr().err


def test_a_log_with_no_role_gets_a_note(capsys):
    fl.read_episodes({"id": [1, 1], "state": ["a", "b"]})
    assert "no column is named as the state" in capsys.readouterr().err


@pytest.mark.parametrize("terminal", [True, "done"])
def test_an_empty_row_after_a_terminal_one_loses_no_reward(terminal):
    log = {"id": [1, 1, 1, 2, 2, 2], "s": ["a", "b", None, "a", "a", "b"]}
    log |= {"r": [0, 100, None, 0, 0, 1], "done": [0, 1, None, 0, 0, 1]}
    episodes = fl.read_episodes(pd.DataFrame(log), state="s", reward="r", terminal=terminal)
    assert [rewards for *_, rewards in spelled(episodes)] == [[0, 100], [0, 0, 1]]


def test_an_id_that_starts_with_a_hash_is_no_comment(tmp_path):
    (tmp_path / "log.csv").write_text("id,s,remark\n#a1,x,ok\n# by hand,,\n#a1,y,\n#a1,x,ok\n")
    ((_, states, *_),) = spelled(fl.read_episodes(tmp_path / "log.csv", state="s"))
    assert states == ["x", "y", "x"]


def test_a_join_matches_a_logs_rewards_by_value():
    roles = {"state": "zero", "action": "zero", "symbol": "zero"}
    rows = {"id": [1, 2], "zero": [0, 0], "r": [1, 2]}
    log = fl.read_episodes(rows, reward="r", **roles)
    model = fl.LMDP(
        prior=[1], side=[[1]], initial=[[1]], dynamics=[[[[[1], [0], [0]]]]], reward=[0, 1, 2],
        horizon=1,
    )  # fmt: skip
    joined = fl.Episodes.join([log, fl.sample(model, [[0]], 100, seed=0)])
    paid = [rewards[0] for *_, rewards in spelled(joined)]
    assert dict(zip(paid, joined.counts, strict=True)) == {0: 100, 1: 1, 2: 1}
    with pytest.raises(fl.InputError, match="with and without a reward"):
        fl.Episodes.join([log, fl.read_episodes(rows, **roles)])


def test_logs_that_end_but_have_no_states_can_be_joined():
    logs = [
        fl.read_episodes({"id": [1, 1], "a": ["x", last]}, action="a", terminal=True)
        for last in "yz"
    ]
    assert sorted(one[2] for one in spelled(fl.Episodes.join(logs))) == [["x", "y"], ["x", "z"]]
