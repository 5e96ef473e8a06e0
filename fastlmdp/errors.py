"""The errors that users can cause, and helpers that word them."""

import difflib
import math
import numbers
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause; the command line exits with status 2."""


class TooLargeError(InputError):
    """An exact computation is past its stated budget."""


class RunsFailed(RuntimeError):
    """Some runs of a sweep failed; the command line exits with status 1."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a wrong name, with the nearest right one."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}. {hint}Known: {', '.join(choices) or 'none'}")


def whole_number(name: str, value: object, low: int, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`. Whole floats such as 1e6 count."""
    whole = isinstance(value, numbers.Integral) or (
        isinstance(value, numbers.Real) and float(value).is_integer()
    )
    if isinstance(value, bool) or not whole:
        raise InputError(f"{name} must be a whole number, not {value!r}")
    number: int = int(value)  # type: ignore[call-overload]
    if number < low:
        raise InputError(f"{name} must be at least {low}, not {value}")
    if number > high:
        raise InputError(f"{name} must be at most {high:,.0f}, not {value}")
    return number
