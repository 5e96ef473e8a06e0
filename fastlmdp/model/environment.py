"""Any LMDP as a Gymnasium environment."""

from typing import Any

from ..errors import InputError
from .lmdp import LMDP, require_model


def make_env(model: LMDP) -> Any:
    """A `gymnasium.Env` that observes {"symbol", "step", "state", "observation"}.

    "observation" is the last step's, and equals `model.observations` before the first step.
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
