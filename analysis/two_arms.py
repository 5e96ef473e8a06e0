"""A two-armed bandit as a family: one context, one state, one step, and no hint."""

import numpy as np

import fastlmdp as fl


def family(gap: float = 0.1) -> list[fl.LMDP]:
    return [
        fl.LMDP(
            prior=[1],
            side=[[1]],
            initial=[[1]],
            dynamics=(0.5 + sign * gap / 2 * np.array([[-1, 1], [1, -1]])).reshape(1, 1, 2, 2, 1),
            reward=[0, 1],
            horizon=1,
        )
        for sign in (1, -1)
    ]
