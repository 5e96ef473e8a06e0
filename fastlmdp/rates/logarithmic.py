"""The verdict "log": regret that grows like a + c · log K.

Such a curve gains the same in each decade. One that grows like K^p gains 10^p times more in each
than in the one before. So c is fitted in each half of the window, and the two give a p.
`curves.margin` turns a number's resampled values into half the width of its 95% interval.
"""

import math
from typing import NamedTuple

import numpy as np

from .envelope import Envelope

_FLAT = 1e-6  # of the curve's level: less growth than this is rounding


class LogGrowth(NamedTuple):
    constant: float  # c
    constant_margin: float  # half the width of a 95% interval
    power: float  # p; NaN unless the curve grows in both halves, and surely so as a whole
    power_margin: float


def slopes(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The least-squares slope on `x` of each row of `values`."""
    centred = x - x.mean()
    return values @ centred / (centred @ centred)


def halves(count: int) -> tuple[slice, slice]:
    return slice((count + 1) // 2), slice(count // 2, None)  # they share the middle one, if any


def log_growth(curves: Envelope, x: np.ndarray, used: np.ndarray) -> LogGrowth:
    """`x` is log K at the `used` checkpoints. `values` has the curve in row 0, then resamples."""
    values, (front, back) = (
        np.vstack([curves.curve[used], curves.resampled[:, used]]),
        halves(len(x)),
    )
    gains, early, late = (slopes(x[part], values[:, part]) for part in (slice(None), front, back))
    margin, apart = float(curves.margin(gains[1:])), x[back].mean() - x[front].mean()
    if not (min(early[0], late[0]) > _FLAT * values[0, -1] and gains[0] > margin):
        return LogGrowth(float(gains[0]), margin, math.nan, math.nan)
    changes = late[1:] / late[0] - early[1:] / early[0]  # of log(late / early), to first order
    power = math.log(late[0] / early[0]) / apart
    return LogGrowth(float(gains[0]), margin, power, float(curves.margin(changes)) / apart)
