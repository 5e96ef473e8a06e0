"""The posterior over a class, against plain Python."""

import math
from types import SimpleNamespace

import numpy as np

from fastlmdp.evidence.posterior import posterior_of


def test_weights_are_plain_pythons_to_the_last_digit():
    scores, order = np.append(np.random.default_rng(0).normal(size=999), -np.inf), np.arange(1000)
    posterior = posterior_of(SimpleNamespace(scores=scores, order=order, rank=order))
    odds = [math.exp(score - scores.max()) for score in scores]
    assert math.isclose(posterior.lead, 1 / math.fsum(odds))
    odds[scores.argmax()] = 0.0
    assert posterior.weights.tolist() == [one * posterior.lead for one in odds]
