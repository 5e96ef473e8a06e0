"""A replay's answers: when regret was lost, under which symbols, and by which decisions.

`marks` are the checkpoints, and a *stretch* is the episodes since the one before. The journal has
`visits` by (stretch, symbol, step, state, action), and regret as `losses` by (stretch, symbol).
`best_visits` has no stretch: it is for one episode of the best policy. `_regret` is cumulative,
and `_kept` has the policies that were played, the costliest first.
"""

from typing import Any

import numpy as np

from .replay import Story

_SHOWN = 4  # rows of each part
_MOST = 0.8  # the middle share of the regret, whose episodes `lost_between` brackets
_HARDLY = 1e-3  # of the best policy's visits


def explanation(story: Story) -> dict[str, Any]:
    """The answers as plain data, with the model's names for symbols, states and actions."""
    marks, regret, names = story._marks, story._regret, story.truth.names
    losses, episodes = story._journal.losses.sum(axis=0), int(marks[-1])
    low, high = (
        (regret >= share * regret[-1]).argmax() for share in ((1 - _MOST) / 2, (1 + _MOST) / 2)
    )
    shares = story.truth.side @ story.truth.prior  # `side` is P(symbol | context)
    return {
        "run": story._title,
        "faithful": story.faithful,
        "warning": story._doubt,
        "regret": float(regret[-1]),
        "stored_regret": float(story._stored[-1]),
        "blind_regret": story._blind_regret,
        "episodes": episodes,
        "parameters": story.parameters,
        "estimate": story.estimate,
        "lost_between": [int(marks[low - 1]) if low else 0, int(marks[high])],
        "last_loss": float(np.diff(regret, prepend=0)[-1] / np.diff(marks, prepend=0)[-1]),
        "symbols": [
            {"symbol": names["symbol"][i], "regret": float(losses[i]), "chance": float(shares[i])}
            for i in np.argsort(-losses, kind="stable")
        ],
        "policies": [
            {
                "policy": number,
                "regret": float(one.cost),
                "episodes": one.episodes.total(),  # a Counter by stretch
                "between": [
                    int(marks[min(one.episodes) - 1]) if min(one.episodes) else 0,
                    int(marks[max(one.episodes)]),
                ],
            }
            for number, one in enumerate(story._kept[:_SHOWN])
            if one.cost > 0
        ],
        "decisions": _decisions(story, losses),
        "untried": _untried(story),
    }


def _decisions(story: Story, losses: np.ndarray) -> list[dict[str, Any]]:
    """Where the run's actions differ most from the best policy's, in the symbols that lost most.

    Each stretch of the run counts by what it lost, so that a long, right ending hides nothing.
    """
    journal, names = story._journal, story.truth.names
    weights = journal.losses.clip(0) / np.diff(story._marks, prepend=0)[:, None]
    own, best = (np.einsum("ki,kitsa->itsa", weights, journal.visits), journal.best_visits)
    with np.errstate(invalid="ignore"):
        shares, wanted = (one / one.sum(axis=3, keepdims=True) for one in (own, best))
        reach = own.sum(axis=3) / own[:, :1].sum(axis=(2, 3))[..., None]
    excess = np.nan_to_num(shares - wanted).clip(0).sum(axis=3)
    # The chance to get there, times the share of actions that differ, times the symbol's regret.
    scores = np.nan_to_num(reach) * excess * losses.clip(0)[:, None, None]
    found = []
    for flat in np.argsort(-scores, axis=None, kind="stable")[:_SHOWN]:
        symbol, step, state = place = tuple(map(int, np.unravel_index(flat, scores.shape)))
        if scores[place] > 0.01 * scores.max() > 0:
            more, less = (shares - wanted)[place].argmax(), (shares - wanted)[place].argmin()
            found.append(
                {"symbol": names["symbol"][symbol], "step": step, "state": names["state"][state]}
                | {
                    key: {
                        "action": names["action"][action],
                        "share": float(shares[place][action]),
                        "best_share": float(wanted[place][action]),
                    }
                    for key, action in [("too_often", more), ("too_seldom", less)]
                }
            )
    return found


def _untried(story: Story) -> list[dict[str, Any]]:
    """The actions that the best policy takes in a state, and that the run hardly took there."""
    by_checkpoint, names = story._journal.visits.sum(axis=(1, 2)), story.truth.names
    own, best = (
        by_checkpoint.sum(axis=0),
        story._journal.best_visits.sum(axis=(0, 1)) * story._marks[-1],
    )
    pairs = sorted(np.argwhere(own < _HARDLY * best).tolist(), key=lambda pair: -best[*pair])
    return [
        {
            "state": names["state"][state],
            "action": names["action"][action],
            "visits": float(own[state, action]),
            "best_visits": float(best[state, action]),
            "last_by": int((story._marks * (by_checkpoint[:, state, action] > 0)).max()),
        }
        for state, action in pairs[:_SHOWN]
    ]
