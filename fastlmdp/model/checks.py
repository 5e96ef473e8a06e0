"""Checks on users' arrays. An error names the array, the index and the value or sum."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.jit import Floats, kernel
from ..support.errors import InputError

_ROUNDING = {np.dtype(np.float32): 1e-6}
ROUNDING = 1e-9  # a distribution may miss 1 by this much
EXACT = 1e-14  # closer sums are left alone, so that checking twice changes nothing


def as_array(name: str, value: ArrayLike) -> np.ndarray:
    """Unlike NumPy, it never drops a mask, and it names the array that is ragged."""
    if type(value) is np.ndarray:
        return value
    try:
        if type(value) is list and not any(map(np.ma.isMaskedArray, value)):
            return np.array(value)
        array = np.ma.asarray(value if isinstance(value, list | tuple) else np.asanyarray(value))
    except ValueError:
        raise InputError(
            f"{name} must be a rectangular array, but its rows differ in length"
        ) from None
    refuse_entries(name, array, np.ma.getmaskarray(array), "no entry may be missing")
    return np.asarray(array)


def numbers(name: str, value: ArrayLike, *shapes: dict[str, int | None]) -> Floats:
    """A finite float copy of `value`, in one of `shapes`. A length of None allows any but 0."""
    array = as_array(name, value)
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        array = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}") from None
    if not any(_fits(array.shape, shape) for shape in shapes):
        wanted = " or ".join(
            "("
            + ", ".join(f"{axis}={size}" if size else axis for axis, size in shape.items())
            + ")"
            for shape in shapes
        )
        raise InputError(f"{name} has shape {array.shape}, but must have shape {wanted}")
    refuse_entries(name, array, ~np.isfinite(array), "entries must be finite")
    return array


def _fits(actual: tuple[int, ...], shape: dict[str, int | None]) -> bool:
    if len(actual) != len(shape):
        return False
    for length, size in zip(actual, shape.values(), strict=True):
        if length == 0 or (size is not None and size != length):
            return False
    return True


def refuse_entries(name: str, array: np.ndarray, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0])
        value = "masked" if array[index] is np.ma.masked else array[index]
        raise InputError(f"{name}[{', '.join(map(str, index))}] is {value}, but {rule}")


def divisors(sums: np.ndarray) -> Floats:
    """What to divide distributions by: their `sums`, or 1 where a sum is within EXACT of 1."""
    return np.where(np.abs(sums - 1) > EXACT, sums, 1.0)


@kernel
def _sum_exactly_to_one(chances: Floats) -> bool:
    """Whether each [i, :, k] is a distribution, within EXACT / 2. It turns -0.0 to 0.0 in place."""
    for i in range(chances.shape[0]):
        for k in range(chances.shape[2]):
            whole = 0.0
            for j in range(chances.shape[1]):
                chances[i, j, k] += 0.0
                whole += chances[i, j, k] if chances[i, j, k] >= 0.0 else math.nan
            if not abs(whole - 1.0) < EXACT / 2:
                return False
    return True


def distributions(
    name: str, value: ArrayLike, shape: dict[str, int | None], over: tuple[int, ...]
) -> Floats:
    """`value` as probabilities that sum to 1 along the axes `over`, which must be consecutive."""
    given = as_array(name, value)
    if given.dtype.kind in "fi" and _fits(given.shape, shape):  # the usual case, quickly
        array = np.array(given, np.float64, order="C")
        before, size = (
            math.prod(array.shape[: over[0]]),
            math.prod(array.shape[over[0] : over[-1] + 1]),
        )
        if _sum_exactly_to_one(array.reshape(before, size, -1)):
            return array
    array = numbers(name, value, shape)
    refuse_entries(name, array, array < 0, "probabilities cannot be negative")
    sums = array.sum(axis=over, keepdims=True)
    wrong = np.abs(sums - 1) > _ROUNDING.get(getattr(value, "dtype", None), ROUNDING)  # type: ignore[arg-type]
    if wrong.any():
        index = np.argwhere(wrong)[0]
        place = ", ".join(":" if axis in over else str(i) for axis, i in enumerate(index))
        raise InputError(f"{name}[{place}] sums to {sums[tuple(index)]:.12g}, not 1")
    array /= divisors(sums)
    return array + 0.0  # no negative zeros: vectors are compared by their bytes
