"""Posterior sampling, from a uniform prior over the class.

    1  D = ∅
    2  for k = 1 … K:
    3      draw θ^k with a chance in proportion to its likelihood of D
    4      play the best policy of θ^k, blind or informed, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
Line 3 then divides each chance by that length, so a model's share of episodes stays its posterior.
`delta` sets the confidence set that checkpoints describe, and that a box's models are drawn from.
"""

from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.plans import View, play_plans
from ..engine.run import Run
from ..evidence.scores import draw_from_posterior
from ..kernels.calls import Method
from ..kernels.jit import Floats
from ..result_folder.traits import Traits
from ..support.parameters import FailureChance, NonNegative


@Method
def _propose(view: View) -> int:
    return draw_from_posterior(view.evidence, view.played, view.batch, view.rng)  # line 3


def _posterior(run: Run, informed: bool, batch: float, delta: float) -> Floats:
    likelihoods = run.likelihoods(delta, samples=True)  # line 1
    return play_plans(run, _propose, likelihoods, informed, batch)  # lines 2 and 4


def posterior_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, False, batch, delta)


def posterior_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _posterior(run, True, batch, delta)


POSTERIOR_BLIND = Learner(posterior_blind, Traits(blind=True, diagnostics=SET_AND_ESTIMATE))
POSTERIOR_INFORMED = Learner(posterior_informed, Traits(diagnostics=SET_AND_ESTIMATE))
