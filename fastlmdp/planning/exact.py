"""Exact planning over history-dependent policies.

search.py has the algorithm. This module gives it memory, and holds it to the node budget.
A model is a `layout` of outcomes, and `vectors`: their chances and its rewards, in `width` columns
that are the contexts padded with zeros.
"""

import math
from typing import Any

import numpy as np

from ..kernels.jit import DONE, NEEDS_ROOM, Floats
from ..kernels.keys import grown, key_table
from ..kernels.simd import LANES, padded
from ..kernels.tables import FIRST_STEP_CELL, Automaton, Layout
from ..model.graphs import NO_MIX
from ..model.layout import require_room
from ..model.lmdp import LMDP
from ..support.errors import PastNodeBudget
from ..support.interrupt import breathe
from ..support.parameters import Probability, typed
from . import search
from .settings import budget_advice
from .writing import new_drafts, write_plan

NODES_PER_CALL = 4_000_000


def clairvoyant_value(model: LMDP, discount: float = 1.0) -> float:
    """The best value for an agent that is told the context."""
    bounds = clairvoyant_bounds(model.layout, model.vectors, discount)  # values: (H + 1, S, width)
    return float(
        model.prior @ (model.initial * bounds.values[0, :, : model.contexts].T).sum(axis=1)
    )


def clairvoyant_action_values(model: LMDP, discount: float) -> Floats:
    """(H, S, A, width): the best value after each action, for an agent that is told the context."""
    bounds = clairvoyant_bounds(model.layout, model.vectors, discount)
    # q is (H, S, tiles, width, LANES). Actions of equal effect share a place, choice_of[s, a].
    tile, lane = np.divmod(bounds.choice_of, LANES)
    by_action = bounds.q[:, np.arange(model.states)[:, None], tile, :, lane]
    return np.ascontiguousarray(np.moveaxis(by_action, 2, 0))


def clairvoyant_bounds(layout: Layout, vectors: Floats, discount: float) -> search.Bounds:
    """QMDP's values: those of an agent that is told the context."""
    bounds = _new_bounds(layout, vectors.shape[1], discount)
    search.fill_bounds(layout, vectors, bounds, np.empty(LANES))
    return bounds


def _new_bounds(layout: Layout, width: int, discount: float) -> search.Bounds:
    size = layout.horizon * layout.states * padded(layout.actions) * width
    require_room("The table of action values", size, "Reduce the horizon.")
    return search.new_bounds(layout, width, typed("discount", discount, Probability))


class Planner:
    """Plans for any number of models on one layout. Equal subtrees of their policies are shared."""

    def __init__(self, layout: Layout, width: int, discount: float, node_budget: int) -> None:
        self._layout, self._width = layout, width
        # A belief counts as one node for each 8 contexts, and the search itself counts beliefs.
        self._budget, self.most_nodes = node_budget, node_budget // max(width // 8, 1)
        self._bounds = _new_bounds(layout, width, discount)
        self._memo = search.new_memo(256, width)
        self._search = search.new_search(layout, width)
        self._drafts = new_drafts(layout, width)
        self._nodes = key_table(256, 4096)  # the policies' nodes; its keys are the automaton's tape
        self._lanes = np.empty(LANES)

    def begin(self, vectors: Floats) -> None:
        """Take the model with these vectors as the one to solve next."""
        self._vectors, self._bounds.choices[:] = vectors, 0  # 0 marks a state as changed
        search.fill_bounds(self._layout, vectors, self._bounds, self._lanes)
        self._affected = search.ALL_STATES  # so the next search forgets every earlier solution

    def solve(self, informed: bool) -> int:
        """Add the best policy of `begin`'s model to `automaton`, and give its root."""
        layout, vectors, cost = self._layout, self._vectors, max(self._width // 8, 1)
        search.begin_search(self._memo, self._search, self._affected)
        visited, most, self._affected = 0, self.most_nodes, 0
        while True:
            breathe()
            limit = min(visited + NODES_PER_CALL // cost, most)  # it pauses there, to hear Ctrl-C
            status = search.solve_beliefs(
                layout, vectors, self._bounds, self._memo, self._search, informed, limit
            )
            if status == DONE:
                break
            visited = int(self._search.progress["nodes"][0])
            if visited > most:
                raise self._too_large(informed)
            if status == NEEDS_ROOM:
                self._memo = _grown_memo(self._memo)
        while True:
            status, root = write_plan(
                layout, vectors, self._bounds, self._memo, self._search, self._drafts,
                informed, self._nodes,
            )  # fmt: skip
            if status == DONE:
                return root
            require_room("The policies", 2 * len(self._nodes.keys), "Reduce the horizon.")
            self._nodes = grown(self._nodes)

    @property
    def automaton(self) -> Automaton:
        """Every policy so far, with spare room at the end."""
        return Automaton(self._nodes.start, self._nodes.keys, NO_MIX)

    @property
    def room(self) -> tuple[Any, ...]:
        """The work arrays, for a loop that calls the same kernels."""
        return self._bounds, self._memo, self._search, self._drafts, self._nodes, self._lanes

    def finished(self) -> Automaton:
        """A copy of `automaton` without the spare room."""
        (first, tape, mix), nodes = self.automaton, self._nodes.size[0]
        return Automaton(first[:nodes].copy(), tape[: first[nodes]].copy(), mix)

    def _too_large(self, informed: bool) -> PastNodeBudget:
        layout = self._layout
        # Outcomes of steps are the last entries of `target`. This is their mean number per state.
        branches = (len(layout.target) - layout.first[FIRST_STEP_CELL]) / layout.states
        starts = layout.states * (layout.symbols if informed else 1)
        digits = math.log10(starts) + (layout.horizon - 1) * math.log10(branches)
        return PastNodeBudget(
            f"exact planning is past its budget of {self._budget:,} nodes: the tree has about "
            f"1e{digits:.0f} histories ({branches:,.0f} actions and outcomes a step, horizon "
            f"{layout.horizon})",
            budget_advice("node_budget", "tolerance=0.01, or put it under [planning] in a spec"),
        )


def _grown_memo(memo: search.Memo) -> search.Memo:
    beliefs, solutions = (np.concatenate([one, np.empty_like(one)]) for one in memo[1:])
    return search.Memo(grown(memo.table), beliefs, solutions)
