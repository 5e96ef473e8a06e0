"""The constants that Algorithm 2 is printed with."""

import math

from ..model.model_class import ModelClass
from ..support.errors import InputError
from ..support.parameters import Count, EpisodeCount, FailureChance, Positive, checked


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
    """The constants that the paper prints for Algorithm 2.

    Parameters
    ----------
    contexts, horizon : int
        The sizes M and H.
    models : int
        The number of models in the class.
    alpha : float
        The revealing α of Assumption 2, as `revealing_alpha` gives it.
    accuracy : float
        By how much the final policy may fall short of the best.
    episodes : int
        The number of episodes, K.
    delta : float
        The chance with which the guarantee may fail.

    Returns
    -------
    dict
        "stop" is ε_pe, the bonus at which exploration ends, and "ridge" is λ0.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> constants = fl.paper_constants(2, 3, models=16, alpha=0.5, accuracy=0.1, episodes=10**6)
    >>> print(f"{constants['stop']:.2e} {constants['ridge']:.0f}")
    1.96e-06 2820
    """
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
        raise InputError('constants = "paper" needs a revealing α above 0, but this hint has 0')
    horizon = models.layout.horizon
    return paper_constants(contexts, horizon, len(models), alpha, accuracy, episodes, delta)
