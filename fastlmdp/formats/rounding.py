"""Probabilities that miss a sum of 1 only by the precision in which their file was written."""

import numpy as np

from ..kernels.jit import Floats
from ..model.checks import divisors
from ..support.notes import note

_ALWAYS = 1e-5  # any file may miss by this much: spreadsheets often keep six digits
_NEVER = 0.02  # no file may miss by more
_DIGITS = range(2, 9)  # a file with one digit is taken as exact


def printing_errors(chances: np.ndarray) -> Floats:
    """How far each number may be from the one that was rounded to it.

    The file's precision is the most decimals that any number has, or the most significant digits.
    """
    eps = float(np.finfo(chances.dtype if chances.dtype.kind == "f" else float).eps)
    values = np.abs(chances.astype(float))
    size = 10.0 ** np.floor(np.log10(np.maximum(values, 1e-290)) + 1)
    errors = eps * values
    for unit in (1.0, size):  # count decimals, then significant digits
        for digits in _DIGITS:
            scaled = values / unit * 10.0**digits
            if (np.abs(scaled - np.round(scaled)) <= 4 * eps * scaled).all():
                errors = np.maximum(errors, unit * 10.0**-digits / 2)
                break
    return errors


def explained_by_rounding(sums: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Whether each sum is as close to 1 as its total of `printing_errors` allows."""
    return np.abs(sums - 1) <= np.clip(errors * (1 - 1e-6), _ALWAYS, _NEVER)


def rounding_divisors(name: str, sums: np.ndarray, errors: np.ndarray) -> Floats:
    """What to divide each distribution by. A wrong one gets 1, so that a later check refuses it."""
    sums = np.where(explained_by_rounding(sums, errors), sums, 1.0)
    if (worst := np.abs(sums - 1).max()) > _ALWAYS:
        note(f"{name}: sums miss 1 by up to {worst:.2g}, as rounding explains, and are normalised")
    return divisors(sums)  # the sums, but 1 for those within 1e-14 of it


def normalised(name: str, chances: np.ndarray, over: tuple[int, ...]) -> np.ndarray:
    """`chances`, rescaled along the axes `over` where rounding explains their sums.

    Any other array is returned as it is, for a later check to refuse.
    """
    usable = chances.dtype.kind == "f" and chances.ndim > max(over) and chances.size
    if not (usable and ((chances >= 0) & (chances <= 2)).all()):
        return chances
    sums = chances.sum(axis=over, keepdims=True, dtype=float)
    if np.abs(sums - 1).max() <= _ALWAYS:
        return chances.astype(float) / divisors(sums)
    errors = printing_errors(chances).sum(axis=over, keepdims=True)
    return chances.astype(float) / rounding_divisors(name, sums, errors)
