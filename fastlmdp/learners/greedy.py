"""Greedy maximum likelihood: play the best informed policy of the likeliest model."""

from ..kernels.jit import Floats
from ..kernels.run_choosing import LIKELIEST
from ..parameters import FailureChance, NonNegative
from .choosing import choose_models
from .run import Run


def greedy(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return choose_models(run, LIKELIEST, run.order, True, batch, delta)
