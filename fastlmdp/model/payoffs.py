"""Rewards as observations, which are known by what they pay and not by their index.

A CSV file numbers its own rewards. So its models, and the plans and episodes made from them, keep
the sorted list of those rewards, their *payoffs*. Models built from arrays have an empty list.
"""

import numpy as np

from ..kernels.jit import Floats, Longs
from ..support.errors import InputError

NO_PAYOFFS = np.empty(0)
_CLOSE = 1e-11  # relative: what a dozen printed digits leave open
_CANCELLED = 1e-15  # of the largest reward: what is left of a difference that should be 0


def distinct_rewards(rewards: Floats) -> tuple[Floats, Longs]:
    """The sorted values that differ by more than rounding, and the place of each reward there.

    Of those that count as equal, the one that prints shortest stands for all.
    """
    values, place = np.unique(rewards + 0.0, return_inverse=True)
    low, high = values[:-1], values[1:]
    with np.errstate(over="ignore"):
        gap, singles = high - low, values.astype(np.float32).astype(float)
    equal = gap <= _CLOSE * np.maximum(np.abs(low), np.abs(high))
    equal |= ((low == 0) | (high == 0)) & (gap <= _CANCELLED * min(np.abs(values).max(), 1.0))
    for i in np.flatnonzero((singles != values) & np.isin(singles, values)):
        if _digits(values[i]) + 4 < _digits(singles[i]):  # such as 0.1 and its float32 copy
            equal[slice(*sorted([i, np.searchsorted(values, singles[i])]))] = True
    group = np.cumsum(np.append(0, ~equal))
    kept = values[np.append(True, ~equal)]
    for i in np.flatnonzero(equal) + 1:
        kept[group[i]] = min(kept[group[i]], values[i], key=_digits)
    return kept, group[place]


def _digits(value: float) -> int:
    return len(repr(float(value)))


def differ(payoffs: Floats, other: Floats) -> bool:
    """Whether an index means one reward here and another there."""
    return bool(len(payoffs) and len(other)) and not np.array_equal(payoffs, other)


def matched(payoffs: Floats, other: Floats) -> Longs:
    """The place of each of `payoffs` in `other`, or -1."""
    values, place = distinct_rewards(np.concatenate([payoffs, other]))
    in_other = np.full(len(values), -1)
    in_other[place[len(payoffs) :]] = np.arange(len(other))
    return in_other[place[: len(payoffs)]]


def common_payoffs(lists: list[Floats]) -> tuple[Floats, list[Longs]]:
    """One list for all, and each list's places in it. The places are empty if no two `differ`."""
    first = next((payoffs for payoffs in lists if len(payoffs)), lists[0])
    if (other := next((one for one in lists if differ(first, one)), None)) is None:
        return first, [np.empty(0, np.int64)] * len(lists)
    if not all(map(len, lists)):
        raise InputError(
            f"one model's observations pay {first} and another's {other}. They cannot be matched "
            "by value, since a third knows its observations only by their index"
        )
    payoffs, places = distinct_rewards(np.concatenate(lists))
    return payoffs, np.split(places, np.cumsum(list(map(len, lists)))[:-1])
