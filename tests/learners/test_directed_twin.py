"""Whole runs of the directed learner, against its pseudocode written plainly.

The two share random numbers, and the planner, which has a twin of its own.
"""

import math
from collections import Counter

import naive
import numpy as np
import pytest
from helpers import random_model
from scipy import special
from whole_runs import Blind, World, branch

import fastlmdp as fl


class Branch(Blind):
    """With what it earns and shows under each symbol, in each model. The last is the truth."""

    def __init__(self, actions, models):
        super().__init__(actions)
        self.values = np.zeros((len(models), models[0].symbols))
        laws = [naive.trajectories(model, self) for model in models]
        for model, law, values in zip(models, laws, self.values, strict=True):
            rewards = naive.dense(model).mean_reward
            for (symbol, states, moves, _), weights in law.items():
                values[symbol] += weights @ rewards[:, states[:-1], moves].sum(axis=1)
        # (models, symbols, trajectories): in these classes every trajectory is possible.
        chances = [[law[key].sum() for key in sorted(laws[0])] for law in laws[:-1]]
        self.chances = np.reshape(chances, (len(models) - 1, models[0].symbols, -1))

    def price(self, w, optima):
        """Δ, I and the lifetime, each under every symbol."""
        mean = np.tensordot(w, self.chances, 1)
        # x = P / P̄ - 1, from differences, so that it keeps its digits when one weight is near 1.
        x = np.tensordot(w, self.chances[None] - self.chances[:, None], 1) / mean
        divergences = (mean * ((1 + x) * np.log1p(x) - x)).sum(axis=2)
        information = w @ divergences
        fading = (w / np.maximum(-np.log(np.maximum(w, 1e-300)), 1)) @ divergences**2
        lifetime = np.divide(information, fading, np.full(len(fading), np.inf), where=fading > 0)
        return np.array([w @ (optima - self.values[:-1]), information, lifetime])


def best_share(now, change, lifetime, nats, longest):
    """The least Δ² / I and its share, among the shares whose episodes fit the lifetime."""
    (regret, information), (cost, gain) = now, change
    most = 1.0
    if lifetime < math.inf and lifetime * gain < nats:
        most = min(max(lifetime * information / (nats - lifetime * gain), lifetime / longest), 1)
    shares = [0.0, most, regret / cost - 2 * information / gain]  # the last is stationary
    return min(
        ((regret + s * cost) ** 2 / (information + s * gain), s) for s in shares if 0 <= s <= most
    )


def best_actions(models, symbol, on_values, on_divergences):
    """The branch with the highest weighted values and divergences from the first model."""
    dense = [naive.dense(model) for model in models]

    def best(weights, states, seen):
        if len(states) > dense[0].horizon:
            chances = weights.sum(axis=1)
            return on_divergences @ special.kl_div(chances[0], chances), {}
        options = []
        for a in range(models[0].actions):
            score = on_values @ (weights * [m.mean_reward[:, states[-1], a] for m in dense]).sum(1)
            actions = {(states, seen): a}
            for o, s in dense[0].outcomes:
                after = weights * [m.dynamics[:, states[-1], a, o, s] for m in dense]
                more, later = best(after, (*states, s), (*seen, o))
                score, actions = score + more, actions | later
            options.append((score, actions))
        return max(options, key=lambda option: option[0])

    starts = np.array([(m.prior * m.side[symbol])[:, None] * m.initial for m in dense])
    return {
        history: action
        for state in range(models[0].states)
        for history, action in best(starts[..., state], (state,), ())[1].items()
    }


def searched(members, w, leader, drawn, price, as_branch):
    """The search of line 6. `price` is the λ that the plans suggest."""
    others, counts = np.unique(drawn, return_counts=True)
    own, rest, found = [leader, *others], np.delete(w, leader).sum(), []
    models, shares = [members[k] for k in own], np.append(0, counts / len(drawn))
    weights = np.append(w[leader], rest * shares[1:])

    def solve(on_values, on_divergences):
        value = information = 0
        for symbol in range(models[0].symbols):
            found.append(one := as_branch(best_actions(models, symbol, on_values, on_divergences)))
            chances = one.chances[own, symbol]
            value += weights @ one.values[own, symbol]
            information += shares @ special.kl_div(chances[0], chances).sum(axis=1)
        return value, information

    (best, free), bargain = solve(weights, 0 * shares), 0.0
    found.clear()
    for factor in (0.5, 2.0) if price else ():
        solve(factor * price / rest * weights, shares)
    for _ in range(3):
        value, information = solve(bargain * weights, shares)
        if not (value < best and information > free):
            break
        bargain = (information - free) / (best - value)
    return found


def directed(world, members, seed, nats=0.1, probe=True, batch=0.0, delta=0.05, search=None):
    """Gives how often each part of the method came into play. Here every search is cheap."""
    truth, symbols, branches, used = world.truth, range(world.truth.symbols), {}, Counter()

    def cut(policy, symbol):
        return as_branch(branch(truth, policy, symbol))

    def as_branch(actions):
        if (key := frozenset(actions.items())) not in branches:
            branches[key] = Branch(actions, [*members, truth])
        return branches[key]

    policies = [fl.plan(one, informed=True).policy for one in members]
    plans = [[cut(policy, i) for i in symbols] for policy in policies]
    blind = [cut(fl.plan(one, informed=False).policy, 0) for one in members]
    optima = np.array([[plan[i].values[k, i] for i in symbols] for k, plan in enumerate(plans)])
    order = np.random.default_rng([0, seed, 0]).permutation(len(members))
    beta = math.log(world.episodes * len(members) / delta)
    patience, waited, low = (25 + 5 * math.log(len(members)) ** 2) / min(nats, 0.1), 0, math.inf

    def likeliest():
        return max(order, key=lambda k: scores[k])

    def known():
        inside = [one for one, s in zip(members, scores, strict=True) if s >= scores.max() - beta]
        return {
            "confidence_size": len(inside),
            "truth_in_set": any(one is truth for one in inside),
            "policy_gap": world.gap(policies[likeliest()]),
        }

    scores = np.zeros(len(members))  # line 1
    while (n := world.played) < world.episodes:  # line 2
        leader, odds = likeliest(), np.exp(scores - scores.max())  # line 3
        odds[leader] = 0
        odds *= (odds > 1e-24 * odds.sum()) & (odds.sum() > 1e-30)  # too little to be played
        w, others = odds / (1 + odds.sum()), np.flatnonzero(odds)
        rest, w[leader] = w.sum(), 1 / (1 + odds.sum())
        mixtures = [[(w[k], plans[k][i]) for k in np.flatnonzero(w)] for i in symbols]  # line 4
        world.generator.random(7)  # they choose among blocks of models, and here there is one
        drawn = world.generator.choice(others, 7, p=w[others] / rest) if rest else []  # line 5
        candidates = [(w[leader], leader), *((rest / 7, k) for k in drawn)]
        probes = dict.fromkeys(b for _, k in candidates for b in [*plans[k], blind[k]])  # line 6
        prices = {one: one.price(w, optima) for one in probes}  # line 7
        base = [sum(part * prices[plans[k][i]][:2, i] for part, k in candidates) for i in symbols]
        now, wanted = sum(base), nats * rest * (20 if rest < 1e-3 else 1)
        if probe and search is not False and rest:
            price = 2 * now[1] / now[0] if now[0] > 0 else 0
            probes |= dict.fromkeys(searched(members, w, leader, drawn, price, as_branch))
            prices = {one: one.price(w, optima) for one in probes}
        longest, offers = (batch or 10) * n, []
        for i in symbols if probe and now[0] > 0 else []:  # line 8
            own = [(one, prices[one][:2, i] - base[i], prices[one][2, i]) for one in probes]
            found = [(*best_share(now, *one[1:], wanted, longest), i, *one) for one in own]
            offers.append(min(found, key=lambda offer: offer[0]))
        for _, share, i, one, change, lifetime in sorted(offers, key=lambda offer: offer[0]):
            if share and (share := best_share(now, change, lifetime, wanted, longest)[1]):
                kept = [((1 - share) * weight, plan) for weight, plan in mixtures[i] if share < 1]
                mixtures[i], now = [*kept, (share, one)], now + share * change
                used["probe"] += 1
        needed = wanted / now[1] if rest else math.inf  # line 9
        if rest / w[leader] <= low / 2 and waited <= patience:
            waited, low = 0, rest / w[leader]
        waited += needed < longest
        if waited > patience:
            needed = max(needed, n / 10)
        used.update(stall=int(waited > patience), sure=int(0 < rest < 1e-3))
        value = sum(weight * one.values[-1, i] for i in symbols for weight, one in mixtures[i])
        count = world.charge(value, 1 + min(needed, longest), estimate=leader)
        world.report(known, world.played - 1)
        episodes = world.draw(mixtures, count)
        scores += [naive.log_likelihood(one, episodes) for one in members]
        world.report(known, world.played)
    return set(+used)


def near(count, spread, **sizes):
    """Models with the same rewards, whose laws lie within `spread` of one model's."""
    centre, *far = (random_model(seed, **sizes) for seed in range(count + 1))
    names = ("prior", "side", "initial", "dynamics")
    return [
        fl.LMDP(
            **{n: (1 - spread) * getattr(centre, n) + spread * getattr(one, n) for n in names},
            reward=centre.reward,
            horizon=centre.horizon,
        )
        for one in far
    ]


def coins(*chances):
    outcomes = np.stack([np.subtract(1, chances), chances], axis=-1).reshape(1, 1, -1, 2, 1)
    return fl.LMDP(
        prior=[1], side=[[1]], initial=[[1]], dynamics=outcomes, reward=[0, 1], horizon=1
    )


def check(members, truth, episodes, seed, **settings):
    world = World(truth, episodes, seed)
    with np.errstate(divide="ignore", invalid="ignore"):
        used = directed(world, members, seed, **settings)
    world.assert_equals(
        fl.learn(members, truth, learner="directed", episodes=episodes, seed=seed, **settings)
    )
    return used


@pytest.mark.parametrize(
    ("seed", "settings"),
    [
        (0, {}),
        (1, {"probe": False}),
        (0, {"search": False}),
        (1, {"nats": 0.5, "batch": 0.3, "delta": 0.9}),
    ],
    ids=str,
)
def test_directed_equals_its_twin(seed, settings):
    members = near(5, 0.5, horizon=2, symbols=2, actions=3)
    used = check(members, members[seed], 10**6, seed, **settings)
    assert used == ({"sure", "probe"} if settings.get("probe", True) else {"sure"})


def test_directed_equals_its_twin_where_a_probe_pays_for_information():
    """The third arm is the worst in every model, and tells them apart."""
    members = [coins(0.6, 0.55, 0.4), coins(0.58, 0.62, 0.02)]
    assert "probe" in check(members, members[0], 10**6, seed=0)


def test_directed_equals_its_twin_where_the_evidence_swings():
    """Each model's best arm speaks for the other model."""
    assert "stall" in check([coins(0.8, 0.31), coins(0.23, 0.7)], coins(0.2, 0.15), 10**6, seed=0)
