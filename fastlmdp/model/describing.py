"""A policy as a table that a person can read.
A *cell* is one draw of an episode: the symbol, the start or an (s, a). Its results are *factors*,
whose chances by context are rows of `vectors`. A graph's node n is a cell at tape[first[n]], then a
node for each result (*slot*). The cell -1 - k draws an action from mix[k]."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..kernels.jit import Floats
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, START_CELL, SYMBOL_CELL
from ..support.errors import TooLargeError
from ..support.interrupt import breathe
from ..support.parameters import Probability, typed
from .cursors import Numbers
from .graphs import PolicyGraph
from .lmdp import LMDP, require_model
from .policy import Policy, PolicyLike, as_policy

_COLUMNS = ("symbol", "step", "history", "state", "action", "chance", "belief")
_MOST_STEPS = 2_000_000  # in all the histories of a table; a row itself counts as 10


class _History(NamedTuple):
    symbol: int
    states: Numbers
    actions: Numbers
    observations: Numbers
    weights: Floats  # its chance, jointly with each context
    node: Any  # its number in the policy's graph, or a cursor if the policy has no graph


def describe(model: LMDP, policy: PolicyLike, least: float = 0.01) -> pa.Table:
    """The decisions that a policy makes in a model, with the model's names.

    Parameters
    ----------
    model : LMDP
    policy
        Of any kind.
    least : float
        Only decisions with at least this chance are listed.

    Returns
    -------
    pyarrow.Table
        A row for each decision: `symbol`, `step` from 0, the `history` as text, `state`, `action`,
        the `chance` of all that, and the `belief` over contexts. The chances of one step add up to
        1, but for those that are left out.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.random_family(states=1, symbols=1, horizon=2)[0]
    >>> fl.describe(model, [[1], [0]])["history"].to_pylist()
    ['', '1 → 0', '1 → 1']
    """
    require_model(model)
    least, names, rows, steps = typed("least", least, Probability), model.names, [], 0
    for symbol, part in enumerate(as_policy(policy).parts(model.layout)):
        for history, action, chance in _decisions(model, part, symbol, least):
            breathe()
            if (steps := steps + 10 + len(history.actions)) > _MOST_STEPS:
                raise TooLargeError("there are too many decisions to list", "Raise least.")
            rows.append(
                {
                    "symbol": names["symbol"][symbol],
                    "step": len(history.actions),
                    "history": _in_words(model, names, history),
                    "state": names["state"][history.states[-1]],
                    "action": names["action"][action],
                    "chance": chance,
                    "belief": (history.weights / history.weights.sum())[: model.contexts].tolist(),
                }
            )
    columns = {key: [row[key] for row in rows] for key in _COLUMNS}
    for role, own in names.items():
        if len(set(map(type, own))) > 1:  # a column has one type
            columns[role] = list(map(str, columns[role]))
    return pa.table(columns)


def _decisions(
    model: LMDP, policy: Policy, symbol: int, least: float
) -> Iterator[tuple[_History, int, float]]:
    """Each (history, action, chance) under one symbol with chance ≥ `least`, earliest first."""
    layout, vectors = model.layout, model.vectors
    graph = None if policy.is_stepwise else policy.graph(layout, vectors)

    def after(history: _History, cell: int, action: Numbers) -> Iterator[_History]:
        for slot, factor in enumerate(range(*layout.first[cell : cell + 2])):
            if (weights := history.weights * vectors[factor]).sum() >= max(least, 1e-300):
                states = (*history.states, int(layout.target[factor]))
                seen = history.observations + (int(layout.observation[factor]),) * len(action)
                if graph:
                    node: Any = _successor(graph, history.node, slot)
                elif action:
                    node = history.node.after(np.arange(1), np.array(action), np.array([factor]))
                else:
                    node = policy.start(layout, np.array([symbol]), layout.target[[factor]])
                yield _History(symbol, states, history.actions + action, seen, weights, node)

    root = graph.root if graph else 0
    if graph and graph.automaton.tape[graph.automaton.first[root]] == SYMBOL_CELL:
        root = _successor(graph, root, symbol)
    start = _History(symbol, (), (), (), vectors[PRIOR] * vectors[FIRST_SYMBOL + symbol], root)
    level = list(after(start, START_CELL, ()))
    for _ in range(layout.horizon):
        below: list[_History] = []
        for history in level:
            for action, share, node in _choices(graph, history, layout.actions):
                chosen = history._replace(weights=share * history.weights, node=node)
                if (chance := float(chosen.weights.sum())) >= least:
                    yield history, action, chance
                    cell = FIRST_STEP_CELL + history.states[-1] * layout.actions + action
                    below += after(chosen, cell, (action,))
        level = below


def _successor(graph: PolicyGraph, node: int, slot: int) -> int:
    return int(graph.automaton.tape[graph.automaton.first[node] + 1 + slot])


def _choices(
    graph: PolicyGraph | None, history: _History, actions: int
) -> list[tuple[int, float, Any]]:
    """Each action that may follow, with its chance and node."""
    if graph is None:
        return [(int(history.node.actions()[0]), 1.0, history.node)]
    first, tape, mix = graph.automaton
    if (cell := int(tape[first[history.node]])) >= 0:
        return [((cell - FIRST_STEP_CELL) % actions, 1.0, history.node)]
    possible = np.flatnonzero(shares := mix[-1 - cell, :actions]).tolist()
    return [(one, shares[one], _successor(graph, history.node, one)) for one in possible]


def _in_words(model: LMDP, names: dict[str, Any], history: _History) -> str:
    """Each earlier step as "state: action → observation", without what has only one value."""
    words, payoffs = [], model.layout.payoffs
    steps = zip(history.states, history.actions, history.observations, strict=False)
    for state, action, seen in steps:
        place = f"{names['state'][state]}: " if model.states > 1 else ""
        shown = f" → {payoffs[seen]:g}" if len(payoffs) else f" → {seen}"
        words.append(f"{place}{names['action'][action]}{shown if model.observations > 1 else ''}")
    return ", ".join(words)
