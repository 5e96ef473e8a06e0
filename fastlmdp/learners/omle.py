"""Optimistic maximum likelihood: the paper's Algorithm 1.

    1  D = ∅, C = Θ
    2  for k = 1 … K:
    3      # optimistic policy search
    4      (θ^k, π^k) = the model in C and the blind policy with the highest value V_θ^π
    5      play π^k, and get the trajectory τ^k and the symbol ι^k
    6      # confidence set
    7      add (ι^k, τ^k, π^k) to D; C = the models within β of the highest log-likelihood (eq. 6)
    8  end for

Here β = log(K |Θ| / δ). `omle-informed` takes informed policies in line 4. With `batch` = γ above
0, line 5 plays 1 + ⌊γ n⌋ episodes, where n counts those played for θ^k so far.

Values within a relative 1e-13 tie in line 4, and go by an order that is drawn for each seed.
The engine plays each proposal, charges its regret, and adds the episodes to the likelihoods. Only
it knows the truth.
"""

import numpy as np

from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.plans import View, play_plans
from ..engine.run import Run
from ..evidence.scores import first_within
from ..kernels.calls import Method
from ..kernels.formulas import TIE
from ..kernels.jit import Floats, Ints
from ..result_folder.traits import Traits
from ..support.parameters import FailureChance, NonNegative


@Method
def _propose(view: View) -> int:
    """Line 4. The most valuable models come first, so θ^k is the first of C."""
    return first_within(view.evidence, view.beta)


def _omle(run: Run, informed: bool, batch: float, delta: float) -> Floats:
    order = _most_valuable_first(run.plans(informed).values, run.order)
    likelihoods = run.likelihoods(delta, order)  # line 1
    return play_plans(run, _propose, likelihoods, informed, batch)  # lines 2, 5 and 7


def _most_valuable_first(values: Floats, tie_order: Ints) -> Ints:
    """The models by the value of their own best policy, so that line 4 needs no search."""
    ranked = np.argsort(-values)
    drops = -np.diff(values[ranked]) > TIE * np.abs(values[ranked][:-1])
    tier = np.empty(len(values), np.int64)  # models that tie share one; 0 is the most valuable
    tier[ranked] = np.concatenate([[0], np.cumsum(drops)])
    return tie_order[np.argsort(tier[tie_order], kind="stable")]


def omle_blind(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _omle(run, False, batch, delta)


def omle_informed(run: Run, batch: NonNegative = 0.0, delta: FailureChance = 0.05) -> Floats:
    return _omle(run, True, batch, delta)


OMLE_BLIND = Learner(omle_blind, Traits(blind=True, diagnostics=SET_AND_ESTIMATE))
OMLE_INFORMED = Learner(omle_informed, Traits(diagnostics=SET_AND_ESTIMATE))
