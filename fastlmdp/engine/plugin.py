"""The adapter that runs a learner written in plain Python. docs/plugins.md has the protocol."""

import functools
import inspect
import math
import numbers
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError, whole_number
from ..interrupt import breathe
from ..kernels.jit import Floats
from ..parameters import NonNegative, Parameters
from ..plugins import load_plugin
from .declared import declared_by
from .learner import Learner
from .python_world import PythonWorld
from .run import Run

_SUPPLIED = ("models", "episodes", "rng")


@dataclass(frozen=True)
class _PluginLearner(Learner):
    users_class: type = object

    @cached_property
    def parameters(self) -> Parameters:
        """The class's own, and `batch`, which every plug-in has."""
        parameters = Parameters(self.users_class, supplies=_SUPPLIED)
        batch = inspect.Parameter("batch", inspect.Parameter.KEYWORD_ONLY, default=0.0)
        parameters.named["batch"] = parameters.named.get("batch", batch).replace(
            annotation=NonNegative
        )
        return parameters

    @property
    def our_parameters(self) -> Collection[str]:
        return ["batch"]


def plugin_learner(name: str | type) -> Learner:
    users_class = load_plugin(name) if isinstance(name, str) else name
    if not isinstance(users_class, type):
        raise InputError(f"a learner is a name or a class, not {name!r}")
    for method in ("propose", "observe"):
        if not callable(getattr(users_class, method, None)):
            raise InputError(f"the learner {name} has no {method} method")
    traits = declared_by(users_class).traits(str(name), Parameters(users_class))
    play = functools.partial(_play, users_class, traits.blind)
    return _PluginLearner(play, traits, is_python=True, users_class=users_class)


def _play(
    users_class: type, blind: bool, run: Run, /, batch: float = 0.0, **parameters: Any
) -> Floats:
    declared = declared_by(users_class)
    world = PythonWorld(
        run,
        recommend=(lambda: learner.recommend()) if declared.recommends else None,
        logs=[lambda name=name: _logged(learner, name) for name in declared.logs],
        hindsight=declared.hindsight,
        blind=blind,
    )
    offered = {
        "models": run.models,
        "episodes": run.episodes,
        "rng": run.generator(),
        "batch": batch,
    }
    wanted = Parameters(users_class).named
    learner: Any = users_class(
        **{name: offered[name] for name in offered if name in wanted}, **parameters
    )
    while run.played < run.episodes:
        breathe()
        policy, length = learner.propose(), 1 + batch * run.played
        if isinstance(policy, tuple) and len(policy) == 2:
            policy, length = policy
            length = whole_number("the number of episodes from propose()", length, 1)
        for episodes in world.play(policy, length):
            learner.observe(episodes)
    return world.measures


def _logged(learner: object, name: str) -> float:
    if not hasattr(learner, name):
        raise InputError(
            f"logs names {name}, but the learner has no such attribute. Set it in __init__"
        )
    value = getattr(learner, name)
    if not isinstance(value, numbers.Real | np.bool_ | None):
        raise InputError(f"logs names {name}, which must be a number or None, not {value!r}")
    return math.nan if value is None else float(value)
