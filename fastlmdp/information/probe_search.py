"""Probes for the directed learner, from a search over all policies.

A *probe* is a blind policy that should tell the *leader*, the likeliest model, from the other
candidates, at little cost. It is one symbol's part of a policy that, for one of a few λ, maximises

    Σ_i w_i · KL(leader ‖ i)  -  λ · (its regret under the candidates' weights w)

λ = 0 gives the most telling policy. Each next λ is the last probe's information for each unit of
its cost, which only a better bargain beats (Dinkelbach, 1967).
"""

import functools

import numpy as np

from ..evidence.posterior import Posterior
from ..kernels.jit import Floats, Ints
from ..kernels.tables import FIRST_STEP_CELL, START_CELL, Automaton
from ..model.graphs import automaton_of
from ..model.layout import outcomes_of_cells
from ..model.model_class import ModelClass
from .history_tree import HistoryTree, building_steps, require_small

_MOST_NATS = 30.0  # for each episode that rules a model out
_BARGAINS = 3


class ProbeSearch:
    """Its `automaton` is the given one, followed by every probe that has been found.

    If a search `is_required`, a class that is too large for one is refused. `candidates` is the
    most models that one search compares.
    """

    def __init__(
        self, models: ModelClass, automaton: Automaton, candidates: int, is_required: bool
    ) -> None:
        count = min(candidates, len(models))
        self.steps = building_steps(models, count, count, informed=True)  # of one search
        if is_required:
            require_small(models, count, count, informed=True)
        self.automaton, self._models, self._roots = automaton, models, dict[bytes, int]()
        self._tree_of = functools.lru_cache(maxsize=2)(self._tree_of)  # type: ignore[method-assign]

    def _tree_of(self, *members: int) -> HistoryTree:
        groups = np.arange(len(members), dtype=np.int32)
        return HistoryTree(
            self._models, np.array(members, np.int32), groups, True, most_nats=_MOST_NATS
        )

    def probes(self, posterior: Posterior, drawn: Ints, price: float) -> Ints:
        """Roots of probes against the `drawn` models. `price` is a λ to search around, or 0."""
        # `rest` is the weight of all but the leader. `maximise` gives each candidate's value and
        # KL. A search's `price` is λ / `rest`, since `shares` sum to 1.
        others, counts = np.unique(drawn, return_counts=True)
        tree, found = self._tree_of(posterior.leader, *others.tolist()), list[int]()
        weights = np.append(posterior.lead, posterior.rest * counts / len(drawn))
        shares = np.append(0.0, counts / len(drawn))  # without `rest`, which may be tiny

        def search(price: float) -> tuple[Floats, Floats]:
            values, divergences = tree.maximise(price * weights, shares)
            found.extend(self._root_of(tree, symbol) for symbol in range(tree.layout.symbols))
            return values @ weights, divergences @ shares

        for factor in (0.5, 2.0) if price else ():
            search(factor * price / posterior.rest)
        values, divergences = tree.maximise(weights, 0 * shares)
        best, free, price = values @ weights, divergences @ shares, 0.0  # of the greedy policy
        for _ in range(_BARGAINS):
            value, information = search(price)
            if not (value < best and information > free):
                break
            price = (information - free) / (best - value)
        return np.unique(np.array(found, np.int32))

    def _root_of(self, tree: HistoryTree, symbol: int) -> int:
        """Add the tree's policy under one symbol to `automaton` if it is new, and give its root.

        Its node 0 draws the start state, and node i + 1 is the tree's node reached[i]. A history
        that the tree lacks goes to the default node of its state s, node s of `automaton`.
        """
        layout, reached = tree.layout, np.flatnonzero(tree.actions[:, symbol] >= 0)
        actions = tree.actions[reached, symbol]
        key = reached.tobytes() + actions.tobytes() + tree.nodes[reached].tobytes()
        if key not in self._roots:
            (first, tape, mix), nodes = self.automaton, tree.nodes[reached]
            states = layout.target[nodes["factor"]]
            cells = np.append(START_CELL, FIRST_STEP_CELL + states * layout.actions + actions)
            own = automaton_of(layout, cells, layout.target[outcomes_of_cells(layout, cells)[1]])
            # A `parent` is node * A + action, or -1. A record is a cell, then each factor's node.
            parents = np.searchsorted(reached, nodes["parent"] // layout.actions, side="right")
            slots = own.first[parents] + 1 + nodes["factor"] - layout.first[cells[parents]]
            own.tape[slots] = len(first) + 1 + np.arange(len(nodes))
            self._roots[key] = len(first)
            self.automaton = Automaton(
                np.append(first, own.first + np.int32(len(tape))), np.append(tape, own.tape), mix
            )
        return self._roots[key]
