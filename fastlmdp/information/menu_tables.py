"""What each policy earns in each model of a class, and how well it tells each two apart.

A policy is one of the `roots` of an automaton. Its *branch* is what it plays once the symbol is
known. Both tables are sums over the symbols, of what each branch gives. Plans share most of their
branches, and a branch reaches little of a model. So each distinct branch is computed once, for one
model of each group that agrees on all that it reaches. Unless `symbol` is None, a table is
conditional on that symbol.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, Longs, kernel
from ..kernels.tables import FIRST_SYMBOL, PRIOR, SYMBOL_CELL, Automaton, Layout
from ..model.layout import require_room
from ..model.model_class import ModelClass
from ..planning.evaluation import Frontier, new_frontier, policy_value
from ..support.errors import TooLargeError
from ..support.interrupt import breathe
from ..theory.divergence import Pair, new_pair, walk_pair
from .groups import Grouper, grouped

_MOST_STEPS = 30_000_000_000  # of one table, which then takes minutes
_STEPS_PER_CALL = 30_000_000
_ADVICE = "Use fewer models, or a shorter horizon."


class _Branch(NamedTuple):
    root: int
    symbol: int
    policies: Flags  # those that play it under this symbol
    vectors: Floats  # (groups, rows, width): one model of each group
    group_of: Longs  # (models,)
    among: int  # how many branches there are in all, which share the limit on steps


def value_table(
    models: ModelClass, automaton: Automaton, roots: Ints, symbol: int | None, discount: float
) -> Floats:
    """Values, as (models, policies). Given a symbol that a model never shows, its values are 0."""
    require_room("The table of gaps", len(models) * len(roots), "Use fewer models.")
    table = np.zeros((len(roots), len(models)))
    frontier = new_frontier(automaton, models.tables.pool.shape[1])
    for branch in _branches(models, automaton, roots, symbol):
        vectors, values = branch.vectors, np.empty(len(branch.vectors))
        _require_few(branch.among * vectors.size / 8)
        # A branch does not draw the symbol, so the symbol's chance goes into the prior.
        vectors[:, PRIOR] *= vectors[:, FIRST_SYMBOL + branch.symbol]
        _fill_values(models.layout, vectors, automaton, branch.root, frontier, discount, values)
        table[branch.policies] += values[branch.group_of]
    return table.T


def divergence_table(
    models: ModelClass, automaton: Automaton, roots: Ints, symbol: int | None
) -> Floats:
    """[i, j, policy] is KL(i ‖ j) of one episode. Given a symbol that i never shows, it is 0."""
    require_room("The table of divergences", len(models) ** 2 * len(roots), "Use fewer models.")
    layout, table = models.layout, np.zeros((len(roots), len(models), len(models)))
    for branch in _branches(models, automaton, roots, symbol):
        vectors, groups = branch.vectors, len(branch.vectors)
        pair, terms = new_pair(layout, vectors[0], vectors[0]), np.empty((groups, groups))
        most = min(_MOST_STEPS // (branch.among * groups**2), _STEPS_PER_CALL)
        for group, row in enumerate(terms):
            breathe()
            if not _fill_terms(
                layout, pair, vectors, group, automaton, branch.root, branch.symbol, most, row
            ):
                _require_few(np.inf)
        terms[~vectors[:, PRIOR].any(axis=1)] = 0.0  # the groups that never show the given symbol
        table[branch.policies] += terms[branch.group_of[:, None], branch.group_of]
    return np.moveaxis(table, 0, 2)


def _require_few(steps: float) -> None:
    if steps > _MOST_STEPS:
        raise TooLargeError(f"this table would take over {_MOST_STEPS:.0e} steps", _ADVICE)


def _branches(
    models: ModelClass, automaton: Automaton, roots: Ints, given: int | None
) -> Iterator[_Branch]:
    layout, (pool, base, column, variants) = models.layout, models.tables
    records, tape = automaton.first[roots], automaton.tape
    symbols = range(layout.symbols) if given is None else [given]
    # An informed root's record is SYMBOL_CELL, then the root of its branch under each symbol.
    # A blind policy is its own branch. The take is clipped, since its record may be too short.
    under = {
        symbol: np.where(
            tape[records] == SYMBOL_CELL, tape.take(records + 1 + symbol, mode="clip"), roots
        )
        for symbol in symbols
    }
    pairs = [(symbol, root) for symbol in symbols for root in np.unique(under[symbol]).tolist()]
    grouper = Grouper(models, automaton)
    for symbol, root in pairs:
        breathe()
        chosen, group_of = grouped(models, grouper.columns_of(root))
        require_room("The models of this table", len(chosen) * len(base) * pool.shape[1], _ADVICE)
        vectors = pool.take(base + variants[:, chosen][column].T, axis=0)
        if given is not None:  # dividing the prior by the symbol's chance conditions on it
            chances = (vectors[:, PRIOR] * vectors[:, FIRST_SYMBOL + given]).sum(axis=1)
            vectors[:, PRIOR] /= np.where(chances > 0, chances, np.inf)[:, None]
        yield _Branch(root, symbol, under[symbol] == root, vectors, group_of, len(pairs))


@kernel
def _fill_values(
    layout: Layout, vectors: Floats, policy: Automaton, root: int, frontier: Frontier,
    discount: float, values: Floats,
) -> None:  # fmt: skip
    for group in range(len(values)):
        values[group] = policy_value(layout, vectors[group], policy, root, frontier, discount, None)


@kernel
def _fill_terms(
    layout: Layout, room: Pair, vectors: Floats, group: int, policy: Automaton, root: int,
    symbol: int, most_nodes: int, terms: Floats,
) -> bool:  # fmt: skip
    """terms[other] gets one symbol's part of KL(group ‖ other). Gives False past the limit."""
    for other in range(len(terms)):
        pair = Pair(vectors[group], vectors[other], room.beliefs, room.other_beliefs, room.frames)
        terms[other], _, nodes = walk_pair(  # with both weights 1, and without maximising
            layout, pair, policy, root, symbol, 1.0, 1.0, False, most_nodes
        )
        if nodes > most_nodes:
            return False
    return True
