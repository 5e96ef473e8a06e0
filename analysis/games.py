"""Four partial monitoring games whose rates are known (Bartók and others, 2014), as LMDPs.

The context is the outcome, and the two models give it the chances 1/2 ± gap.
"""

import numpy as np

import fastlmdp as fl

# The loss of each action under each outcome, and the actions that show the outcome.
GAMES = {
    "trivial": ([[0, 0], [1, 1]], [0, 1]),
    "apple tasting": ([[1, 0], [0, 1]], [1]),
    "label efficient": ([[1, 1], [0, 1], [1, 0]], [0]),
    "hopeless": ([[0, 1], [1, 0]], []),
}


def game(game: str = "label efficient", gap: float = 0.1) -> list[fl.LMDP]:
    losses, showing = GAMES[game]
    shown = np.outer([0, 1], np.isin(range(len(losses)), showing))
    return [
        fl.LMDP(
            prior=[0.5 + effect, 0.5 - effect],
            side=[[1, 1]],
            initial=[[1], [1]],
            dynamics=np.eye(2)[shown][:, None, :, :, None],
            reward=-np.transpose(losses)[:, None],
            horizon=1,
        )
        for effect in (gap, -gap)
    ]
