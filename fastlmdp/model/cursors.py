"""Each kind of policy as a `Cursor`, which stands at the ends of many histories of one length.

`actions` gives each one's next action. `after` extends the histories `rows` by their actions and
*factors*, which number the (s, a, o, s'). A graph's node n starts at tape[first[n]]: its *cell*
(what it draws), then a node for each factor from layout.first[cell] on. A random node has -1 - k
for a cell and a node for each action; mix[k] holds the A chances, then their running sums.
"""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.tables import FIRST_STEP_CELL, SYMBOL_CELL, Layout
from ..support.errors import InputError
from ..support.interrupt import breathe
from .graphs import PolicyGraph

Numbers = tuple[int, ...]
History = tuple[int, Numbers, Numbers, Numbers]  # the symbol, states, actions and observations
PolicyFunction = Callable[[int, Numbers, Numbers, Numbers], int]


def ask(function: PolicyFunction, history: History, actions: float) -> int:
    """Call a user's policy. An exception or an illegal action is reported with the history."""
    try:
        action: Any = function(*history)
    except Exception as error:
        raise InputError(
            f"the policy raised {type(error).__name__}: {error}, {_place(history)}"
        ) from error
    is_number = type(action) is int or isinstance(action, numbers.Real | np.bool_)
    if not (is_number and 0 <= action < actions and action == int(action)):
        raise InputError(
            f"the policy gave {action!r} {_place(history)}, but actions are whole numbers "
            f"from 0 to {actions - 1}"
        )
    return int(action)


def _place(history: History) -> str:
    symbol, states, actions, observations = history
    return f"at step {len(actions)} ({symbol=}, {states=}, {actions=}, {observations=})"


class FunctionCursor(NamedTuple):
    function: PolicyFunction
    layout: Layout
    histories: list[History]

    def actions(self) -> Ints:
        breathe()
        asked = (ask(self.function, history, self.layout.actions) for history in self.histories)
        return np.fromiter(asked, np.int32, len(self.histories))

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "FunctionCursor":
        layout, earlier = self.layout, map(self.histories.__getitem__, rows.tolist())
        steps = (
            layout.target[factors].tolist(),
            actions.tolist(),
            layout.observation[factors].tolist(),
        )
        histories = [
            (symbol, (*states, state), (*played, action), (*seen, observation))
            for (symbol, states, played, seen), state, action, observation in zip(
                earlier, *steps, strict=True
            )
        ]
        return self._replace(histories=histories)


class MarkovCursor(NamedTuple):
    chances: Floats  # (steps left, S, A)
    layout: Layout
    states: Ints
    rng: np.random.Generator

    def actions(self) -> Ints:
        chances = self.chances[0, self.states]
        actions, random = chances.argmax(axis=1), np.flatnonzero(chances.max(axis=1) < 1)
        sums = chances[random].cumsum(axis=1)
        actions[random] = (sums / sums[:, -1:] <= self.rng.random((len(random), 1))).sum(axis=1)
        return actions.astype(np.int32)

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "MarkovCursor":
        return self._replace(chances=self.chances[1:], states=self.layout.target[factors])


class GraphCursor(NamedTuple):
    graph: PolicyGraph
    layout: Layout
    nodes: Ints
    rng: Any

    @classmethod
    def start(
        cls, graph: PolicyGraph, layout: Layout, symbols: Ints, states: Ints, rng: Any
    ) -> "GraphCursor":
        (first, tape, _), root = graph
        starts = tape[first[root] + 1 + symbols] if tape[first[root]] == SYMBOL_CELL else root
        return cls(graph, layout, tape[first[starts] + 1 + states], rng)

    def actions(self) -> Ints:
        """Moves each random node on to the drawn action's node. So call this before `after`."""
        (first, tape, mix), actions = self.graph.automaton, self.layout.actions
        if len(mix) and len(random := np.flatnonzero(tape[first[self.nodes]] < 0)):
            records = first[self.nodes[random]]
            sums = mix[-1 - tape[records], actions : 2 * actions]
            drawn = (sums <= self.rng.random((len(random), 1))).sum(axis=1)
            self.nodes[random] = tape[records + 1 + drawn]
        return (tape[first[self.nodes]] - FIRST_STEP_CELL) % self.layout.actions

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "GraphCursor":
        first, tape, _ = self.graph.automaton
        records = first[self.nodes[rows]]
        return self._replace(nodes=tape[records + 1 + factors - self.layout.first[tape[records]]])
