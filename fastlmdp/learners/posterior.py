"""Posterior sampling: play the best policy of a model drawn by likelihood, from a uniform prior."""

from ..kernels.jit import Floats
from ..kernels.run_choosing import POSTERIOR
from ..parameters import FailureChance, NonNegative
from .choosing import choose_models
from .run import Run


def posterior_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return choose_models(run, POSTERIOR, run.order, False, batch, delta)


def posterior_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return choose_models(run, POSTERIOR, run.order, True, batch, delta)
