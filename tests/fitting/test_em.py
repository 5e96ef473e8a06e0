import naive
import numpy as np
import pytest
from helpers import INPUTS, SURPRISE, mixed_policy, p_value, random_model, tally

import fastlmdp as fl
from fastlmdp.fitting import em
from fastlmdp.fitting import fit_model as fitting
from fastlmdp.fitting.blank import Blank

MODEL = random_model(0)
FIELDS = ("side", "states", "actions", "observations")


def drawn(model, count, **options):
    return fl.sample(model, mixed_policy(model), count, seed=1, **options)


def started(model, episodes, contexts):
    blank = Blank(model, contexts, sees_contexts=False)
    return blank, blank.problem(episodes), blank.random_guess(np.random.default_rng(2))


def assert_same(model, arrays, **options):
    for name in ("prior", "side", "initial", "dynamics"):
        expected = arrays[name] if isinstance(arrays, dict) else getattr(arrays, name)
        np.testing.assert_allclose(getattr(model, name), expected, **options)


@pytest.mark.parametrize(("contexts", "horizon"), [(1, 2), (3, 3), (9, 6), (2, 700)])
def test_one_step_equals_its_twin(contexts, horizon):
    model = random_model(horizon, horizon=horizon, zeros=0.3)
    episodes = drawn(model, 20 if horizon > 6 else 300, batched=horizon <= 6)
    blank, problem, theta = started(model, episodes, contexts)
    step, (objective, arrays) = (
        em.em_step(problem, theta),
        naive.em_step(blank.model(theta), episodes),
    )
    assert step.objective == pytest.approx(objective, rel=1e-11)
    assert_same(blank.model(step.theta), arrays, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_the_objective_never_falls_and_leaps_save_steps(seed):
    model = random_model(seed)
    _, problem, theta = started(model, drawn(model, 10**8, batched=True), 3)
    objectives = [em.climb(problem, theta, steps).objective for steps in range(1, 101, 3)]
    assert (np.diff(objectives) >= 0).all()
    plain = []
    for _ in range(100):
        objective, _, theta = em.em_step(problem, theta)
        plain.append(objective)
    assert (np.diff(plain) >= 0).all() and objectives[-1] > plain[-1]


def test_batched_and_expanded_episodes_give_one_fit_and_the_seed_fixes_it():
    batch = drawn(MODEL, 5000, batched=True)
    order = np.random.default_rng(0).permutation(np.repeat(np.arange(len(batch)), batch.counts))
    expanded = fl.Episodes(*(getattr(batch, name)[order] for name in FIELDS))
    fit = fl.fit_model(batch, like=MODEL, restarts=1)
    assert_same(fl.fit_model(expanded, like=MODEL, restarts=1), fit, rtol=1e-12)
    assert not np.allclose(fl.fit_model(batch, like=MODEL, restarts=1, seed=1).side, fit.side)


@pytest.mark.parametrize("seed", range(2))
def test_many_episodes_give_the_truths_likelihood_and_its_plan(seed):
    truth = random_model(seed)
    episodes = drawn(truth, 10**8, batched=True)
    fit = fl.fit_model(episodes, like=random_model(seed + 9, contexts=5), contexts=3)
    ours, true = fl.log_likelihood([fit, truth], episodes)
    assert ours >= true
    policy = fl.plan(fl.fit_model(episodes, like=truth), informed=True).policy
    assert fl.plan(truth, informed=True).value - fl.evaluate(truth, policy) < 1e-4


@pytest.mark.parametrize("batched", [False, True])
def test_episodes_carry_contexts_with_the_right_law(batched):
    policy = mixed_policy(MODEL)
    episodes = fl.sample(MODEL, policy, 10**5, seed=0, contexts=True, batched=batched)
    counts = {}
    for (key, count), context in zip(naive.rows(episodes), episodes.contexts, strict=True):
        counts[key, context] = counts.get((key, context), 0) + count
    joint = naive.trajectories(MODEL, policy)
    law = {(key, m): chance for key in joint for m, chance in enumerate(joint[key])}
    assert p_value(counts, law) > SURPRISE
    assert drawn(MODEL, 5, batched=batched).contexts is None


def test_contexts_are_counted_in_their_own_order_even_with_hidden_rewards():
    truth = random_model(3, hidden=True)
    fit = fl.fit_model(drawn(truth, 10**12, batched=True, contexts=True), like=truth)
    assert_same(fit, truth, atol=1e-3)
    np.testing.assert_array_equal(fit.reward, truth.reward)


def test_joining_merges_equal_rows_and_keeps_contexts_apart():
    parts = [drawn(MODEL, 3000), drawn(MODEL, 10**6, batched=True)]
    whole = fl.Episodes.join(parts)
    assert tally(whole) == tally(parts[0]) + tally(parts[1]) and len(whole) == len(tally(whole))
    rows = [getattr(parts[0], name)[[0, 0, 0]] for name in FIELDS]
    known = fl.Episodes.join([fl.Episodes(*rows, contexts=[1, 0, 1])])
    assert dict(zip(known.contexts, known.counts, strict=True)) == {0: 1, 1: 2}
    with pytest.raises(fl.InputError, match="with and without contexts"):
        fl.Episodes.join([known, whole])
    with pytest.raises(fl.InputError, match=r"\[2, 3\] steps"):
        fl.Episodes.join([whole, drawn(random_model(0, horizon=2), 1)])


def test_joining_matches_rewards_by_what_they_pay():
    models = [fl.load_model(INPUTS / f"pays-{name}.csv", horizon=2) for name in ("0-1", "2-3")]
    parts = [drawn(model, 50) for model in models]
    assert set(fl.Episodes.join(parts).observations.ravel()) == {0, 1, 2, 3}


@pytest.mark.parametrize(
    ("episodes", "options", "message"),
    [
        (drawn(MODEL, 0), {}, "no episodes"),
        (drawn(MODEL, 9), {"like": random_model(0, horizon=4)}, "3 steps.*horizon = 4"),
        (drawn(MODEL, 99), {"like": random_model(0, symbols=2)}, "the model has 2 symbols"),
        (drawn(MODEL, 9), {"like": random_model(0, hidden=True)}, "which context pays what"),
        (drawn(MODEL, 99, contexts=True), {"contexts": 2}, "there are 2 contexts"),
        (drawn(MODEL, 9), {"restarts": 0}, "restarts"),
        (drawn(MODEL, 9), {"contexts": 10**9}, "past the limit"),
    ],
)
def test_wrong_input_is_refused(episodes, options, message):
    with pytest.raises(fl.InputError, match=message):
        fl.fit_model(episodes, **{"like": MODEL} | options)


def test_a_fit_that_did_not_converge_says_so(monkeypatch, capsys):
    episodes = drawn(MODEL, 10**4, batched=True)
    fl.fit_model(episodes, like=MODEL, restarts=1)
    assert not capsys.readouterr().err
    monkeypatch.setattr(fitting, "_STEPS_TO_CONVERGE", 4)
    fl.fit_model(episodes, like=MODEL, restarts=1)
    assert "did not converge in 4 steps" in capsys.readouterr().err
