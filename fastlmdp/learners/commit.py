"""The end of an explore-then-commit learner."""

import numpy as np

from ..inference.evidence import Evidence
from ..inference.knowledge import Knowledge
from ..inference.posterior import leader_of
from ..kernels.jit import Floats, kernel
from .account import ESTIMATE, STOPPED_AT, Account, charge, episodes_played, forked, report
from .run import Run
from .world import World


def commit(run: Run, world: World, knowledge: Knowledge) -> Floats:
    """The measures of a run that plays the likeliest model's informed plan from now on.

    The world is left as it is, so that a run which stops later can go on exploring in it.
    """
    account, evidence = forked(world.account), knowledge.evidence
    likeliest = leader_of(evidence)
    account.latest[ESTIMATE], account.latest[STOPPED_AT] = likeliest, episodes_played(account)
    # A checkpoint at this very episode is reported again, and shows the commitment.
    account.counts["reported"] = np.searchsorted(account.checkpoints, episodes_played(account))
    _hold_to_the_end(account, evidence, knowledge.beta, run.truth.value_of_plan(likeliest))
    return run.measures(account)


@kernel
def _hold_to_the_end(account: Account, evidence: Evidence, beta: float, value: float) -> None:
    charge(account, value, account.checkpoints[-1] - account.counts[0].episode)
    report(account, evidence, beta, account.checkpoints[-1])
