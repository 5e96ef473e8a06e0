"""Uniformly random actions for `explore` episodes, then the likeliest model's informed policy."""

import numpy as np

from ..kernels.evidence import new_evidence
from ..kernels.jit import Floats
from ..kernels.run_choosing import FIXED, Menu
from ..model.policy import uniform_policy
from ..parameters import EpisodeCount, FailureChance, NonNegative
from .choosing import play_menu
from .run import Run


def uniform_commit(
    run: Run, explore: EpisodeCount = 1000, batch: NonNegative = 0.0, delta: FailureChance = 0.05
) -> Floats:
    """`batch` changes nothing: the policy is fixed, so one batch to each checkpoint is exact."""
    ledger, evidence = run.new_ledger(1.0, delta), new_evidence(run.order)
    automaton, root = uniform_policy(run.models.layout)
    menu = Menu(automaton, np.array([root], np.int32), np.full(1, np.nan), np.array([run.episodes]))
    for until in np.unique(np.minimum(ledger.checkpoints, explore)):
        play_menu(run, menu, FIXED, evidence, ledger, int(until))
    return run.commit(ledger, evidence) if explore <= run.episodes else ledger.rows
