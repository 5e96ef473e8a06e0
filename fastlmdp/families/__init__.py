"""Families: parameters in, a model class out. A new one is a function and a line in `FAMILIES`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..model.lmdp import LMDP
from ..model.model_class import ModelClass, as_class
from ..plugins.loading import is_plugin, load_plugin
from ..support.errors import InputError, unknown
from ..support.parameters import Parameters
from .bernoulli import bernoulli_family, bernoulli_family_size
from .files import chosen_contexts, chosen_contexts_size, listed_files, listed_files_size
from .hard import hard_family, hard_family_size, hard_reference
from .random import random_family, random_family_size


@dataclass(frozen=True)
class Family:
    build: Callable[..., Any]
    size: Callable[..., int] | None = None  # checks the parameters and counts the models
    worst_over: tuple[str, ...] = ()  # what a rate takes its worst case over, by default
    one_model: Callable[..., LMDP] | None = None  # shows the sizes, without building the class
    revision: int = 1  # raise it when its models change, so that stored runs are redone

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.build)

    @cached_property
    def sized_by(self) -> list[str]:
        """The parameters that the number of models can depend on: all, if `size` takes **kwargs."""
        own = Parameters(self.size or self.build)
        return list((self.parameters if own.takes_any else own).named)

    def models(self, name: str, arguments: Mapping[str, Any]) -> ModelClass:
        models = self.build(**arguments)
        if not isinstance(models, LMDP | Sequence):
            raise InputError(f"{name} must return a ModelClass or a list of LMDPs, not {models!r}")
        return as_class(models)

    def count(self, name: str, arguments: Mapping[str, Any]) -> int:
        """How many models there are."""
        if self.size:
            return self.size(**{key: arguments[key] for key in self.sized_by})
        return len(self.models(name, arguments))

    def first_model(self, name: str, arguments: Mapping[str, Any]) -> LMDP:
        """The first model of a built-in family, built cheaply where it can be, to show sizes."""
        if self.one_model:
            return self.one_model(**arguments)
        return self.models(name, {**arguments, **({"models": 1} if "models" in arguments else {})})[
            0
        ]


FAMILIES = {
    "hard": Family(hard_family, hard_family_size, ("epsilon",), hard_reference),
    "random": Family(random_family, random_family_size, ("spread",)),
    "bernoulli": Family(bernoulli_family, bernoulli_family_size, ("spread",)),
    "files": Family(listed_files, listed_files_size),
    "csv-contexts": Family(chosen_contexts, chosen_contexts_size),
}


def find_family(name: str) -> Family:
    if is_plugin(name):
        return Family(load_plugin(name))
    if name not in FAMILIES:
        raise unknown("family", name, FAMILIES)
    return FAMILIES[name]
