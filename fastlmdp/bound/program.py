"""Steps 1 to 6 of the proof, over the mixtures x of a few policies. __init__.py lists the steps.

    step 5:  least over x of max( Δ_0(x), max over groups g of b_g · q(p_g(x), K · KL_g(x)) )

A *group* is some models that the proof treats as one, and group 0 is the reference. Δ_g is its
*gap*, or regret in one episode, and KL_g is KL(0 ‖ g). Its *cap* b_g bounds Δ_g - s · Δ_0, and
p_g = (Δ_g - s · Δ_0) / b_g. The minimum is found by tangent cuts (Kelley, 1960).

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
# The rows of a game: a constant that keeps its value positive, Δ_0, and then the cuts.
_FLOOR, REFERENCE_ROW, FIRST_CUT = 0, 1, 2
# A cut is on_gap · (Δ_g - s · Δ_0) - on_divergence · K · KL_g + constant.
_CUT = scalars(group=np.int64, on_gap=np.float64, on_divergence=np.float64, constant=np.float64)
_STATE = scalars(cuts=np.int64, upper=np.float64, reference_regret=np.float64)


class Program(NamedTuple):
    """One s of one reference. Its cuts hold for any K, so they are kept."""

    s: float
    caps: Floats  # (groups,): each b; 0 for the reference, and for a group that is left out
    state: Records  # the number of cuts, and the latest mixture's value (upper) and Δ_0
    cuts: Records
    weights: Floats  # on the rows of the last game


class _Terms(NamedTuple):
    """Of one mixture x, with an entry for each group."""

    p: Floats  # step 2
    budgets: Floats  # step 3: B
    regrets: Floats  # step 4, for one episode: b · q(p, B)


def new_program(s: float, caps: Floats) -> Program:
    cuts, weights = np.zeros(_MOST_CUTS, _CUT), np.zeros(FIRST_CUT + _MOST_CUTS)
    state = np.zeros(1, _STATE)
    state["upper"] = math.inf
    return Program(s, caps, state, cuts, weights)


def solve(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, floor: float
) -> float:
    """`gaps` and `divergences` are (policies, groups). Gives the value of a good mixture.

    It stops early once that value is near `floor` > 0, since the program is then of no use.
    """
    table = np.empty((FIRST_CUT + _MOST_CUTS + 1, len(gaps) + 1))
    labels, mixture = np.empty(sum(table.shape), np.int64), np.empty(len(gaps))
    terms = _Terms(*np.empty((3, len(program.caps))))
    return _solve(program, gaps, divergences, float(episodes), floor, table, labels, mixture, terms)


@inline
def least_mean(p: float, budget: float) -> tuple[float, float]:
    """Step 4's q(p, B), the least q with kl(p, q) ≤ B, and step 6's best u = logit p - logit q.

    Newton's method solves kl = log(1 + (1 - p) · (exp(u) - 1)) - (1 - p) · u = B for u.
    """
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
        labels[place] = place  # each column's variable, then each row's; slacks are ≥ `columns`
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
    """Drop the cuts that had no weight in the last game, and leave room for new ones."""
    state, kept = program.state[0], 0
    for cut in range(state.cuts):
        if program.weights[FIRST_CUT + cut] > 0.0 and kept < _MOST_CUTS - _CUTS_AT_ONCE:
            program.cuts[kept], kept = program.cuts[cut], kept + 1
    state.cuts = kept


@inline
def _fill_game(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, floor: float,
    table: Floats,
) -> None:  # fmt: skip
    """A column for each policy. A cut is linear in x, so a mixture gets the mean of its columns."""
    for policy in range(len(gaps)):
        table[_FLOOR, policy], table[REFERENCE_ROW, policy] = floor, gaps[policy, 0]  # step 1
        for row in range(program.state[0].cuts):
            cut = program.cuts[row]
            table[FIRST_CUT + row, policy] = (
                cut.on_gap * (gaps[policy, cut.group] - program.s * gaps[policy, 0])
                - cut.on_divergence * episodes * divergences[policy, cut.group]
                + cut.constant
            )


@inline
def _evaluate(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, mixture: Floats,
    terms: _Terms,
) -> None:  # fmt: skip
    """Steps 1 to 5 for one mixture, without cuts. Its value becomes the program's `upper`."""
    (p, budgets, regrets), state, caps = terms, program.state[0], program.caps
    p[:], budgets[:], regrets[:] = 0.0, 0.0, 0.0
    for policy in range(len(gaps)):
        for group in range(len(caps) if mixture[policy] else 0):
            p[group] += mixture[policy] * gaps[policy, group]  # Δ_g(x), for now
            budgets[group] += mixture[policy] * episodes * divergences[policy, group]  # step 3
    state.upper = state.reference_regret = p[0]  # step 1
    for group in range(1, len(caps)):
        if caps[group]:
            p[group] = (p[group] - program.s * state.reference_regret) / caps[group]  # step 2
            regrets[group] = caps[group] * least_mean(p[group], budgets[group])[0]  # step 4
            state.upper = max(state.upper, regrets[group])  # step 5


@inline
def _add_cut(program: Program, group: int, p: float, budget: float) -> None:
    """Step 6: the tangent of b · q at this p and B.

    For any u, q ≥ (exp(z) - 1) / (exp(u) - 1) with z = p·u - B, and at the best u they are equal.
    That function of z lies above its tangent q + slope · (z' - z), where z' = p'·u - B'.
    """
    q, u = least_mean(p, budget)
    # This z gives exactly q, so the cut is a true tangent even if u is a little off.
    slope, z = q + 1.0 / math.expm1(u), math.log1p(q * math.expm1(u))
    state, cap = program.state[0], program.caps[group]
    cut = program.cuts[state.cuts]
    cut.group, cut.on_gap, cut.on_divergence = group, slope * u, slope * cap  # b · p' = Δ_g - s·Δ_0
    cut.constant = (q - slope * z) * cap
    state.cuts += 1


@kernel
def _solve(
    program: Program, gaps: Floats, divergences: Floats, episodes: float, floor: float,
    table: Floats, labels: Longs, mixture: Floats, terms: _Terms,
) -> float:  # fmt: skip
    """Over these policies, `upper` is at least step 5's minimum. The game's value is at most that
    minimum, or else the floor. Cuts close the gap.
    """
    state, regrets = program.state[0], terms.regrets
    _keep_used_cuts(program)
    for turn in range(_MOST_ROUNDS):
        _fill_game(program, gaps, divergences, episodes, floor, table)
        value = solve_game(
            table, FIRST_CUT + state.cuts, len(gaps), labels, mixture, program.weights
        )
        _evaluate(program, gaps, divergences, episodes, mixture, terms)
        if state.upper <= _CLOSE * value or turn == _MOST_ROUNDS - 1:
            break
        if state.cuts + _CUTS_AT_ONCE > _MOST_CUTS:
            _keep_used_cuts(program)
        for _ in range(_CUTS_AT_ONCE):  # for the groups whose regrets are highest
            worst = 0
            for group in range(len(regrets)):
                worst = group if regrets[group] > regrets[worst] else worst
            if not regrets[worst] > _CLOSE * value:
                break
            _add_cut(program, worst, terms.p[worst], terms.budgets[worst])
            regrets[worst] = 0.0
    return state.upper
