"""The tree of all histories of some models, and the best policy for a score that is linear in them.

A *node* is a history, and a *choice* is a node with an action. Under each symbol, a choice adds to
each model's value, and, for the episodes that end with it, to its divergence KL(first model ‖ it).
Those *features* are stored once, averaged within groups of models. So any weighted sum of values
and divergences is maximised by one backward pass, and a policy's own totals are sums.

A *cell* is one draw, such as the outcome of an (s, a), and a *factor* is one of its results. Models
of a group that agree on all cells of a history are *alike* there. They form a *set*, and are
computed once. A history stops where no model can differ or pay any more.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.formulas import kl_term
from ..kernels.jit import Floats, Ints, Longs, Records, inline, kernel, scalars
from ..kernels.simd import at, dot, multiply, put, scale
from ..kernels.tables import (
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    START_CELL,
    ClassTables,
    Layout,
    pool_row,
    reward_row,
    step_cell,
)
from ..model.layout import MOST_NUMBERS
from ..model.model_class import ModelClass
from ..support.errors import TooLargeError
from ..support.interrupt import breathe
from .outlook import Outlook, outlook_of

_MOST_STEPS = 2e10  # of building a tree, which then takes about a minute
_WORK_BETWEEN_PAUSES = 20_000_000
# No run meets so rare an episode. Another model's chance of it may underflow, and look impossible.
_NEGLIGIBLE = 1e-60
_PROGRESS = scalars(depth=np.int64, nodes=np.int64, next_start=np.int64, work=np.int64)
_NODE = scalars(parent=np.int64, factor=np.int64)  # the choice before it, or -1; its last draw
# A frame is one step of the walk: its choice (node * A + action), its next `factor` (-1 before the
# choice begins), the row of `_Sortings` in force, and the `worth` of a reward after discounting.
_FRAME = scalars(
    node=np.int64, action=np.int64, factor=np.int64, sorting=np.int64, worth=np.float64
)


class _Sortings(NamedTuple):
    """Row 0 sorts the models before the first step, and row t + 1 after the action of step t."""

    sizes: Longs  # (rows,): how many sets of alike models there are
    set_of: Ints  # (rows, models); the first model is alone in set 0
    first: Ints  # (rows, sets): one model of each
    counts: Ints  # (rows, sets): how many models each has
    before: Ints  # (rows, sets): the set that it was part of
    pending: Floats  # (rows, sets): divergence that is yet to be added to each model's total
    bins: Ints


class _Walk(NamedTuple):
    progress: Records
    frames: Records
    sortings: _Sortings
    weights: Floats  # (steps + 1, sets, width): the history's chance, jointly with each context
    chances: Floats  # (symbols,): of the history in the first model
    models: Ints  # the members. Sortings and totals name them by their place here
    group_of: Ints
    discount: float
    most_nats: float


class HistoryTree:
    """`members` are models of the class, and `group_of` numbers their groups from 0.

    The first member is alone in group 0. An episode adds p · log(p / q) - p + q to a divergence,
    where the last two cancel over a policy's episodes. The logarithm counts as at most
    `most_nats` + 1. If `informed`, the policy has its own actions under each symbol.
    """

    def __init__(
        self, models: ModelClass, members: Ints, group_of: Ints, informed: bool,
        discount: float = 1.0, most_nats: float = math.inf,
    ) -> None:  # fmt: skip
        layout, outlook, sizes = models.layout, outlook_of(models), np.bincount(group_of)
        require_small(models, len(members), len(sizes), informed)
        self.layout, self.groups = layout, len(sizes)
        shape = (int(outlook.nodes) * layout.actions, layout.symbols if informed else 1)
        features, nodes = np.zeros((2 * len(sizes), *shape)), np.empty(int(outlook.nodes), _NODE)
        walk = _Walk(
            np.zeros(1, _PROGRESS), np.empty(layout.horizon, _FRAME),
            sortings := _first_sorting(layout, outlook, members, group_of),
            np.empty((layout.horizon + 1, len(members), models.tables.pool.shape[1])),
            np.empty(layout.symbols), members, group_of, discount, most_nats,
        )  # fmt: skip
        self.totals = np.zeros(len(members))  # each one's divergence, summed over all histories
        while not _grow(layout, models.tables, outlook, walk, nodes, features, self.totals):
            breathe()
        self.totals += sortings.pending[0, sortings.set_of[0]]
        self.nodes = nodes[: walk.progress["nodes"][0]]
        self._features, self._sizes = features.reshape(len(features), -1), np.tile(sizes, 2)
        self._scores = np.empty((len(self.nodes) * layout.actions, shape[1]))
        self.actions = np.empty((len(self.nodes), shape[1]), np.int32)  # -1 where not reached

    def maximise(self, on_values: Floats, on_divergences: Floats) -> tuple[Floats, Floats]:
        """Put in `actions` the best policy for these weights on group means. Gives those means."""
        breathe()
        weights = np.concatenate([on_values, on_divergences]) / self._sizes
        totals = np.zeros(len(weights))
        _maximise(self._features, weights, self.nodes, self._scores, self.actions, totals)
        totals /= self._sizes
        return totals[: self.groups], totals[self.groups :]


def building_steps(models: ModelClass, members: int, groups: int, informed: bool) -> float:
    """About how much work a tree takes. It is infinite past the limits on time and memory.

    The outlook bounds the nodes, the `draws` (a choice with an outcome), the `varied_choices` (on
    which models differ), and the sets of any one history.
    """
    layout, outlook = models.layout, outlook_of(models)
    choices, width = outlook.nodes * layout.actions, models.tables.pool.shape[1]
    numbers = choices * (layout.symbols if informed else 1) * (2 * groups + 1) + 2 * outlook.nodes
    steps = members * outlook.varied_choices
    steps += (
        outlook.draws * min(outlook.most_sets, members) * (1 + layout.symbols) * (2 + width / 4)
    )
    return math.inf if numbers > MOST_NUMBERS or steps > _MOST_STEPS else steps


def require_small(models: ModelClass, members: int, groups: int, informed: bool) -> None:
    if building_steps(models, members, groups, informed) == math.inf:
        raise TooLargeError(
            f"this needs every history, and there are up to {outlook_of(models).nodes:.3g} of them "
            f"for {members:,} models, which is past the limit",
            "Reduce the horizon, the actions or the models.",
        )


def _first_sorting(layout: Layout, outlook: Outlook, members: Ints, group_of: Ints) -> _Sortings:
    """Fill row 0, whose sets agree on their group, the prior, the symbol and the start."""
    # `kinds[row_of[0]]` numbers the models by those three, and `row_of[1 + s A + a]` by an (s, a).
    keys = group_of * np.int64(outlook.kinds.shape[1]) + outlook.kinds[outlook.row_of[0], members]
    _, first, set_of, counts = np.unique(keys, True, True, True)
    shape = (layout.horizon + 1, len(members))
    sortings = _Sortings(
        np.full(shape[0], len(first)), *np.zeros((4, *shape), np.int32), np.zeros(shape),
        np.empty(4 * len(members) + 1024, np.int32),
    )  # type: ignore[call-arg]  # fmt: skip
    sortings.set_of[0], sortings.first[0, : len(first)] = set_of, first
    sortings.counts[0, : len(first)] = counts
    return sortings


@inline
def _refine(sortings: _Sortings, old: int, new: int, models: Ints, kinds: Ints, count: int) -> None:
    """Split the sets of row `old` into row `new`, by each model's kind, which is below `count`."""
    sizes, set_of, first, counts, before, pending, bins = sortings
    is_sorted, size = sizes[old] * count <= len(bins), 0  # else each model becomes a set
    bins[: sizes[old] * count if is_sorted else 0] = -1
    for i in range(len(models)):
        was = at(set_of, old * len(models) + i)
        key = was * count + at(kinds, at(models, i)) if is_sorted else i
        if not is_sorted or at(bins, key) < 0:
            bins[key], first[new, size], before[new, size] = size, i, was
            counts[new, size], pending[new, size] = 0, 0.0
            size += 1
        own = at(bins, key)
        put(set_of, new * len(models) + i, own)
        counts[new, own] += 1
    sizes[new] = size


@inline
def _extend(tables: ClassTables, walk: _Walk, t: int, row: int) -> float:
    """Multiply step t's weights by a factor's or reward's `row`, into t + 1. Gives their sum."""
    sortings, weights, sorting, mass = walk.sortings, walk.weights, walk.frames[t].sorting, 0.0
    for own in range(sortings.sizes[sorting]):
        was = sortings.before[sorting, own] if sorting == t + 1 else own
        place = pool_row(tables, row, walk.models[sortings.first[sorting, own]])
        below = (t + 1) * weights.shape[1] + own
        mass += multiply(weights, below, weights, t * weights.shape[1] + was, tables.pool, place)
    return mass


@inline
def _add_features(
    tables: ClassTables, walk: _Walk, t: int, choice: int, features: Floats, is_reward: bool
) -> None:
    """Add a choice's reward, or an episode's divergence, from the weights that `_extend` left."""
    sortings, frame, chances = walk.sortings, walk.frames[t], walk.chances
    sorting, has_symbols = frame.sorting, features.shape[2] > 1
    for own in range(sortings.sizes[sorting]):
        member, below = sortings.first[sorting, own], (t + 1) * walk.weights.shape[1] + own
        row = walk.group_of[member] + (0 if is_reward else len(features) // 2)  # values first
        for symbol in range(len(chances)):
            place = pool_row(tables, FIRST_SYMBOL + symbol, walk.models[member])
            term = dot(walk.weights, below, tables.pool, place)
            if is_reward:
                term *= frame.worth
            elif own == 0:  # the first model, whose chance the later sets are compared with
                chances[symbol], term = term, 0.0
            elif term == chances[symbol]:
                continue
            elif chances[symbol] > _NEGLIGIBLE:  # else the term is this model's own chance
                p = chances[symbol]
                term = min(kl_term(p, term, p - term), walk.most_nats * p + term)  # `term` was q
            features[row, choice, symbol * has_symbols] += sortings.counts[sorting, own] * term
            if not is_reward:
                sortings.pending[sorting, own] += term


@kernel
def _grow(
    layout: Layout, tables: ClassTables, outlook: Outlook, walk: _Walk, nodes: Records,
    features: Floats, totals: Floats,
) -> bool:  # fmt: skip
    """Walk the tree depth first, so that a node comes after its parent. Gives False at a pause."""
    progress, frames, sortings, weights = walk.progress[0], walk.frames, walk.sortings, walk.weights
    progress.work = 0
    while progress.work < _WORK_BETWEEN_PAUSES:
        t, choice, factor, worth = progress.depth - 1, -1, 0, 1.0
        if t < 0:  # the next start state
            if progress.next_start == layout.states:
                return True
            factor, mass = layout.first[START_CELL] + progress.next_start, 0.0
            progress.next_start += 1
            for own in range(sortings.sizes[0]):
                model = walk.models[sortings.first[0, own]]
                scale(weights, own, tables.pool, pool_row(tables, PRIOR, model), 1.0)
                start = pool_row(tables, factor, model)
                mass += multiply(weights, own, weights, own, tables.pool, start)
        else:
            frame = frames[t]
            cell = step_cell(layout, layout.target[nodes[frame.node].factor], frame.action)
            choice, factor = frame.node * layout.actions + frame.action, frame.factor
            if factor < 0:  # a new choice
                frame.sorting, frame.factor = frames[t - 1].sorting if t else 0, layout.first[cell]
                row = outlook.row_of[1 + cell - FIRST_STEP_CELL]
                if outlook.counts[row] > 1 and sortings.sizes[frame.sorting] < len(totals):
                    kinds, count = outlook.kinds[row], outlook.counts[row]
                    _refine(sortings, frame.sorting, t + 1, walk.models, kinds, count)
                    frame.sorting, progress.work = t + 1, progress.work + len(totals)
                if outlook.pays[cell - FIRST_STEP_CELL]:
                    _extend(tables, walk, t, reward_row(layout, cell))
                    _add_features(tables, walk, t, choice, features, True)
                continue
            if factor == layout.first[cell + 1]:  # the choice is done
                for i in range(len(totals) if frame.sorting == t + 1 else 0):
                    totals[i] += sortings.pending[t + 1, sortings.set_of[t + 1, i]]
                frame.action, frame.factor = frame.action + 1, -1
                progress.depth -= frame.action == layout.actions
                continue
            frame.factor += 1  # `factor` is the choice's next outcome
            mass, worth = _extend(tables, walk, t, factor), frame.worth * walk.discount
            progress.work += sortings.sizes[frame.sorting] * (layout.symbols + 1) * weights.shape[2]
            if mass > 0.0 and (t == layout.horizon - 1 or outlook.is_over[layout.target[factor]]):
                _add_features(tables, walk, t, choice, features, False)
                continue
        if mass > 0.0:  # some model can get here, so it is a new node
            node, child = nodes[progress.nodes], frames[t + 1]
            node.parent, node.factor = choice, factor
            child.node, child.action, child.factor, child.worth = progress.nodes, 0, -1, worth
            progress.nodes, progress.depth = progress.nodes + 1, t + 2
    return False


@kernel
def _maximise(
    features: Floats, weights: Floats, nodes: Records, scores: Floats, actions: Ints, totals: Floats
) -> None:
    """Score each choice, pick the best from the leaves up, and sum the features of those played."""
    count, symbols = len(scores) // len(nodes), scores.shape[1]
    scores[:] = 0.0
    for row in range(len(weights)):
        for place in range(scores.size if weights[row] else 0):
            put(scores, place, at(scores, place) + weights[row] * features[row, place])
    for node in range(len(nodes) - 1, -1, -1):
        for symbol in range(symbols):
            best = node * count
            for choice in range(best + 1, best + count):
                if scores[choice, symbol] > scores[best, symbol]:
                    best = choice
            actions[node, symbol] = best - node * count
            if nodes[node].parent >= 0:
                scores[nodes[node].parent, symbol] += scores[best, symbol]
    for node in range(len(nodes)):
        parent, action = divmod(nodes[node].parent, count)
        for symbol in range(symbols):
            if parent >= 0 and actions[parent, symbol] != action:
                actions[node, symbol] = -1
                continue
            for row in range(len(totals)):
                totals[row] += features[
                    row, (node * count + actions[node, symbol]) * symbols + symbol
                ]
