"""A user's class as a `Learner`. docs/plugins.md has the protocol."""

import functools
import inspect
import math
import numbers
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...kernels.jit import Floats
from ...model.layout import SIZES
from ...plugins.loading import load_plugin
from ...support.errors import InputError
from ...support.notes import FOLLOWER, note
from ...support.parameters import NonNegative, Parameters
from ..learner import Learner
from ..run import Run
from ..world import World
from .declared import declared_by
from .holding import draws_of
from .knowledge import Knowledge, knowledge_for
from .python_rounds import PythonRounds

_SUPPLIED = ("models", "episodes", "rng")  # parameters of __init__ that the engine always fills
_FEW_ROUNDS = 0.25  # for each model of the class; a run with no more rounds than that gets a note


@dataclass(frozen=True)
class _PluginLearner(Learner):
    users_class: type = object

    @cached_property
    def parameters(self) -> Parameters:
        """The class's own, and `batch`, which every plug-in has."""
        parameters = Parameters(
            self.users_class, supplies=_SUPPLIED, may_supply=("knowledge", "sizes")
        )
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
    own, declared = Parameters(users_class), declared_by(users_class)
    for method in ["propose"] if _takes("knowledge", own, {}) else ["propose", "observe"]:
        if not callable(getattr(users_class, method, None)):
            raise InputError(f"the learner {name} has no {method} method")
    traits = declared.traits(users_class.__name__, own)
    play = functools.partial(_play, users_class, own, traits.blind)
    return _PluginLearner(
        play,
        traits,
        revision=1,  # of the rules by which the engine plays a plug-in
        is_python=not declared.compiled,
        has_hindsight=declared.hindsight,
        needs_one_list="models" in own.named and not _takes("knowledge", own, {}),
        users_class=users_class,
    )


def _takes(name: str, own: Parameters, given: Mapping[str, Any]) -> bool:
    """Whether the engine fills this parameter: __init__ has it, with no default and no value."""
    one = own.named.get(name)
    return one is not None and one.default is one.empty and one.name not in given


def _play(
    users_class: type, own: Parameters, blind: bool, run: Run, /, batch: float = 0.0,
    **parameters: Any,
) -> Floats:  # fmt: skip
    """One run. The world's callbacks read `learner`, which is made before any of them is called."""
    declared, observes = declared_by(users_class), callable(getattr(users_class, "observe", None))
    knowledge = knowledge_for(run, not blind) if _takes("knowledge", own, parameters) else None
    world = World(
        run,
        knowledge._likelihoods if knowledge else None,
        informed=not blind,
        observe=(lambda episodes: learner.observe(episodes)) if observes else None,
        recommend=(lambda: _policy_of(learner.recommend(), knowledge))
        if declared.recommends
        else None,
        logs=[lambda name=name: _logged(learner, name) for name in declared.logs],
        hindsight=declared.hindsight,
        progress=knowledge._progress if knowledge else None,
    )
    offered: dict[str, Any] = {
        "models": run.models,
        "episodes": run.episodes,
        "rng": run.generator(),
        "batch": batch,
    }
    batch = batch or 0.0  # the class's own default may be None
    offered |= {"knowledge": knowledge} if knowledge else {}
    offered |= {"sizes": run.sizes} if _takes("sizes", own, parameters) else {}
    learner: Any = users_class(
        **{name: offered[name] for name in offered if name in own.named}, **parameters
    )
    # A class that takes `batch` allows for the length of its rounds itself.
    # For any other, `draws` watches the generator, so that random proposals are held briefly.
    draws = draws_of(offered["rng"] if batch and "batch" not in own.named else None)
    run.holds_draws = lambda: draws.were_made
    has_models = knowledge or "models" in own.named
    advice = _few_rounds(run, batch, users_class.__name__) if has_models and not run.box else None
    if declared.compiled:
        from .checking import Check  # these lean on parts of Numba that others do without
        from .compiled_rounds import CompiledRounds
        from .compiling import CompiledLearner

        compiled = CompiledLearner(learner, observes, declared.hindsight)
        sizes = len(run.models), run.episodes, *(getattr(run.models.layout, one) for one in SIZES)
        check = Check(compiled, (repr(parameters), batch, *sizes), run)
        CompiledRounds(run, world, knowledge, batch, draws).play(compiled, check)
        # An array with no count is held for 1 + ⌊batch · n⌋ episodes, where n counts all so far.
        is_held_by_all = compiled.proposal.axes and not compiled.proposal.has_count
        if advice and is_held_by_all and not draws.were_made:
            note(advice)
    else:
        PythonRounds(run, world, knowledge, batch, draws).play(learner, advice)
    return world.measures()


def _few_rounds(run: Run, batch: float, name: str) -> str | None:
    """A note if rounds of 1 + batch · n episodes are too few. FOLLOWER marks a silent worker."""
    rounds = math.log1p(batch * run.episodes) / math.log1p(batch) if batch else math.inf
    if rounds > min(_FEW_ROUNDS * len(run.models), run.episodes / 2) or os.environ.get(FOLLOWER):
        return None
    return (
        f"with batch = {batch:g}, {name} gets only about {rounds:,.0f} rounds to try "
        f"{len(run.models):,} models, while built-in learners hold each plan by its own count. "
        "To be held alike, take `knowledge` and propose a model's number"
    )


def _policy_of(recommended: Any, knowledge: Knowledge | None) -> Any:
    if knowledge and isinstance(recommended, numbers.Real):
        return knowledge._policy(recommended)
    return recommended


def _logged(learner: object, name: str) -> float:
    if not hasattr(learner, name):
        raise InputError(
            f"logs names {name}, but the learner has no such attribute. Set it in __init__"
        )
    value = getattr(learner, name)
    if not isinstance(value, numbers.Real | np.bool_ | None):
        raise InputError(f"logs names {name}, which must be a number or None, not {value!r}")
    return math.nan if value is None else float(value)
