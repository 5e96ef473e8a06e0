"""Building layouts, and moving between two layouts of the same sizes.

A *cell* is one draw: the symbol, the start or an (s, a). Its results are the *factors* first[c] to
first[c + 1] - 1, sorted by (observation, target state). Factors 0 to 2 are IMPOSSIBLE, CERTAIN and
the prior. A model's `vectors` has a row over contexts for each factor, then one of mean rewards for
each (s, a). `payoffs` is empty, or the observations' rewards, by which two layouts then match them.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.jit import Floats, Ints, Longs
from ..kernels.tables import (
    CERTAIN,
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    IMPOSSIBLE,
    START_CELL,
    SYMBOL_CELL,
    Layout,
)
from ..support.errors import InputError, TooLargeError
from .payoffs import NO_PAYOFFS, differ, matched

SIZES = ("symbols", "states", "actions", "observations", "horizon")
MOST_NUMBERS = 200_000_000  # in any one table: 1.6 GB


def require_room(what: str, numbers: float, advice: str) -> None:
    if numbers > MOST_NUMBERS:
        raise TooLargeError(
            f"{what} would hold {numbers:.3g} numbers, past the limit of {MOST_NUMBERS:.0e}. "
            f"{advice}"
        )


def layout_of(
    outcomes: Longs,
    symbols: int,
    states: int,
    actions: int,
    observations: int,
    horizon: int,
    payoffs: Floats,
) -> Layout:
    """`outcomes` are the possible (s, a, o, s'), as sorted flat indices.
    A Layout begins with `first`, then each factor's `observation` and `target`, or else 0."""
    if observations * states >= 2**31:
        raise TooLargeError(f"{observations:,} observations times {states:,} states is past 2^31")
    pair, observation, target = np.unravel_index(outcomes, (states * actions, observations, states))
    first_step = FIRST_SYMBOL + symbols + states
    steps = first_step + np.searchsorted(pair, np.arange(states * actions + 1))
    before = np.zeros(FIRST_SYMBOL + symbols, int)
    return Layout(
        np.concatenate([[FIRST_SYMBOL, FIRST_SYMBOL + symbols], steps]).astype(np.int32),
        np.concatenate([before, np.zeros(states, int), observation]).astype(np.int32),
        np.concatenate([before, np.arange(states), target]).astype(np.int32),
        int(symbols), int(states), int(actions), int(observations), int(horizon), payoffs,
    )  # fmt: skip


@functools.lru_cache(maxsize=8)
def shared_layout(outcomes: bytes, *sizes: int) -> Layout:
    """`layout_of` without payoffs, cached because thousands of models often have the same one."""
    return layout_of(np.frombuffer(outcomes, np.int64), *sizes, payoffs=NO_PAYOFFS)  # type: ignore[misc, arg-type]


def factors_of(layout: Layout, cell: int) -> slice:
    return slice(int(layout.first[cell]), int(layout.first[cell + 1]))


def factor_of(layout: Layout, cell: int, observation: int, target: int) -> int:
    """The factor of one outcome of a step, or IMPOSSIBLE if the layout lacks it."""
    own = factors_of(layout, cell)
    found = (layout.observation[own] == observation) & (layout.target[own] == target)
    return own.start + int(found.argmax()) if found.any() else IMPOSSIBLE


def symbol_factors(layout: Layout) -> slice:
    return factors_of(layout, SYMBOL_CELL)


def start_factors(layout: Layout) -> slice:
    return factors_of(layout, START_CELL)


def step_factors(layout: Layout) -> slice:
    return slice(int(layout.first[FIRST_STEP_CELL]), len(layout.target))


def factor_cells(layout: Layout) -> Ints:
    """The cell of each factor; -1 for those before the symbols."""
    sizes = np.diff(layout.first, prepend=0)
    return np.repeat(np.arange(-1, len(layout.first) - 1, dtype=np.int32), sizes)


def outcomes_of_cells(layout: Layout, cells: np.ndarray) -> tuple[Longs, Longs]:
    """For all factors of these cells in turn: the index in `cells` of its cell, and the factor."""
    sizes = np.diff(layout.first)[cells]
    owner = np.repeat(np.arange(len(cells)), sizes)
    return owner, (layout.first[cells] - np.cumsum(sizes) + sizes)[owner] + np.arange(len(owner))


def outcomes_of(layout: Layout) -> np.ndarray:
    """Each step factor's (s, a, o, s') as a flat index. They come out sorted."""
    steps = step_factors(layout)
    pairs = factor_cells(layout)[steps].astype(np.int64) - FIRST_STEP_CELL
    return (pairs * layout.observations + layout.observation[steps]) * layout.states + (
        layout.target[steps]
    )


def same_layout(one: Sequence[Any], other: Sequence[Any]) -> bool:
    return one is other or all(map(np.array_equal, one, other))


def require_same_sizes(name: str, layout: Layout, other_name: str, other: Layout) -> None:
    for size in SIZES if layout is not other else ():
        if size == "observations" and differ(layout.payoffs, other.payoffs):
            continue  # both have payoffs, and unequal ones, so they are matched by value
        if getattr(layout, size) != getattr(other, size):
            raise InputError(
                f"{name} has {size} = {getattr(layout, size)}, "
                f"but {other_name} has {size} = {getattr(other, size)}"
            )


def union(layouts: Sequence[Layout]) -> Layout:
    """The layout with every outcome that any of these has. Their sizes and payoffs must agree."""
    first = next((layout for layout in layouts if len(layout.payoffs)), layouts[0])
    others = [outcomes_of(layout) for layout in layouts if not same_layout(layout, first)]
    if not others:
        return first
    outcomes = np.unique(np.concatenate([outcomes_of(first), *others]))
    return layout_of(outcomes, **{name: getattr(first, name) for name in (*SIZES, "payoffs")})


def places(layout: Layout, other: Layout) -> Longs:
    """For each factor of `layout`, its number in `other`, or -1.
    Their sizes must agree, but for observations that are `matched` by payoff (-1 if none is)."""
    wanted, present = outcomes_of(layout), outcomes_of(other)
    if differ(layout.payoffs, other.payoffs):
        steps, pairs = step_factors(layout), wanted // (layout.observations * layout.states)
        seen = matched(layout.payoffs, other.payoffs)[layout.observation[steps]]
        wanted = (pairs * other.observations + seen) * layout.states + layout.target[steps]
        wanted[seen < 0] = -1
    found = np.minimum(np.searchsorted(present, wanted), len(present) - 1)
    shared = step_factors(layout).start
    return np.concatenate(
        [np.arange(shared), np.where(present[found] == wanted, shared + found, -1)]
    )


def factors_on(layout: Layout, vectors: Floats, own: Layout) -> Floats:
    """A model's vector for each factor of another `layout`: zeros where its `own` lacks one."""
    if same_layout(layout, own):
        return vectors[: len(layout.target)]
    return vectors[np.maximum(places(layout, own), IMPOSSIBLE)]


def embed(vectors: Floats, layout: Layout, wider: Layout, width: int) -> Floats:
    """A model's vectors on `wider`, which must have all its outcomes. What it lacks is zero."""
    if width == vectors.shape[1] and same_layout(layout, wider):
        return vectors
    pairs = layout.states * layout.actions
    rows = np.concatenate([places(layout, wider), len(wider.target) + np.arange(pairs)])
    embedded = np.zeros((len(wider.target) + pairs, width))
    embedded[rows, : vectors.shape[1]] = vectors
    embedded[CERTAIN] = 1.0
    return embedded
