"""A trial with two real unknowns, as a box and as a fixed grid of candidates."""

import itertools

import numpy as np

import fastlmdp as fl


def model(a: float, b: float) -> fl.LMDP:
    """The usual drug cures 1/2. The new one cures 1/2 + a in one type, and 1/2 + b in the other."""
    cure = np.array([[0.5, 0.5 + a], [0.5, 0.5 + b]])
    return fl.LMDP(
        prior=[0.5, 0.5],
        side=[[0.8, 0.2], [0.2, 0.8]],
        initial=[[1], [1]],
        dynamics=np.stack([1 - cure, cure], axis=-1).reshape(2, 1, 2, 2, 1),
        reward=[0, 1],
        horizon=1,
    )


def grid(a: float = 0.0) -> list[fl.LMDP]:
    """A grid of 13 × 13 candidates. With `a`, only the truth (a, 0), for `[true_instance]`."""
    points = itertools.product(np.linspace(-0.3, 0.3, 13), repeat=2)
    return [model(a, 0)] if a else [model(*point) for point in points]
