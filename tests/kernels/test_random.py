import itertools
from collections import Counter

import numba
import numpy as np
import pytest
from helpers import SURPRISE, p_value
from scipy import stats

from fastlmdp.kernels.random import split, stream, uniform
from fastlmdp.model.walk import _first_taken


@numba.njit
def splits(rng, count, mass, other_mass, draws):
    return np.array([split(rng, count, mass, other_mass) for _ in range(draws)])


@numba.njit
def uniforms(rng, draws):
    return np.array([uniform(rng) for _ in range(draws)])


@numba.njit
def skipping_counts(rng, masses, count, draws):
    counts = np.zeros((draws, len(masses)), np.int64)
    for own in counts:
        slot = 0
        while own.sum() < count:
            skipped, taken = _first_taken(masses, 2 * slot, count - own.sum(), rng)
            own[slot + skipped], slot = taken, slot + skipped + 1
    return counts


@pytest.mark.parametrize("count", [1, 2, 8])
def test_skipping_empty_slots_gives_a_multinomial(count):
    chances = np.array([0, 0.1, 0, 0.5, 0.15, 0.25, 0])
    masses = 3 * np.stack([chances, np.append(chances[:0:-1].cumsum()[::-1], 0)], axis=1)
    drawn = skipping_counts(stream(np.random.SeedSequence(3)), masses, count, 100_000)
    sorted_draws = itertools.combinations_with_replacement(np.flatnonzero(chances), count)
    outcomes = [tuple(np.bincount(one, minlength=7).tolist()) for one in sorted_draws]
    law = {one: stats.multinomial.pmf(one, count, chances) for one in outcomes}
    assert p_value(Counter(map(tuple, drawn.tolist())), law) > SURPRISE


def test_the_generator_is_xoshiro256_plus_plus():
    def rotate(word, bits):
        return (word << bits | word >> (64 - bits)) % 2**64

    rng = stream(np.random.SeedSequence(0))
    state, expected = rng.tolist(), []
    for _ in range(50):
        expected.append(
            ((rotate((state[0] + state[3]) % 2**64, 23) + state[0]) % 2**64 >> 11) / 2**53
        )
        shifted = (state[1] << 17) % 2**64
        for target, source in [(2, 0), (3, 1), (1, 2), (0, 3)]:
            state[target] ^= state[source]
        state[2:] = state[2] ^ shifted, rotate(state[3], 45)
    assert uniforms(rng, 50).tolist() == expected


@pytest.mark.parametrize(
    ("n", "p"),
    [
        (1, 0.5), (19, 0.5), (21, 0.5), (100, 0.11), (400, 0.3), (5000, 0.02), (10**5, 0.9),
        (10**12, 1e-13), (10**12, 3e-12), (10**12, 2e-11), (10**12, 1e-8), (10**14, 1e-17),
    ],
)  # fmt: skip
def test_splits_are_binomial(n, p):
    drawn = splits(stream(np.random.SeedSequence(1)), n, p, 1 - p, 2_000_000)
    values = np.arange(max(drawn.min() - 50, 0), min(drawn.max() + 50, n) + 1)
    chances = dict(zip(values.tolist(), stats.binom.pmf(values, n, p), strict=True))
    assert p_value(Counter(drawn.tolist()), chances) > SURPRISE


@pytest.mark.parametrize("n", [10**9, 10**14])
def test_huge_splits_are_normal_down_to_the_last_digit(n):
    drawn = splits(stream(np.random.SeedSequence(2)), n, 0.3, 0.7, 500_000)
    assert stats.kstest((drawn - 0.3 * n) / np.sqrt(0.21 * n), "norm").pvalue > SURPRISE
    assert stats.chisquare(np.bincount(drawn % 8)).pvalue > SURPRISE


def test_a_tiny_chance_on_the_other_side_is_kept():
    left = 10**14 - splits(stream(np.random.SeedSequence(3)), 10**14, 1.0, 1e-17, 400_000)
    assert stats.poisson.sf(left.sum(), 400) == pytest.approx(0.5, abs=0.5 - SURPRISE)
