"""What a blind policy is expected to earn and to teach under each symbol, given a posterior w.

What it teaches is its part of the mutual information between model and episode:

    information[ι] = Σ_τ Σ_θ w(θ) · P_θ(ι, τ) · log(P_θ(ι, τ) / P̄(ι, τ)),   with P̄ = Σ_θ w(θ) P_θ

Summed over symbols, that is I(θ; ι) + Σ_ι P̄(ι) · I(θ; τ | ι). The sums run over the whole class,
since a sample of models would miss the one that a policy can single out. Models that agree on all
that the policy can reach form a group (groups.py), and are computed once. The walk sorts
the groups into *rows* that give its history the same chance, and those that no episode so far in
the walk has put in different rows form a *set*. The *leader* is the likeliest model. A *factor* is
one result of a draw, such as a step's (o, s'), and has some number of *variants* in the class.

Each group adds w · KL to the sum, where KL is its divergence from P̄. That lasts only until the
group is told from the others, which takes about log(1 / w) / KL episodes. A policy's *lifetime* is
the harmonic mean of these times, weighted by what each group adds.
"""

import math
from typing import NamedTuple

import numpy as np

from ..evidence.posterior import Posterior
from ..evidence.sorting import split_rows
from ..kernels.formulas import kl_term
from ..kernels.jit import Floats, Ints, Longs, Records, apart, inline, kernel, scalars
from ..kernels.simd import at, dot, multiply, scale
from ..kernels.tables import (
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    Automaton,
    ClassTables,
    Layout,
    pool_row,
    reward_row,
)
from ..model.layout import require_room
from ..model.model_class import ModelClass
from ..support.errors import TooLargeError
from ..support.interrupt import breathe
from .groups import Grouper, Groups

_MOST_PRODUCTS = 200_000_000  # of vectors over contexts, for one policy
_ROUNDING = 4e-15  # probabilities this close (relative) are equal
_LEADER, _OTHERS = 0, 1  # rows of `values`
_FRAME = scalars(record=np.int64, slot=np.int64, sorting=np.int64)


class Price(NamedTuple):
    """Each is (symbols,), and counts only the episodes with that symbol."""

    leader_value: Floats  # in the leader
    others_value: Floats  # summed over the other models, by weight
    information: Floats
    lifetime: Floats  # the episodes after which it has taught all that it can


class _Walk(NamedTuple):
    """Level d of the walk follows d draws. A *sorting* puts the groups into rows.

    A level has its own sorting only if its factor can split a row. frames[d].sorting is the level
    whose sorting d uses, and is the index into `sizes`, `row_of`, `models` and `weights`.
    """

    frames: Records  # the policy's node, as its `record` on the tape, and its next result's `slot`
    vectors: Floats  # (levels, rows, width): the history's chance, jointly with each context
    sizes: Longs  # (levels,): the rows of each sorting
    row_of: Ints  # (levels, groups); the leader is in row 0
    models: Ints  # (levels, rows): one of each row
    weights: Floats  # (levels, rows): each row's posterior weight, without the leader's
    bins: Ints
    sums: Floats  # (rows,): each one's reward or chance, jointly with one symbol
    excesses: Floats  # (rows,): of that chance over the leader's
    terms: Floats  # (rows, symbols): what the latest trajectory adds to KL(P ‖ P̄)
    set_of: Ints  # (groups,)
    totals: Floats  # (2, sets, symbols): each set's divergence so far. The two halves take turns
    starts_alike: bool  # all models have the same prior and side matrix


class Pricer:
    """Prices the blind policies of one automaton. They must not draw their actions at random."""

    def __init__(self, models: ModelClass, automaton: Automaton) -> None:
        self._layout, self._tables, self._automaton = models.layout, models.tables, automaton
        self._grouper, self._walk = Grouper(models, automaton), self._new_walk(1)

    def _new_walk(self, groups: int) -> _Walk:
        layout, shape = self._layout, (self._layout.horizon + 2, groups)
        width = self._tables.pool.shape[1]
        require_room(
            "Pricing a policy", math.prod(shape) * width, "Reduce the horizon or the models."
        )
        row_of, models = np.empty((2, *shape), np.int32)
        return _Walk(
            frames=np.empty(shape[0], _FRAME),
            vectors=np.empty((*shape, width)),
            sizes=np.empty(shape[0], np.int64),
            row_of=row_of,
            models=models,
            weights=np.empty(shape),
            bins=np.empty(4 * groups, np.int32),
            sums=np.empty(groups),
            excesses=np.empty(groups),
            terms=np.empty((groups, layout.symbols)),
            set_of=np.empty(groups, np.int32),
            totals=np.empty((2, groups, layout.symbols)),
            starts_alike=not self._tables.column[PRIOR : FIRST_SYMBOL + layout.symbols].any(),
        )

    def price(self, root: int, posterior: Posterior) -> Price:
        breathe()
        layout, groups = self._layout, self._grouper.groups(root, posterior)
        weights, count = groups.weights, len(groups.models)
        if count > len(self._walk.terms):
            self._walk = self._new_walk(count)
        values, variants, walk = np.zeros((2, layout.symbols)), self._grouper.counts, self._walk
        half, sets = _walk_tree(
            layout, self._tables, variants, self._automaton, root, groups, walk, values
        )
        if sets == 0:
            raise TooLargeError(
                f"pricing a policy needs every trajectory in {count:,} groups of models, which is "
                f"past the limit of {_MOST_PRODUCTS:,} steps. Reduce the horizon."
            )
        divergences, set_of = walk.totals[half, :sets], walk.set_of[:count]
        speeds = weights / np.maximum(-np.log(weights), 1)  # lifetime = Σ w KL / Σ speed KL²
        information = np.einsum("si,s->i", divergences, np.bincount(set_of, weights))
        fading = np.einsum("si,si,s->i", divergences, divergences, np.bincount(set_of, speeds))
        lifetime = np.divide(information, fading, np.full(len(fading), np.inf), where=fading > 0)
        return Price(values[_LEADER], values[_OTHERS], information, lifetime)


@apart
def _extend(
    tables: ClassTables, variants: Longs, groups: Groups, walk: _Walk, level: int, factor: int
) -> bool:
    """Multiply the rows of a level by a factor, into the next level. Gives whether any is not 0."""
    old, new, room = walk.frames[level].sorting, level + 1, walk.vectors.shape[1]
    here, below, kinds = level * room, new * room, variants[tables.column[factor]]
    rows = walk.sizes[old]
    if kinds == 1 or rows == len(groups.models):  # no row can split
        walk.frames[new].sorting = old
        for row in range(rows):
            place = pool_row(tables, factor, walk.models[old, row])
            multiply(walk.vectors, below + row, walk.vectors, here + row, tables.pool, place)
        return _has_any(walk.vectors[new], rows)
    size = split_rows(  # fills the next level's `row_of`, `vectors` and `models`
        tables, factor, kinds, groups.models, walk.row_of[old], walk.vectors[level, :rows],
        walk.row_of[new], walk.vectors[new], walk.models[new], walk.bins,
    )  # fmt: skip
    walk.weights[new, :size] = 0.0
    for group in range(1, len(groups.models)):  # group 0 is the leader alone
        walk.weights[new, walk.row_of[new, group]] += groups.weights[group]
    walk.frames[new].sorting, walk.sizes[new] = new, size
    return _has_any(walk.vectors[new], size)


@inline
def _has_any(vectors: Floats, rows: int) -> bool:
    """Rewards of both signs can add up to 0, so each entry is looked at."""
    place, end = 0, rows * vectors.shape[1]
    while place < end and at(vectors, place) == 0.0:
        place += 1
    return place < end


@inline
def _sum_rows(tables: ClassTables, walk: _Walk, level: int, symbol: int, sums: Floats) -> None:
    """Each row's sum over the contexts, jointly with a symbol."""
    for row in range(len(sums)):
        model = walk.models[walk.frames[level].sorting, row]
        place = pool_row(tables, FIRST_SYMBOL + symbol, model)
        sums[row] = dot(walk.vectors, level * walk.vectors.shape[1] + row, tables.pool, place)


@inline
def _fill_terms(walk: _Walk, weights: Floats, lead: float, chances: Floats, symbol: int) -> bool:
    """One trajectory's term of KL(P ‖ P̄) for each row. Gives False if all are 0.

    `lead` is the leader's weight, and `weights` are the rows' without it. P - P̄ is formed from
    differences to the leader, which keeps its digits when all are close.
    """
    excesses, mean, mean_excess, alike = walk.excesses, lead * chances[0], 0.0, True
    for row in range(len(chances)):
        excess = chances[row] - chances[0]
        excesses[row] = excess if abs(excess) > _ROUNDING * chances[0] else 0.0
        alike &= excesses[row] == 0.0
        mean += weights[row] * chances[row]
        mean_excess += weights[row] * excesses[row]
    teaches = not alike and mean > 0.0
    for row in range(len(chances)):
        excess = excesses[row] - mean_excess
        walk.terms[row, symbol] = kl_term(chances[row], mean, excess) if teaches else 0.0
    return teaches


@inline
def _add_terms(walk: _Walk, sorting: int, groups: int, half: int, sets: int) -> int:
    """Split the sets by row and add `terms`, into the other half of `totals`. Gives how many."""
    rows, size = walk.sizes[sorting], 0
    has_bins = sets * rows <= len(walk.bins)  # else each group becomes a set
    walk.bins[: sets * rows if has_bins else 0] = -1
    for group in range(groups):
        was, row = walk.set_of[group], walk.row_of[sorting, group]
        key = was * rows + row if has_bins else 0
        if not has_bins or walk.bins[key] < 0:
            before, after, terms = (
                walk.totals[half, was],
                walk.totals[1 - half, size],
                walk.terms[row],
            )
            for symbol in range(len(terms)):
                after[symbol] = before[symbol] + terms[symbol]
            walk.bins[key], size = size, size + 1
        walk.set_of[group] = walk.bins[key]
    return size


@kernel
def _walk_tree(
    layout: Layout, tables: ClassTables, variants: Longs, policy: Automaton, root: int,
    groups: Groups, walk: _Walk, values: Floats,
) -> tuple[int, int]:  # fmt: skip
    """Fill the leader's and the others' `values`, and each set's divergence, by symbol.

    Gives the half of `walk.totals` that has those, and the number of sets: 0 past the limit.
    """
    frames, count, level, products = walk.frames, len(groups.models), 0, 0
    _begin(tables, groups, walk)
    half, sets, walk.set_of[:count], walk.totals[0, 0] = 0, 1, 0, 0.0
    frames[0].record, frames[0].slot = policy.first[root], 0
    while level >= 0 and products <= _MOST_PRODUCTS:
        frame, below = frames[level], frames[level + 1]
        cell = policy.tape[frame.record]  # a draw; the next node of each of its results follows it
        if frame.slot == 0 and cell >= FIRST_STEP_CELL:  # a new step: add its mean reward first
            pays = _extend(tables, variants, groups, walk, level, reward_row(layout, cell))
            earned = walk.sums[: walk.sizes[below.sorting]]
            for symbol in range(layout.symbols if pays else 0):
                _sum_rows(tables, walk, level + 1, symbol, earned)
                values[_LEADER, symbol] += earned[0]
                for row in range(len(earned)):
                    values[_OTHERS, symbol] += walk.weights[below.sorting, row] * earned[row]
        factor = layout.first[cell] + frame.slot
        if factor == layout.first[cell + 1]:
            level -= 1
            continue
        frame.slot += 1
        is_possible = _extend(tables, variants, groups, walk, level, factor)
        products += walk.sizes[below.sorting]
        if is_possible and level < layout.horizon:
            below.record, below.slot = policy.first[policy.tape[frame.record + frame.slot]], 0
            level += 1
        elif is_possible:  # the episode is complete
            weights, teaches = walk.weights[below.sorting], False
            chances = walk.sums[: walk.sizes[below.sorting]]
            for symbol in range(layout.symbols):
                _sum_rows(tables, walk, level + 1, symbol, chances)
                teaches |= _fill_terms(walk, weights, groups.weights[0], chances, symbol)
            if teaches:
                half, sets = 1 - half, _add_terms(walk, below.sorting, count, half, sets)
            products += walk.sizes[below.sorting] * layout.symbols + count
    return half, sets if level < 0 else 0


@inline
def _begin(tables: ClassTables, groups: Groups, walk: _Walk) -> None:
    """Level 0 is the prior. Unless all start alike, each group has a row, and keeps it below."""
    count = len(groups.models)
    rows = 1 if walk.starts_alike else count
    walk.frames[0].sorting, walk.sizes[0], walk.weights[0, :rows] = 0, rows, 0.0
    for row in range(rows):
        walk.models[0, row] = groups.models[row]
        scale(walk.vectors, row, tables.pool, pool_row(tables, PRIOR, groups.models[row]), 1.0)
    for group in range(count):
        walk.row_of[0, group] = row = min(group, rows - 1)
        walk.weights[0, row] += groups.weights[group] if group else 0.0
