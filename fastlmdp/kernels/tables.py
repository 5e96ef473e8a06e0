"""The arrays in which kernels see models and policies.

An episode is a series of draws from *cells*: the symbol, the start state, then one (s, a) for each
step. Each possible result of a cell is a *factor*. Its vector has its chance in each context m, so

    P(episode) = Σ_m prior[m] · Π_(f in path) vectors[f, m]

where a *path* is the episode's H + 2 factors. One model is a `Layout` and its `vectors`: a row for
each factor, then a row of mean rewards for each (s, a).
"""

from typing import NamedTuple

from .jit import Floats, Ints, inline
from .simd import at

IMPOSSIBLE, CERTAIN, PRIOR, FIRST_SYMBOL = 0, 1, 2, 3  # rows: zeros, ones, the prior, symbol 0
SYMBOL_CELL, START_CELL, FIRST_STEP_CELL = 0, 1, 2  # (s, a) is FIRST_STEP_CELL + s * A + a


class Layout(NamedTuple):
    first: Ints  # cell c has the factors range(first[c], first[c + 1]), sorted by (o, s')
    observation: Ints  # (factors,): the o of a step's factor
    target: Ints  # (factors,): the state that a factor leads to
    symbols: int
    states: int
    actions: int
    observations: int
    horizon: int
    payoffs: Floats  # each observation's reward, if that identifies it (as in a CSV); else empty


class ClassTables(NamedTuple):
    """Many models on one layout. Row r of model i is pool[base[r] + variants[column[r], i]]."""

    pool: Floats  # the *variants* of each row: the distinct vectors that it has in the models
    base: Ints  # (rows,): where each row's variants begin in the pool
    column: Ints  # (rows,); column 0 is all zeros, for rows that every model shares
    variants: Ints  # (columns, models): each model's variant. Rows that vary alike share a column


class Automaton(NamedTuple):
    """Policies as a graph. Node n is the record at tape[first[n]:].

    A record is a cell, then the next node for each of its factors. A record that starts with
    -1 - k draws an action from mix[k] instead, and lists a node for each action. A policy is a root
    node: on the symbol cell if it is informed, on the start cell if it is blind.
    """

    first: Ints
    tape: Ints
    mix: Floats  # a row: A probabilities, then their running sums, padded with ones


@inline
def step_cell(layout: Layout, state: int, action: int) -> int:
    return FIRST_STEP_CELL + state * layout.actions + action


@inline
def reward_row(layout: Layout, cell: int) -> int:
    return len(layout.target) + cell - FIRST_STEP_CELL  # len(target) is the number of factors


@inline
def write_default_record(layout: Layout, cell: int, tape: Ints, offset: int) -> int:
    """Write at `offset` a record for `cell` that leads to the default nodes. Gives its length.

    The *default* node of state s is node s, and always plays action 0. It follows any history the
    planning model calls impossible, which makes every policy total.
    """
    first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
    tape[offset] = cell
    for slot in range(size):
        tape[offset + 1 + slot] = layout.target[first + slot]
    return size + 1


@inline
def pool_row(tables: ClassTables, factor: int, model: int) -> int:
    offset = at(tables.column, factor) * tables.variants.shape[1] + model
    return at(tables.base, factor) + at(tables.variants, offset)
