"""A run of a compiled learner that only chooses among the models' plans."""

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
    """All that its `propose` sees. That gives a model's number, and the model's plan is played."""

    evidence: Evidence  # each model's log-likelihood
    beta: float
    played: Longs  # the episodes so far of each number
    batch: float
    rng: Words


def play_plans(
    run: Run, propose: Method, likelihoods: Likelihoods, informed: bool, batch: float
) -> Floats:
    """The run's measures."""
    plans, played = run.plans(informed), np.zeros(len(run.models), np.int64)
    menu = Menu(plans.automaton, plans.roots, len(plans.roots), plans.best, played)
    world = World(run, likelihoods, menu=menu, batch=batch, informed=informed)
    view = View(likelihoods.evidence, likelihoods.beta, played, float(batch), run.rng)
    world.connect(InPlace(view), propose)
    world.go_on()
    return world.measures()
