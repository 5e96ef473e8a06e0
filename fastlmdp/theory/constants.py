"""The constants that Algorithm 2 is printed with."""

import math

from ..errors import InputError
from ..model.model_class import ModelClass
from ..parameters import Count, EpisodeCount, FailureChance, Positive, checked


@checked
def paper_constants(
    contexts: Count,
    horizon: Count,
    models: Count,
    alpha: Positive,
    accuracy: Positive,
    episodes: EpisodeCount,
    delta: FailureChance = 0.05,
) -> dict[str, float]:
    """Algorithm 2's printed `stop` (ε_pe) and `ridge` (λ0). `alpha` is Assumption 2's."""
    beta = math.log(episodes * models / delta)
    ridge = beta * contexts**2 * horizon**2 / alpha**2
    scale = 10 * horizon * contexts**2 * math.sqrt(ridge * contexts**2 / alpha**2 + beta)
    return {"stop": alpha * accuracy / scale, "ridge": ridge}


def constants_for(
    models: ModelClass, contexts: int, accuracy: float, episodes: int, delta: float
) -> dict[str, float]:
    """`paper_constants` at the least α of a class."""
    from .revealing import class_alpha  # SciPy's solvers are slow to import

    if (alpha := class_alpha(models)) == 0:
        raise InputError('constants = "paper" needs a revealing side channel, but its alpha is 0')
    horizon = models.layout.horizon
    return paper_constants(contexts, horizon, len(models), alpha, accuracy, episodes, delta)
