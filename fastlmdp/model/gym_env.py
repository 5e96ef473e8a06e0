"""The environment behind `make_env`. Importing this needs the extra `gym`."""

from typing import Any

import gymnasium
from gymnasium.spaces import Dict, Discrete

from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, START_CELL, SYMBOL_CELL
from ..support.errors import InputError
from .layout import factors_of
from .lmdp import LMDP


class LatentEnv(gymnasium.Env):
    def __init__(self, model: LMDP, render_mode: str | None = None) -> None:
        if render_mode is not None:  # `gymnasium.make` passes None
            raise InputError(f"render_mode is {render_mode!r}, but this environment draws nothing")
        self._model, self._reward = model, model.reward
        self._seen: dict[str, int] = {"step": model.horizon}  # so that `step` asks for a reset
        self.action_space = Discrete(model.actions)
        self.observation_space = Dict(
            symbol=Discrete(model.symbols),
            step=Discrete(model.horizon + 1),
            state=Discrete(model.states),
            observation=Discrete(model.observations + 1),
        )

    def _draw(self, cell: int) -> int:
        """Draw the symbol, start or (s, a) that is `cell`. Gives the result's row in `vectors`."""
        factors = factors_of(self._model.layout, cell)
        chances = self._model.vectors[factors, self._context]
        return factors.start + int(self.np_random.choice(len(chances), p=chances))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, int], dict[str, Any]]:
        super().reset(seed=seed)
        model = self._model
        self._context = int(self.np_random.choice(model.contexts, p=model.prior))
        self._seen = {
            "symbol": self._draw(SYMBOL_CELL) - FIRST_SYMBOL,
            "step": 0,
            "state": int(model.layout.target[self._draw(START_CELL)]),
            "observation": model.observations,
        }
        return dict(self._seen), {}

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        model, seen = self._model, self._seen
        if seen["step"] == model.horizon:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset()")
        if not self.action_space.contains(action):
            raise InputError(f"action is {action!r}, but the model has {model.actions} actions")
        state, action = seen["state"], int(action)
        factor = self._draw(FIRST_STEP_CELL + state * model.actions + action)
        observation, target = (
            int(model.layout.observation[factor]),
            int(model.layout.target[factor]),
        )
        seen.update(step=seen["step"] + 1, state=target, observation=observation)
        reward = self._reward[
            observation if self._reward.ndim == 1 else (self._context, state, action)
        ]
        return dict(seen), float(reward), seen["step"] == model.horizon, False, {}
