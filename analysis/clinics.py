"""Small problems whose gap can shrink. Each is a class of a few models, one for each truth."""

import numpy as np

import fastlmdp as fl


def clinic(gap: float = 0.1) -> list[fl.LMDP]:
    """The tutorial's: two types, two drugs, and a test that is right 80% of the time."""
    cures = (0.5 + effect * np.array([[1, -1], [-1, 1]]) for effect in (gap, -gap))
    return [_model(cure, reward=[0, 1]) for cure in cures]


def priced(gap: float = 0.1, price: float = 0.2, seen: bool = False) -> list[fl.LMDP]:
    """The clinic with hidden cures. A third action gives the first drug, and follows it up.

    That shows the cure, at a `price`. With `seen`, every cure shows.
    """
    cures = (0.5 + effect * np.array([[1, -1, 1], [-1, 1, -1]]) for effect in (gap, -gap))
    return [_model(cure * [seen, seen, True], (cure - [0, 0, price])[:, None]) for cure in cures]


def _model(shown: np.ndarray, reward: object) -> fl.LMDP:
    """`shown` is the chance of seeing a cure, by type of patient and action."""
    return fl.LMDP(
        prior=[0.5, 0.5],
        side=[[0.8, 0.2], [0.2, 0.8]],
        initial=[[1], [1]],
        dynamics=np.stack([1 - shown, shown], axis=-1)[:, None, :, :, None],
        reward=reward,
        horizon=3,
    )
