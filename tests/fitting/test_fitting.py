"""fit_model on sparse logs, cut episodes and public data."""

import naive
import numpy as np
import pandas as pd
import pytest
from helpers import DATA, INPUTS, arrays, hurry, mixed_policy, needs_data, random_model

import fastlmdp as fl


def cut(episodes, share, seed=0):
    rng, horizon = np.random.default_rng(seed), episodes.actions.shape[1]
    is_cut = rng.random(len(episodes)) < share
    lengths = np.where(is_cut, rng.integers(horizon, size=len(episodes)), horizon)
    fields = episodes.side, episodes.states, episodes.actions, episodes.observations
    return fl.Episodes(*fields, lengths=lengths)


def logged(model, count, seed=0):
    uniform = np.full((model.horizon, model.states, model.actions), 1 / model.actions)
    return fl.sample(model, uniform, count, seed=seed)


def sparse_truth(seed, prior):
    sizes = {"contexts": len(prior), "states": 8, "horizon": 12, "zeros": 0.8}
    return fl.LMDP(**arrays(np.random.default_rng(seed), **sizes) | {"prior": prior})


def worth(model):
    return fl.plan(model, informed=True).value - fl.plan(model, informed=False).value


def test_two_speeds_are_both_found():
    wide = pd.read_csv(INPUTS / "two-speeds.csv").reset_index(names="id")
    log = fl.read_episodes(wide.melt(["id", "count"]), state="value", count="count")
    fit = fl.fit_model(log)
    assert fit.contexts == 2 and fit.prior.min() > 0.3
    assert fit.report.log_likelihood > -1806
    assert fit.report.log_likelihood == pytest.approx(fl.log_likelihood(fit, log)[0])
    slow, fast = sorted(fit.dynamics[:, 0, 0, 0, 1])
    assert slow < 0.2 and fast > 0.35


def test_a_rare_reward_stays_rare():
    rows = pd.read_csv(INPUTS / "sparse-log.csv").reset_index(names="id")
    log = pd.concat([rows, rows.assign(state=rows.next)])
    roles = {name: name for name in ("state", "action", "reward", "count")}
    fit = fl.fit_model(fl.read_episodes(log, **roles), contexts=1, horizon=40)
    tables = {name: getattr(fit, name) for name in ("prior", "side", "dynamics", "reward")}
    from_left = fl.LMDP(**tables, initial=np.eye(1, 30), horizon=40)
    assert fl.evaluate(from_left, np.zeros((40, 30), int)) < 5
    assert fl.plan(from_left, informed=False).value == pytest.approx(110, rel=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_action_that_was_never_logged_is_never_preferred(sign, capsys, tmp_path):
    action, paid, counts = pd.read_csv(INPUTS / "unlogged-action.csv").to_numpy().T
    swapped = np.array([1, 0, 2, 3]) if sign < 0 else np.arange(4)  # it would win a tie as 0
    episodes = fl.Episodes(
        0 * action, np.zeros((6, 2)), swapped[action, None], paid[:, None], counts
    )
    dynamics = np.full((1, 1, 4, 2, 1), 0.5)
    like = fl.LMDP(
        prior=[1], side=[[1]], initial=[[1]], dynamics=dynamics, reward=[0, sign], horizon=1
    )
    fl.save_model(fl.fit_model(episodes, like=like), tmp_path / "fit.npz")
    assert f"never preferred there: action {swapped[1]}" in capsys.readouterr().err
    best = fl.plan(fl.load_model(tmp_path / "fit.npz"), informed=False)
    if sign > 0:
        assert (best.policy.action(0, [0]), best.value) == (2, pytest.approx(0.05, abs=0.001))
    assert best.policy.action(0, [0]) != swapped[1]


@pytest.mark.parametrize(("seed", "count"), [(0, 300), (1, 1000), (2, 4000)])
@pytest.mark.parametrize("contexts", [1, 3])
def test_the_number_of_contexts_of_a_sparse_model_is_found(seed, count, contexts):
    truth = sparse_truth(seed, [1] if contexts == 1 else [0.2, 0.3, 0.5])
    fit = fl.fit_model(logged(truth, count), like=truth, contexts=range(1, 6), restarts=3)
    assert fit.prior == pytest.approx(sorted(truth.prior, reverse=True), abs=0.07)
    chosen = fit.report.selection.to_pandas().query("chosen").iloc[0]
    assert (chosen.contexts, chosen.held_out) == (contexts, fit.report.held_out)
    assert 1 <= fit.report.agreeing <= fit.report.starts <= 3


def test_the_report_of_one_context_is_that_of_plain_counting():
    log = fl.read_episodes({"id": range(100), "r": [1] * 30 + [0] * 70}, reward="r")
    report = fl.fit_model(log, contexts=1, smoothing=0).report
    assert report.log_likelihood == pytest.approx(30 * np.log(0.3) + 70 * np.log(0.7))
    assert report.bic == pytest.approx(np.log(100) - 2 * report.log_likelihood)
    assert report.log_likelihood - 10 < report.held_out < report.log_likelihood


@pytest.mark.parametrize("informed", [True, False])
def test_a_cut_episode_is_a_whole_one_of_a_shorter_model(informed):
    model = random_model(0, horizon=9, zeros=0.3)
    episodes = cut(fl.sample(model, mixed_policy(model), 40, seed=0), 0.7)
    each = fl.log_likelihood(model, episodes, each=True)[0]
    beliefs = fl.beliefs(model, episodes, informed=informed)
    for i, (((symbol, states, actions, seen), _), n) in enumerate(
        zip(naive.rows(episodes), episodes.lengths, strict=True)
    ):
        key = symbol, states[: n + 1], actions[:n], seen[:n]
        assert each[i] == pytest.approx(np.logaddexp.reduce(naive.log_weights(model, key)[-1]))
        last = naive.normalised(naive.log_weights(model, key, informed)[-1])
        np.testing.assert_allclose(beliefs[i, n:], np.tile(last, (10 - n, 1)), atol=1e-12)
    merged = fl.Episodes.join([episodes[:20], episodes[20:]])
    assert len(merged) < 40 and fl.log_likelihood(model, merged) == pytest.approx(each.sum())


def test_a_fit_to_cut_episodes_converges_to_the_truth():
    truth, errors = random_model(1, contexts=2, horizon=5), []
    for count in (2000, 200_000):
        fit = fl.fit_model(cut(logged(truth, count), 1 / 3), like=truth, restarts=2)
        errors.append(np.abs(fit.dynamics - truth.dynamics[np.argsort(-truth.prior)]).max())
    assert errors[1] < min(0.02, errors[0] / 3)
    assert worth(fit) == pytest.approx(worth(truth), abs=0.01)


def test_resampled_models_spread_as_fits_to_new_logs_do_and_keep_their_contexts():
    truth = sparse_truth(0, [0.3, 0.7])
    fits = [
        fl.fit_model(logged(truth, 1000, seed), like=truth, smoothing=1, restarts=1)
        for seed in range(40)
    ]
    again, fresh = ([one.prior[0] for one in own] for own in (fits[0].resampled(100), fits))
    assert np.std(again) == pytest.approx(1.5**0.5 * np.std(fresh), rel=0.4)
    assert np.mean(again) == pytest.approx(fits[0].prior[0], abs=0.01)


def test_on_700_states_the_outcomes_that_were_seen_are_kept(capsys):
    rng = np.random.default_rng(0)
    states = (rng.integers(700, size=(3000, 1)) + rng.integers(3, size=(3000, 6)).cumsum(1)) % 700
    log = {"id": np.repeat(range(3000), 6), "s": states.ravel()}
    log |= {"a": rng.integers(25, size=18_000), "r": rng.integers(3, size=18_000)}
    episodes = fl.read_episodes(log, state="s", action="a", reward="r")
    fit = fl.fit_model(episodes, contexts=[1, 2], restarts=1)
    assert fit.contexts == 1 and len(fit.vectors) < 60_000
    assert np.isfinite([fit.report.held_out, fl.log_likelihood(fit, episodes)[0]]).all()
    assert "never logged" in capsys.readouterr().err


def test_a_long_fit_shows_progress(monkeypatch, capsys):
    hurry(monkeypatch, 10)
    fl.fit_model(logged(random_model(0), 50), like=random_model(0), restarts=1)
    assert "fitting 3 contexts" in capsys.readouterr().err


@needs_data
@pytest.mark.parametrize(("name", "peer"), [("biofam", -12_356.4), ("msnbc323", -54_140.0)])
def test_public_sequences_reach_the_best_peers_likelihood(name, peer):
    log = fl.read_episodes(DATA / f"sequences/{name}.csv.gz", order="step", state="state")
    assert fl.fit_model(log, contexts=3, smoothing=0).report.log_likelihood > peer - 5


def test_a_logging_policy_that_sees_the_context_misleads_the_fit_as_the_docs_say():
    rows = pd.read_csv(INPUTS / "choice-knows-type.csv")
    drugs, cures = (rows.filter(like=name) for name in ("drug", "cured"))
    log = fl.Episodes(rows.test, np.zeros((len(rows), 4)), drugs, cures, rows["count"])
    fit = fl.fit_model(log, contexts=2)
    assert np.sort(fit.dynamics[:, 0, :, 1, 0].ravel())[:2] == pytest.approx([0.4, 0.6], abs=0.05)
