"""The lower bound: its parts against twins, and the whole against exact minimax regret."""

import itertools
import math
import runpy

import naive
import numpy as np
import pytest
from helpers import INPUTS, ROOT, random_model
from scipy import optimize, special

import fastlmdp as fl
from analysis.clinics import clinic, priced
from analysis.games import game
from fastlmdp.bound import program, reference
from fastlmdp.bound.choosing import mean_model
from fastlmdp.families import FAMILIES
from fastlmdp.information.history_tree import HistoryTree
from fastlmdp.kernels.jit import for_python
from fastlmdp.learners import LEARNERS
from fastlmdp.planning.settings import Planning
from fastlmdp.specs.spec import load_spec
from fastlmdp.support.interrupt import watched


def bounds(models, episodes, **options):
    return fl.lower_bound(models, episodes, **options)["bound"].to_numpy()


class Listed:
    """A deterministic policy of two steps, as a table over histories."""

    def __init__(self, table, informed):
        self.table, self.informed = table, informed

    def action(self, symbol, states, observations):
        return self.table[symbol * self.informed, states, observations]


def every_policy(model, informed):
    """Of a model with two steps and one state."""
    histories = [((0,), ()), *(((0, 0), (seen,)) for seen in range(model.observations))]
    keys = [
        (symbol, *one) for symbol in range(model.symbols if informed else 1) for one in histories
    ]
    for actions in itertools.product(range(model.actions), repeat=len(keys)):
        yield Listed(dict(zip(keys, actions, strict=True)), informed)


def with_fewer_outcomes(seed):
    """Three models, of which the first cannot produce some episodes of the others."""
    models = [
        random_model([seed, i], states=1, horizon=2, symbols=2, hidden=True) for i in range(3)
    ]
    parts = {name: getattr(models[0], name) for name in ("prior", "side", "initial", "reward")}
    dynamics = models[0].dynamics.copy()
    dynamics[:, 0, seed % 2, :, 0] = 1, 0
    return fl.ModelClass([fl.LMDP(**parts, dynamics=dynamics, horizon=2), *models[1:]])


@pytest.mark.parametrize("informed", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_pass_and_each_b_equal_a_list_of_every_policy(seed, informed):
    models, rng = with_fewer_outcomes(seed), np.random.default_rng(seed)
    policies = list(every_policy(models[0], informed))
    values = np.array([[naive.policy_value(m, one, 0.9) for m in models] for one in policies])
    kls = np.array([[naive.divergences(models[0], m, one)[0] for m in models] for one in policies])
    for groups in ([0, 1, 2], [0, 1, 1]):
        tree = HistoryTree(models, np.arange(3, dtype=np.int32), np.int32(groups), informed, 0.9)
        means = np.eye(max(groups) + 1)[groups] / np.bincount(groups)
        for _ in range(5):
            on_values, on_kls = rng.normal(size=len(means.T)), rng.exponential(size=len(means.T))
            best = np.argmax(values @ means @ on_values + kls @ means @ on_kls)
            found = tree.maximise(on_values, on_kls)
            np.testing.assert_allclose(found, [values[best] @ means, kls[best] @ means], atol=1e-12)
    gaps, planning = values.max(axis=0) - values, Planning(discount=0.9)
    own = reference.Reference(models, 0, values.max(axis=0), informed, planning)
    caps = own._caps(models, np.int32([1, 2]), values.max(axis=0), informed, planning)
    for s, found in zip(reference.S_VALUES, caps, strict=True):
        wanted = (gaps[:, 1:] - s * gaps[:, :1]).max(axis=0).clip(0)
        assert (found >= wanted - 1e-15).all() and found == pytest.approx(wanted, abs=1e-9)


def least_over_mixtures(gaps, kls, s, episodes):
    """Step 5 of the proof over all policies at once, by a general solver."""
    leads = (gaps[:, 1:] - s * gaps[:, :1]).T
    rows, least = [gaps[:, 0], np.full(len(gaps), 1e-7)], math.inf
    for _ in range(40):
        mixture = optimize.linprog(-np.ones(len(gaps)), rows, np.ones(len(rows))).x.clip(0)
        mixture /= mixture.sum()
        terms = [mixture @ gaps[:, 0]]
        for lead, kl in zip(leads, episodes * kls.T[1:], strict=True):
            p, budget = min(mixture @ lead / lead.max(), 1 - 1e-9), mixture @ kl
            if lead.max() > 0 and p > 0 and special.rel_entr([p, 1 - p], [1e-12, 1]).sum() > budget:
                q = optimize.brentq(
                    lambda q, p=p, budget=budget: bernoulli_kl(p, q) - budget, 1e-13, p
                )
                by_q = (q - p) / (q * (1 - q))  # of kl(p, q), whose level set gives the tangent
                change = (
                    kl - budget - (special.logit(p) - special.logit(q)) * (lead / lead.max() - p)
                )
                rows.append(lead.max() * (q + change / by_q))
                terms.append(lead.max() * q)
        least = min(least, max(terms))
    return episodes * least


def bernoulli_kl(p, q):
    return special.rel_entr([p, 1 - p], [q, 1 - q]).sum()


@pytest.mark.parametrize("s", [0.0, 1.0, 3.0])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_reaches_the_least_value_over_every_policy(seed, s, monkeypatch):
    models = with_fewer_outcomes(seed)
    policies = list(every_policy(models[0], informed=True))
    values = np.array([[naive.policy_value(m, one) for m in models] for one in policies])
    kls = np.array([[naive.divergences(models[0], m, one)[0] for m in models] for one in policies])
    monkeypatch.setattr(reference, "S_VALUES", (s,))
    wanted = 0.0
    for episodes in (1, 2, 3):
        wanted = max(wanted, least_over_mixtures(values.max(axis=0) - values, kls, s, episodes))
        assert 0.98 * wanted - 1e-6 <= bounds(models, [episodes], reference=0)[0] <= wanted + 1e-9


def twin_best(models, on_values, on_kls):
    """The best score over informed policies, by recursion on the dense tables."""
    dense = [naive.dense(model) for model in models]

    def best(weights, state, t):
        if t == dense[0].horizon:
            chances = np.array([one.sum() for one in weights])
            return on_kls[1:] @ special.kl_div(chances[0], chances[1:])
        return max(
            on_values
            @ [w @ m.mean_reward[:, state, a] for w, m in zip(weights, dense, strict=True)]
            + sum(
                best(after, s, t + 1)
                for o, s in dense[0].outcomes
                for after in [
                    [w * m.dynamics[:, state, a, o, s] for w, m in zip(weights, dense, strict=True)]
                ]
                if np.any(after)
            )
            for a in range(models[0].actions)
        )

    return sum(
        best([m.prior * m.side[symbol] * m.initial[:, state] for m in dense], state, 0)
        for symbol, state in np.ndindex(models[0].symbols, models[0].states)
        if dense[0].initial[:, state].any()
    )


def test_the_pass_is_right_where_models_agree_and_histories_stop():
    models, rng = fl.hard_family(8, epsilon=0.4), np.random.default_rng(0)
    numbers = np.arange(len(models), dtype=np.int32)
    tree = HistoryTree(models, numbers, numbers, informed=True)
    on_values, on_kls = rng.normal(size=9), 30 * rng.exponential(size=9)
    values, kls = tree.maximise(on_values, on_kls)
    assert on_values @ values + on_kls @ kls == pytest.approx(twin_best(models, on_values, on_kls))
    merged = HistoryTree(models, numbers, numbers.clip(0, 1), informed=False)
    assert merged.totals == pytest.approx(tree.totals) and len(tree.nodes) < 30
    assert tree.totals[1:] == pytest.approx(tree._features[10:].sum(axis=1))


@pytest.mark.parametrize("seed", range(20))
def test_a_game_has_the_value_of_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 12, 2)
    payoffs = np.vstack([rng.integers(-3, 5, (rows, columns)), np.full(columns, 0.01)])
    table, mixture, weights = (
        np.zeros((rows + 2, columns + 1)),
        np.zeros(columns),
        np.zeros(rows + 1),
    )
    table[:-1, :-1], labels = payoffs, np.zeros(rows + columns + 1, np.int64)
    value = _solve_game(table, rows + 1, columns, labels, mixture, weights)
    twin = optimize.linprog(-np.ones(columns), payoffs, np.ones(rows + 1))
    assert value == pytest.approx(-1 / twin.fun) == (payoffs @ mixture).max()
    assert (weights @ payoffs).min() == pytest.approx(value) and weights.sum() == pytest.approx(1)


_solve_game, _least_mean = for_python(program.solve_game), for_python(program.least_mean)


@pytest.mark.parametrize(
    ("p", "budget"), list(itertools.product([0.01, 0.5, 0.999], [1e-6, 0.1, 2]))
)
def test_q_spends_the_budget(p, budget):
    q = _least_mean(p, budget)[0]
    assert q < p and special.rel_entr([p, 1 - p], [q, 1 - q]).sum() == pytest.approx(budget, 1e-4)


def minimax_regret(models, most):
    """Of two models with one step and one symbol, for K = 1 to `most`: the largest Bayes regret.

    Bayes regret is concave in the belief, so interpolating on a grid can only understate it.
    """
    laws = np.array(
        [np.einsum("m,mao->ao", one.prior, one.dynamics[:, 0, :, :, 0]) for one in models]
    )
    rewards = np.array([one.prior @ naive.dense(one).mean_reward[:, 0] for one in models])
    gaps = rewards.max(axis=1, keepdims=True) - rewards
    grid = np.r_[0, special.expit(np.linspace(-16, 16, 2001)), 1]
    joint = np.stack([grid, 1 - grid], axis=1)[:, :, None, None] * laws
    chances, regret, found = joint.sum(axis=1), np.zeros(len(grid)), []
    after = joint[:, 0] / np.where(chances > 0, chances, 1)
    for _ in range(most):
        later = (chances * np.interp(after, grid, regret)).sum(axis=2)
        regret = (np.stack([grid, 1 - grid], axis=1) @ gaps + later).min(axis=1)
        found.append(regret.max())
    return np.array(found)


def random_game(seed):
    """Two models that prefer different actions. In some, the first never shows one outcome."""
    rng = np.random.default_rng(seed)
    actions = rng.integers(2, 5)
    usual, rewards = rng.dirichlet(np.ones(3), actions), rng.random((2, actions))
    rewards[[0, 1], [0, 1]] = 1
    laws = usual * np.exp(rng.normal(size=(2, actions, 3)) * 10 ** rng.uniform(-2, 0, (actions, 1)))
    if seed % 3 == 0:
        laws[0, :, 0], laws[1, :, 0] = 0, 0.05 * rng.random(actions)
    laws /= laws.sum(axis=2, keepdims=True)
    return [
        fl.LMDP(
            prior=[1], side=[[1]], initial=[[1]], horizon=1,
            dynamics=law[None, None, :, :, None], reward=reward[None, None],
        )
        for law, reward in zip(laws, rewards, strict=True)
    ]  # fmt: skip


def test_the_bound_is_never_above_the_exact_minimax_regret_and_is_near_it():
    episodes, ratios = np.array([1, 2, 3, 10, 30, 100, 300]), []
    for models in map(random_game, range(24)):
        ratios.append(bounds(models, episodes) / minimax_regret(models, 300)[episodes - 1])
    assert 0.9 < np.max(ratios) <= 1 and np.median(ratios) > 0.4


def test_the_bound_is_the_programs_value_on_a_game_that_can_be_solved_by_hand():
    """In the label-efficient game the best play asks at some rate, and else guesses."""
    gap, episodes = 0.02, 10**6
    asking, kl = 0.5 + gap, 2 * gap * math.log((0.5 + gap) / (0.5 - gap))

    def worst(rate, wrong):
        p = (2 * gap * (1 - rate - 2 * wrong)) / (2 * gap)
        spent = episodes * rate * kl
        q = optimize.brentq(
            lambda q: special.rel_entr([p, 1 - p], [q, 1 - q]).sum() - spent, 1e-300, p
        )
        return episodes * max(rate * asking + wrong * 2 * gap, 2 * gap * q)

    best = optimize.minimize(
        lambda logs: worst(*np.exp(logs)), [-6.0, -6.0], method="Nelder-Mead"
    ).fun
    (row,) = fl.lower_bound(game("label efficient", gap), [episodes], reference=0).to_pylist()
    assert 0.98 * best < row["bound"] <= best and row["reference_regret"] == pytest.approx(
        best, 0.02
    )
    assert (row["reference"], row["s"], row["binding"]) == (0, 1.0, [1])


@pytest.mark.parametrize(
    ("family", "rate"),
    [
        (lambda gap: game("apple tasting", gap), 1 / 2),
        (lambda gap: game("label efficient", gap), 2 / 3),
        (lambda gap: game("hopeless", gap), 1),
        (priced, 2 / 3),
        (lambda gap: priced(gap, price=0), 1 / 2),
        (lambda gap: priced(gap, seen=True), 1 / 2),
    ],
)
def test_known_rates(family, rate):
    episodes = 10 ** np.arange(4, 11)
    worst = np.max([bounds(family(0.4 / 2**i), episodes) for i in range(18)], axis=0)
    assert np.polyfit(np.log(episodes), np.log(worst), 1)[0] == pytest.approx(rate, abs=0.03)


@pytest.mark.parametrize(
    "sizes",
    [(8, 1, 3, 0.5, 1.0), (12, 2, 3, 0.01, 0.5), (16, 2, 2, 0.9, 0.0), (16, 2, 4, 1e-4, 0.9)],
)
def test_on_the_hard_family_it_nears_the_bound_by_hand(sizes):
    table = fl.lower_bound(fl.hard_family(*sizes), 1e14)
    by_hand = np.array([fl.hard_lower_bound(*sizes, k) for k in table["episode"].to_pylist()])
    found = table["bound"].to_numpy()
    assert (found >= 0.85 * by_hand)[by_hand > 1].all() and (np.diff(found) >= 0).all()
    assert found.max() == pytest.approx(by_hand.max(), rel=0.3)


@pytest.mark.parametrize(
    ("models", "informed", "why"),
    [
        (game("trivial"), True, "optimal in every model"),
        (priced(), False, "some blind policy"),
        (game()[:1], True, "one model"),
        (game("apple tasting", 0.5), True, "though no policy is optimal in every model. The proof"),
    ],
)
def test_a_bound_of_0_says_why(models, informed, why, capsys):
    assert not bounds(models, 1000, informed=informed).any() and why in capsys.readouterr().err


TRIAL = runpy.run_path(INPUTS / "trial.py")


def arms(count, gap):
    """One model for each good arm."""
    parts = {"prior": [1], "side": [[1]], "initial": [[1]], "reward": [0, 1], "horizon": 1}
    laws = (np.stack([1 - own, own], axis=-1) for own in 0.5 + gap * np.eye(count))
    return [fl.LMDP(**parts, dynamics=law.reshape(1, 1, count, 2, 1)) for law in laws]


@pytest.mark.parametrize(
    ("family", "wanted"),
    [(TRIAL["grid"], 59.7), (lambda: arms(2, 0.1), None), (lambda: fl.hard_family(8, 3, 3), None)],
)
def test_it_depends_neither_on_the_order_of_the_models_nor_on_the_other_k(family, wanted):
    models = list(family())
    shuffled = [models[i] for i in np.random.default_rng(0).permutation(len(models))]
    found = [
        bounds(models, [1e6])[0],
        bounds(models[::-1], [77, 1e3, 1e6])[-1],
        bounds(shuffled, 1e6)[-1],
    ]
    assert found == pytest.approx([wanted or found[0]] * 3, rel=0.02) and found[0] > 0


def test_a_long_run_keeps_the_bound_of_a_shorter_one():
    models = arms(2, 0.1)
    assert bounds(models, [1e6], reference=0)[0] == pytest.approx(0.894, rel=0.02)
    assert 0.894 < bounds(models, [1e6])[0] < minimax_regret(models, 300)[-1]


@pytest.mark.parametrize("count", [10, 20])
def test_the_mean_model_gives_a_bandit_its_root_of_the_arms(count):
    (row,) = fl.lower_bound(arms(count, 0.4 * math.sqrt(count / 1e6)), [1e6]).to_pylist()
    assert row["bound"] > 0.18 * math.sqrt(count * 1e6) and row["reference"] is None


def test_the_mean_of_models_with_unequal_contexts_is_a_model_that_pays_nothing():
    models = fl.ModelClass(random_model(seed, contexts=1 + seed, zeros=0.4) for seed in range(3))
    mean = mean_model(models)
    fl.LMDP(
        **{
            name: getattr(mean, name)
            for name in ("prior", "side", "initial", "dynamics", "reward", "horizon")
        }
    )
    assert fl.plan(mean, informed=True).value == 0


def test_too_many_histories_are_refused_before_any_work():
    def no_work():
        raise AssertionError

    with watched(no_work), pytest.raises(fl.TooLargeError, match=r"needs every history.*e\+"):
        fl.lower_bound(fl.bernoulli_family(models=2), 100)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"episodes": []}, "empty"), ({"episodes": 0}, "at least 1"), ({"reference": 2}, "at most 1")],
)
def test_bad_input(options, cause):
    with pytest.raises(fl.InputError, match=cause):
        fl.lower_bound(game(), **{"episodes": 10} | options)


@pytest.mark.parametrize(("search", "most"), [(True, 5), (False, math.inf)])
def test_only_with_search_does_directed_ask_in_the_label_efficient_game(search, most):
    models, options = game(gap=0.025), {"learner": "directed", "episodes": 10**8, "search": search}
    regrets = [
        [fl.learn(models, truth, seed=seed, **options)["regret"][-1].as_py() for seed in range(16)]
        for truth in (0, 1)
    ]
    ratio = np.mean(regrets, axis=1).max() / bounds(models, [10**8])[0]
    assert (1 if search else 100) < ratio < most


def shipped_class(family, folder):
    if family == "files":
        for i, model in enumerate(clinic(0.05)):
            fl.save_model(model, folder / f"{i}.npz")
    instance = {
        "hard": {"contexts": 8, "explore_actions": 1, "epsilon": 0.5},
        "random": {"models": 3, "horizon": 2, "states": 2, "spread": 0.3},
        "bernoulli": {"models": 3, "contexts": 2, "states": 2, "horizon": 2, "spread": 0.3},
        "files": {"files": sorted(map(str, folder.glob("*.npz")))},
        "csv-contexts": {
            "file": str(ROOT / "tests/fixtures/two_doors.csv"),
            "horizon": 2, "contexts": 2, "models": 2, "hide_rewards": False,
        },
    }[family]  # fmt: skip
    grid = load_spec({"episodes": 1, "instance": {"family": family} | instance}, (), False).instance
    return FAMILIES[family].models(family, next(grid.points()))


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_no_learner_that_it_binds_is_below_it_on_its_worst_truth(family, tmp_path):
    models = shipped_class(family, tmp_path)
    bound = {"regret": bounds(models, 100), "blind_regret": bounds(models, 100, informed=False)}
    assert bound["regret"][-1] > 0
    for name, learner in LEARNERS.items():
        # Runs with no list are slow, and know nothing of the family. One family will do for them.
        if learner.has_hindsight or (learner.is_python and family != "random"):
            continue
        runs = [
            [fl.learn(models, truth, learner=name, episodes=100, seed=seed) for seed in range(6)]
            for truth in range(len(models))
        ]
        for metric in ["regret", *["blind_regret"] * learner.traits.blind]:
            regrets = np.array([[run[metric].to_numpy() for run in own] for own in runs])
            highs = regrets.mean(axis=1) + 4 * regrets.std(axis=1, ddof=1) / math.sqrt(6)
            assert (highs.max(axis=0) >= bound[metric]).all(), (name, metric)


def test_episodes_too_rare_for_a_float_do_not_end_the_bound():
    def model(p, horizon):
        """Action 0 pays 1/2 and ends. Action 1 pays about p, and seldom goes on."""
        dynamics = np.zeros((1, 2, 2, 2, 2))
        dynamics[0, 1, :, 0, 1], dynamics[0, 0, 0, :, 1] = 1, 0.5
        goes_on, pays = 0.1 * (1.05 - p), 0.9 * p
        dynamics[0, 0, 1] = [[goes_on, 1 - goes_on - pays], [0, pays]]
        start = {"prior": [1], "side": [[1]], "initial": [[1, 0]]}
        return fl.LMDP(**start, dynamics=dynamics, reward=[0, 1], horizon=horizon)

    short, long = (bounds([model(0.45, one), model(0.6, one)], [1000]) for one in (30, 300))
    assert long == pytest.approx(short, rel=1e-4)
