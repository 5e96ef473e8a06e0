"""Algorithm 1: play the best policy of the most valuable model in the confidence set (eq. 6)."""

import numpy as np

from ..kernels.jit import Floats
from ..kernels.ledger import TIE
from ..kernels.run_choosing import OPTIMISTIC
from ..model.planning import class_plans
from ..parameters import FailureChance, NonNegative
from .choosing import choose_models
from .run import Run


def omle_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _omle(run, False, batch, delta)


def omle_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _omle(run, True, batch, delta)


def _omle(run: Run, informed: bool, batch: float, delta: float) -> Floats:
    values = class_plans(run.models, informed).values
    ranked = np.argsort(-values)
    drops = -np.diff(values[ranked]) > TIE * np.abs(values[ranked][:-1])
    tier = np.empty(len(values), np.int64)
    tier[ranked] = np.concatenate([[0], np.cumsum(drops)])
    order = run.order[np.argsort(tier[run.order], kind="stable")]
    return choose_models(run, OPTIMISTIC, order, informed, batch, delta)
