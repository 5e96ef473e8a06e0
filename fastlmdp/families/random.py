"""A seeded family of dense random models."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ..model.layout import require_room
from ..model.lmdp import LMDP, MOST_STEPS
from ..model.model_class import ModelClass, require_class_size
from ..support.parameters import Count, Probability, Seed, checked
from .channels import noisy_label


@checked
def random_family(
    contexts: Count = 3,
    states: Count = 3,
    actions: Count = 2,
    observations: Count = 2,
    symbols: Count = 4,
    horizon: Annotated[Count, Field(le=MOST_STEPS)] = 3,
    models: Count = 16,
    strength: Probability = 0.5,
    spread: Probability = 1.0,
    instance_seed: Seed = 0,
) -> ModelClass:
    """Random models that share a uniform prior, start distributions and a side matrix.

    The dynamics are uniform on the simplex. The observations pay rewards that are spaced evenly
    from 0 to 1.

    Parameters
    ----------
    contexts, states, actions, observations, symbols : int
        The sizes M, S, A, O and I.
    horizon : int
        The number of actions in an episode, H.
    models : int
        The number of models in the class.
    strength : float
        The chance that the symbol names the context. Otherwise it is uniform.
    spread : float
        From 0 to 1: the share of a model's own draw, which is mixed with one common to all.
    instance_seed : int
        The seed of the draws.

    Returns
    -------
    ModelClass
        The models.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> models = fl.random_family(contexts=2, symbols=2, models=5, strength=0.5)
    >>> len(models), models[0].side.tolist()
    (5, [[0.75, 0.25], [0.25, 0.75]])
    """
    random_family_size(contexts, states, actions, observations, symbols, models)
    rng = np.random.default_rng(instance_seed)

    def dynamics() -> np.ndarray:
        flat = rng.dirichlet(np.ones(observations * states), (contexts, states, actions))
        return flat.reshape(contexts, states, actions, observations, states)

    initial, common = rng.dirichlet(np.ones(states), contexts), dynamics()
    return ModelClass(
        LMDP(
            prior=np.full(contexts, 1 / contexts),
            side=noisy_label(symbols, contexts, strength),
            initial=initial,
            dynamics=(1 - spread) * common + spread * dynamics(),
            reward=np.linspace(0, 1, observations),
            horizon=horizon,
        )
        for _ in range(models)
    )


def random_family_size(
    contexts: int, states: int, actions: int, observations: int, symbols: int, models: int
) -> int:
    require_class_size(models, "Reduce models.")
    # Contexts are padded to a multiple of 4. The factor 4 below leaves room for working copies.
    numbers = models * max(contexts, 4) * (states**2 * actions * observations + symbols)
    require_room("The class", 4 * numbers, "Reduce models, states or observations.")
    return models
