"""The bound's minimum over mixtures x of some policies, by tangent cuts (Kelley, 1960).

    least over x of max( Δ_0(x), max over groups g of b_g · q(p_g(x), K · KL_g(x)) )

Each cut is a linear function of x that lies below one group's term. With a few cuts the problem is
a matrix game, and the opponent's weights on the cuts are what prove a bound. Any weights prove one,
so rounding here can only make the bound weaker.

The games are tiny and their entries span twenty powers of ten. A general solver would spend its
time on being called, and its tolerances are absolute, so the simplex method is written out.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Longs, Records, inline, kernel, scalars

_MOST_CUTS, _MOST_ROUNDS, _CUTS_AT_ONCE = 160, 60, 8
_CLOSE = 1.002
_CANCELLED = 1e-11  # an entry that falls to this share of its size in one step is 0
_FLOOR, _REFERENCE, FIRST_CUT = 0, 1, 2  # the rows of a game
# A cut is on_gap · (Δ_g - s · Δ_0) - on_divergence · K · KL_g + constant.
_CUT = scalars(group=np.int64, on_gap=np.float64, on_divergence=np.float64, constant=np.float64)
_STATE = scalars(cuts=np.int64, upper=np.float64, reference_regret=np.float64)


class Program(NamedTuple):
    """One s of one reference. Its cuts hold for any K, so they are kept."""

    s: float
    caps: Floats  # (groups,): each b; 0 for the reference, and for a group that is left out
    state: Records  # upper: the value of the best mixture found
    cuts: Records
    weights: Floats  # on the rows of the last game


def new_program(s: float, caps: Floats) -> Program:
    cuts, weights = np.zeros(_MOST_CUTS, _CUT), np.zeros(FIRST_CUT + _MOST_CUTS)
    state = np.zeros(1, _STATE)
    state["upper"] = math.inf
    return Program(s, caps, state, cuts, weights)


def solve(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, floor: float
) -> float:
    """`gaps` and `divergences` are (policies, groups). Gives the value of a good mixture.

    It stops early once that value is near `floor`, since the program is then of no use.
    """
    table = np.empty((FIRST_CUT + _MOST_CUTS + 1, len(gaps) + 1))
    labels, mixture = np.empty(sum(table.shape), np.int64), np.empty(len(gaps))
    means = np.empty((3, len(program.caps)))
    return _solve(program, gaps, divergences, float(episodes), floor, table, labels, mixture, means)


@inline
def least_mean(p: float, budget: float) -> tuple[float, float]:
    """The least q with kl(p, q) ≤ `budget`, and u = logit p - logit q, by Newton's method in u."""
    rest = max(1.0 - p, 1e-9)
    p, budget = 1.0 - rest, max(budget, 1e-10 * p * rest)
    u = (budget - math.log(rest)) / p if p > 0.0 else math.inf  # above the root
    if u > 600.0:
        return 0.0, u
    while True:
        q = p / (1.0 + rest * math.expm1(u))
        step = (math.log1p(rest * math.expm1(u)) - rest * u - budget) / (p - q)
        if not step > 1e-6 * u:
            return q, u
        u -= step


@inline
def solve_game(
    table: Floats, rows: int, columns: int, labels: Longs, mixture: Floats, weights: Floats
) -> float:
    """The least over mixtures of the largest row of table[:rows, :columns], if that is positive.

    Fills both players' mixtures. This is the simplex method on max Σy with table · y ≤ 1. It takes
    the pivot that gains most, so no choice depends on how rows and columns are scaled.
    """
    for row in range(rows):
        table[row, columns] = 1.0
    table[rows, :columns], table[rows, columns] = -1.0, 0.0
    for place in range(columns + rows):
        labels[place] = place
    for _ in range(10 * (rows + columns)):
        gain, pivot_row, pivot_column = -1.0, -1, -1
        for column in range(columns):
            step, limit = math.inf, -1
            for row in range(rows if table[rows, column] < 0.0 else 0):
                if table[row, column] > 0.0 and table[row, columns] < step * table[row, column]:
                    step, limit = max(table[row, columns], 0.0) / table[row, column], row
            if limit >= 0 and -step * table[rows, column] > gain:
                gain, pivot_row, pivot_column = -step * table[rows, column], limit, column
        if pivot_row < 0:
            break
        _pivot(table, rows, columns, pivot_row, pivot_column)
        basic = columns + pivot_row
        labels[pivot_column], labels[basic] = labels[basic], labels[pivot_column]
    value = 1.0 / table[rows, columns]
    mixture[:], weights[:] = 0.0, 0.0
    for column in range(columns):
        if labels[column] >= columns:
            weights[labels[column] - columns] = max(table[rows, column], 0.0) * value
    for row in range(rows):
        if labels[columns + row] < columns:
            mixture[labels[columns + row]] = max(table[row, columns], 0.0) * value
    return value


@inline
def _pivot(table: Floats, rows: int, columns: int, pivot_row: int, pivot_column: int) -> None:
    pivot, table[pivot_row, pivot_column] = table[pivot_row, pivot_column], 1.0
    for column in range(columns + 1):
        table[pivot_row, column] /= pivot
    for row in range(rows + 1):
        factor = table[row, pivot_column]
        if row == pivot_row or factor == 0.0:
            continue
        table[row, pivot_column] = 0.0
        for column in range(columns + 1):
            new = table[row, column] - factor * table[pivot_row, column]
            table[row, column] = new if abs(new) > _CANCELLED * abs(table[row, column]) else 0.0


@inline
def _keep_used_cuts(program: Program) -> None:
    state, kept = program.state[0], 0
    for cut in range(state.cuts):
        if program.weights[FIRST_CUT + cut] > 0.0 and kept < _MOST_CUTS - _CUTS_AT_ONCE:
            program.cuts[kept], kept = program.cuts[cut], kept + 1
    state.cuts = kept


@kernel
def _solve(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, floor: float,
    table: Floats, labels: Longs, mixture: Floats, means: Floats,
) -> float:  # fmt: skip
    s, caps, states, cuts, weights = program
    state, (policies, groups) = states[0], gaps.shape
    terms, shares, budgets = means[0], means[1], means[2]
    _keep_used_cuts(program)
    for turn in range(_MOST_ROUNDS):
        for policy in range(policies):
            table[_FLOOR, policy], table[_REFERENCE, policy] = floor, gaps[policy, 0]
            for row in range(state.cuts):
                cut = cuts[row]
                table[FIRST_CUT + row, policy] = (
                    cut.on_gap * (gaps[policy, cut.group] - s * gaps[policy, 0])
                    - cut.on_divergence * episodes * divergences[policy, cut.group]
                    + cut.constant
                )
        value = solve_game(table, FIRST_CUT + state.cuts, policies, labels, mixture, weights)
        means[:] = 0.0
        for policy in range(policies):
            for group in range(groups if mixture[policy] else 0):
                shares[group] += mixture[policy] * gaps[policy, group]
                budgets[group] += mixture[policy] * episodes * divergences[policy, group]
        state.upper = state.reference_regret = shares[0]
        for group in range(1, groups):
            if caps[group]:
                shares[group] = (shares[group] - s * shares[0]) / caps[group]
                terms[group] = caps[group] * least_mean(shares[group], budgets[group])[0]
                state.upper = max(state.upper, terms[group])
        if state.upper <= _CLOSE * value or turn == _MOST_ROUNDS - 1:
            break
        if state.cuts + _CUTS_AT_ONCE > _MOST_CUTS:
            _keep_used_cuts(program)
        for _ in range(_CUTS_AT_ONCE):  # for the groups whose terms are highest
            worst = 0
            for group in range(groups):
                worst = group if terms[group] > terms[worst] else worst
            if not terms[worst] > _CLOSE * value:
                break
            # q(p, B) ≥ (exp(p·u - B) - 1) / (exp(u) - 1), whose tangent at p·u - B = z is linear.
            q, u = least_mean(shares[worst], budgets[worst])
            slope, z = q + 1.0 / math.expm1(u), math.log1p(q * math.expm1(u))
            cut, terms[worst] = cuts[state.cuts], 0.0
            cut.group, cut.on_gap, cut.on_divergence = worst, slope * u, slope * caps[worst]
            cut.constant = (q - slope * z) * caps[worst]
            state.cuts += 1
    return state.upper
