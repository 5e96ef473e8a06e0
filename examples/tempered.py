"""Posterior sampling, with the likelihood raised to the power 1 / `temperature`."""

import numpy as np

import fastlmdp as fl


@fl.declare(compiled=True)
class Tempered:
    def __init__(
        self, knowledge: fl.Knowledge, rng: np.random.Generator, batch: float = 0.0,
        temperature: float = 1.0,
    ) -> None:  # fmt: skip
        self.knowledge, self.rng, self.batch, self.temperature = knowledge, rng, batch, temperature

    def propose(self) -> np.intp:
        scores = self.knowledge.log_likelihood
        weights = np.exp((scores - scores[self.knowledge.leader]) / self.temperature)
        # A model that will be held for longer is drawn that much less often.
        sums = np.cumsum(weights / np.floor(1 + self.batch * self.knowledge.played))
        return np.searchsorted(sums, self.rng.random() * sums[-1])
