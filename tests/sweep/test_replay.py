"""Replays, `explain` and `describe`."""

import json
import re
import shlex
import shutil

import naive
import numpy as np
import pytest
from helpers import ROOT, cli, in_python, mixed_policy, model_lists, random_model, write_spec
from hypothesis import given, settings

import fastlmdp as fl
from examples.omle import OMLE
from examples.q_learning import QLearning
from fastlmdp.commands import explaining
from fastlmdp.engine import journal
from fastlmdp.learners import LEARNERS
from fastlmdp.planning.settings import Planning

INSTANCE = {"family": "random", "models": 4, "states": 2, "symbols": 2, "spread": 0.5}
PLUGINS = [OMLE, in_python(OMLE), QLearning, "golden_plugins:Patient"]


def sweep(folder, learner, instance=INSTANCE, **changes):
    learner = learner if isinstance(learner, dict) else {"name": learner, "batch": 0.5}
    spec = {"episodes": 3000, "seeds": 2, "instance": instance, "learner": [learner]} | changes
    return fl.read_results(fl.run_sweep(spec, folder, jobs=1)).to_pandas()


def check(folder, rows, exact=True, **options):
    story = fl.replay(folder, rows["run_id"].iloc[0], **options)
    plays, symbols, visits = (one.to_pandas() for one in (story.plays, story.symbols, story.visits))
    wanted, added = (
        pytest.approx(rows["regret"].tolist(), rel=1e-9, abs=1e-9),
        plays.groupby("episode").sum().cumsum(),
    )
    assert story.faithful and added["episodes"].tolist() == rows["episode"].tolist()
    assert added["regret"].tolist() == wanted == symbols.groupby("episode")["regret"].sum().tolist()
    steps = visits.groupby("episode")["visits"].sum() / story.truth.horizon
    assert steps.tolist() == pytest.approx(rows["episode"].tolist())
    if exact:
        planning = options.get("spec", {}).get("planning", {})
        best = fl.plan(story.truth, informed=True, **planning).value
        for number, own in list(plays.groupby("policy"))[:5]:
            value = fl.evaluate(
                story.truth, story.policy(number), discount=planning.get("discount", 1)
            )
            assert own["regret"].sum() == pytest.approx(
                own["episodes"].sum() * (best - value), abs=1e-8
            )
    return story


@pytest.mark.parametrize("learner", [*LEARNERS, *PLUGINS], ids=str)
def test_a_replay_has_the_stored_regret_and_its_parts_add_up(learner, tmp_path):
    table = {"name": learner, "batch": 0.5}
    if learner in ("explore-commit", "em-explore-commit", "golden_plugins:Patient"):
        table["stop"] = [3, 0.5]
    more = {"episodes": [40, 3000], "true_instance": {"spread": [0.5, 0.6]}}
    more |= {"planning": {"discount": 0.9}} if learner != "directed" else {}
    rows = sweep(tmp_path, table, seeds=1, **more)
    stories = [check(tmp_path, own, spec=more) for _, own in rows.groupby("run_id")]
    assert len(stories) >= 4 and rows["regret"].max() > 0


@pytest.mark.parametrize("learner", ["posterior-informed", "explore-commit", QLearning], ids=str)
def test_rounds_of_one_episode_and_very_many_policies(learner, tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_MOST_POLICIES", 3)
    rows = sweep(tmp_path, {"name": learner}, INSTANCE | {"spread": 0.2, "models": 12}, seeds=1)
    plays = check(tmp_path, rows, exact=False).plays.to_pandas()
    costs = plays.groupby("policy")["regret"].sum()
    assert plays["policy"].isna().any() and len(costs) <= 3 and costs.is_monotonic_decreasing


def test_policies_that_are_scored_from_their_episodes(tmp_path):
    class Believer:
        def __init__(self, models):
            self.policy = fl.belief_policy(models[0])

        def propose(self):
            return self.policy

        def observe(self, episodes):
            pass

    instance = {"family": "bernoulli", "contexts": 2, "states": 3, "horizon": 20, "models": 2}
    rows = sweep(tmp_path, Believer, instance, seeds=1, truth=1, planning={"tolerance": 0.1})
    assert rows["regret_error"].iloc[-1] > 0
    assert check(tmp_path, rows, exact=False).model(0).horizon == 20


@pytest.mark.parametrize("learner", ["directed", "uniform-commit", "em-bootstrap"])
def test_visits_agree_with_sampled_episodes(learner, tmp_path):
    story = check(tmp_path, sweep(tmp_path, learner, seeds=1, episodes=1500))
    wider = fl.ModelClass([story.truth, random_model(0, symbols=2, zeros=0.5)])[0]
    sampled, rng = np.zeros((2, 3, 2, 2)), np.random.default_rng(0)
    for number, count in story.plays.to_pandas().groupby("policy")["episodes"].sum().items():
        drawn = fl.sample(wider, story.policy(number), 200 * count, seed=rng, contexts=True)
        np.add.at(sampled, (drawn.side[:, None], range(3), drawn.states[:, :-1], drawn.actions), 1)
    expected = 200 * story.visits["visits"].to_numpy()[-24:]
    assert (np.abs(sampled.ravel() - expected) <= 4.5 * np.sqrt(expected)).all()


def test_a_policys_model_is_the_one_that_it_was_planned_in(tmp_path):
    for learner in ("omle-informed", "em-greedy"):
        story = check(tmp_path / learner, sweep(tmp_path / learner, learner, seeds=1))
        model, policy = story.model(0), story.policy(0)
        assert fl.evaluate(model, policy) == pytest.approx(fl.plan(model, informed=True).value)


LEARNER = """
class Fixed:
    def __init__(self, knowledge): pass
    def propose(self): return {}
"""


def test_what_has_moved_is_named_and_an_edit_shows_in_every_output(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "mine.py").write_text(LEARNER.format(0))
    shutil.copy(ROOT / "tests/fixtures/two_doors.csv", home)
    instance = {
        "family": "csv-contexts",
        "file": "two_doors.csv",
        "horizon": 2,
        "contexts": 1,
        "models": 2,
    }
    spec = {"episodes": 100, "truth": 1, "instance": instance, "learner": [{"name": "mine:Fixed"}]}
    cli(
        "run",
        path := write_spec(home / "a.toml", spec),
        "--out",
        "out",
        "--set",
        "seed=3",
        cwd=tmp_path,
    )
    assert re.search(
        "two_doors.csv is not found.*--spec", cli("explain", "out", status=2, cwd=tmp_path).stderr
    )
    shutil.copy(home / "two_doors.csv", tmp_path)
    assert re.search(
        "mine:Fixed is not found.*--spec", cli("explain", "out", status=2, cwd=tmp_path).stderr
    )
    assert "WARNING" not in cli("explain", "out", "--spec", path, cwd=tmp_path).stdout
    (home / "mine.py").write_text(LEARNER.format("1 + 0"))
    assert re.match(
        "WARNING.*mine was edited", cli("explain", "out", "--spec", path, cwd=tmp_path).stdout
    )
    found = json.loads(cli("explain", "out", "--spec", path, "--json", cwd=tmp_path).stdout)
    assert not found["faithful"] and found["stored_regret"] > found["regret"] == 0


def test_a_run_that_is_not_there_is_refused(tmp_path):
    sweep(tmp_path, "greedy")
    with pytest.raises(fl.InputError, match="has no run with the id 'abc'"):
        fl.replay(tmp_path, "abc")


def test_a_stuck_run_is_pointed_out_and_explained(tmp_path, capsys):
    def arms(gap=0.3):
        """The plan of the second model teaches nothing."""
        laws = [[[0.5, 0.5], [0.5 - one, 0.5 + one]] for one in (gap, -gap)]
        start = {"prior": [1], "side": [[1]], "initial": [[1]], "reward": [0, 1], "horizon": 1}
        return [fl.LMDP(**start, dynamics=np.reshape(law, (1, 1, 2, 2, 1))) for law in laws]

    class Unlucky:
        def __init__(self, knowledge, rng):
            self.choice = int(rng.random() < 0.1)

        def propose(self):
            return self.choice

    sweep(tmp_path, Unlucky, {"family": arms, "gap": [0.1, 0.3]}, seeds=40, truth=0)
    (warning,) = fl.fit_rates(tmp_path, only={"gap": 0.3})["warnings"][0].as_py()
    _, command, folder, *words = shlex.split(warning.partition("To see why: ")[2])
    assert (command, folder) == ("explain", str(tmp_path))
    explaining.explain(tmp_path, None, words[1::2], None, False)
    said = capsys.readouterr().out
    assert "It lost 900 in 3e3" in said and "action 1 in state 0: never tried" in said
    assert "action 0 in 100% (0%), action 1 in 0% (100%)" in said and len(said.splitlines()) <= 24
    assert len(list((tmp_path / "figures").glob("explain-*"))) == 3


@settings(max_examples=25)
@given(model_lists())
def test_a_description_lists_the_law_of_the_episodes(models):
    (model,) = models
    best = fl.plan(model, informed=True).policy
    for policy in (
        best,
        mixed_policy(model),
        lambda *history: best.action(*history[:2], history[3]),
    ):
        table, wanted = fl.describe(model, policy, least=0).to_pandas(), {}
        assert table.groupby("step")["chance"].sum().tolist() == pytest.approx([1] * model.horizon)
        for (symbol, states, actions, seen), weights in naive.trajectories(
            model, best if callable(policy) else policy
        ).items():
            key = symbol, states[:-1], actions, seen[:-1]
            wanted[key] = wanted.get(key, 0) + weights
        last = table[table["step"] == model.horizon - 1]
        found = np.array(last["belief"].tolist()) * last["chance"].to_numpy()[:, None]
        np.testing.assert_allclose(
            np.sort(found, axis=0), np.sort(list(wanted.values()), axis=0), atol=1e-12
        )
        assert (fl.describe(model, policy, least=0.2)["chance"].to_numpy() >= 0.2).all()


def test_solve_prints_the_policy_with_the_files_names(tmp_path):
    rows = (ROOT / "tests/fixtures/two_doors.csv").read_text().splitlines()
    (path := tmp_path / "doors.csv").write_text(
        "\n".join([rows[0], *(re.sub(r"^(\d),(\d)", r"\1,7\2", row) for row in rows[1:])])
    )
    said = cli("solve", path, "--horizon", 2, "--start", 0, "--policy").stdout
    assert re.search(r"0 +1 +0 +70 +0.500 +0: 0.75, 1: 0.25 +0: 70 → 2.5", said)


def test_a_blind_learner_is_not_blamed_for_the_symbol_that_it_cannot_see(tmp_path, capsys):
    sweep(tmp_path, "omle-blind", INSTANCE | {"models": 1, "strength": 1})
    explaining.explain(tmp_path, None, [], None, False)
    assert "It is blind, and lost 0 against the best blind policy" in capsys.readouterr().out


def test_a_run_that_needed_a_raised_node_budget_is_replayed(tmp_path, monkeypatch):
    small = (None, 1.0, 5)  # as if the default budget were 5 nodes
    monkeypatch.setattr(Planning.__init__, "__defaults__", small)
    with pytest.raises(RuntimeError, match="past its budget"):
        sweep(tmp_path / "default", "greedy")
    rows = sweep(tmp_path / "raised", "greedy", planning={"node_budget": 10**6})
    assert fl.replay(tmp_path / "raised", rows["run_id"].iloc[0]).faithful


class Unusual:
    """None of its defaults can stand in a spec."""

    def __init__(self, knowledge, pick=np.argmax, cap=np.inf, gap=np.nan, **more):
        self.pick = getattr(np, pick) if isinstance(pick, str) else pick
        self.knowledge, self.shift = knowledge, more.get("shift", 1)

    def propose(self):
        return (self.pick(self.knowledge.log_likelihood) + self.shift) % 4


def test_runs_at_defaults_that_no_spec_can_give_resume_and_replay(tmp_path):
    tables = [{"name": Unusual}, {"name": Unusual, "pick": "argmin", "shift": 0}]
    spec = {"episodes": 30, "seeds": 1, "instance": INSTANCE, "learner": tables}
    for _ in range(2):
        runs = fl.read_results(fl.run_sweep(spec, tmp_path, jobs=1))["run_id"].unique()
    assert [fl.replay(tmp_path, one, spec=spec).faithful for one in runs.to_pylist()] == [True] * 2
