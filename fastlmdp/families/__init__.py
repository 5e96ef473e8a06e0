"""Families: parameters in, a model class out. A new one is a function and a line in `FAMILIES`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..errors import unknown
from ..parameters import Parameters
from ..plugins import is_plugin, load_plugin
from .bernoulli import bernoulli_family, bernoulli_family_size
from .files import chosen_contexts, chosen_contexts_size, listed_files, listed_files_size
from .hard import hard_family, hard_family_size
from .random import random_family, random_family_size


@dataclass(frozen=True)
class Family:
    build: Callable[..., Any]
    size: Callable[..., int] | None = None  # checks the parameters without building a large class
    sized_by: tuple[str, ...] = ()  # the parameters that `size` depends on
    worst_over: tuple[str, ...] = ()  # the default axes of a fit

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.build)


FAMILIES = {
    "hard": Family(
        hard_family,
        hard_family_size,
        ("contexts", "explore_actions", "control_actions"),
        ("epsilon",),
    ),
    "random": Family(
        random_family,
        random_family_size,
        ("contexts", "states", "actions", "observations", "symbols", "models"),
        ("spread",),
    ),
    "bernoulli": Family(
        bernoulli_family,
        bernoulli_family_size,
        ("contexts", "states", "actions", "models"),
        ("spread",),
    ),
    "files": Family(listed_files, listed_files_size, ("files", "horizon", "hide_rewards", "start")),
    "csv-contexts": Family(
        chosen_contexts,
        chosen_contexts_size,
        ("file", "horizon", "contexts", "models", "start", "hide_rewards"),
    ),
}


def find_family(name: str) -> Family:
    if is_plugin(name):
        return Family(load_plugin(name))
    if name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[name]
