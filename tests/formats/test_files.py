import json

import numpy as np
import pytest
from helpers import DATA, ROOT, cli, model_lists, needs_data, random_model
from hypothesis import given

import fastlmdp as fl
from fastlmdp.planning.exact import clairvoyant_value

PARTS = ("prior", "side", "initial", "dynamics", "reward", "horizon")
CLEAN = (ROOT / "tests/fixtures/two_doors.csv").read_text()
HEADER, *ROWS = CLEAN.splitlines()


def same(one, other):
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in PARTS)


def load(folder, text, encoding="utf-8", **options):
    (folder / "model é.csv").write_bytes(text.encode(encoding))
    return fl.load_model(folder / "model é.csv", **{"horizon": 3} | options)


def each_line(change):
    return "\n".join(",".join(change(line.split(","))) for line in [HEADER, *ROWS])


def renumbered(cells):
    return [str(10 * int(cell) + 1) if cell.isdigit() else cell for cell in cells[:4]] + cells[4:]


@given(models=model_lists())
def test_npz_files_hold_a_model_exactly(tmp_path_factory, models):
    path = tmp_path_factory.mktemp("npz") / "model.npz"
    fl.save_model(models[0], path)
    assert same(fl.load_model(path), models[0])


def test_a_version_1_model_file_opens(tmp_path):
    assert same(fl.load_model(ROOT / "tests/fixtures/model-v1.npz"), load(tmp_path, CLEAN))


def test_an_npz_of_dense_arrays_loads_and_can_be_overridden(tmp_path):
    model = random_model(0)
    np.savez(tmp_path / "dense.npz", **{name: getattr(model, name) for name in PARTS})
    assert same(fl.load_model(tmp_path / "dense.npz"), model)
    changed = fl.load_model(
        tmp_path / "dense.npz", horizon=2, start=1, hide_rewards=True, side=np.eye(3)
    )
    assert (changed.horizon, changed.observations, changed.initial[2, 1], changed.side[0, 0]) == (
        2,
        1,
        1,
        1,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2 is newer than ours"),
        ({"prior": np.array([{}])}, "not a readable .npz of plain arrays"),
        ({"dynamics_value": np.full(12, 0.1)}, r"the sum of dynamics\[0, 0, 0\] is 0.2"),
        ({"side": None}, "lacks the array side"),
    ],
)
def test_wrong_npz_files_are_refused(tmp_path, change, message):
    stored = dict(np.load(ROOT / "tests/fixtures/model-v1.npz")) | change
    np.savez(
        tmp_path / "bad.npz", **{name: array for name, array in stored.items() if array is not None}
    )
    with pytest.raises(fl.InputError, match=f"bad.npz: .*{message}"):
        fl.load_model(tmp_path / "bad.npz")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Two doors, 2026\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
        each_line(lambda cells: cells[::-1]),
        each_line(renumbered),
        each_line(lambda cells: [f'"{cell}"' for cell in cells]),
        "\n".join([HEADER, *ROWS[::-1]]),
        CLEAN.replace("0,0,0,0,0.75,2.5", "0,0,0,0,0.5,2.5\n0,0,0,0,0.25,2.5\n0,0,1,0,0,99"),
    ],
)
def test_a_csv_as_people_save_it_gives_the_clean_model(tmp_path, text):
    assert text != CLEAN
    assert same(load(tmp_path, text), load(tmp_path, CLEAN))


def test_utf_16_is_read(tmp_path):
    assert same(load(tmp_path, CLEAN, "utf-16"), load(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            CLEAN.replace("0.75", "0.65", 1),
            r"line 2: .*\(context 0, state 0, action 0\) sum to 0.9,",
        ),
        ("\n".join([HEADER, *ROWS[:-1]]), r"no row for \(context 1, state 1, action 1\)"),
        (CLEAN.replace("0.75", "high", 1), "line 2: probability is 'high'"),
        (CLEAN.replace("0.75", "-0.75", 1), "line 2: .*cannot be negative"),
        (CLEAN.replace("2.5", "", 1), "line 2: reward is ''"),
        (CLEAN.replace("0,0,0,0,", "0.5,0,0,0,", 1), "ids are whole numbers"),
        (CLEAN.replace(".", ","), "line 2: 8 values under 6 column names"),
        (CLEAN.replace("reward", "gain"), "no column named reward"),
        (CLEAN.replace("idoutcome", "model"), "no idoutcome column"),
        (HEADER, "no rows"),
    ],
)
def test_a_wrong_csv_is_refused_with_its_place(tmp_path, text, message):
    with pytest.raises(fl.InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("hide", [False, True])
def test_a_csv_round_trips_with_its_start(tmp_path, hide):
    model = load(tmp_path, CLEAN, start=1, hide_rewards=hide)
    fl.save_model(model, tmp_path / "copy" / "model.csv")
    assert same(fl.load_model(tmp_path / "copy" / "model.csv", horizon=3, hide_rewards=hide), model)
    with pytest.raises(fl.InputError, match="holds another start distribution"):
        fl.save_model(load(tmp_path, CLEAN), tmp_path / "copy" / "other.csv")


def test_saving_never_changes_how_another_csv_starts(tmp_path):
    with pytest.raises(fl.InputError, match="would change how model é"):
        fl.save_model(load(tmp_path, CLEAN, start=1), tmp_path / "other.csv")


def test_a_csv_refuses_a_model_that_it_cannot_hold(tmp_path):
    with pytest.raises(fl.InputError, match="cannot hold a prior that is not uniform or a hint"):
        fl.save_model(random_model(0), tmp_path / "model.csv")


def test_solve_says_what_side_information_is_worth(tmp_path):
    (tmp_path / "side.csv").write_text("hint;left;right\nred;0,8;0,2\nblue;0,2;0,8\n")
    arguments = ["solve", ROOT / "tests/fixtures/two_doors.csv", "--horizon", 1, "--start", 0]
    found = json.loads(cli(*arguments, "--side", tmp_path / "side.csv", "--json").stdout)
    right, wrong = 0.75 * 2.5 - 0.25, 0.25 * 2.5 - 0.75
    expected = {
        "blind": (right + wrong) / 2,
        "informed": 0.8 * right + 0.2 * wrong,
        "clairvoyant": right,
        "alpha": 0.6,
    }
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert "clairvoyant  1.625000" in cli(*arguments).stdout


def test_solve_gives_the_clairvoyant_value_past_the_budget(tmp_path):
    fl.save_model(model := random_model(0, horizon=40), tmp_path / "deep.npz")
    done = cli("solve", tmp_path / "deep.npz", "--node-budget", "1e5", "--json")
    found = json.loads(done.stdout)
    assert (found["blind"], found["informed"]) == (None, None) and "budget" in done.stderr
    assert found["clairvoyant"] == clairvoyant_value(model)


@needs_data
@pytest.mark.parametrize(
    ("file", "start", "values"),
    [
        (
            "hiv/training.csv",
            None,
            [12614.956254, 23645.194716, 32745.967627, 40595.867934, 36701.366444, 42642.766403],
        ),
        ("rock_paper_scissors/rock_paper_scissors.csv", 1, [0, 1, 2, 3, 0, 4]),
    ],
)
def test_public_files_have_their_reference_values(file, start, values):
    models = [fl.load_model(DATA / file, horizon=horizon, start=start) for horizon in (1, 2, 3, 4)]
    models.append(fl.load_model(DATA / file, horizon=4, start=start, hide_rewards=True))
    found = [fl.plan(model, informed=False).value for model in models]
    assert [*found, clairvoyant_value(models[3])] == pytest.approx(values, abs=1e-6)


@needs_data
@pytest.mark.parametrize(("horizon", "published"), [(5, 40159), (20, 53856)])
def test_solve_gives_su_and_petriks_values(horizon, published):
    done = cli("solve", DATA / "hiv/test.csv", "--horizon", horizon, "--discount", 0.9, "--json")
    assert int(json.loads(done.stdout)["clairvoyant"]) == published


@needs_data
@pytest.mark.parametrize(
    ("file", "contexts"),
    [
        ("riverswim/training.csv", 100),
        ("riverswim/true.csv", 1),
        ("one_action/small_oneaction.csv", 2),
    ],
)
def test_the_other_public_files_are_solved(file, contexts):
    model = fl.load_model(DATA / file, horizon=4)
    assert model.contexts == contexts
    assert 0 < fl.plan(model, informed=False).value <= clairvoyant_value(model) * (1 + 1e-12)


def chain(folder, first, **options):
    """Two states, with the ids `first` and `first + 1`, which both absorb."""
    rows = [f"{state},5,{state},0,1,{state}" for state in (first, first + 1)]
    return load(folder, "\n".join([HEADER, *rows]), **options)


@pytest.mark.parametrize("name", ["copy.npz", "copy.csv"])
def test_a_saved_model_keeps_its_ids_and_starts_by_them(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    model = chain(tmp_path, 1, start=2)
    fl.save_model(model, f"~/{name}")
    copy = fl.load_model(tmp_path / "home" / name, horizon=3)
    assert same(copy, model) and copy.names == model.names
    assert fl.load_model(f"~/{name}", horizon=3, start=1).initial.tolist() == [[1, 0]]


def test_a_dense_file_keeps_its_names_and_matches_rewards_by_value(tmp_path):
    model, path = chain(tmp_path, 1), tmp_path / "dense.npz"
    arrays = {name: getattr(model, name) for name in PARTS}
    np.savez(path, **arrays, names=json.dumps(model.names), rewards_by_value=True)
    copy = fl.load_model(path)
    assert copy.names == model.names and copy.layout.payoffs.tolist() == [1, 2]


def test_samples_of_two_files_are_joined_by_their_ids(tmp_path):
    samples = [fl.sample(chain(tmp_path, one, start=2), [[0, 0]] * 3, 5) for one in (1, 2)]
    joined = fl.Episodes.join(samples)
    assert joined.counts.tolist() == [10] and joined.names["state"][joined.states[0, 0]] == 2


def test_a_belief_policy_is_described_as_it_plays_in_another_file(tmp_path):
    def model(reward):
        rows = [f"0,{a},0,{m},1,{reward(a, m)}" for a in (0, 1) for m in (0, 1)]
        return load(tmp_path, "\n".join([HEADER, *rows]), horizon=2)

    policy, other = fl.belief_policy(model(lambda a, m: int(a == m))), model(lambda a, m: 1 + a)
    played = fl.sample(other, policy, 1).actions[0].tolist()
    assert fl.describe(other, policy)["action"].to_pylist() == played == [0, 0]
