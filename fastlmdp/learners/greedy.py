"""Greedy maximum likelihood, which never explores on purpose.

    1  D = ∅
    2  for k = 1 … K:
    3      θ^k = the model with the highest likelihood of D
    4      play the best informed policy of θ^k, and add the episode to D

With `batch` = γ above 0, line 4 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k.
`delta` sets the confidence set that checkpoints describe, and that a box's models are drawn from.
"""

from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.plans import View, play_plans
from ..engine.run import Run
from ..evidence.scores import first_within
from ..kernels.calls import Method
from ..kernels.jit import Floats
from ..result_folder.traits import Traits
from ..support.parameters import FailureChance, NonNegative


@Method
def _propose(view: View) -> int:
    return first_within(view.evidence, 0.0)  # line 3: within 0 of the best; the seed breaks ties


def greedy(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    likelihoods = run.likelihoods(delta)  # line 1
    return play_plans(run, _propose, likelihoods, True, batch)  # lines 2 and 4


GREEDY = Learner(greedy, Traits(diagnostics=SET_AND_ESTIMATE))
