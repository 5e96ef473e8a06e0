"""The adapter that runs a learner written in plain Python. docs/plugins.md has the protocol."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from ..errors import InputError, whole_number
from ..interrupt import breathe
from ..kernels.jit import Floats
from ..parameters import NonNegative, Parameters, Switch, typed
from ..plugins import load_plugin
from ..traits import traits_by_name
from .learner import Learner
from .referee import Referee
from .run import Run

_SUPPLIED = ("models", "episodes", "rng")
_DECLARED = "_fastlmdp_declared"
Class = TypeVar("Class", bound=type)


def declare(*, hindsight: bool = False) -> Callable[[Class], Class]:
    """A decorator for a plug-in learner. With `hindsight`, its episodes carry their contexts."""
    declared = {"hindsight": typed("hindsight", hindsight, Switch)}

    def mark(users_class: Class) -> Class:
        setattr(users_class, _DECLARED, declared)
        return users_class

    return mark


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


def plugin_learner(name: str | type) -> Learner:
    users_class = load_plugin(name) if isinstance(name, str) else name
    if not isinstance(users_class, type):
        raise InputError(f"a learner is a name or a class, not {name!r}")
    for method in ("propose", "observe"):
        if not callable(getattr(users_class, method, None)):
            raise InputError(f"the learner {name} has no {method} method")
    own = Parameters(users_class)
    traits = traits_by_name(str(name), None if own.takes_any else own.named)
    return _PluginLearner(
        functools.partial(_play, users_class), traits, is_python=True, users_class=users_class
    )


def _play(users_class: type, run: Run, /, batch: float = 0.0, **parameters: Any) -> Floats:
    referee = Referee(run, getattr(users_class, _DECLARED, {}).get("hindsight", False))
    offered = {
        "models": run.models,
        "episodes": run.episodes,
        "rng": run.generator(),
        "batch": batch,
    }
    wanted = Parameters(users_class).named
    learner = users_class(
        **{name: offered[name] for name in offered if name in wanted}, **parameters
    )
    while referee.played < run.episodes:
        breathe()
        policy, length = learner.propose(), 1 + batch * referee.played
        if isinstance(policy, tuple) and len(policy) == 2:
            policy, length = policy
            length = whole_number("the number of episodes from propose()", length, 1)
        for episodes in referee.play(policy, length):
            learner.observe(episodes)
    return referee.account.measures
