"""The shared part of learners that pick a model and play its best policy."""

import numpy as np

from ..kernels.batches import new_walk
from ..kernels.evaluation import new_frontier
from ..kernels.evidence import Evidence, new_evidence
from ..kernels.jit import Floats, Ints
from ..kernels.ledger import Ledger
from ..kernels.run_choosing import Menu, advance_choosing
from ..model.planning import class_plans
from .run import Run


def play_menu(
    run: Run, menu: Menu, rule: int, evidence: Evidence, ledger: Ledger, until: int
) -> None:
    models, source = run.models, run.truth.model.source
    indexed = models.indexed
    arguments = (
        models.layout, models.tables, indexed.index, indexed.rows, source, menu,
        new_frontier(menu.policy, source.vectors.shape[1]),
        new_walk(models.layout, source, indexed.silent),
        evidence, ledger, run.rng, rule, until,
    )  # fmt: skip
    run.play(lambda: advance_choosing(*arguments), ledger)


def choose_models(
    run: Run, rule: int, order: Ints, informed: bool, batch: float, delta: float
) -> Floats:
    """A whole run. `order` lists the models, most preferred first."""
    plans, ledger = class_plans(run.models, informed), run.new_ledger(batch, delta)
    played = np.zeros(len(run.models), np.int64)
    menu = Menu(plans.automaton, plans.roots, run.truth.menu_values(informed), played)
    play_menu(run, menu, rule, new_evidence(order), ledger, run.episodes)
    return ledger.rows
