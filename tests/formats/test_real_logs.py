"""Logs as databases, spreadsheets and people write them."""

import datetime as dt
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import INPUTS

import fastlmdp as fl

LOGS = INPUTS / "logs"


def paths(log):
    names = log.names["state"]
    return [
        [names[s] for s in row[: n + 1]] for row, n in zip(log.states, log.lengths, strict=True)
    ]


def from_text(folder, text, **roles):
    (path := folder / "log.csv").write_text(text)
    return fl.read_episodes(path, state="s", **roles)


@pytest.mark.parametrize(
    ("file", "order", "state", "wanted", "said"),
    [
        ("order-fraction", "at", "page", [["home", "search", "cart"]], ""),
        ("order-spelling", "at", "stage", [["admitted", "treated", "home"]], ""),
        ("tied-days", "day", "step", [["ordered", "paid", "shipped"]], "keep the log's order"),
        ("total-row", "day", "stage", [["well", "ill"], ["ill", "well"]], "from line 6"),
        ("total-row", None, "stage", [["ill", "well"], ["ill", "well"]], "from line 6"),
        ("decimal-ids", None, "room", [["hall", "lab"], ["yard", "hall"]], "are two episodes"),
        ("na-state", None, "market", [["EU"], ["APAC"], ["EU", "APAC"]], 'missing=[""]'),
    ],
)
def test_a_file_gives_its_true_episodes(file, order, state, wanted, said, capsys):
    assert paths(fl.read_episodes(LOGS / f"{file}.csv", order=order, state=state)) == wanted
    notes = capsys.readouterr().err
    assert said in notes and bool(said) == bool(notes)


AROUND_A_CHANGE = pd.date_range("2024-10-27 00:40Z", periods=3, freq="30min").tz_convert(
    "Europe/Paris"
)
RISING = {
    "offsets": list(map(str, AROUND_A_CHANGE)),
    "named offsets": [f"{one:%a %b %d %Y %H:%M:%S GMT%z}" for one in AROUND_A_CHANGE],
    "zone": AROUND_A_CHANGE,
    "objects": [one.to_pydatetime() for one in AROUND_A_CHANGE],
    "durations": pd.to_timedelta([9, 10, 100], unit="D"),
    "durations as text": ["9 days 01:00:00", "10 days 00:00:00", "100 days 00:00:00"],
    "long hours": ["9:00:00", "10:00:00", "100:00:00"],
    "clock": ["9:30", "11:00", "1:15 PM"],
    "time objects": [dt.time(9), dt.time(10), dt.time(10, 0, 0, 5)],
    "numbers as text": ["-2", "9", "10"],
    "long numbers": [str(10**18 + i) for i in range(3)],
    "decimals": ["0.9", "1.10", "1e1"],
    "day first": ["13/01/2024", "02/03/2024", "01/04/2024"],
    "weekday first": ["Tue, 13/02/2024", "Fri, 01/03/2024", "Tue, 02/04/2024"],
    "spaces": ["13 02 2024", "01 03 2024", "02 04 2024"],
    "month first": ["1/13/2024 9:00", "2/3/2024 9:00", "3/1/2024 9:00"],
    "points": ["02.01.2024", "01.02.2024", "01.01.2025"],
    "month names": ["9 Feb 2024", "10 Apr 2024", "1 Jan 2025"],
    "bins": pd.cut([5, 50, 500], [0, 9, 99, 999]),
}


@pytest.mark.parametrize("kind", RISING)
def test_rows_come_in_their_true_order(kind, tmp_path):
    frame = pd.DataFrame({"id": 1, "t": RISING[kind], "s": ["a", "b", "c"]}).iloc[[2, 0, 1]]
    logs = [fl.read_episodes(frame, order="t", state="s")]
    if kind != "bins":
        logs.append(from_text(tmp_path, frame.to_csv(), order="t"))
    assert [paths(log) for log in logs] == [[["a", "b", "c"]]] * len(logs)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "which number is the day"),
        (["13/02/2024", "02/14/2024"], "which number is the day"),
        (["13/02/24", "14/01/23"], "which number is the day"),
        (["2024-01-02 10:00Z", "2024-01-02 11:00"], "with a time zone, and"),
        (["2024-01-02", "2024-02-30"], "holds '2024-02-30'"),
        (["2024-10-27 02:30 CEST", "2024-10-27 02:10 CET"], "order takes"),
        (["Thu 01/02/2024", "Fri 01/03/2024"], "which number is the day"),
        (["P10D", "P1M"], "holds 'P1M'"),
        (["1,5 h", "2 h"], "order takes"),
        (["T2", "T10"], "order takes"),
        (["1m", "2w"], "holds '1m'"),
    ],
)
def test_times_with_several_readings_are_refused(times, cause):
    with pytest.raises(fl.InputError, match=cause):
        fl.read_episodes({"id": [1, 1], "t": times}, order="t")


@pytest.mark.parametrize(
    "ids",
    [
        pa.array([Decimal(10**20), Decimal(10**20 + 1)]),
        pa.array([Decimal("0.10000000000000000001"), Decimal("0.10000000000000000002")]),
        pa.array([2**64 - 2, 2**64 - 1], pa.uint64()),
    ],
)
def test_distinct_ids_stay_distinct(ids):
    for source in (pa.table({"id": ids}), {"id": ids.to_pylist()}, {"id": ids}):
        assert len(fl.read_episodes(source)) == 2


@pytest.mark.parametrize(
    ("written", "names"),
    [
        (["10.5", "4.10", "4.1"], ["4.1", "4.10", "10.5"]),
        (["10", "1.0", "1"], ["1", "1.0", "10"]),
        (["10.0", "2.0", "0.5"], [0.5, 2, 10]),
        (["Na", "None", "na"], ["Na", "None", "na"]),
    ],
)
def test_a_label_is_its_text_and_numbers_sort_by_value(written, names, tmp_path):
    log = from_text(tmp_path, "id,s\n" + "".join(f"#1,{one}\n" for one in written))
    assert log.names["state"] == names and len({*paths(log)[0]}) == 3


def test_missing_names_the_texts_that_are_no_label(capsys):
    log = fl.read_episodes(LOGS / "na-state.csv", state="market", missing=[""])
    assert paths(log)[0] == ["EU", "NA"] and not capsys.readouterr().err
    log = fl.read_episodes({"id": [1, 1, 1], "s": [3, 4, -99]}, state="s", missing=["-99.0"])
    assert paths(log) == [[3, 4]]


def test_an_outcome_on_the_last_rows_needs_a_word_on_whether_they_end():
    def fitted(**more):
        log = fl.read_episodes(LOGS / "last-reward.csv", state="s", action="a", reward="r", **more)
        return fl.plan(fl.fit_model(log, contexts=1, smoothing=0), informed=False).value

    with pytest.raises(fl.InputError, match=r"r is -10, 10 only on last.*terminal=True.*=False"):
        fitted()
    assert fitted(terminal=True) > 5 and fitted(terminal=False) == 0


FRAME = pd.DataFrame({"id": [1, 1, 2, 2], "s": ["a", "b", "b", "b"], "other": [{}, 1, "x", None]})
PLAIN = FRAME[["id", "s"]]


@pytest.mark.parametrize(
    "source",
    [
        lambda: FRAME,
        lambda: duckdb.from_df(PLAIN),
        lambda: pa.table(PLAIN).to_reader(max_chunksize=1),
        lambda: pa.record_batch(PLAIN),
        lambda: pl.from_pandas(PLAIN).cast({"s": pl.Categorical}),
    ],
)
def test_any_arrow_stream_loads(source):
    assert paths(fl.read_episodes(source(), state="s")) == [["a", "b"], ["b", "b"]]


def test_intervals_of_a_database_order_the_rows():
    rows = "values ('1 month', 'c'), ('10 days', 'b'), ('47 hours', 'a')"
    source = duckdb.sql(f"select 1 id, t::interval t, s from ({rows}) v(t, s)")
    assert paths(fl.read_episodes(source, order="t", state="s")) == [["a", "b", "c"]]


def test_an_outcome_in_a_row_with_no_action_is_refused():
    log = {"id": [1, 1], "s": ["ill", "well"], "a": ["pill", None], "r": [0, 1]}
    with pytest.raises(fl.InputError, match="a reward but no action in its terminal row"):
        fl.read_episodes(log, state="s", action="a", reward="r", terminal=True)


def test_bins_from_pandas_are_labels():
    frame = pd.DataFrame({"id": 1, "s": pd.cut([1, 7, 99], [0, 5, 9])})
    assert paths(fl.read_episodes(frame, state="s")) == [["(0, 5]", "(5, 9]"]]


def test_several_columns_name_an_episode_and_order_it():
    log = {"who": [1, 1, 1, 11], "block": [11, 11, 1, 1], "day": [2, 1, 1, 1], "hour": [1, 9, 1, 1]}
    found = fl.read_episodes(log | {"s": list("abcd")}, ["who", "block"], ["day", "hour"], "s")
    assert paths(found) == [["c"], ["b", "a"], ["d"]]


def test_curves_without_a_header_are_told_so():
    with pytest.raises(fl.InputError, match="has no header"):
        fl.fit_rates(INPUTS / "headerless-text.csv")
