"""Point-based planning: a policy, its exact value, and a proven upper bound on the best value.

A latent MDP is a POMDP whose hidden part, the context, never changes. Its best value at step t,
state s and belief b over the contexts is convex in b:

    V(t, s, b) = max_a [b · r(s, a) + γ Σ_z V(t + 1, s', b ∘ P(z | s, a))],   z = (o, s')

Beliefs are not normalised, so each carries its own probability. V is bounded from below by
α-vectors (lower.py), and from above by a sawtooth that starts from QMDP (upper.py).

1. The initial beliefs are the prior, times the chance of each start state and, if seen, symbol.
2. Collect belief points: those of the last trials, new sampled ones, and the policy's own.
3. Back up the α-vectors at these points, from the last step to the first.
4. Run trials that lower the upper bound, with as much work as line 3 took.
5. Stop if the gap is within the tolerance or the budget is spent. Else go to 2, with more points.

Work is counted in multiplications ("products") and never timed, so the result is always the same.
A *cell* is one draw, such as the outcome of an (s, a). Its results are *factors*, numbered from
layout.first[cell]. Factor f has the chance vectors[f, m] in context m.

References
----------
Littman, Cassandra and Kaelbling (1995), Learning policies for partially observable environments:
scaling up (QMDP).
Hauskrecht (2000), Value-function approximations for partially observable Markov decision processes.
Pineau, Gordon and Thrun (2003), Point-based value iteration: an anytime algorithm for POMDPs.
Smith and Simmons (2004), Heuristic search value iteration for POMDPs.
"""

import numpy as np

from ..kernels.jit import Ints
from ..kernels.random import stream
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, START_CELL, SYMBOL_CELL, Layout
from ..model import layout as layouts
from ..model.graphs import PolicyGraph, automaton_of
from ..model.lmdp import LMDP
from ..support.interrupt import breathe
from ..support.notes import Patience, say
from . import lower, upper
from .exact import clairvoyant_bounds
from .lower import AlphaVectors, Beliefs, Layer

_PRODUCTS_PER_NODE = 1000  # so that the default budget lasts about a minute
_PRODUCTS_PER_CALL = 300_000_000
_FIRST_POINTS, _GROWTH = 500, 1.6
_MOST_NUMBERS = 40_000_000  # in either bound, which keeps the planner below 1 GB
_FIRST_LINE = 5.0  # seconds before progress is shown


class BoundedPlanner:
    """The two bounds for one model. `value` and `upper` enclose its best value."""

    def __init__(self, model: LMDP, informed: bool, discount: float) -> None:
        self._layout, self._vectors = layout, vectors = model.layout, model.vectors
        self._informed, self._contexts = informed, model.contexts
        self._bounds = clairvoyant_bounds(layout, vectors, discount)
        hints = vectors[layouts.symbol_factors(layout)] if informed else np.ones((1, 1))
        layouts.require_room(
            "The first beliefs", len(hints) * layout.states * vectors.shape[1], "Use fewer symbols."
        )
        starts = vectors[PRIOR] * vectors[layouts.start_factors(layout)]  # 1
        weights = (hints[:, None] * starts).reshape(-1, vectors.shape[1])
        states = np.tile(np.arange(layout.states, dtype=np.int32), len(hints))
        self._all_initial, possible = Beliefs(states, weights), weights.any(axis=1)
        self._initial = Beliefs(states[possible], weights[possible])
        self._sawtooth = upper.new_sawtooth(layout, model.contexts)
        self._trial = upper.new_trial(layout, vectors.shape[1], len(states))
        self._rng, self._layers = stream(np.random.SeedSequence(0)), list[Layer]()
        self._points, self._lower_products = self._new_points(_FIRST_POINTS), 0.0
        self.value, self.upper = -np.inf, np.inf
        sizes = np.abs(self._bounds.values[0, self._initial.states]) * self._initial.weights
        self._rounding = 1e-13 * float(sizes.sum())  # a smaller gap is only rounding error

    @property
    def gap(self) -> float:
        """(upper - value) / |upper|."""
        if self.upper - self.value <= self._rounding:
            return 0.0
        return (self.upper - self.value) / abs(self.upper) if self.upper else np.inf

    def solve(self, tolerance: float, node_budget: float) -> bool:
        """Narrow the bounds, and give whether the tolerance was reached within the budget."""
        budget, count = node_budget * _PRODUCTS_PER_NODE, float(_FIRST_POINTS)
        self._patience = Patience(_FIRST_LINE)
        outcomes = int(np.diff(self._layout.first)[FIRST_STEP_CELL:].max())
        # Each node stores a child for each outcome, and about three vectors over the contexts.
        most_nodes = _MOST_NUMBERS / (3 * self._vectors.shape[1] + outcomes)
        while True:
            spent = self._improve_policy(int(count))  # 2 and 3
            if sum(len(layer.cells) for layer in self._layers) + 2 * count < most_nodes:
                count *= _GROWTH
            self._points = self._new_points(int(count))
            self._run_trials(tolerance, min(spent, budget - self._products))  # 4
            if self.gap <= tolerance:  # 5
                return True
            if self._products + 2 * spent > budget:
                return False

    @property
    def _products(self) -> float:
        return self._lower_products + float(self._sawtooth.counts["products"][0])

    def _new_points(self, count: int) -> upper.BeliefPoints:
        """Empty room for `count` points. The sawtooth's count of points starts again at 0."""
        self._sawtooth.counts["sampled"] = 0
        times, states = np.empty((2, count), np.int32)
        return upper.BeliefPoints(times, states, np.empty((count, self._vectors.shape[1])))

    def _improve_policy(self, count: int) -> float:
        """Collect belief points, `count` of them new, and back up. Gives the products done."""
        layout, vectors = self._layout, self._vectors
        tried = int(self._sawtooth.counts["sampled"][0])  # the points that the trials have left
        parts, fresh = [[part[:tried] for part in self._points]], self._new_points(count)
        upper.sample_beliefs(
            layout, vectors, self._bounds, self._sawtooth, self._initial, self._trial, fresh,
            self._rng, count,
        )  # fmt: skip
        parts += [list(fresh), [0 * self._initial.states, *self._initial]]
        if self._layers:
            own = lower.beliefs_at_nodes(layout, vectors, self._layers, self._initial)  # by step
            parts += [[0 * one.states + t, *one] for t, one in enumerate(own)]
        times, states, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(times * layout.states + states, kind="stable")
        steps = np.split(order, np.searchsorted(times[order], np.arange(1, layout.horizon)))
        targets = [Beliefs(states[rows], weights[rows]) for rows in steps]
        self._layers, products = lower.backed_up_layers(
            layout, vectors, self._bounds, self._contexts, targets
        )
        first = self._layers[0].values[lower.first_nodes(self._layers[0], self._initial)]
        self.value = float((first * self._initial.weights).sum())
        self._lower_products += products
        return products

    def _run_trials(self, tolerance: float, products: float) -> None:
        """Lower the upper bound, until about `products` more multiplications are done."""
        layout, counts = self._layout, self._sawtooth.counts
        alphas, end = _all_alphas(self._layers), counts["products"][0] + int(products)
        most = _MOST_NUMBERS // ((self._contexts + layout.actions) * lower.TILE)  # sawtooth tiles
        until = 0  # a count of products; the first call only reads the bound
        while True:
            breathe()
            self._sawtooth = upper.with_room(self._sawtooth, 64 * layout.horizon, most)
            allowed = tolerance * min(abs(self.value), abs(self.upper)) / 2
            bound = upper.run_trials(
                layout, self._vectors, self._bounds, self._sawtooth, alphas, self._initial,
                self._trial, self._points, self._rng, allowed, until,
            )  # fmt: skip
            self.upper = min(self.upper, bound)
            self._show_progress()
            full = counts["tiles"][0] + layout.horizon > most  # a trial may add a tile at each step
            if self.gap <= tolerance or counts["products"][0] >= end or full:
                return
            until = int(min(counts["products"][0] + _PRODUCTS_PER_CALL, end))

    def _show_progress(self) -> None:
        if self._patience.is_up():
            say(
                f"planning: {self.value:.8g} to {self.upper:.8g}, "
                f"a gap of {self.gap:.2g}, after {self._patience.elapsed:.0f} s"
            )

    def policy(self) -> PolicyGraph:
        """The layers' reachable nodes as an automaton, after S default nodes that play action 0.

        `automaton_of` takes each node's cell, and then all nodes' successors, one for each factor.
        """
        layout, states = self._layout, np.arange(self._layout.states)
        used, children = np.unique(
            lower.first_nodes(self._layers[0], self._all_initial), return_inverse=True
        )
        starts = children.reshape(-1, layout.states)
        defaults = FIRST_STEP_CELL + states * layout.actions
        heads: list[np.ndarray] = [defaults]  # each node's cell
        successors: list[np.ndarray] = [_targets(layout, defaults)]
        root = nodes = layout.states + (len(starts) if self._informed else 0)
        heads.append(np.full(len(starts), START_CELL))
        successors.append(starts.ravel() + root + 1)  # the first layer is numbered after the root
        if self._informed:
            heads.append(np.array([SYMBOL_CELL]))
            successors.append(layout.states + np.arange(len(starts)))
        nodes += 1
        for t, layer in enumerate(self._layers):
            cells, nodes = layer.cells[used], nodes + len(used)
            heads.append(cells)
            if t == layout.horizon - 1:
                successors.append(_targets(layout, cells))
                break
            own = np.arange(layer.children.shape[1]) < np.diff(layout.first)[cells, None]
            used, children = np.unique(layer.children[used][own], return_inverse=True)
            successors.append(nodes + children)
        return PolicyGraph(
            automaton_of(layout, np.concatenate(heads), np.concatenate(successors)), root
        )


def _targets(layout: Layout, cells: np.ndarray) -> Ints:
    """The default node of each outcome of these cells. Its number is the next state."""
    return layout.target[layouts.outcomes_of_cells(layout, cells)[1]]


def _all_alphas(layers: list[Layer]) -> AlphaVectors:
    """All layers' α-vectors in one table, in which (t, s) is site t · S + s."""
    # In each layer, state s has tiles[first[s] : first[s + 1]].
    firsts, tiles, nodes = zip(*(layer.alphas for layer in layers), strict=True)
    first_tile = np.append(0, np.cumsum(np.diff(firsts))).astype(np.int32)
    return AlphaVectors(first_tile, np.concatenate(tiles), np.concatenate(nodes))
