"""What a blind policy is expected to earn and to teach under each symbol, given a posterior w.

What it teaches is its part of the mutual information between model and episode:

    information[ι] = Σ_τ Σ_θ w(θ) · P_θ(ι, τ) · log(P_θ(ι, τ) / P̄(ι, τ)),   with P̄ = Σ_θ w(θ) P_θ

Summed over symbols, that is I(θ; ι) + Σ_ι P̄(ι) · I(θ; τ | ι). The sums run over the whole class,
since a sample of models would miss the one that a policy can single out. Models that agree on all
that the policy can reach form a group (groups.py), and are computed once.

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
from ..kernels.jit import Floats, Records, inline, kernel, scalars
from ..kernels.simd import LANES, dot, fma, load, multiply, scale, store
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
from .groups import Grouper, Groups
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


class Pricer:
    """Prices the blind policies of one automaton."""

    def __init__(self, models: ModelClass, automaton: Automaton) -> None:
        self._layout, self._tables, self._automaton = models.layout, models.tables, automaton
        self._grouper = Grouper(models, automaton)

    def price(self, root: int, posterior: Posterior) -> Price:
        breathe()
        layout, tables, groups = self._layout, self._tables, self._grouper.groups(root, posterior)
        weights, count = groups.weights, len(groups.models)
        shape = (layout.horizon + 3, count, tables.pool.shape[1])
        require_room("Pricing a policy", math.prod(shape), "Reduce the horizon or the models.")
        values, divergences = np.zeros((2, layout.symbols, count))
        if not _walk_tree(
            layout, tables, self._automaton, root, groups, np.empty(layout.horizon + 1, _FRAME),
            np.empty(shape), np.empty((2, count)), values, divergences,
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
    layout: Layout, tables: ClassTables, policy: Automaton, root: int, groups: Groups,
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
