"""The directed learner's prices, shares and mixtures against plain sums, and its whole runs."""

import math
from collections import Counter

import naive
import numpy as np
import pytest
from golden import golden_plugins
from helpers import SURPRISE, arrays, model_lists, p_value, random_model, tally
from hypothesis import given, settings
from scipy import stats

import fastlmdp as fl
from fastlmdp.evidence.posterior import Posterior
from fastlmdp.information.groups import Grouper
from fastlmdp.information.prices import Pricer
from fastlmdp.information.shares import RoundLimit, Tradeoffs, choose_shares
from fastlmdp.kernels.random import stream
from fastlmdp.learners import directed
from fastlmdp.learners.directed import base_policy, priced, probes_of, with_probes
from fastlmdp.model.drawing import draw_counts
from fastlmdp.model.graphs import PolicyGraph
from fastlmdp.model.policy import GraphPolicy
from fastlmdp.planning import mixtures
from fastlmdp.planning.branches import class_branches
from fastlmdp.planning.evaluation import evaluate_policy, new_frontier
from fastlmdp.planning.mixtures import Mixer


class BySymbol:
    """Under symbol ι it plays what choices[ι][0] plays under the symbol choices[ι][1]."""

    def __init__(self, choices):
        self.choices = choices

    def action(self, symbol, states, observations):
        policy, shown = self.choices[symbol]
        return policy.action(shown, states, observations)


def posterior_with(weights):
    leader = int(np.argmax(weights))
    others = np.where(np.arange(len(weights)) == leader, 0.0, weights)
    return Posterior(leader, weights[leader], others, others.sum())


def price_of(models, weights, policy):
    """Δ and I, by their definitions."""
    laws = [naive.law(model, policy) for model in models]
    mean = Counter()
    for weight, law in zip(weights, laws, strict=True):
        mean.update({key: weight * chance for key, chance in law.items()})
    regrets = [
        naive.best_value(model, True) - naive.policy_value(model, policy) for model in models
    ]
    divergences = [sum(p * math.log(p / mean[key]) for key, p in law.items()) for law in laws]
    return np.array([weights @ regrets, weights @ divergences])


def setting(members, weights=None):
    models = fl.ModelClass(members)
    if weights is None:
        weights = np.random.default_rng(0).dirichlet(np.ones(len(models)))
    branches = class_branches(models)
    return models, weights, posterior_with(weights), branches, Pricer(models, branches.automaton)


def priced_offer(pricer, branches, posterior, drawn, probe):
    candidates = np.append(posterior.leader, drawn)
    probes = probes_of(branches, candidates if probe else candidates[:0])
    return probes, priced(pricer, branches, posterior, candidates, probes)


def check_prices(members):
    _, weights, posterior, branches, pricer = setting(members)
    drawn, symbols = np.flatnonzero(posterior.weights)[[0, -1]], range(members[0].symbols)
    roots, offer = priced_offer(pricer, branches, posterior, drawn, probe=True)
    candidates, parts = [posterior.leader, *drawn], [posterior.lead, *[posterior.rest / 2] * 2]
    plans = [fl.plan(members[i], informed=True).policy for i in candidates]

    def base_with(changes):
        policies = (BySymbol({i: (plan, i) for i in symbols} | changes) for plan in plans)
        return parts @ np.array([price_of(members, weights, policy) for policy in policies])

    base, expected = base_with({}), {}
    assert [offer.regret, offer.information] == pytest.approx(base, abs=1e-11)
    for i, plan in zip(candidates, plans, strict=True):
        expected[branches.blind[i]] = fl.plan(members[i], informed=False).policy, 0
        expected |= {root: (plan, shown) for shown, root in enumerate(branches.of([i])[0])}
    assert set(roots) == set(expected)
    for place, root in enumerate(roots):
        symbol = place % len(symbols)
        changes = [offer.costs[place, symbol], offer.gains[place, symbol]]
        assert changes == pytest.approx(base_with({symbol: expected[root]}) - base, abs=1e-11)


@settings(max_examples=15)
@given(model_lists(count=3, horizon=2))
def test_prices_equal_plain_sums_with_zeros_and_differing_side_channels(members):
    check_prices(members)


def test_prices_equal_plain_sums_where_models_form_groups():
    check_prices(golden_plugins.maze(models=8))


def test_grouping_gives_way_where_every_model_differs():
    members = [random_model(seed, horizon=2) for seed in range(1500)]
    weights = np.zeros(1500)
    weights[:3] = 0.5, 0.3, 0.2
    _, _, posterior, branches, pricer = setting(members, weights + 1e-30)
    offer = priced_offer(pricer, branches, posterior, np.zeros(1, np.int32), probe=False)[1]
    expected = price_of(members[:3], weights[:3], fl.plan(members[0], informed=True).policy)
    assert [offer.regret, offer.information] == pytest.approx(expected)


@pytest.mark.parametrize("is_narrow", [False, True])
@pytest.mark.parametrize("shape", [(8, 2, 3), (16, 2, 6)])
def test_groups_equal_a_plain_count(shape, is_narrow):
    models, rng = fl.hard_family(*shape), np.random.default_rng(0)
    posterior = posterior_with(rng.random(len(models)) * (rng.random(len(models)) < 0.7))
    if is_narrow:
        posterior = posterior._replace(few=np.flatnonzero(posterior.weights))
    grouper, variants = Grouper(models, class_branches(models).automaton), models.tables.variants
    for count in (0, 2, len(variants)):  # all columns have more keys than there is room for
        columns, wanted = rng.permutation(len(variants))[:count], Counter()
        for own, weight in zip(variants[columns].T, posterior.weights, strict=True):
            wanted[own.tobytes()] += weight
        members, weights = grouper._by_columns(columns, posterior)
        assert (members[0], weights[0], len(members)) == (*posterior[:2], 1 + len(+wanted))
        keys = [variants[columns, model].tobytes() for model in members[1:]]
        assert dict(zip(keys, weights[1:], strict=True)) == pytest.approx(+wanted)


def test_candidates_are_drawn_by_weight():
    weights = np.zeros(3000)
    weights[[0, 5, 1023, 1024, 2999]] = 0.5, 0.05, 0.1, 0.15, 0.2
    drawn = posterior_with(weights).draw_others(5000, np.random.default_rng(0))
    assert p_value(Counter(drawn.tolist()), {5: 0.1, 1023: 0.2, 1024: 0.3, 2999: 0.4}) > SURPRISE


def test_the_bases_price_is_right_on_average():
    members = [random_model(seed, zeros=0.2, horizon=2) for seed in range(5)]
    _, weights, posterior, branches, pricer = setting(members)
    plans, rng = [fl.plan(one, informed=True).policy for one in members], np.random.default_rng(1)
    expected = weights @ [price_of(members, weights, plan) for plan in plans]
    drawn = (posterior.draw_others(7, rng) for _ in range(400))
    found = np.array(
        [priced_offer(pricer, branches, posterior, one, False)[1][:2] for one in drawn]
    )
    assert (np.abs(found.mean(axis=0) - expected) < 4 * stats.sem(found)).all()


def test_prices_keep_their_digits_when_the_rest_is_tiny():
    """To first order in the other's weight, Δ is its loss and I its divergence from the leader."""
    members = list(fl.random_family(models=2))
    _, _, posterior, branches, pricer = setting(members, np.array([1.0, 1e-25]))
    offer = priced_offer(pricer, branches, posterior, np.zeros(1, np.int32), probe=False)[1]
    plan = fl.plan(members[0], informed=True).policy
    loss = naive.best_value(members[1], True) - naive.policy_value(members[1], plan)
    expected = [loss, naive.divergences(members[1], members[0], plan)[0]]
    assert [offer.regret * 1e25, offer.information * 1e25] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_shares_equal_a_search_over_a_grid(seed):
    rng, grid = np.random.default_rng(seed), np.linspace(0, 1, 200_001)
    costs, gains = rng.uniform(-0.02, 3, (3, 4)), rng.uniform(-0.002, 0.3, (3, 4))
    offer = Tradeoffs(0.2, 0.01, costs, gains, lifetimes=rng.choice([0.05, 0.2, np.inf], (3, 4)))
    pace, now = RoundLimit(0.1, longest=rng.choice([1.0, 1e6])), np.array([0.2, 0.01])

    def best(probe, symbol):
        regret, information = (
            now[0] + grid * costs[probe, symbol],
            now[1] + grid * gains[probe, symbol],
        )
        episodes = grid * np.minimum(pace.nats / information, pace.longest)
        ratios = np.where(
            episodes <= offer.lifetimes[probe, symbol], regret**2 / information, np.inf
        )
        return ratios.min(), grid[ratios.argmin()], probe, symbol

    probes, shares, information = choose_shares(offer, pace)
    for *_, probe, symbol in sorted(min(best(p, i) for p in range(3)) for i in range(4)):
        share = best(probe, symbol)[1]
        assert shares[symbol] == pytest.approx(share, abs=1e-4)
        assert share == 0 or probes[symbol] == probe
        now += share * np.array([costs[probe, symbol], gains[probe, symbol]])
    assert information == pytest.approx(now[1], abs=1e-4)


@pytest.mark.parametrize("count", [40, 10**10])
@pytest.mark.parametrize("name", ["zeros", "hard"])
@pytest.mark.parametrize("way", ["written", "reweighed", "too long to trace", "from a list"])
def test_a_mixture_has_the_law_and_the_value_of_its_parts(way, name, count, monkeypatch):
    monkeypatch.setattr(mixtures, "_MANY_POLICIES", 1000 if way == "written" else 1)
    if way == "too long to trace":
        monkeypatch.setattr(mixtures, "forks_of", lambda *_: None)
    members = [random_model(seed, zeros=0.3, actions=3) for seed in range(6)]
    members = members if name == "zeros" else list(fl.hard_family(8, 2, 3, 0.5))
    models, earlier, posterior, branches, _ = setting(members)
    mixer = Mixer(models.layout, branches.automaton, branches.tables, room=4)
    base_policy(mixer, branches, posterior)
    weights = earlier[::-1] * (np.arange(len(members)) % 5 > 1)
    posterior = posterior_with(weights := weights / weights.sum())
    if way == "from a list":
        posterior = posterior._replace(few=np.flatnonzero(posterior.weights))
    truth, rng = models.aligned(1), stream(np.random.SeedSequence(0))
    probes, shares = np.resize(branches.blind, truth.symbols), np.resize([0.3, 1, 0], truth.symbols)
    shares[-1] = 0.4 * (name == "hard")
    base = base_policy(mixer, branches, posterior)
    policy = with_probes(mixer, base, probes, range(len(probes)), shares)
    law = Counter()
    for weight, member in zip(weights, members, strict=True):
        for key, chance in naive.law(truth, fl.plan(member, informed=True).policy).items():
            law[key] += (1 - shares[key[0]]) * weight * chance
    for root in set(probes):
        blind = GraphPolicy(models.layout, PolicyGraph(branches.automaton, root))
        for key, chance in naive.law(truth, blind).items():
            law[key] += shares[key[0]] * (probes[key[0]] == root) * chance
    seen = Counter()
    for _ in range(1000 if count < 100 else 1):
        seen += tally(draw_counts(truth, policy, count, rng))
    assert p_value(seen, +law) > SURPRISE
    frontier = new_frontier(policy.automaton, truth.vectors.shape[1])
    value = sum(chance * truth.reward[list(key[3])].sum() for key, chance in law.items())
    assert evaluate_policy(
        truth.layout, truth.vectors, *policy, frontier, 1.0, None
    ) == pytest.approx(value)


def regrets(models, truth, seeds, learner="directed", **more):
    runs = (fl.learn(models, truth, learner=learner, seed=seed, **more) for seed in range(seeds))
    return np.array([run["regret"] for run in runs])


def test_without_probes_it_is_posterior_sampling():
    models = fl.random_family(models=6, states=2, horizon=2)
    ours = regrets(models, None, 200, episodes=30, probe=False)[:, -1]
    plain = regrets(models, None, 200, "posterior-informed", episodes=30)[:, -1]
    assert abs((ours - plain).mean()) < 3 * stats.sem(ours - plain) < plain.mean() / 2


def needing_a_costly_look(good):
    """Under symbol 0 arm `good` is best, and only the worst arm shows that. Under symbol 1 that
    arm is best, and shows nothing."""
    seen = np.eye(2)[[[0, 0, good], [0, 0, 0]]]
    return fl.LMDP(
        prior=[0.5, 0.5], side=np.eye(2), initial=[[1], [1]], horizon=1,
        dynamics=seen.reshape(2, 1, 3, 2, 1), reward=[[[1 - good, good, -1]], [[0, 0, 1]]],
    )  # fmt: skip


def test_it_pays_under_one_symbol_for_information_that_no_plan_would_gather():
    models = [needing_a_costly_look(good) for good in (0, 1)]
    assert regrets(models, 1, 5, episodes=10**6, probe=False)[:, -1] == pytest.approx(10**6 / 4)
    assert regrets(models, 1, 5, episodes=10**6)[:, -1].max() < 100


def test_a_probe_of_one_model_does_not_take_over_the_search_of_all():
    models = fl.hard_family(16, 2, 4, epsilon=0.01, alpha=0.0)
    with_probes, without = (
        regrets(models, None, 8, episodes=10**14, probe=probe)[:, -1] for probe in (True, False)
    )
    assert with_probes.mean() < 3 * without.mean()


def test_on_the_reference_model_regret_all_but_stops():
    curve = regrets(fl.hard_family(16, 2, 4, 0.1, 0.9), 0, 4, episodes=10**14).mean(axis=0)
    assert curve[-1] < 10 * curve[28]  # at 1e7 episodes


@pytest.mark.parametrize("copies", [1, 3])
def test_one_model_and_identical_models_cost_nothing(copies):
    assert not regrets([random_model(0)] * copies, 0, 1, episodes=10**14).any()


def test_a_truth_outside_the_class_ends_in_a_result_or_a_clear_error():
    models, parts = fl.random_family(models=5), arrays(np.random.default_rng(0))
    assert np.isfinite(regrets(models[:4], models[4], 1, episodes=10**12)).all()
    never_one = fl.LMDP(**parts | {"initial": [[1, 0]] * 3})
    with pytest.raises(fl.InputError, match="every model in the class is impossible"):
        regrets([never_one] * 2, fl.LMDP(**parts), 1, episodes=1000)


def test_too_many_trajectories_are_refused():
    models = fl.random_family(contexts=1, symbols=1, models=2, horizon=40)
    with pytest.raises(fl.TooLargeError, match="Reduce the horizon"):
        fl.learn(models, learner="directed", episodes=10)


def coins(*chances):
    """Two arms, which pay with these chances."""
    outcomes = np.stack([np.subtract(1, chances), chances], axis=-1).reshape(1, 1, 2, 2, 1)
    return fl.LMDP(
        prior=[1], side=[[1]], initial=[[1]], dynamics=outcomes, reward=[0, 1], horizon=1
    )


@pytest.mark.parametrize("truth", [coins(0.5, 0.5), coins(0.2, 0.2)], ids=["between", "swinging"])
def test_rounds_are_bounded_where_no_model_explains_the_episodes(truth, monkeypatch):
    """Under the second truth, each model's best arm speaks for the other model."""
    rounds, choose = [], directed.choose_shares

    def counting(*arguments):
        rounds.append(1)
        assert len(rounds) < 2000
        return choose(*arguments)

    monkeypatch.setattr(directed, "choose_shares", counting)
    assert not regrets([coins(0.8, 0.2), coins(0.2, 0.8)], truth, 1, episodes=10**14).any()
