"""Families made from users' model files."""

import math
from typing import Any

import numpy as np

from ..formats.files import ModelFile
from ..model.edits import only_contexts, with_common_payoffs
from ..model.layout import require_room, require_same_sizes
from ..model.model_class import ModelClass, require_class_size
from ..support.errors import InputError
from ..support.parameters import Count, Probability, Seed, Switch, Whole
from .channels import noisy_label


def listed_files(
    files: tuple[ModelFile, ...],
    horizon: Count | None = None,
    hide_rewards: Switch = False,
    start: Whole | None = None,
) -> ModelClass:
    """One candidate for each file."""
    models = [file.model(horizon, hide_rewards, start) for file in files]
    layouts = [model.layout for model in with_common_payoffs(models)]
    for file, layout in zip(files, layouts, strict=True):
        require_same_sizes(file.name, layout, files[0].name, layouts[0])
    return ModelClass(models)


def listed_files_size(**parameters: Any) -> int:
    return len(listed_files(**parameters))


def chosen_contexts(
    file: ModelFile,
    horizon: Count,
    contexts: Count = 3,
    models: Count = 32,
    strength: Probability = 0.5,
    instance_seed: Seed = 0,
    start: Whole | None = None,
    hide_rewards: Switch = True,
) -> ModelClass:
    """Each candidate is another seeded choice of the file's contexts.

    All share one side matrix, which names the candidate's context with chance `strength`.
    """
    whole = file.model(horizon, hide_rewards, start=start)
    rng, side = np.random.default_rng(instance_seed), noisy_label(contexts, contexts, strength)
    _require_choices(file, whole.contexts, contexts, models)
    choices: dict[tuple[int, ...], None] = {}  # a set that keeps the order of the draws
    while len(choices) < models:
        choices[tuple(rng.choice(whole.contexts, contexts, replace=False))] = None
    return ModelClass(only_contexts(whole, chosen, side) for chosen in choices)


def chosen_contexts_size(
    file: ModelFile, horizon: int, contexts: int, models: int, start: int | None, hide_rewards: bool
) -> int:
    require_class_size(models, "Reduce models.")
    whole = file.model(horizon, hide_rewards, start=start)
    _require_choices(file, whole.contexts, contexts, models)
    # A row of `vectors` is padded to at least 4 contexts. The other 4 leaves room for copies.
    require_room("The class", 4 * models * len(whole.vectors) * max(contexts, 4), "Reduce models.")
    return models


def _require_choices(file: ModelFile, available: int, contexts: int, models: int) -> None:
    if (choices := math.perm(available, contexts)) < models:
        raise InputError(
            f"{file.name} has {available} contexts, which give {choices} ordered choices of "
            f"contexts = {contexts}: fewer than models = {models}"
        )
