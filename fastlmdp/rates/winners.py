"""Which learner has the lowest curve, at each K and each value of one parameter.

A curve's `fixed` has its value of each parameter that splits its learner's runs into curves.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..support.choices import in_order
from ..support.errors import InputError, unknown
from .comparison import paired_rows
from .data import Data
from .envelope import envelope
from .question import Question
from .series import Series, split


class Place(NamedTuple):
    episode: float
    value: Any  # of the parameter
    winner: Series
    ties: list[Series]  # those that the paired interval cannot tell from the winner


def winners(data: Data, question: Question, name: str) -> list[Place]:
    """A `Place` for each K and value of `name`. A learner without it competes at every value."""
    asked = question.settled(data)
    if asked.against or asked.law:
        raise InputError("a map is over K and one parameter, so it takes no against")
    if name not in data.parameters:
        raise unknown("swept parameter", name, data.parameters)
    curves = split(data, asked.apart_by([name]))
    curves = [one for one in curves if one.metric == (data.metric or "regret")]
    for other in data.parameters.keys() - {name}:
        if all(other in one.fixed for one in curves) and len({one.learner for one in curves}) > 1:
            raise InputError(
                f"{other} is swept too, so the learners meet several problems. Choose one with "
                f"--only, or pass --worst-over {other} or --best-over {other}"
            )
    if not (values := in_order(one.fixed[name] for one in curves if name in one.fixed)):
        raise InputError(f"{name} has one value for each learner, so there is no map over it")
    found = []
    for value in values:
        own = [one for one in curves if one.fixed.get(name, value) == value]
        own = [
            replace(one, fixed={key: one.fixed[key] for key in one.fixed if key != name})
            for one in own
        ]
        found += _along_episodes(own, value, asked.tune_seeds or 0)
    return found


def _along_episodes(curves: list[Series], value: Any, tune_seeds: int) -> list[Place]:
    episodes = sorted(set.intersection(*(set(one.episodes.tolist()) for one in curves)))
    if not episodes:
        raise InputError("the learners share no checkpoint")
    levels = [envelope(one, tune_seeds).curve[np.isin(one.episodes, episodes)] for one in curves]
    lowest = np.nan_to_num(levels, nan=np.inf).argmin(axis=0).tolist()
    # `other` is surely behind if the interval of winner minus other lies below 0.
    is_behind = {
        (winner, other, row["episode"]): row["high"] is not None and row["high"] < 0
        for winner in set(lowest)
        for other in set(range(len(curves))) - {winner}
        for row in paired_rows(curves[winner], curves[other], tune_seeds)
    }
    return [
        Place(
            episode,
            value,
            curves[winner],
            [one for i, one in enumerate(curves) if not is_behind.get((winner, i, episode), True)],
        )
        for episode, winner in zip(episodes, lowest, strict=True)
    ]
