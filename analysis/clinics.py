"""Small problems whose gap can shrink. Each is a class of a few models, one for each truth."""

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
    return _clinic(gap, [[0.8, 0.2], [0.2, 0.8]])


def tested(accuracy: float = 0.8) -> list[fl.LMDP]:
    """That clinic at a gap of 0.3, with a test that is right so often."""
    return _clinic(0.3, [[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])


def _clinic(gap: float, side: list[list[float]]) -> list[fl.LMDP]:
    effects = gap * np.array([[1, -1], [-1, 1]])
    return [_model([0.5, 0.5], side, 0.5 + one) for one in (effects, -effects)]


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


def six_arms(gap: float = 0.2) -> list[fl.LMDP]:
    """One of four arms is best in the first context. An arm that is never tried can look bad.

    The fifth arm suits the second context. The sixth pays nothing, and there hints at the best arm.
    """
    models = []
    for best in np.eye(4):
        chances = np.zeros((2, 6, 6))  # by context, action and outcome
        chances[:, :5, 1] = [[*0.5 + gap * best, 0.3], [0.5, 0.5, 0.5, 0.5, 0.9]]
        chances[:, :5, 0] = 1 - chances[:, :5, 1]
        chances[:, 5, 2:] = [[0.25] * 4, 0.15 + 0.4 * best]
        models.append(
            fl.LMDP(
                prior=[0.5, 0.5],
                side=[[0.9, 0.1], [0.1, 0.9]],
                initial=[[1], [1]],
                dynamics=chances[:, None, :, :, None],
                reward=np.eye(6)[1],
                horizon=2,
            )
        )
    return models


def priced(gap: float = 0.1, price: float = 0.2, seen: bool = False) -> list[fl.LMDP]:
    """The clinic with hidden cures. A third action gives the first drug, and follows it up.

    That shows the cure, at a `price`. With `seen`, every cure shows.
    """
    models, shows = [], np.array([seen, seen, True])
    for effect in (gap, -gap):
        cure = 0.5 + effect * np.array([[1, -1, 1], [-1, 1, -1]])
        outcomes = np.stack([1 - cure * shows, cure * shows], axis=-1)[:, None, :, :, None]
        models.append(
            fl.LMDP(
                prior=[0.5, 0.5],
                side=[[0.8, 0.2], [0.2, 0.8]],
                initial=[[1], [1]],
                dynamics=outcomes,
                reward=(cure - [0, 0, price])[:, None],
                horizon=3,
            )
        )
    return models
