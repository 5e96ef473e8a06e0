"""The adapter that runs a learner written in plain Python. docs/plugins.md has the protocol."""

import weakref
from typing import Any

import numpy as np

from ..errors import InputError, whole_number
from ..interrupt import breathe
from ..kernels.jit import Floats
from ..kernels.ledger import charge_only
from ..model.episodes import draw_batch
from ..model.planning import evaluate
from ..model.policy import Policy, bind
from ..parameters import Parameters
from .run import Run

SUPPLIED = ("models", "episodes", "rng")


def require_protocol(name: str, learner: Any) -> None:
    for method in ("propose", "observe"):
        if not callable(getattr(learner, method, None)):
            raise InputError(f"the learner {name} has no {method} method")


def play_plugin(learner_class: type, run: Run, /, batch: float = 0.0, **parameters: Any) -> Floats:
    model, ledger = run.truth.model, run.new_ledger(batch, delta=1.0)
    offered = {
        "models": run.models,
        "episodes": run.episodes,
        "rng": np.random.default_rng([*run.rng, 0]),
        "batch": batch,
    }
    wanted = Parameters(learner_class).named
    learner = learner_class(
        **{name: offered[name] for name in offered if name in wanted}, **parameters
    )
    values: weakref.WeakKeyDictionary[Policy, float] = weakref.WeakKeyDictionary()
    played = 0
    while played < run.episodes:
        breathe()
        policy, count = learner.propose(), 1 + batch * played
        if isinstance(policy, tuple) and len(policy) == 2:
            policy, count = (
                policy[0],
                whole_number("the number of episodes from propose()", policy[1], 1),
            )
        count = int(min(count, run.episodes - played))
        if isinstance(policy, Policy) and policy not in values:
            values[policy] = evaluate(model, policy)
        charge_only(
            ledger, values[policy] if isinstance(policy, Policy) else evaluate(model, policy), count
        )
        learner.observe(draw_batch(model, bind(policy, model.layout), count, run.rng))
        played += count
    return ledger.rows
