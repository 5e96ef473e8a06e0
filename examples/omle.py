"""Optimistic maximum likelihood, the paper's Algorithm 1. With blind=True its plans are blind."""

import numpy as np

import fastlmdp as fl


@fl.declare(compiled=True, logs="candidates", recommends=True)
class OMLE:
    def __init__(
        self, knowledge: fl.Knowledge, episodes: int, rng: np.random.Generator, delta: float = 0.05
    ) -> None:
        self.knowledge, self.candidates = knowledge, len(knowledge.values)
        self.beta = np.log(episodes * self.candidates / delta)
        shuffled = rng.permutation(self.candidates)  # so that ties favour no model
        self.ranking = shuffled[np.argsort(-knowledge.values[shuffled].round(12), kind="stable")]

    def propose(self) -> int:
        scores = self.knowledge.log_likelihood
        inside = scores[self.ranking] >= scores[self.knowledge.leader] - self.beta
        self.candidates = inside.sum()
        return self.ranking[inside.argmax()]  # the most valuable model of the confidence set

    def recommend(self) -> int:
        return self.knowledge.leader
