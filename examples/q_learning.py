"""Optimistic Q-learning (Jin and others, 2018) on (symbol, step, state). It ignores the history.

It takes only the sizes and the reward of each observation from the class.
"""

from typing import Any

import numpy as np

import fastlmdp as fl


@fl.declare(compiled=True)
class QLearning:
    def __init__(self, models: fl.ModelClass, episodes: int, optimism: float = 0.1) -> None:
        model = models[0]
        if model.reward.ndim > 1:
            raise fl.InputError("Q-learning must see its rewards")
        self.reward, self.horizon = model.reward - model.reward.min(), model.horizon
        self.most = self.horizon * self.reward.max()  # no return is higher
        self.bonus = optimism * self.most * np.sqrt(np.log(2 * episodes))
        shape = model.symbols, model.horizon, model.states, model.actions
        self.q, self.visits = np.full(shape, self.most), np.zeros(shape)
        self.best = np.zeros(shape[:3], np.int64)

    def propose(self) -> Any:
        return fl.by_symbol(self.best)

    def observe(self, episodes: fl.Episodes) -> None:
        for row in range(len(episodes)):
            symbol, states, count = episodes.side[row], episodes.states[row], episodes.counts[row]
            later = 0.0
            for t in range(self.horizon - 1, -1, -1):
                q, visits = self.q[symbol, t, states[t]], self.visits[symbol, t, states[t]]
                action = episodes.actions[row, t]
                visits[action] += count
                target = self.reward[episodes.observations[row, t]] + later
                target += self.bonus / np.sqrt(visits[action])
                q[action] += self.step_size(visits[action], count) * (target - q[action])
                self.best[symbol, t, states[t]] = best = q.argmax()
                later = min(q[best], self.most)

    def step_size(self, visits: float, count: int) -> float:
        """(H + 1) / (H + n) for the n-th visit, compounded over `count` equal ones."""
        return 1 - (1 - (self.horizon + 1) / (self.horizon + visits)) ** count
