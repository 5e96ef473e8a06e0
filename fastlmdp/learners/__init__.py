"""The learners. A new one is a function of a `Run` and its parameters, and a line in `LEARNERS`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError, unknown
from ..kernels.jit import Floats
from ..parameters import NonNegative, Parameters
from ..plugins import is_plugin, load_plugin
from .explore_commit import check_constants, explore_commit, explore_once
from .greedy import greedy
from .omle import omle_blind, omle_informed
from .plugin import SUPPLIED, play_plugin, require_protocol
from .posterior import posterior_blind, posterior_informed
from .uniform_commit import uniform_commit


@dataclass(frozen=True)
class Learner:
    play: Callable[..., Floats]
    parameters: Parameters
    check: Callable[..., None] | None = None  # of the parameters together
    play_stops: Callable[..., Sequence[Floats]] | None = None  # runs that differ only in `stop`


def _built_in(play: Callable[..., Floats], **more: Any) -> Learner:
    return Learner(play, Parameters(play, supplies=("run",)), **more)


LEARNERS = {
    "omle-blind": _built_in(omle_blind),
    "omle-informed": _built_in(omle_informed),
    "explore-commit": _built_in(explore_commit, check=check_constants, play_stops=explore_once),
    "posterior-blind": _built_in(posterior_blind),
    "posterior-informed": _built_in(posterior_informed),
    "greedy": _built_in(greedy),
    "uniform-commit": _built_in(uniform_commit),
}


def find_learner(name: str | type) -> Learner:
    """A built-in learner, or a plug-in as its class or as "module:Class"."""
    if isinstance(name, str) and not is_plugin(name):
        if name not in LEARNERS:
            raise unknown("learner", name, LEARNERS)
        return LEARNERS[name]
    learner_class = load_plugin(name) if isinstance(name, str) else name
    if not isinstance(learner_class, type):
        raise InputError(f"a learner is a name or a class, not {name!r}")
    require_protocol(str(name), learner_class)
    parameters = Parameters(learner_class, supplies=SUPPLIED)
    batch = inspect.Parameter("batch", inspect.Parameter.KEYWORD_ONLY, default=0.0)
    parameters.named["batch"] = parameters.named.get("batch", batch).replace(annotation=NonNegative)
    return Learner(functools.partial(play_plugin, learner_class), parameters)
