"""Assumption 2's α: the least ‖side · x‖₁ over x with Σx = 0 and ‖x‖₁ = 1.

So 1/α is the largest ‖x‖₁ on the polytope ‖side · x‖₁ ≤ 1, Σx = 0. For fixed signs of x that is a
linear program, and a mixed-integer one picks the signs.
"""

import ctypes
import functools
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import null_space
from scipy.optimize import Bounds, LinearConstraint, milp

from ..kernels.jit import Floats
from ..model.checks import distributions
from ..model.layout import symbol_factors
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass
from ..support.errors import TooLargeError
from ..support.interrupt import aside

MOST_EXACT_CONTEXTS = 20
_STDOUT_LOCK = threading.Lock()
_MET = 1e-8  # bounds this close (relative) are as exact as the solver is
_OUT_OF_TIME = 1  # a status of milp


def revealing_alpha(model: LMDP | ArrayLike) -> float:
    """The revealing α of Assumption 2: how well the symbol tells beliefs about the context apart.

    α is the least ‖side · x‖₁ over x with Σx = 0 and ‖x‖₁ = 1. Finding it can take minutes.

    Parameters
    ----------
    model : LMDP or array (I, M)
        A model, or its side matrix P(symbol | context).

    Returns
    -------
    float
        From 0, if two beliefs give the symbols the same chances, to 1, if the symbol reveals the
        context.

    Raises
    ------
    TooLargeError
        Past 20 contexts, unless its bounds meet. Use `revealing_alpha_bounds`.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> round(fl.revealing_alpha([[0.8, 0.2], [0.2, 0.8]]), 6)
    0.6
    """
    return exact_alpha(_side_of(model), math.inf)


def exact_alpha(side: Floats, seconds: float) -> float:
    """α of a side matrix. Raises TooLargeError if the search for the signs takes over `seconds`."""
    low, high = revealing_alpha_bounds(side)
    if high - low <= _MET * high:
        return high
    contexts = side.shape[1]
    if contexts > MOST_EXACT_CONTEXTS:
        raise TooLargeError(
            f"the exact α is limited to {MOST_EXACT_CONTEXTS} contexts, and this model has "
            f"{contexts}",
            "Use revealing_alpha_bounds.",
        )
    polytope = _Polytope(side)
    return min(high, _ratio(side, polytope.farthest(polytope.best_signs(seconds))))


def revealing_alpha_bounds(model: LMDP | ArrayLike) -> tuple[float, float]:
    """Bounds on the revealing α, for any number of contexts. See `revealing_alpha`.

    Parameters
    ----------
    model : LMDP or array (I, M)
        A model, or its side matrix P(symbol | context).

    Returns
    -------
    low, high : float
        α lies between them.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> low, high = fl.revealing_alpha_bounds(fl.random_family(contexts=30, symbols=30)[0])
    >>> round(low, 6), round(high, 6)
    (0.5, 0.5)
    """
    side = _side_of(model)
    low, high, least = _quick_bounds(side)
    if high - low > 1e-12 * high:
        polytope, x, last = _Polytope(side), least, np.inf
        with suppress(TooLargeError):  # each step gives a bound, so a failed one loses little
            while _ratio(side, x) < last * (1 - 1e-6):
                last = _ratio(side, x)
                x = polytope.farthest(np.sign(x))
        high = min(high, last)
    return min(low, high), high


def _side_of(model: LMDP | ArrayLike) -> Floats:
    if isinstance(model, LMDP):
        return model.side
    return distributions("side", model, {"I": None, "M": None}, over=(0,))


def _ratio(side: Floats, x: Floats) -> float:
    """For any x ≠ 0 with Σx = 0, this is an upper bound on α."""
    return float(np.abs(side @ x).sum() / np.abs(x).sum())


def _singular_basis(side: Floats) -> tuple[Floats, Floats, Floats]:
    """The SVD side · right = left · diag(singular), where `right` spans the x with Σx = 0."""
    basis = null_space(np.ones((1, side.shape[1])))
    left, singular, right = np.linalg.svd(side @ basis, full_matrices=False)
    return left, singular, basis @ right.T


def _quick_bounds(side: Floats) -> tuple[float, float, Floats]:
    """A lower and an upper bound on α by linear algebra, and the x that `side` shrinks most."""
    contexts = side.shape[1]
    if contexts == 1:
        return 1.0, 1.0, np.zeros(1)
    left, singular, right = _singular_basis(side)
    if len(singular) < contexts - 1 or singular[-1] < 1e-14:
        return 0.0, 0.0, np.zeros(contexts)
    least, inverse = right[:, -1], right / singular @ left.T
    # side · x sums to 0, so it is a mix of differences of two symbols, each of norm 2. `inverse`
    # takes it back to x, and so multiplies its norm by at most `stretch`.
    stretch = max(np.abs(inverse - column[:, None]).sum(axis=0).max() for column in inverse.T) / 2
    pairs = min(
        np.abs(side[:, m + 1 :] - side[:, m, None]).sum(axis=0).min() for m in range(contexts - 1)
    )
    low = max(1 / stretch, singular[-1] / np.sqrt(contexts))
    return float(low), min(float(pairs) / 2, _ratio(side, least)), least


class _Polytope:
    """The set ‖side · x‖₁ ≤ 1, Σx = 0, in the variables y and a bound on each |side · x|.

    y is x in the singular basis of `side`, scaled so that the polytope is round. In x itself it is
    long and thin when the channel is weak, and the solver fails on it. Every x here is multiplied
    by the least singular value, which changes no sign and no `_ratio`.
    """

    def __init__(self, side: Floats) -> None:
        self.symbols, self.contexts = side.shape
        left, singular, right = _singular_basis(side)
        self.to_x, unit = right * (singular[-1] / singular), sparse.eye_array(self.symbols)
        self.rows = sparse.block_array(
            [[left, -unit], [-left, -unit], [None, np.ones((1, self.symbols))]]
        )
        self.high = np.r_[np.zeros(2 * self.symbols), 1]

    def farthest(self, direction: Floats) -> Floats:
        """The x in the polytope that maximises direction · x."""
        cost = np.r_[-direction @ self.to_x, np.zeros(self.symbols)]
        inside = LinearConstraint(self.rows, -np.inf, self.high)
        return self.to_x @ _solve(cost, inside, Bounds(-np.inf, np.inf))[: self.contexts - 1]

    def best_signs(self, seconds: float) -> Floats:
        """The signs of the x with the largest ‖x‖₁, by a mixed-integer program.

        It adds variables p and bits b, with 0 ≤ p ≤ reach · b and p ≤ x + reach · (1 - b), where
        `reach` bounds |x|. At the largest Σp = ‖x‖₁ / 2, p is the positive part of x.
        """
        contexts, unit = self.contexts, np.eye(self.contexts)
        reach = np.array([self.farthest(axis) @ axis for axis in unit]) * (1 + 1e-6)
        x, gates = np.c_[self.to_x, np.zeros((contexts, self.symbols))], np.diag(reach)
        rows = sparse.block_array(
            [[self.rows, None, None], [None, unit, -gates], [-x, unit, gates]]
        )
        inside = LinearConstraint(rows, -np.inf, np.r_[self.high, 0 * reach, reach])
        free, some = np.zeros(x.shape[1]), np.ones(contexts)
        # x and -x are as far, so the first bit is fixed.
        bounds = Bounds(np.r_[free - np.inf, 0 * some, unit[0]], np.r_[free + np.inf, reach, some])
        cost, bits = np.r_[free, -some, 0 * some], np.r_[free, 0 * some, some]
        return 2 * np.round(_solve(cost, inside, bounds, bits, seconds)[-contexts:]) - 1


@contextmanager
def _without_stdout() -> Iterator[None]:
    """Silence stdout, where HiGHS's integer solver prints lines that no option turns off."""
    with _STDOUT_LOCK, open(os.devnull, "w") as nowhere:
        sys.stdout.flush()
        kept = os.dup(1)
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            if os.name == "posix":
                ctypes.CDLL(None).fflush(None)
            os.dup2(kept, 1)
            os.close(kept)


def _solve(
    cost: Floats, rows: LinearConstraint, bounds: Bounds, bits: Floats | None = None,
    seconds: float = math.inf,
) -> Floats:  # fmt: skip
    def attempt(presolve: bool) -> Any:  # `bits` marks the integer variables, if any
        options = {"mip_rel_gap": 1e-9, "time_limit": seconds, "presolve": presolve}
        return milp(cost, constraints=rows, bounds=bounds, integrality=bits, options=options)

    for presolve in (True, False):  # what it fails on often solves without it
        with nullcontext() if bits is None else _without_stdout():
            result = aside(functools.partial(attempt, presolve))
        if result.success:
            return result.x
        if result.status == _OUT_OF_TIME:
            raise TooLargeError(f"the exact revealing α was not found in {seconds:g} seconds")
    raise TooLargeError(
        "the side matrix is too near to singular for the exact revealing α",
        f"Use revealing_alpha_bounds. HiGHS says: {result.message}",
    )


def class_alpha(models: ModelClass) -> float:
    """The least α of a class's models, cached. Past 20 contexts, a model gives a lower bound."""

    def build() -> float:
        # channels[:, i] says which version of each row of the side matrix model i has.
        columns = models.tables.column[symbol_factors(models.layout)]
        channels = models.tables.variants[np.unique(columns)]
        _, distinct = np.unique(channels, axis=1, return_index=True)
        return min(
            revealing_alpha(model)
            if model.contexts <= MOST_EXACT_CONTEXTS
            else revealing_alpha_bounds(model)[0]
            for model in map(models.__getitem__, distinct)
        )

    return models.derived.get("alpha", build)
