"""Where a policy goes in a model, and what it earns, under each symbol."""

import numpy as np

from ..kernels.jit import Floats, kernel
from ..kernels.simd import multiply
from ..kernels.tables import FIRST_SYMBOL, PRIOR, SYMBOL_CELL, Automaton, Layout
from ..model.graphs import PolicyGraph
from ..model.lmdp import LMDP
from .evaluation import Frontier, new_frontier, policy_value


class Visitor:
    def __init__(self, model: LMDP, discount: float) -> None:
        self._model, self._discount, self._vectors = model, discount, model.vectors.copy()
        self._frontier: Frontier | None = None

    def of(self, policy: PolicyGraph) -> tuple[Floats, Floats]:
        """The chance of each (symbol, step, state, action), and each symbol's part of the value."""
        model, frontier = self._model, self._frontier
        if frontier is None or len(frontier.place) < len(policy.automaton.first):
            frontier = self._frontier = new_frontier(policy.automaton, model.vectors.shape[1])
        visits = np.zeros((model.symbols, model.horizon, model.states * model.actions))
        values = np.empty(model.symbols)
        _visit(
            model.layout,
            model.vectors,
            self._vectors,
            *policy,
            frontier,
            self._discount,
            visits,
            values,
        )
        return visits.reshape(*visits.shape[:2], model.states, model.actions), values


@kernel
def _visit(
    layout: Layout, vectors: Floats, own: Floats, policy: Automaton, root: int, frontier: Frontier,
    discount: float, visits: Floats, values: Floats,
) -> None:  # fmt: skip
    """`own` is a copy of the model's `vectors`. Its prior row becomes P(context, ι) for each ι."""
    record = policy.first[root]  # an informed root is SYMBOL_CELL, then a node for each symbol
    for symbol in range(layout.symbols):
        multiply(own, PRIOR, vectors, PRIOR, vectors, FIRST_SYMBOL + symbol)
        branch = policy.tape[record + 1 + symbol] if policy.tape[record] == SYMBOL_CELL else root
        values[symbol] = policy_value(  # it also adds each (step, s * A + a)'s chance to the visits
            layout, own, policy, branch, frontier, discount, visits[symbol]
        )
