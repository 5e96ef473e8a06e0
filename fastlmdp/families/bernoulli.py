"""A seeded family with dense transitions and visible Bernoulli rewards, for long horizons."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ..model.lmdp import LMDP, MOST_STEPS
from ..model.model_class import ModelClass
from ..support.parameters import Count, Probability, Seed, checked
from .channels import noisy_label
from .random import random_family_size


@checked
def bernoulli_family(
    contexts: Count = 7,
    states: Count = 15,
    actions: Count = 3,
    horizon: Annotated[Count, Field(le=MOST_STEPS)] = 30,
    models: Count = 16,
    strength: Probability = 0.5,
    spread: Probability = 1.0,
    instance_seed: Seed = 0,
) -> ModelClass:
    """Random models with dense transitions and visible rewards of 0 or 1, for long horizons.

    The prior and the start are uniform, and there is a symbol for each context. Transitions are
    uniform on the simplex, and mean rewards uniform from 0 to 1.

    Parameters
    ----------
    contexts, states, actions : int
        The sizes M, S and A.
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
    >>> models = fl.bernoulli_family(contexts=2, states=3, models=4)
    >>> len(models), models[0].symbols, models[0].horizon
    (4, 2, 30)
    """
    bernoulli_family_size(contexts, states, actions, models)
    rng, pairs = np.random.default_rng(instance_seed), (contexts, states, actions)
    draws = [(rng.dirichlet(np.ones(states), pairs), rng.random(pairs)) for _ in range(models + 1)]
    common = draws.pop(1)  # the second, so that the first model is the seed's first draw

    def model(own: tuple[np.ndarray, np.ndarray]) -> LMDP:
        moves, means = ((1 - spread) * a + spread * b for a, b in zip(common, own, strict=True))
        return LMDP.from_factors(
            prior=np.full(contexts, 1 / contexts),
            side=noisy_label(contexts, contexts, strength),
            initial=np.full((contexts, states), 1 / states),
            transition=moves,
            observation=np.stack([1 - means, means], axis=-1),
            reward=[0, 1],
            horizon=horizon,
        )

    return ModelClass(map(model, draws))


def bernoulli_family_size(contexts: int, states: int, actions: int, models: int) -> int:
    return random_family_size(contexts, states, actions, 2, contexts, models)
