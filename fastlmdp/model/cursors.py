"""Policies that are asked for their actions step by step, for many histories at once."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..errors import InputError
from ..interrupt import breathe
from ..kernels.jit import Ints
from ..kernels.tables import FIRST_STEP_CELL, SYMBOL_CELL, Layout
from .policy import Bound

Numbers = tuple[int, ...]
PolicyFunction = Callable[[int, Numbers, Numbers, Numbers], int]


class Cursor(Protocol):
    """A policy at the ends of some histories of one length."""

    def actions(self) -> Ints:
        """The next action after each history."""

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "Cursor":
        """At the histories `rows`, each one step longer."""


class Stepwise:
    """A policy that is no graph, since it has too many histories to list."""

    def start(self, layout: Layout, symbols: Ints, states: Ints) -> Cursor:
        raise NotImplementedError


class BySymbol:
    """An informed policy, made of one policy for each symbol."""

    informed = True

    def __init__(self, policies: Sequence[Any]) -> None:
        self._policies = policies

    def parts(self, layout: Layout) -> Sequence[Any]:
        if len(self._policies) != layout.symbols:
            raise InputError(
                f"by_symbol has {len(self._policies)} policies, "
                f"but the model has {layout.symbols} symbols"
            )
        return self._policies


def by_symbol(policies: Sequence[Any]) -> BySymbol:
    """The informed policy that plays policies[ι] under the symbol ι. Each may be of any kind."""
    if not isinstance(policies, Sequence | np.ndarray) or isinstance(policies, str):
        raise InputError(f"by_symbol takes a list of policies, not a {type(policies).__name__}")
    return BySymbol(list(policies))


class FunctionCursor(NamedTuple):
    function: PolicyFunction
    layout: Layout
    histories: list[tuple[int, Numbers, Numbers, Numbers]]

    @classmethod
    def start(
        cls, function: PolicyFunction, layout: Layout, symbols: Ints, states: Ints
    ) -> "FunctionCursor":
        pairs = zip(symbols.tolist(), states.tolist(), strict=True)
        return cls(function, layout, [(symbol, (state,), (), ()) for symbol, state in pairs])

    def actions(self) -> Ints:
        breathe()
        return np.array(list(map(self._action, self.histories)), np.int32)

    def _action(self, history: tuple[int, Numbers, Numbers, Numbers]) -> int:
        try:
            action: Any = self.function(*history)
        except Exception as error:
            raise InputError(
                f"the policy raised {type(error).__name__}: {error}, {_place(history)}"
            ) from error
        is_number = type(action) is int or isinstance(action, numbers.Real | np.bool_)
        if not (is_number and 0 <= action < self.layout.actions and action == int(action)):
            raise InputError(
                f"the policy gave {action!r} {_place(history)}, but actions are whole numbers "
                f"from 0 to {self.layout.actions - 1}"
            )
        return int(action)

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


def _place(history: tuple[int, Numbers, Numbers, Numbers]) -> str:
    symbol, states, actions, observations = history
    return f"at step {len(actions)} ({symbol=}, {states=}, {actions=}, {observations=})"


class GraphCursor(NamedTuple):
    policy: Bound
    layout: Layout
    nodes: Ints  # each on a step's cell: a random action has been drawn already
    rng: np.random.Generator

    @classmethod
    def start(
        cls, policy: Bound, layout: Layout, symbols: Ints, states: Ints, rng: np.random.Generator
    ) -> "GraphCursor":
        (first, tape, _), root = policy
        informed = tape[first[root]] == SYMBOL_CELL
        starts = tape[first[root] + 1 + symbols] if informed else root
        return cls(policy, layout, states, rng)._at(tape[first[starts] + 1 + states])

    def _at(self, nodes: Ints) -> "GraphCursor":
        (first, tape, mix), actions = self.policy.automaton, self.layout.actions
        if len(random := np.flatnonzero(tape[first[nodes]] < 0)):
            records = first[nodes[random]]
            sums = mix[-1 - tape[records], actions : 2 * actions]
            drawn = (sums <= self.rng.random((len(random), 1))).sum(axis=1)
            nodes[random] = tape[records + 1 + drawn]
        return self._replace(nodes=nodes)

    def actions(self) -> Ints:
        first, tape, _ = self.policy.automaton
        return (tape[first[self.nodes]] - FIRST_STEP_CELL) % self.layout.actions

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "GraphCursor":
        first, tape, _ = self.policy.automaton
        records = first[self.nodes[rows]]
        return self._at(tape[records + 1 + factors - self.layout.first[tape[records]]])
