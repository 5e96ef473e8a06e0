"""`em-greedy` with hindsight and nothing else changed, so that their difference is its worth."""

import numpy as np

import fastlmdp as fl


@fl.declare(hindsight=True)
class HindsightGreedy:
    def __init__(self, models: fl.ModelClass, tolerance: float = 0.025, budget: int = 5_000_000):
        self.like, self.seen = models[0], []
        self.planning = {"tolerance": tolerance, "node_budget": budget}

    def propose(self) -> object:
        if not self.seen:
            return np.zeros((self.like.horizon, self.like.states), int)
        model = fl.fit_model(fl.Episodes.join(self.seen), like=self.like)
        return fl.plan(model, informed=True, **self.planning).policy

    def observe(self, episodes: fl.Episodes) -> None:
        self.seen.append(episodes)
