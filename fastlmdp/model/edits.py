"""Models made from other models. A model has *payoffs*, the sorted rewards of its observations, if
those are known by what they pay. *Hidden* rewards are (M, S, A) means that the agent never sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..kernels.jit import Floats, Longs
from .checks import as_array
from .lmdp import LMDP, Outcomes, mean_rewards, outcomes_in, sparse_model
from .payoffs import common_payoffs


def with_parts(model: LMDP, **parts: Any) -> LMDP:
    """`model` with another prior, side, initial, outcomes or reward."""
    own: dict[str, Any] = {
        name: getattr(model, name) for name in ("prior", "side", "initial", "reward")
    }
    own |= {"outcomes": outcomes_in(model), "names": model._labels.names, "avoided": model._avoided}
    if own["names"] and as_array("side", parts.get("side", own["side"])).shape[:1] != (
        model.symbols,
    ):
        own["names"] = own["names"] | {"symbol": []}  # the new symbols go by their numbers
    return sparse_model(
        **own | parts, horizon=model.horizon, by_value=len(model.layout.payoffs) > 0
    )


def _relabelled(model: LMDP, labels: Longs, observations: int) -> Outcomes:
    """The outcomes, with observation o renamed to labels[o]. Those that coincide add up."""
    shape, indices, chances = outcomes_in(model)
    state, action, observation, target = np.unravel_index(indices, shape)
    shape = (model.states, model.actions, observations, model.states)
    renamed = np.ravel_multi_index((state, action, labels[observation], target), shape)
    indices, row = np.unique(renamed, return_inverse=True)
    merged = np.zeros((len(indices), model.contexts))
    np.add.at(merged, row, chances)
    return Outcomes(shape, indices, merged)


def with_hidden_rewards(model: LMDP) -> LMDP:
    """The agent sees only states. A model whose rewards are hidden already stays as it is."""
    if model.reward.ndim > 1:
        return model
    outcomes = _relabelled(model, np.zeros(model.observations, np.int64), 1)
    return with_parts(model, outcomes=outcomes, reward=mean_rewards(model))


def with_common_payoffs(models: list[LMDP]) -> list[LMDP]:
    """The same models. If their payoffs differ, observations are renumbered to share one list."""
    payoffs, labels = common_payoffs([model.layout.payoffs for model in models])
    if len(labels[0]) == 0:
        return models
    return [
        with_parts(model, outcomes=_relabelled(model, own, len(payoffs)), reward=payoffs)
        for model, own in zip(models, labels, strict=True)
    ]


def only_contexts(model: LMDP, chosen: Sequence[int], side: Floats) -> LMDP:
    """Only the `chosen` contexts, equally likely, behind this side matrix."""
    (shape, indices, chances), reward, kept = outcomes_in(model), model.reward, list(chosen)
    return with_parts(
        model,
        prior=np.full(len(kept), 1 / len(kept)),
        side=side,
        initial=model.initial[kept],
        outcomes=Outcomes(shape, indices, chances[:, kept]),
        reward=reward if reward.ndim == 1 else reward[kept],
    )
