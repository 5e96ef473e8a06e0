"""Any LMDP as a Gymnasium environment."""

from typing import Any

from ..support.errors import InputError
from .lmdp import LMDP, require_model


def make_env(model: LMDP) -> Any:
    """A model as a Gymnasium environment. It needs the extra `gym`.

    An episode terminates after H steps. Gymnasium always returns the reward, so an agent that must
    not see hidden rewards has to ignore it.

    Parameters
    ----------
    model : LMDP

    Returns
    -------
    gymnasium.Env
        It observes a dict of "symbol", "step", "state" and "observation". The last is the previous
        step's, and equals `model.observations` before the first step.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> seen, _ = fl.make_env(fl.random_family()[0]).reset(seed=0)
    >>> sorted(seen)
    ['observation', 'state', 'step', 'symbol']
    """
    require_model(model)
    try:
        import gymnasium
    except ImportError:
        raise InputError('make_env needs Gymnasium: pip install ".[gym]" in the checkout') from None
    from .gym_env import LatentEnv

    spec = gymnasium.envs.registration.EnvSpec(
        "fastlmdp/LMDP-v0", f"{LatentEnv.__module__}:LatentEnv", kwargs={"model": model}
    )
    environment = LatentEnv(model)
    environment.spec = spec
    return environment
