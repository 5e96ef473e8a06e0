"""The exact value of a policy, in time linear in its number of nodes.

Histories that reach one node act alike from there on, so their weights over contexts add up.
A *cell* is one draw, such as the outcome of an (s, a). Its results are *factors*, numbered from
layout.first[cell]. Factor f has chance vectors[f, m] in context m, and next state layout.target[f].
Node n's *record*, at tape[first[n]], is a cell and then the next node for each factor. A record
that begins with -1 - k draws an action from mix[k] instead, and lists a node for each action.
Row CERTAIN of `vectors` is ones. `dot` and `scale` take each array with one of its rows.
"""

from typing import Any, NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, apart, for_python, kernel
from ..kernels.simd import LANES, dot, fma, load, scale, splat, store
from ..kernels.tables import (
    CERTAIN,
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    SYMBOL_CELL,
    Automaton,
    Layout,
    reward_row,
    step_cell,
)
from ..model.graphs import PolicyGraph
from ..model.lmdp import LMDP, require_model, with_tables
from ..model.policy import GraphPolicy, MarkovPolicy, Policy, PolicyLike, as_policy
from ..support.errors import InputError
from ..support.parameters import Probability, typed, whole_number
from .unplanned import note_unplanned_episodes


class Frontier(NamedTuple):
    """Two levels of nodes: the one being read fills one half, the next the other."""

    place: Ints  # (nodes,): a node's row in the next level, or -1; all are -1 between calls
    nodes: Ints  # (2 · nodes,): the node of each row
    weights: Floats  # each row's chance of being reached, jointly with each context


def new_frontier(policy: Automaton, width: int) -> Frontier:
    nodes = len(policy.first)
    return Frontier(
        np.full(nodes, -1, np.int32), np.empty(2 * nodes, np.int32), np.empty((2 * nodes, width))
    )


@apart
def policy_value(
    layout: Layout, vectors: Floats, policy: Automaton, root: int, frontier: Frontier,
    discount: float, visits: Floats | None,
) -> float:  # fmt: skip
    """The value of the policy at `root`. Adds each (t, s * A + a)'s chance to any `visits`."""
    place, nodes, weights = frontier.place, frontier.nodes, frontier.weights
    width, half = vectors.shape[1], len(place)
    nodes[0] = root
    scale(weights, 0, vectors, PRIOR, 1.0)
    value, worth, low, high = 0.0, 1.0, 0, 1
    levels = layout.horizon + (2 if policy.tape[policy.first[root]] == SYMBOL_CELL else 1)
    for level in range(levels):  # the symbol if it is seen, the start, then the H steps
        end = half - low  # `low` is 0 or `half`, so this is the start of the other half
        for row in range(low, high):
            own = policy.first[nodes[row]]
            mix_row = -1 - policy.tape[own]
            for action in range(layout.actions if mix_row >= 0 else 1):
                chance, record = 1.0, own
                if mix_row >= 0:
                    chance = policy.mix[mix_row, action]
                    if chance == 0.0:
                        continue
                    record = policy.first[policy.tape[own + 1 + action]]
                cell = policy.tape[record]
                if cell >= FIRST_STEP_CELL:
                    value += worth * chance * dot(weights, row, vectors, reward_row(layout, cell))
                    if visits is not None:
                        step, mass = (
                            level - levels + layout.horizon,
                            dot(weights, row, vectors, CERTAIN),
                        )
                        visits[step, cell - FIRST_STEP_CELL] += chance * mass
                if level == levels - 1:
                    continue
                for factor in range(layout.first[cell], layout.first[cell + 1]):
                    if dot(weights, row, vectors, factor) == 0.0:
                        continue
                    child = policy.tape[record + 1 + factor - layout.first[cell]]
                    if place[child] < 0:
                        place[child], nodes[end] = end, child
                        weights[end] = 0.0
                        end += 1
                    offset = place[child] * width
                    for m in range(0, width, LANES):
                        flow = load(weights, row * width + m) * load(vectors, factor * width + m)
                        store(
                            weights, offset + m, fma(flow, splat(chance), load(weights, offset + m))
                        )
        low, high = half - low, end
        if level >= levels - layout.horizon:
            worth *= discount
        for row in range(low, high):
            place[nodes[row]] = -1
    return value


evaluate_policy = for_python(policy_value)


def evaluate(
    model: LMDP, policy: PolicyLike, *, discount: float = 1.0, symbol: int | None = None
) -> float:
    """The exact expected return of a policy.

    Parameters
    ----------
    model : LMDP
    policy
        A plan's `.policy`, an (H, S) or (H, S, A) array, a function, or any other kind. It may come
        from another model of the same sizes.
    discount : float
        Of the reward at each later step.
    symbol : int, optional
        Condition on the episode beginning with this symbol.

    Returns
    -------
    float

    Examples
    --------
    >>> import fastlmdp as fl
    >>> models = fl.hard_family(8, epsilon=0.1)
    >>> round(fl.evaluate(models[0], fl.plan(models[3], informed=True).policy), 5)
    0.53125
    """
    require_model(model)
    policy, model = as_policy(policy), model if symbol is None else given_symbol(model, symbol)
    value = exact_value(model, policy, typed("discount", discount, Probability))
    if isinstance(policy, GraphPolicy):
        note_unplanned_episodes(model, policy)
    return value


def given_symbol(model: LMDP, symbol: int) -> LMDP:
    """The model whose episodes are those of `model` that begin with this symbol."""
    factor = FIRST_SYMBOL + whole_number("symbol", symbol, 0, model.symbols - 1)
    vectors = model.vectors.copy()
    joint = vectors[PRIOR] * vectors[factor]
    if not joint.any():
        raise InputError(f"symbol {symbol} has probability 0 in the model")
    vectors[FIRST_SYMBOL : FIRST_SYMBOL + model.symbols] = 0.0
    vectors[PRIOR], vectors[factor, : model.contexts] = joint / joint.sum(), 1.0
    return with_tables(model, model.layout, vectors)


def exact_value(model: LMDP, policy: Policy, discount: float) -> float:
    parts: list[Any] = policy.parts(model.layout)  # one for each symbol, as are model.side's rows
    if not all(isinstance(part, MarkovPolicy) for part in parts):
        return value_of(model, policy.graph(model.layout, model.vectors), discount)
    values = {part: _markov_values(model, part, discount) for part in set(parts)}
    return float((model.prior * model.side * [values[part] for part in parts]).sum())


def _markov_values(model: LMDP, policy: MarkovPolicy, discount: float) -> Floats:
    """The value in each context, by backward induction, which needs no graph of the policy."""
    chances = policy.chances(model.layout)  # (H, S, A); model.initial is (contexts, S)
    values = np.zeros((2, model.states, model.vectors.shape[1]))
    for t in range(model.horizon - 1, -1, -1):
        _back_up(
            model.layout, model.vectors, chances[t], discount, values[1 - t % 2], values[t % 2]
        )
    return (model.initial.T * values[0, :, : model.contexts]).sum(axis=0)


@kernel
def _back_up(
    layout: Layout, vectors: Floats, chances: Floats, discount: float, later: Floats, now: Floats
) -> None:
    width = vectors.shape[1]
    for state in range(layout.states):
        for m in range(0, width, LANES):
            value = splat(0.0)
            for action in range(layout.actions):
                if chances[state, action] == 0.0:
                    continue
                cell, ahead = step_cell(layout, state, action), splat(0.0)
                for factor in range(layout.first[cell], layout.first[cell + 1]):
                    after = load(later, layout.target[factor] * width + m)
                    ahead = fma(load(vectors, factor * width + m), after, ahead)
                reward = load(vectors, reward_row(layout, cell) * width + m)
                value = fma(
                    splat(chances[state, action]), fma(splat(discount), ahead, reward), value
                )
            store(now, state * width + m, value)


def value_of(model: LMDP, policy: PolicyGraph, discount: float) -> float:
    frontier = new_frontier(policy.automaton, model.vectors.shape[1])
    return evaluate_policy(model.layout, model.vectors, *policy, frontier, discount, None)
