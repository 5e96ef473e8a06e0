"""A run of a compiled learner that only chooses a model, whose plan (best policy) is played."""

from typing import NamedTuple

import numpy as np

from ..evidence.likelihoods import Likelihoods
from ..evidence.scores import Evidence
from ..kernels.calls import InPlace, Method
from ..kernels.jit import Floats, Longs, Words
from .run import Run
from .turn import Menu
from .world import World


class View(NamedTuple):
    """All that the learner's `propose` sees. It gives the index of a model."""

    evidence: Evidence  # each model's log-likelihood
    beta: float  # the confidence set holds the models within this of the highest log-likelihood
    played: Longs  # (models,): the episodes so far for which each was proposed
    batch: float  # model i is held for 1 + ⌊batch · played[i]⌋ episodes
    rng: Words


def play_plans(
    run: Run, propose: Method, likelihoods: Likelihoods, informed: bool, batch: float
) -> Floats:
    """Play the whole run, with informed plans or blind ones. Gives (checkpoints, measures)."""
    plans, played = run.plans(informed), np.zeros(len(run.models), np.int64)
    menu = Menu(plans.automaton, plans.roots, len(plans.roots), plans.best, played)
    world = World(run, likelihoods, menu=menu, batch=batch, informed=informed)
    view = View(likelihoods.evidence, likelihoods.beta, played, float(batch), run.rng)
    world.connect(InPlace(view), propose)
    world.go_on()
    return world.measures()
