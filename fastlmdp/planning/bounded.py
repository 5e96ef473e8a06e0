"""Planning with a certificate: a policy, its exact value, and a proven bound on the best value.

Rounds of growing size improve the policy (lower.py) and lower the bound (upper.py), until the two
are close enough. Work is counted in products and never timed, so the result is always the same.
"""

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Ints
from ..kernels.random import stream
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, START_CELL, SYMBOL_CELL, Layout
from ..model import layout as layouts
from ..model.graphs import PolicyGraph, automaton_of
from ..model.lmdp import LMDP
from ..notes import Patience, say
from . import lower, upper
from .exact import clairvoyant_bounds
from .lower import Beliefs, Layer, Shelves

_PRODUCTS_PER_NODE = 1000  # so that the default budget lasts about a minute
_PRODUCTS_PER_CALL = 300_000_000
_FIRST_SAMPLES, _GROWTH = 500, 1.6
_MOST_NUMBERS = 40_000_000  # in either bound, which keeps the planner below 1 GB
_FIRST_LINE = 5.0  # seconds before progress is shown


class BoundedPlanner:
    def __init__(self, model: LMDP, informed: bool, discount: float) -> None:
        self._layout, self._vectors = layout, vectors = model.layout, model.vectors
        self._informed, self._contexts = informed, model.contexts
        self._bounds = clairvoyant_bounds(layout, vectors, discount)
        hints = vectors[layouts.symbol_factors(layout)] if informed else np.ones((1, 1))
        layouts.require_room(
            "The first beliefs", len(hints) * layout.states * vectors.shape[1], "Use fewer symbols."
        )
        starts = vectors[PRIOR] * vectors[layouts.start_factors(layout)]
        weights = (hints[:, None] * starts).reshape(-1, vectors.shape[1])
        states = np.tile(np.arange(layout.states, dtype=np.int32), len(hints))
        self._all_openings, possible = Beliefs(states, weights), weights.any(axis=1)
        self._openings = Beliefs(states[possible], weights[possible])
        self._sawtooth = upper.new_sawtooth(layout, model.contexts)
        self._trail = upper.new_trail(layout, vectors.shape[1], len(states))
        self._rng, self._layers = stream(np.random.SeedSequence(0)), list[Layer]()
        self._samples, self._lower_products = self._new_samples(_FIRST_SAMPLES), 0.0
        self.value, self.upper = -np.inf, np.inf
        sizes = np.abs(self._bounds.values[0, self._openings.states]) * self._openings.weights
        self._rounding = 1e-13 * float(sizes.sum())  # a gap this small is none, even around 0

    @property
    def gap(self) -> float:
        """(upper - value) / |upper|."""
        if self.upper - self.value <= self._rounding:
            return 0.0
        return (self.upper - self.value) / abs(self.upper) if self.upper else np.inf

    def solve(self, tolerance: float, node_budget: float) -> bool:
        """Gives whether the tolerance was reached."""
        budget, count = node_budget * _PRODUCTS_PER_NODE, float(_FIRST_SAMPLES)
        self._patience = Patience(_FIRST_LINE)
        node_size = 3 * self._vectors.shape[1] + int(
            np.diff(self._layout.first)[FIRST_STEP_CELL:].max()
        )
        while True:
            spent = self._improve_policy(int(count))
            if (
                sum(len(layer.cells) for layer in self._layers) + 2 * count
                < _MOST_NUMBERS / node_size
            ):
                count *= _GROWTH
            self._samples = self._new_samples(int(count))
            self._run_trials(tolerance, min(spent, budget - self._products))
            if self.gap <= tolerance:
                return True
            if self._products + 2 * spent > budget:
                return False

    @property
    def _products(self) -> float:
        return self._lower_products + float(self._sawtooth.counts["products"][0])

    def _new_samples(self, count: int) -> upper.Samples:
        self._sawtooth.counts["sampled"] = 0
        times, states = np.empty((2, count), np.int32)
        return upper.Samples(times, states, np.empty((count, self._vectors.shape[1])))

    def _improve_policy(self, count: int) -> float:
        """At its own beliefs, those of the last trials and `count` new ones. Gives the work."""
        layout, vectors, tried = (
            self._layout,
            self._vectors,
            int(self._sawtooth.counts["sampled"][0]),
        )
        parts, fresh = [[part[:tried] for part in self._samples]], self._new_samples(count)
        upper.sample_beliefs(
            layout, vectors, self._bounds, self._sawtooth, self._openings, self._trail, fresh,
            self._rng, count,
        )  # fmt: skip
        parts += [list(fresh), [0 * self._openings.states, *self._openings]]
        if self._layers:
            own = lower.beliefs_at_nodes(layout, vectors, self._layers, self._openings)
            parts += [[0 * one.states + t, *one] for t, one in enumerate(own)]
        times, states, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(times * layout.states + states, kind="stable")
        steps = np.split(order, np.searchsorted(times[order], np.arange(1, layout.horizon)))
        targets = [Beliefs(states[rows], weights[rows]) for rows in steps]
        self._layers, products = lower.improved(
            layout, vectors, self._bounds, self._contexts, targets
        )
        first = self._layers[0].values[lower.first_nodes(self._layers[0], self._openings)]
        self.value = float((first * self._openings.weights).sum())
        self._lower_products += products
        return products

    def _run_trials(self, tolerance: float, products: float) -> None:
        """For about so many products."""
        layout, counts = self._layout, self._sawtooth.counts
        shelves, end = _all_shelves(self._layers), counts["products"][0] + int(products)
        most = _MOST_NUMBERS // ((self._contexts + layout.actions) * lower.BLOCK)  # blocks
        until = 0  # the first call only reads the bound
        while True:
            breathe()
            self._sawtooth = upper.with_room(self._sawtooth, 64 * layout.horizon, most)
            allowed = tolerance * min(abs(self.value), abs(self.upper)) / 2
            bound = upper.run_trials(
                layout, self._vectors, self._bounds, self._sawtooth, shelves, self._openings,
                self._trail, self._samples, self._rng, allowed, until,
            )  # fmt: skip
            self.upper = min(self.upper, bound)
            self._show_progress()
            full = counts["blocks"][0] + layout.horizon > most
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
        """The nodes that can be reached, behind the default nodes that every policy begins with."""
        layout, states = self._layout, np.arange(self._layout.states)
        used, children = np.unique(
            lower.first_nodes(self._layers[0], self._all_openings), return_inverse=True
        )
        starts = children.reshape(-1, layout.states)
        defaults = FIRST_STEP_CELL + states * layout.actions
        heads: list[np.ndarray] = [defaults]
        successors: list[np.ndarray] = [_targets(layout, defaults)]
        root = nodes = layout.states + (len(starts) if self._informed else 0)
        heads.append(np.full(len(starts), START_CELL))
        successors.append(starts.ravel() + root + 1)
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
    """The default node of each outcome of these cells."""
    return layout.target[layouts.outcomes_of_cells(layout, cells)[1]]


def _all_shelves(layers: list[Layer]) -> Shelves:
    firsts, blocks, nodes = zip(*(layer.shelves for layer in layers), strict=True)
    first_block = np.append(0, np.cumsum(np.diff(firsts))).astype(np.int32)
    return Shelves(first_block, np.concatenate(blocks), np.concatenate(nodes))
