from fractions import Fraction

import numba
import numpy as np
import pytest

from fastlmdp.planning.rank_one import update


@numba.njit
def update_all(inverses, matrices, features, weights, work):
    for row in range(len(features)):
        update(inverses, matrices[row], features, row, weights[row], features.shape[1], work)


def updated(features, weights, ridge):
    size = features.shape[1]
    roots = np.eye(size)[None] / np.sqrt(ridge)
    update_all(roots, np.zeros(len(features), np.int32), features, weights, np.empty(2 * size))
    return roots[0]


@pytest.mark.parametrize("size", [4, 8, 12, 16, 20])
def test_updates_match_inversion(size):
    rng = np.random.default_rng(size)
    features, weights = rng.random((200, size)), rng.integers(1, 1000, 200).astype(float)
    root = updated(features, weights, 0.1)
    gram = 0.1 * np.eye(size) + features.T * weights @ features
    np.testing.assert_allclose(root @ root.T @ gram, np.eye(size), atol=1e-9)


def test_a_small_bonus_keeps_its_digits_at_a_condition_number_of_1e15():
    feature = np.array([0.1, 0.2, 0.3, 0.4])
    root = updated(np.tile(feature, (1000, 1)), np.full(1000, 1e9), 1e-3)
    square = sum(Fraction(x) ** 2 for x in feature)
    exact = square / (Fraction(1e-3) + 10**12 * square)
    assert np.sum((feature @ root) ** 2) == pytest.approx(float(exact), rel=1e-6)
