"""Sampling and filtering in pomdp-py. A hidden state is (context, state, last observation)."""

import random
from typing import Any

import numpy as np
import pomdp_py
from numpy_peer import Arrays, Dense


class Transitions(pomdp_py.TransitionModel):
    def __init__(self, model: Dense) -> None:
        self.model, self.steps, self.ends = (
            model,
            model.steps.tolist(),
            model.steps.cumsum(axis=2).tolist(),
        )

    def probability(self, after: Any, before: Any, action: int) -> float:
        if after[0] != before[0]:
            return 0.0
        row = self.steps[before[0]][before[1] * self.model.actions + action]
        return row[after[2] * self.model.states + after[1]]

    def sample(self, before: Any, action: int) -> Any:
        ends = self.ends[before[0]][before[1] * self.model.actions + action]
        seen, state = divmod(
            random.choices(range(len(ends)), cum_weights=ends)[0], self.model.states
        )
        return before[0], state, seen


class Observations(pomdp_py.ObservationModel):
    def probability(self, seen: Any, after: Any, action: int) -> float:
        return float(seen == after[1:])

    def sample(self, after: Any, action: int) -> Any:
        return after[1:]


def sample(model: Dense, policy: np.ndarray, count: int) -> Arrays:
    transitions, observations, table, episodes = (
        Transitions(model),
        Observations(),
        policy.tolist(),
        [],
    )
    prior, side, initial = (
        [pomdp_py.Histogram(dict(enumerate(row))) for row in rows.tolist()]
        for rows in (model.prior[None], model.side.T, model.initial)
    )
    for _ in range(count):
        context = prior[0].random()
        hidden, actions = [(context, initial[context].random(), 0)], []
        for t in range(model.horizon):
            actions.append(table[t][hidden[t][1]])
            hidden.append(transitions.sample(hidden[t], actions[t]))
        seen = [observations.sample(one, 0) for one in hidden]
        episodes.append(
            (
                side[context].random(),
                [one[0] for one in seen],
                actions,
                [one[1] for one in seen[1:]],
            )
        )
    return tuple(map(np.array, zip(*episodes, strict=True)))


def beliefs(model: Dense, *episodes: np.ndarray) -> np.ndarray:
    transitions, observations, found = Transitions(model), Observations(), []
    contexts = range(len(model.prior))
    for symbol, states, actions, seen in zip(*(part.tolist() for part in episodes), strict=True):
        weights = model.prior * model.side[symbol] * model.initial[:, states[0]]
        history = [
            pomdp_py.Histogram({(m, states[0], 0): weights[m] / weights.sum() for m in contexts})
        ]
        for action, *after in zip(actions, states[1:], seen, strict=True):
            history.append(
                pomdp_py.update_histogram_belief(
                    history[-1], action, tuple(after), observations, transitions,
                    next_state_space=[(m, *after) for m in contexts],
                )
            )  # fmt: skip
        found.append([list(belief.get_histogram().values()) for belief in history])
    return np.array(found)
