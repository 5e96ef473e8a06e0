"""Random numbers: xoshiro256++, and a binomial that is right for n up to 1e14 and any p.

Numba's own binomial gives only zeros for tiny p, and its generators cost several times as much.
"""

import math

import numpy as np

from .jit import Words, apart, inline
from .simd import at, put


def stream(seed: np.random.SeedSequence) -> Words:
    """The state of one generator. It is the `rng` below, which each draw changes in place."""
    return np.asarray(seed.generate_state(4, np.uint64), np.uint64)


@inline
def _rotate(word: np.uint64, bits: int) -> np.uint64:
    return (word << np.uint64(bits)) | (word >> np.uint64(64 - bits))


@inline
def random_word(rng: Words, lane: int, lanes: int) -> np.uint64:
    """64 bits from one of `lanes` generators, whose states lie side by side in `rng`."""
    a, b = at(rng, lane), at(rng, lanes + lane)
    c, d = at(rng, 2 * lanes + lane) ^ a, at(rng, 3 * lanes + lane)
    put(rng, lane, a ^ d ^ b)
    put(rng, lanes + lane, b ^ c)
    put(rng, 2 * lanes + lane, c ^ (b << np.uint64(17)))
    put(rng, 3 * lanes + lane, _rotate(d ^ b, 45))
    return _rotate(a + d, 23) + a


@inline
def scrambled(word: np.uint64) -> np.uint64:
    """Each bit of the result depends on every bit of `word`."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inline
def as_fraction(word: np.uint64) -> float:
    return float(np.int64(word >> np.uint64(11))) * 2.0**-53  # the top 53 bits, in [0, 1)


@inline
def uniform(rng: Words) -> float:
    """A draw from [0, 1)."""
    return as_fraction(random_word(rng, 0, 1))


_SMALL_REMAINDERS = np.array(
    [
        math.lgamma(k + 1) - (k + 0.5) * math.log(k + 1) + k + 1 - math.log(2 * math.pi) / 2
        for k in range(16)
    ]
)


@inline
def _stirling_remainder(k: float) -> float:
    """What Stirling's formula at k + 1 lacks of log k!."""
    if k < len(_SMALL_REMAINDERS):
        return _SMALL_REMAINDERS[int(k)]
    inverse = 1.0 / (k + 1.0)
    square = inverse * inverse
    return (1 / 12 - (1 / 360 - square * (1 / 1260)) * square) * inverse


@inline
def _binomial_by_inversion(rng: Words, n: float, p: float) -> int:
    while True:
        rest, k = uniform(rng), 0
        if rest < 1.0 - n * p:  # which is below the chance of 0, and needs no logarithm
            return k
        mass, odds = math.exp(n * math.log1p(-p)), p / (1.0 - p)
        while rest >= mass > 0.0:  # `mass` is P(k), and `rest` is the draw less all before it
            rest -= mass
            mass *= (n - k) * odds / (k + 1)
            k += 1
        if mass > 0.0:  # else rounding left the draw beyond the whole law
            return k


@inline
def _binomial_by_rejection(rng: Words, n: float, p: float) -> int:
    """Hörmann's BTRS (1993), for n p ≥ 10 and p ≤ 1/2. The terms of its last test do not cancel."""
    variance = n * p * (1.0 - p)
    spread = math.sqrt(variance)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    mode = np.floor((n + 1.0) * p)
    while True:
        u, v = uniform(rng) - 0.5, uniform(rng)
        margin = 0.5 - abs(u)
        offset = np.floor((2.0 * a / margin + b) * u + (n * p - mode + 0.5))
        k = mode + offset
        if not 0.0 <= k <= n:
            continue
        if margin >= 0.07 and v * b <= 0.92 * b - 4.2:
            return int(k)
        height = math.log(v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b))
        distance, inverse = abs(offset), 1.0 / variance
        if 20.0 < distance < 0.5 * variance - 1.0:  # Kachitvichyanukul and Schmeiser's bounds
            normal = -0.5 * distance * distance * inverse
            error = (
                distance * inverse * ((distance * (distance / 3 + 0.625) + 1 / 6) * inverse + 0.5)
            )
            if height < normal - error:
                return int(k)
            if height > normal + error:
                continue
        log_ratio = (  # log(P(k) / P(mode))
            offset * math.log(p * (n - k + 1.0) / ((1.0 - p) * (k + 1.0)))
            - (mode + 0.5) * math.log1p(offset / (mode + 1.0))
            - (n - mode + 0.5) * math.log1p(-offset / (n - mode + 1.0))
            + (_stirling_remainder(mode) - _stirling_remainder(k))
            + (_stirling_remainder(n - mode) - _stirling_remainder(n - k))
        )
        if height <= log_ratio:
            return int(k)


@apart
def split(rng: Words, count: int, mass: float, other_mass: float) -> int:
    """How many of `count` draws fall on `mass` rather than `other_mass`.

    The rarer side is drawn, since 1 - p would lose a tiny probability.
    """
    if mass == 0.0:
        return 0
    if other_mass == 0.0:
        return count
    n, p = float(count), min(mass, other_mass) / (mass + other_mass)
    rarer = _binomial_by_inversion(rng, n, p) if n * p < 10.0 else _binomial_by_rejection(rng, n, p)
    return rarer if mass <= other_mass else count - rarer
