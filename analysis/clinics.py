"""Two small problems whose gap can shrink. Each is a class of a few models, one for each truth."""

import numpy as np

import fastlmdp as fl


def _model(prior: list[float], side: list[list[float]], cure: np.ndarray) -> fl.LMDP:
    """`cure` is the chance of a reward, by type of patient and drug."""
    outcomes = np.stack([1 - cure, cure], axis=-1)[:, None, :, :, None]
    start = np.ones((len(prior), 1))
    return fl.LMDP(
        prior=prior, side=side, initial=start, dynamics=outcomes, reward=[0, 1], horizon=3
    )


def clinic(gap: float = 0.1) -> list[fl.LMDP]:
    """The tutorial's: two types, two drugs, and a test that is right 80% of the time."""
    effects = gap * np.array([[1, -1], [-1, 1]])
    return [_model([0.5, 0.5], [[0.8, 0.2], [0.2, 0.8]], 0.5 + one) for one in (effects, -effects)]


def ward(gap: float = 0.1) -> list[fl.LMDP]:
    """Three types, one of them rare, three drugs, and a test with five results."""
    side = [
        [0.6, 0.1, 0.05],
        [0.2, 0.2, 0.05],
        [0.1, 0.5, 0.1],
        [0.05, 0.15, 0.3],
        [0.05, 0.05, 0.5],
    ]
    suited = (np.roll(np.eye(3), shift, axis=1) for shift in range(3))
    return [_model([0.6, 0.3, 0.1], side, 0.5 + gap * (2 * one - 1)) for one in suited]
