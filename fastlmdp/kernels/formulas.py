"""Two small formulas that must keep their digits, for kernels and for Python alike."""

import math
from typing import Any

from .jit import inline

TIE = 1e-13  # values this close (relative) are equal


def gap(best: Any, value: Any) -> Any:
    """best - value, or 0 where they tie. It takes numbers or arrays."""
    return (best - value) * (abs(best - value) > TIE * abs(best)) + 0.0  # + 0.0 turns -0.0 to 0.0


compiled_gap = inline(gap)


@inline
def kl_term(p: float, q: float, difference: float) -> float:
    """p log(p/q) - p + q. These sum to KL(p ‖ q), and none is negative, so none cancel.

    The caller gives p - q too, since it may know that to more digits than a subtraction would.
    If q is 0, this is 0 for p = 0 and else inf: in a kernel, a division by 0 does not raise.
    """
    x = difference / q
    if abs(x) < 0.01:  # the series of (1 + x) log(1 + x) - x
        return q * (x * x * (1 / 2 - x * (1 / 6 - x * (1 / 12 - x * (1 / 20 - x * (1 / 30))))))
    if p == 0.0:
        return q
    if x > 1e300:  # the ratio would overflow
        return p * (math.log(p) - math.log(q)) - p if q > 0.0 else math.inf
    ratio = p / q
    return q * (ratio * math.log(ratio) - ratio + 1.0) if ratio > 0.0 else q
