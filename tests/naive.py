"""The slow, obvious twin of each kernel. Everything here works on dense arrays."""

import functools
import itertools
import math
from types import SimpleNamespace

import numpy as np


@functools.lru_cache(maxsize=64)
def dense(model):
    arrays = {name: getattr(model, name) for name in ("prior", "side", "initial", "dynamics")}
    reward = model.reward
    mean = reward if reward.ndim == 3 else np.einsum("msaot,o->msa", arrays["dynamics"], reward)
    outcomes = list(np.ndindex(arrays["dynamics"].shape[3:]))
    return SimpleNamespace(**arrays, mean_reward=mean, horizon=model.horizon, outcomes=outcomes)


@functools.lru_cache(maxsize=64)
def best_value(model, informed, discount=1.0):
    m = dense(model)

    def value(weights, state, t):
        if t == m.horizon or not weights.any():
            return 0.0
        return max(
            weights @ m.mean_reward[:, state, a]
            + discount
            * sum(value(weights * m.dynamics[:, state, a, o, s], s, t + 1) for o, s in m.outcomes)
            for a in range(model.actions)
        )

    return sum(
        value(m.prior * hint * m.initial[:, state], state, 0)
        for hint in (m.side if informed else [1.0])
        for state in range(model.states)
    )


def action_chances(policy, actions, symbol, states, observations):
    if hasattr(policy, "action"):
        return np.eye(actions)[policy.action(symbol, states, observations)]
    entry = np.asarray(policy)[len(observations), states[-1]]
    return entry if entry.ndim else np.eye(actions)[entry]


def trajectories(model, policy):
    """{(symbol, states, actions, observations): its probability jointly with each context}."""
    m, found = dense(model), {}

    def grow(weights, symbol, states, actions, observations):
        if not weights.any():
            return
        if len(actions) == m.horizon:
            found[symbol, states, actions, observations] = weights
            return
        chances = action_chances(policy, model.actions, symbol, states, observations)
        for a, (o, s) in itertools.product(np.flatnonzero(chances).tolist(), m.outcomes):
            step = chances[a] * m.dynamics[:, states[-1], a, o, s]
            grow(weights * step, symbol, (*states, s), (*actions, a), (*observations, o))

    for symbol, state in np.ndindex(model.symbols, model.states):
        grow(m.prior * m.side[symbol] * m.initial[:, state], symbol, (state,), (), ())
    return found


def law(model, policy):
    return {key: weights.sum() for key, weights in trajectories(model, policy).items()}


def policy_value(model, policy, discount=1.0):
    m = dense(model)
    return sum(
        discount**t * weights @ m.mean_reward[:, states[t], actions[t]]
        for (_, states, actions, _), weights in trajectories(model, policy).items()
        for t in range(m.horizon)
    )


def rows(episodes):
    columns = (episodes.states, episodes.actions, episodes.observations)
    keys = zip(episodes.side.tolist(), *(map(tuple, c.tolist()) for c in columns), strict=True)
    return list(zip(keys, episodes.counts.tolist(), strict=True))


@functools.lru_cache(maxsize=1 << 14)  # a twin meets the same episodes in every round
def log_weights(model, key, informed=True):
    """(H + 1, M): log P(the episode so far, context)."""
    m = dense(model)
    symbol, states, actions, observations = key
    steps = zip(states[:-1], actions, observations, states[1:], strict=True)
    with np.errstate(divide="ignore"):
        first = np.log([m.prior, m.initial[:, states[0]], m.side[symbol] ** informed]).sum(axis=0)
        return np.cumsum([first, *(np.log(m.dynamics[:, *step]) for step in steps)], axis=0)


def normalised(logs):
    whole = np.logaddexp.reduce(logs)
    return np.exp(logs - whole) if whole > -math.inf else np.zeros(len(logs))


def beliefs(model, episodes, informed):
    return np.array(
        [list(map(normalised, log_weights(model, key, informed))) for key, _ in rows(episodes)]
    )


def log_likelihood(model, episodes):
    return sum(
        n * np.logaddexp.reduce(log_weights(model, key)[-1]) for key, n in rows(episodes) if n
    )


def bonus_plan(model, played, ridge):
    """Algorithm 2's line 5 as printed: in |I| dimensions, with every Λ inverted afresh.

    `played` lists (episode, count). Gives the value, the expected sum of squared bonuses, and
    {(states, observations): action}.
    """
    m, policy = dense(model), {}
    shape = (m.horizon, model.states, model.actions)
    grams = {place: ridge * np.eye(model.symbols) for place in np.ndindex(shape)}
    for key, count in played:
        for t, logs in enumerate(log_weights(model, key, informed=False)[:-1]):
            feature = m.side @ normalised(logs)
            grams[t, key[1][t], key[2][t]] += count * np.outer(feature, feature)
    inverses = {place: np.linalg.inv(gram) for place, gram in grams.items()}

    def best(weights, states, observations):
        t, state = len(observations), states[-1]
        if t == m.horizon or not weights.any():
            return np.zeros(2), {}
        feature, options = m.side @ weights / weights.sum(), []
        for a in range(model.actions):
            sums = weights.sum() * (feature @ inverses[t, state, a] @ feature) ** np.array([0.5, 1])
            actions = {(states, observations): a}
            for o, s in m.outcomes:
                after = weights * m.dynamics[:, state, a, o, s]
                later = best(after, (*states, s), (*observations, o))
                sums, actions = sums + later[0], actions | later[1]
            options.append((sums, actions))
        most = max(sums[0] for sums, _ in options)
        return next(option for option in options if option[0][0] >= most * (1 - 1e-11))

    whole = np.zeros(2)
    for state in range(model.states):
        sums, actions = best(m.prior * m.initial[:, state], (state,), ())
        whole, policy = whole + sums, policy | actions
    return *whole, policy


def bonus_value(model, episodes, ridge):
    return bonus_plan(model, rows(episodes), ridge)[0]


def divergences(model, other, policy):
    p, q = law(model, policy), law(other, policy)
    kl = sum(p[key] * math.log(p[key] / q[key]) if key in q else math.inf for key in p)
    return kl, sum(abs(p.get(key, 0) - q.get(key, 0)) for key in {*p, *q}) / 2


def largest_total_variation(model, other):
    m, n = dense(model), dense(other)

    def distance(p, q, state, t):
        if t == m.horizon:
            return abs(p.sum() - q.sum())
        return max(
            sum(
                distance(
                    p * m.dynamics[:, state, a, o, s], q * n.dynamics[:, state, a, o, s], s, t + 1
                )
                for o, s in m.outcomes
            )
            for a in range(model.actions)
        )

    return (
        sum(
            distance(
                m.prior * m.side[i] * m.initial[:, s], n.prior * n.side[i] * n.initial[:, s], s, 0
            )
            for i, s in np.ndindex(model.symbols, model.states)
        )
        / 2
    )


def revealing_alpha(side):
    """The least ratio is at a vertex: where M - 2 of side · x and x itself vanish, with Σx = 0."""
    contexts = side.shape[1]
    ratios = []
    for chosen in itertools.combinations([*side, *np.eye(contexts)], contexts - 2):
        x = np.linalg.svd(np.array([np.ones(contexts), *chosen]))[2][-1]
        ratios.append(np.abs(side @ x).sum() / np.abs(x).sum())
    return min(ratios)


def em_step(model, episodes):
    """The objective of `model`, and the next model's arrays, with a pseudo-count of 1."""
    m = dense(model)
    starts, side, steps = (np.ones(one.shape) for one in (m.initial, m.side, m.dynamics))
    for key, count in rows(episodes):
        symbol, states, actions, observations = key
        share = count * normalised(log_weights(model, key)[-1])
        starts[:, states[0]] += share
        side[symbol] += share
        for step in zip(states[:-1], actions, observations, states[1:], strict=True):
            steps[:, *step] += share
    chances = (m.prior[:, None] * m.initial, m.side, m.dynamics)
    return log_likelihood(model, episodes) + sum(np.log(one).sum() for one in chances), {
        "prior": starts.sum(axis=1) / starts.sum(),
        "initial": starts / starts.sum(axis=1, keepdims=True),
        "side": side / side.sum(axis=0),
        "dynamics": steps / steps.sum(axis=(3, 4), keepdims=True),
    }
