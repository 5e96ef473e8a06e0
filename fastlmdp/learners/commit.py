"""The end of an explore-then-commit learner."""

from ..inference.evidence import Evidence
from ..inference.knowledge import Knowledge
from ..inference.posterior import leader_of
from ..kernels.jit import Floats, kernel
from .account import ESTIMATE, STOPPED_AT, Account, charge, forked, report
from .run import Run
from .world import World


def commit(run: Run, world: World, knowledge: Knowledge) -> Floats:
    """The measures of a run that plays the likeliest model's informed plan from now on.

    The world is left as it is, so that a run which stops later can go on exploring in it.
    """
    account, likeliest = forked(world.account), leader_of(knowledge.evidence)
    value = run.truth.value_of_plan(likeliest)
    _hold_to_the_end(account, knowledge.evidence, knowledge.beta, likeliest, value)
    return run.measures(account)


@kernel
def _hold_to_the_end(
    account: Account, evidence: Evidence, beta: float, model: int, value: float
) -> None:
    counts, marks = account.counts[0], account.checkpoints
    account.latest[ESTIMATE], account.latest[STOPPED_AT] = model, counts.episode
    # A checkpoint at this very episode is reported again, and shows the commitment.
    counts.reported = counts.charged - (
        counts.charged > 0 and marks[counts.charged - 1] == counts.episode
    )
    charge(account, value, marks[-1] - counts.episode)
    report(account, evidence, beta, marks[-1])
