"""What a blind policy is expected to earn and to teach under each symbol, given a posterior w.

What it teaches is its part of the mutual information between model and episode:

    information[ι] = Σ_τ Σ_θ w(θ) · P_θ(ι, τ) · log(P_θ(ι, τ) / P̄(ι, τ)),   with P̄ = Σ_θ w(θ) P_θ

Summed over symbols, that is I(θ; ι) + Σ_ι P̄(ι) · I(θ; τ | ι). The sums run over the whole class,
since a sample of models would miss the one that a policy can single out. Models that agree on all
that the policy can reach form a *group*, and are computed once.

Each group adds w · KL to the sum, where KL is its divergence from P̄. That lasts only until the
group is told from the others, which takes about log(1 / w) / KL episodes. A policy's *lifetime* is
the harmonic mean of these times, weighted by what each group adds.
"""

import math
from typing import NamedTuple

import numpy as np

from ..errors import TooLargeError
from ..interrupt import breathe
from ..kernels.formulas import kl_term
from ..kernels.jit import Flags, Floats, Ints, Longs, Records, inline, kernel, scalars
from ..kernels.simd import LANES, at, dot, fma, load, multiply, put, scale, store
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
from .posterior import Posterior

_MOST_PRODUCTS = 200_000_000  # of vectors over contexts, for one policy
_ROUNDING = 4e-15  # probabilities this close (relative) are equal
_FRAME = scalars(record=np.int64, slot=np.int64)


class Price(NamedTuple):
    """Each is (symbols,), and counts only the episodes with that symbol."""

    leader_value: Floats  # in the leader
    others_value: Floats  # summed over the other models, by weight
    information: Floats
    lifetime: Floats  # the episodes after which it has taught all that it can


class _Groups(NamedTuple):
    """The leader is group 0, and alone in it."""

    models: Ints  # one of each group
    weights: Floats


class Pricer:
    """Prices the blind policies of one automaton, and keeps the room to do so."""

    def __init__(self, models: ModelClass, automaton: Automaton) -> None:
        self._layout, self._tables, self._automaton = models.layout, models.tables, automaton
        self._variant_counts = models.tables.variants.max(axis=1).astype(np.int64) + 1
        self._seen = np.zeros(len(automaton.first), np.bool_)
        self._queue = np.empty(len(automaton.first), np.int32)
        self._keys, self._bins = np.empty((2, max(4 * len(models), 1024)), np.int32)
        self._groups = _Groups(np.empty(len(models), np.int32), np.empty(len(models)))

    def price(self, root: int, posterior: Posterior) -> Price:
        breathe()
        layout, tables, groups = self._layout, self._tables, self._groups
        used = np.zeros(len(tables.variants), np.bool_)
        mark_columns(layout, tables, self._automaton, root, self._seen, self._queue, used)
        groups.models[0], groups.weights[0] = posterior.leader, posterior.lead
        count = _group(
            tables.variants, self._variant_counts, used, posterior.others, posterior.weights,
            posterior.rest, self._keys, self._bins, groups,
        )  # fmt: skip
        shape = (layout.horizon + 3, count, tables.pool.shape[1])
        require_room("Pricing a policy", math.prod(shape), "Reduce the horizon or the models.")
        values, divergences = np.zeros((2, layout.symbols, count))
        weights, frames = groups.weights[:count], np.empty(layout.horizon + 1, _FRAME)
        if not _walk_tree(
            layout, tables, self._automaton, root, _Groups(groups.models[:count], weights),
            frames, np.empty(shape), np.empty((2, count)), values, divergences,
        ):  # fmt: skip
            raise TooLargeError(
                f"pricing a policy needs every trajectory in {count:,} groups of models, which is "
                f"past the limit of {_MOST_PRODUCTS:,} steps. Reduce the horizon."
            )
        taught = divergences * weights
        information = taught.sum(axis=1)
        fading = (taught * divergences / np.maximum(-np.log(weights), 1)).sum(axis=1)
        lifetime = np.divide(information, fading, np.full(len(fading), np.inf), where=fading > 0)
        return Price(values[:, 0], (values * weights)[:, 1:].sum(axis=1), information, lifetime)


@kernel
def mark_columns(
    layout: Layout, tables: ClassTables, policy: Automaton, root: int,
    seen: Flags, queue: Ints, used: Flags,
) -> None:  # fmt: skip
    """Mark the columns of the class's tables on which the policy's episodes and rewards depend."""
    for factor in range(PRIOR, FIRST_SYMBOL + layout.symbols):
        used[tables.column[factor]] = True
    queue[0], seen[root], done, end = root, True, 0, 1
    while done < end:
        record = policy.first[queue[done]]
        cell, done = policy.tape[record], done + 1
        if cell >= FIRST_STEP_CELL:
            used[tables.column[reward_row(layout, cell)]] = True
        for slot in range(
            layout.first[cell + 1] - layout.first[cell] if cell >= 0 else layout.actions
        ):
            if cell >= 0:
                used[tables.column[layout.first[cell] + slot]] = True
            child = policy.tape[record + 1 + slot]
            if not seen[child]:
                queue[end], seen[child], end = child, True, end + 1
    for i in range(end):
        seen[queue[i]] = False
    used[0] = False


@inline
def _renumber(keys: Ints, count: int, bins: Ints, size: int) -> int:
    """Number the distinct values of keys[:count], which are below `size`. Gives how many."""
    bins[:size], distinct = -1, 0
    for i in range(count):
        if at(bins, at(keys, i)) < 0:
            bins[keys[i]], distinct = distinct, distinct + 1
        put(keys, i, at(bins, at(keys, i)))
    return distinct


@kernel
def _group(
    variants: Ints, variant_counts: Longs, used: Flags, models: Ints, weights: Floats,
    rest: float, keys: Ints, bins: Ints, groups: _Groups,
) -> int:  # fmt: skip
    """Fill `groups` from 1 on, by the models' variants in the used columns. Gives their number."""
    count, size = len(models), 1
    keys[:count] = 0
    for column in range(len(used)):
        if not used[column]:
            continue
        base, own = variant_counts[column], variants[column]
        if size * base > len(bins):
            size = _renumber(keys, count, bins, size)
        if size * base > len(bins):  # so many variants that groups would save little
            for i in range(count):
                keys[i] = i
            size = count
            break
        for i in range(count):
            put(keys, i, at(keys, i) * base + at(own, at(models, i)))
        size *= base
    if size == 1 and count:  # the policy cannot tell any two models apart
        groups.models[1], groups.weights[1] = models[0], rest
        return 2
    size = _renumber(keys, count, bins, size)
    groups.weights[1 : 1 + size] = 0.0
    for i in range(count):
        group = 1 + at(keys, i)
        put(groups.models, group, at(models, i))
        put(groups.weights, group, at(groups.weights, group) + at(weights, i))
    return 1 + size


@inline
def _add_terms(weights: Floats, chances: Floats, excesses: Floats, divergences: Floats) -> None:
    """Add one trajectory's term of KL(P ‖ P̄) for each group.

    P - P̄ is formed from differences to the leader, which keeps its digits when all are close.
    """
    mean = mean_excess = 0.0
    alike = True
    for group in range(len(weights)):
        excess = chances[group] - chances[0]
        excesses[group] = excess if abs(excess) > _ROUNDING * chances[0] else 0.0
        alike &= excesses[group] == 0.0
        mean += weights[group] * chances[group]
        mean_excess += weights[group] * excesses[group]
    if alike or mean == 0.0:
        return
    for group in range(len(weights)):
        divergences[group] += kl_term(chances[group], mean, excesses[group] - mean_excess)


@kernel
def _walk_tree(
    layout: Layout, tables: ClassTables, policy: Automaton, root: int, groups: _Groups,
    frames: Records, stack: Floats, work: Floats, values: Floats, divergences: Floats,
) -> bool:  # fmt: skip
    """Fill `values` and `divergences`, each (symbols, groups), or give False past the limit.

    stack[level, group] holds the probability of the history so far, jointly with each context.
    The last level holds the reward that each context has earned.
    """
    pool, models, (levels, count, width) = tables.pool, groups.models, stack.shape
    earned, level, products = (levels - 1) * count, 0, 0
    stack[levels - 1] = 0.0
    for group in range(count):
        scale(stack, group, pool, pool_row(tables, PRIOR, models[group]), 1.0)
    frames[0].record, frames[0].slot = policy.first[root], 0
    while level >= 0:
        frame = frames[level]
        cell, here, below = policy.tape[frame.record], level * count, (level + 1) * count
        if frame.slot == 0 and cell >= FIRST_STEP_CELL:
            for group in range(count):
                reward = pool_row(tables, reward_row(layout, cell), models[group]) * width
                own, total = (here + group) * width, (earned + group) * width
                for m in range(0, width, LANES):
                    gain = fma(load(stack, own + m), load(pool, reward + m), load(stack, total + m))
                    store(stack, total + m, gain)
        factor = layout.first[cell] + frame.slot
        if factor == layout.first[cell + 1]:
            level -= 1
            continue
        frame.slot += 1
        mass = 0.0
        for group in range(count):
            row = pool_row(tables, factor, models[group])
            mass += multiply(stack, below + group, stack, here + group, pool, row)
        products += count
        if products > _MOST_PRODUCTS:
            return False
        if mass > 0.0 and level < layout.horizon:
            level += 1
            frames[level].record = policy.first[policy.tape[frame.record + frame.slot]]
            frames[level].slot = 0
        elif mass > 0.0:
            for symbol in range(layout.symbols):
                for group in range(count):
                    row = pool_row(tables, FIRST_SYMBOL + symbol, models[group])
                    work[0, group] = dot(stack, below + group, pool, row)
                _add_terms(groups.weights, work[0], work[1], divergences[symbol])
            products += count * layout.symbols
    for symbol in range(layout.symbols):
        for group in range(count):
            row = pool_row(tables, FIRST_SYMBOL + symbol, models[group])
            values[symbol, group] = dot(stack, earned + group, pool, row)
    return True
