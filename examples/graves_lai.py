"""Explore as the Graves–Lai bound prescribes, in the manner of OSSB (Combes and others, 2017).

If model i is true, the cheapest way to rule out the others plays each policy π for x(π) · log n of
the first n episodes, where x solves a linear program:

    least Σ x(π) · gap(i, π)    such that    Σ x(π) · KL(i ‖ j, π) ≥ 1 for each rival j

A rival is a model in which i's plan is not optimal.
"""

import numpy as np
from scipy.optimize import linprog

import fastlmdp as fl


def cheapest_rates(gaps: np.ndarray, divergences: np.ndarray) -> np.ndarray:
    """`divergences` has a row for each rival."""
    divergences = np.minimum(divergences, 10.0)  # an infinite one would need no play at all
    divergences = divergences[divergences.max(axis=1) > 1e-20]  # no policy tells the rest apart
    if not len(divergences):
        return np.zeros(len(gaps))
    # The solver's tolerances are absolute, so both tables are scaled. Free policies cost a little.
    unit, costs = divergences.max(), gaps / (gaps.max() or 1.0) + 1e-6
    solution = linprog(costs, A_ub=-divergences / unit, b_ub=-np.ones(len(divergences)))
    return solution.x / unit


@fl.declare(compiled=True)
class GravesLai:
    def __init__(self, knowledge: fl.Knowledge, caution: float = 2.0) -> None:
        self.knowledge, self.caution = knowledge, caution
        gaps, divergences = knowledge.gaps(), knowledge.divergences()
        self.is_rival = gaps.T > 0
        self.rates = np.array(
            [cheapest_rates(gaps[i], divergences[i, own]) for i, own in enumerate(self.is_rival)]
        )

    def propose(self) -> int:
        leader, scores = self.knowledge.leader, self.knowledge.log_likelihood
        rates, wanted = self.rates[leader], self.caution * np.log(2 + self.knowledge.episode)
        is_close = self.is_rival[leader] & (scores > scores[leader] - wanted)
        if not (is_close.any() and rates.any()):
            return leader
        return np.argmax(rates / (1 + self.knowledge.played))  # the one that lags its rate most
