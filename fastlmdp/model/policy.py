"""Policies. `as_policy` turns whatever a user gives into a `Policy`, and all else sees only those.

Each is total: it acts after any history, in any model of the same sizes. It can name one `action`,
be written out as a `graph` for the kernels, or `start` a cursor that plays it step by step.

A graph's node n starts at tape[first[n]]: a *cell* (the symbol, start or (s, a) to draw, or -1 - k
to draw an action from mix[k]), then a node for each result. Cell c's results are the *factors* from
layout.first[c] on. Node s is state s's *default* node, which follows any unforeseen history.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from ..kernels.jit import Floats, Ints
from ..kernels.tables import FIRST_STEP_CELL, IMPOSSIBLE, SYMBOL_CELL, Layout
from ..support.errors import InputError
from ..support.parameters import whole_number
from . import graphs
from . import layout as layouts
from .checks import distributions, numbers, refuse_entries
from .cursors import (
    FunctionCursor,
    GraphCursor,
    History,
    MarkovCursor,
    Numbers,
    PolicyFunction,
    ask,
)
from .graphs import MOST_HISTORIES, Cursor, PolicyGraph


class Policy:
    """What every kind of policy answers. `informed` says whether it looks at the symbol."""

    informed = True
    is_stepwise = True  # it has a graph only once it has been asked about every history
    _layout: Layout | None = None  # of the model that it was made for, if there is one
    _planned_in: Any = None  # that model

    def __repr__(self) -> str:
        horizon = f", horizon={self._layout.horizon}" if self._layout else ""
        return f"Policy({'informed' if self.informed else 'blind'}{horizon})"

    def action(
        self, symbol: int, states: Sequence[int], observations: Sequence[int] = (), *,
        actions: Sequence[int] | None = None, rng: Generator | None = None,
    ) -> int:  # fmt: skip
        """The next action of an episode.

        Parameters
        ----------
        symbol : int
            The episode's hint.
        states, observations : sequence of int
            Those so far, with one state more than observations.
        actions : sequence of int, optional
            Those so far. By default they are the policy's own.
        rng : numpy.random.Generator, optional
            Needed where the policy is random.

        Returns
        -------
        int

        Examples
        --------
        >>> import fastlmdp as fl
        >>> fl.by_symbol([[[0, 1], [1, 1]], [[2, 2], [3, 0]]]).action(1, [1, 0], [0])
        3
        """
        layout = self._layout
        horizon = layout.horizon if layout else len(states)
        if not len(states) == len(observations) + 1 <= horizon:
            raise InputError(
                f"a history has 1 to {max(horizon, 1)} states and one observation fewer, "
                f"not {len(states)} and {len(observations)}"
            )
        if actions is not None and len(actions) != len(observations):
            raise InputError(
                f"there are {len(observations)} observations, but {len(actions)} actions"
            )

        def checked(name: str, values: Sequence[int], size: str) -> Numbers:
            last = getattr(layout, size) - 1 if layout else None
            return tuple(whole_number(name, value, 0, last) for value in values)

        history = (
            checked("symbol", [symbol], "symbols")[0] if self.informed else 0,
            checked("a state", states, "states"),
            checked("an action", () if actions is None else actions, "actions"),
            checked("an observation", observations, "observations"),
        )
        return self._action(history, rng)

    def _action(self, history: History, rng: Generator | None) -> int:
        """From a checked `History`, whose actions are empty if they were not given."""
        raise NotImplementedError

    def start(self, layout: Layout, symbols: Ints, states: Ints, rng: Any = None) -> Cursor:
        raise NotImplementedError

    def parts(self, layout: Layout) -> list["Policy"]:
        """What it plays under each symbol."""
        return [self] * layout.symbols

    def graph(self, layout: Layout, vectors: Floats, most: int = MOST_HISTORIES) -> PolicyGraph:
        """A stepwise policy is asked about the histories that `vectors` allow, up to `most`."""
        written = []
        for symbol, part in enumerate(self.parts(layout)):
            if part.is_stepwise:
                start = partial(part.start, layout)
                written.append(graphs.unrolled(start, layout, vectors > 0, symbol, most))
                most -= written[-1].root - layout.states  # the histories that it listed
            else:
                written.append(part.graph(layout, vectors))
        return graphs.under_symbols(written)


PolicyLike: TypeAlias = Policy | PolicyFunction | ArrayLike


def as_policy(given: Any) -> Policy:
    if isinstance(given, Policy):
        return given
    if isinstance(owner := getattr(given, "__self__", None), Policy) and given == owner.action:
        return owner
    if callable(given):
        return FunctionPolicy(given)
    if hasattr(given, "policy"):
        raise InputError("this is a plan: pass its .policy")
    return MarkovPolicy(given)


class GraphPolicy(Policy):
    """A history-dependent policy, as `plan` finds it. One from a replay may be random."""

    is_stepwise = False
    _layout: Layout

    def __init__(self, layout: Layout, graph: PolicyGraph, planned_in: Any = None) -> None:
        self._layout, self._graph, self._planned_in = layout, graph, planned_in
        self._latest, ((first, tape, _), root) = (layout, graph), graph
        self.informed = bool(tape[first[root]] == SYMBOL_CELL)

    def _action(self, history: History, rng: Generator | None) -> int:
        symbol, states, actions, observations = history
        layout, ((first, tape, _), node) = self._layout, self._graph
        node = tape[first[node] + 1 + symbol] if self.informed else node
        node = tape[first[node] + 1 + states[0]]
        for t, (observation, state) in enumerate(zip(observations, states[1:], strict=True)):
            node = self._drawn(node, actions[t] if actions else None, None)
            cell = tape[first[node]]
            factor = layouts.factor_of(layout, cell, observation, state)  # or else IMPOSSIBLE
            strays = actions and actions[t] != (cell - FIRST_STEP_CELL) % layout.actions
            if strays or factor == IMPOSSIBLE:
                node = state  # its default node
            else:
                node = tape[first[node] + 1 + factor - layout.first[cell]]
        return int(tape[first[self._drawn(node, None, rng)]] - FIRST_STEP_CELL) % layout.actions

    def _drawn(self, node: int, action: int | None, rng: Generator | None) -> int:
        """A random node's successor for `action`, which is drawn if None. Other nodes stay."""
        first, tape, mix = self._graph.automaton
        if (cell := tape[first[node]]) >= 0:
            return node
        if action is None:
            if rng is None:
                raise InputError("this policy is random here, so action needs actions= and rng=")
            action = rng.choice(self._layout.actions, p=mix[-1 - cell, : self._layout.actions])
        return tape[first[node] + 1 + action]

    def start(self, layout: Layout, symbols: Ints, states: Ints, rng: Any = None) -> Cursor:
        return GraphCursor.start(self.graph(layout), layout, symbols, states, rng)

    def graph(self, layout: Layout, vectors: Any = None, most: int = 0) -> PolicyGraph:
        known, graph = self._latest  # the layout that was last asked for, and the graph on it
        if not layouts.same_layout(known, layout):
            layouts.require_same_sizes("the policy", self._layout, "the model", layout)
            graph = graphs.rewritten(self._graph, self._layout, layout)
            self._latest = (layout, graph)
        return graph


class MarkovPolicy(Policy):
    """An (H, S) array of actions, or an (H, S, A) array of their probabilities."""

    informed = is_stepwise = False

    def __init__(self, table: ArrayLike) -> None:
        self._table = table

    def _checked(self, horizon: int | None, states: int | None, actions: int | None) -> Floats:
        chosen = {"H": horizon, "S": states}
        table = numbers("policy", self._table, chosen, chosen | {"A": actions})
        if table.ndim == 3:
            return distributions("policy", self._table, chosen | {"A": actions}, over=(2,))
        last = (actions or math.inf) - 1
        wrong = (table != np.round(table)) | (table < 0) | (table > last)
        refuse_entries("policy", table, wrong, f"actions are whole numbers from 0 to {last}")
        return table

    def chances(self, layout: Layout) -> Floats:
        """The (H, S, A) chances of the actions, checked against the layout's sizes."""
        table = self._checked(layout.horizon, layout.states, layout.actions)
        return table if table.ndim == 3 else 1.0 * (table[..., None] == np.arange(layout.actions))

    def _action(self, history: History, rng: Generator | None) -> int:
        table, states = self._checked(None, None, None), history[1]
        step = whole_number("the step", len(states) - 1, 0, len(table) - 1)
        entry = table[step, whole_number("a state", states[-1], 0, table.shape[1] - 1)]
        if table.ndim == 2 or entry.max() == 1:
            return int(entry if table.ndim == 2 else entry.argmax())
        if rng is None:
            raise InputError("this policy is random here, so action needs rng=, a NumPy generator")
        return int(rng.choice(len(entry), p=entry))

    def start(self, layout: Layout, symbols: Ints, states: Ints, rng: Any = None) -> Cursor:
        return MarkovCursor(self.chances(layout), layout, states, rng)

    def graph(self, layout: Layout, vectors: Any = None, most: int = 0) -> PolicyGraph:
        return graphs.markov_graph(self.chances(layout), layout)


class FunctionPolicy(Policy):
    def __init__(self, function: PolicyFunction) -> None:
        self._function = function

    def _action(self, history: History, rng: Generator | None) -> int:
        symbol, states, played, observations = history
        for t in range(len(played), len(states)):
            so_far = symbol, states[: t + 1], played, observations[:t]
            played = (*played, ask(self._function, so_far, math.inf))
        return played[-1]

    def start(self, layout: Layout, symbols: Ints, states: Ints, rng: Any = None) -> Cursor:
        pairs = zip(symbols.tolist(), states.tolist(), strict=True)
        histories: Any = [(symbol, (state,), (), ()) for symbol, state in pairs]
        return FunctionCursor(self._function, layout, histories)


class BySymbol(Policy):
    """An informed policy, made of one policy for each symbol."""

    def __init__(self, given: Sequence[Any] | np.ndarray) -> None:
        self.given = given  # the engine plays arrays as they are, so they are converted on demand

    @cached_property
    def _policies(self) -> list[Policy]:
        listed = list(self.given)
        distinct = {id(one): as_policy(one) for one in listed}  # so that they are played together
        return [distinct[id(one)] for one in listed]

    @cached_property
    def is_stepwise(self) -> bool:  # type: ignore[override]
        return any(one.is_stepwise for one in self._policies)

    def _action(self, history: History, rng: Generator | None) -> int:
        symbol, states, actions, observations = history
        part = self._policies[whole_number("symbol", symbol, 0, len(self._policies) - 1)]
        return part.action(symbol, states, observations, actions=actions or None, rng=rng)

    def parts(self, layout: Layout) -> list[Policy]:
        if len(self._policies) != layout.symbols:
            raise InputError(
                f"by_symbol has {len(self._policies)} policies, "
                f"but the model has {layout.symbols} symbols"
            )
        return [one.parts(layout)[symbol] for symbol, one in enumerate(self._policies)]


def by_symbol(policies: Sequence[PolicyLike] | np.ndarray) -> Policy:
    """The informed policy that plays policies[ι] under the symbol ι.

    Parameters
    ----------
    policies : sequence
        One policy of any kind for each symbol, or an (I, H, S) array of actions.

    Returns
    -------
    Policy

    Examples
    --------
    >>> import fastlmdp as fl
    >>> policy = fl.by_symbol([[[0]], lambda symbol, states, actions, observations: 1])
    >>> policy.action(0, [0]), policy.action(1, [0])
    (0, 1)
    """
    if isinstance(policies, np.ndarray):
        return BySymbol(policies)
    if not isinstance(policies, (list, Sequence)) or isinstance(policies, str):
        raise InputError(f"by_symbol takes a list of policies, not a {type(policies).__name__}")
    return BySymbol(list(policies))
