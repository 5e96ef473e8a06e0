"""A latent MDP with prospective side information.

A context m is drawn once per episode, then a symbol from side[:, m], then a start state. Each of
the H steps draws an observation and the next state jointly, from P(o, s' | m, s, a).

A model's `layout` numbers the results that these draws can have, its *factors*. `vectors` has a
column for each context, then padding. Its rows are zeros, ones, the prior, the symbols, the start
states and the possible (s, a, o, s'), and after those factors the mean reward of each (s, a).
There are len(layout.target) factors. The k-th (s, a)'s begin at layout.first[FIRST_STEP_CELL + k].
"""

from __future__ import annotations  # so that help() shows short signatures

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.jit import Flags, Floats, Longs
from ..kernels.simd import padded
from ..kernels.tables import CERTAIN, FIRST_STEP_CELL, PRIOR, Layout
from ..support.errors import InputError
from ..support.parameters import whole_number
from . import layout as layouts
from .checks import distributions, numbers, refuse_entries
from .labels import ROLES, Labels, Names
from .payoffs import NO_PAYOFFS
from .sampling import Sampler, sampler_of

MOST_STEPS = 100_000
_MOST_RETURN = 1e307  # of an episode, so that differences of values are finite too
_HANDICAP = 1e-11  # of the largest return: far above a tie in planning, and too little to matter


class Outcomes(NamedTuple):
    """Sparse dynamics: the (s, a, o, s') that are listed, and their chance in each context."""

    shape: tuple[int, int, int, int]  # (S, A, O, S)
    indices: Longs  # flat and sorted
    chances: Floats  # (outcomes, M)


def outcomes_from_entries(
    shape: tuple[int, int, int, int],
    contexts: int,
    context: Longs,
    where: tuple[Longs, ...],
    chance: Floats,
) -> Outcomes:
    """From one entry for each (m; s, a, o, s'). Repeated entries add up."""
    indices, row = np.unique(np.ravel_multi_index(where, shape), return_inverse=True)
    layouts.require_room("The model", len(indices) * contexts, "Use fewer contexts or outcomes.")
    chances = np.zeros((len(indices), contexts))
    np.add.at(chances, (row, context), chance)
    return Outcomes(shape, indices, chances)


class LMDP:
    """One immutable latent MDP, stored sparsely.

    M, I, S, A and O count its contexts, symbols, states, actions and observations. It has its
    parameters as attributes, and `contexts`, `symbols`, `states`, `actions` and `observations`.
    A distribution's sum may miss 1 by 1e-9.

    Parameters
    ----------
    prior : (M,) array
        The chance of each context.
    side : (I, M) array
        The side matrix P(symbol | context), of the hint that arrives before the first action.
    initial : (M, S) array
        P(start state | context).
    dynamics : (M, S, A, O, S) array
        P(observation, next state | context, state, action).
    reward : (O,) or (M, S, A) array
        What each observation pays, or else mean rewards that the agent does not see.
    horizon : int
        The actions in an episode.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> coin = [[[[[0.3], [0.7]]]]]
    >>> fl.LMDP(prior=[1], side=[[1]], initial=[[1]], dynamics=coin, reward=[0, 1], horizon=2)
    LMDP(contexts=1, symbols=1, states=1, actions=1, observations=2, horizon=2)
    """

    layout: Layout
    vectors: Floats
    _contexts: int
    _labels: Labels
    _avoided: Flags | None  # (S, A): copies of another action, handicapped to lose ties with it

    def __init__(
        self,
        *,
        prior: ArrayLike,
        side: ArrayLike,
        initial: ArrayLike,
        dynamics: ArrayLike,
        reward: ArrayLike,
        horizon: int,
    ) -> None:
        prior, side, initial = check_start(prior, side, initial)
        contexts, states = initial.shape
        shape = {"M": contexts, "S": states, "A": None, "O": None, "S'": states}
        dense = distributions("dynamics", dynamics, shape, over=(3, 4))
        flat = dense.reshape(contexts, -1).T
        outcomes = Outcomes(dense.shape[1:], np.arange(len(flat)), flat)
        self._store(prior, side, initial, outcomes, reward, horizon)

    @classmethod
    def from_factors(
        cls,
        *,
        prior: ArrayLike,
        side: ArrayLike,
        initial: ArrayLike,
        transition: ArrayLike,
        observation: ArrayLike,
        reward: ArrayLike,
        horizon: int,
    ) -> Self:
        """The paper's Definition 2.1, where the next state and the observation are independent.

        Parameters
        ----------
        transition : (M, S, A, S) array
        observation : (M, S, A, O) array
        prior, side, initial, reward, horizon
            As for `LMDP`.

        Returns
        -------
        LMDP

        Examples
        --------
        >>> import fastlmdp as fl
        >>> fl.LMDP.from_factors(
        ...     prior=[1], side=[[1]], initial=[[1]], transition=[[[[1]]]],
        ...     observation=[[[[0.3, 0.7]]]], reward=[0, 1], horizon=2,
        ... ).dynamics.shape
        (1, 1, 1, 2, 1)
        """
        prior, side, initial = check_start(prior, side, initial)
        sizes: dict[str, int | None] = {"M": len(prior), "S": initial.shape[1], "A": None}
        moves = distributions("transition", transition, sizes | {"S'": sizes["S"]}, over=(3,))
        sizes["A"] = moves.shape[2]
        seen = distributions("observation", observation, sizes | {"O": None}, over=(3,))
        dynamics = seen[..., :, None] * moves[..., None, :]
        start = {"prior": prior, "side": side, "initial": initial}
        return cls(**start, dynamics=dynamics, reward=reward, horizon=horizon)

    def _store(
        self,
        prior: Floats,
        side: Floats,
        initial: Floats,
        outcomes: Outcomes,
        reward: ArrayLike,
        horizon: int,
        by_value: bool = False,
        names: Names | None = None,
        avoided: Flags | None = None,
    ) -> None:
        """See `sparse_model`. A role whose `names` are an empty list goes by its numbers."""
        contexts, (states, actions, observations, _) = len(prior), outcomes.shape
        horizon = whole_number("horizon", horizon, 1, MOST_STEPS)
        shapes: tuple[dict[str, int | None], ...] = (
            {"O": observations},
            {"M": contexts, "S": states, "A": actions},
        )
        rewards = numbers("reward", reward, *shapes)
        largest = _MOST_RETURN / horizon
        if np.abs(rewards).max() > largest:
            rule = f"past {largest:.3g} a sum over the horizon can overflow. Scale the rewards down"
            refuse_entries("reward", rewards, np.abs(rewards) > largest, rule)
        payoffs = rewards if by_value and rewards.ndim == 1 else NO_PAYOFFS
        possible = outcomes.chances.any(axis=1)
        chances = outcomes.chances[possible]
        indices = outcomes.indices[possible].astype(np.int64, copy=False).tobytes()
        layout = layouts.shared_layout(indices, len(side), states, actions, observations, horizon)
        layout = layout._replace(payoffs=payoffs) if len(payoffs) else layout
        steps = layouts.step_factors(layout)
        if rewards.ndim == 1:
            paid = chances * rewards[layout.observation[steps], None]
            means = np.add.reduceat(paid, layout.first[FIRST_STEP_CELL:-1] - steps.start)
        else:
            means = rewards.reshape(contexts, -1).T
        if avoided is not None:
            handicap = _HANDICAP * horizon * (np.abs(rewards).max() or 1)
            means = means - handicap * avoided.reshape(-1, 1)
        vectors = np.zeros((steps.stop + states * actions, padded(contexts)))
        vectors[CERTAIN] = 1.0
        vectors[PRIOR:, :contexts] = np.concatenate([prior[None], side, initial.T, chances, means])
        # Adding 0.0 turns -0.0 into 0.0, since vectors are compared by their bytes.
        self.layout, self.vectors, self._contexts = layout, vectors + 0.0, contexts
        if names:
            names = {
                role: names[role] or list(range(getattr(layout, size)))
                for role, (_, size) in ROLES.items()
            }
        self._labels = Labels(payoffs, rewards if rewards.ndim == 1 else None, names)
        self._avoided = avoided if rewards.ndim == 1 else None  # hidden rewards hold the handicap

    def _rows(self, rows: slice) -> Floats:
        return self.vectors[rows, : self._contexts].copy()

    @property
    def contexts(self) -> int:
        return self._contexts

    @property
    def symbols(self) -> int:
        return self.layout.symbols

    @property
    def states(self) -> int:
        return self.layout.states

    @property
    def actions(self) -> int:
        return self.layout.actions

    @property
    def observations(self) -> int:
        return self.layout.observations

    @property
    def horizon(self) -> int:
        return self.layout.horizon

    @property
    def prior(self) -> Floats:
        return self._rows(slice(PRIOR, PRIOR + 1))[0]

    @property
    def side(self) -> Floats:
        return self._rows(layouts.symbol_factors(self.layout))

    @property
    def initial(self) -> Floats:
        return self._rows(layouts.start_factors(self.layout)).T

    @property
    def reward(self) -> Floats:
        return mean_rewards(self) if self._labels.reward is None else self._labels.reward.copy()

    @property
    def names(self) -> Names:
        """What each "state", "action" and "symbol" is called in its log or file."""
        given = self._labels.names or {}
        return {
            role: list(given.get(role) or range(getattr(self, size)))
            for role, (_, size) in ROLES.items()
        }

    @property
    def dynamics(self) -> Floats:
        """The dense (M, S, A, O, S) array, built on each use."""
        shape, indices, chances = outcomes_in(self)
        size = np.prod(shape, dtype=float)
        layouts.require_room("Dense dynamics", size * self.contexts, "Use the model as it is.")
        dense = np.zeros((self.contexts, int(size)))
        dense[:, indices] = chances.T
        return dense.reshape(self.contexts, *shape)

    @cached_property
    def sampler(self) -> Sampler:
        return sampler_of(self.layout, self.vectors, self.contexts)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{size}={getattr(self, size)}" for size in ("contexts", *layouts.SIZES))
        return f"LMDP({sizes})"


class Sizes(NamedTuple):
    contexts: int
    states: int
    actions: int
    observations: int
    symbols: int
    horizon: int


def sizes_of(model: LMDP) -> Sizes:
    return Sizes(*(getattr(model, name) for name in Sizes._fields))


def require_model(model: object, name: str = "model") -> None:
    if not isinstance(model, LMDP):
        raise InputError(f"{name} must be an LMDP, not a {type(model).__name__}")


def check_start(
    prior: ArrayLike, side: ArrayLike, initial: ArrayLike
) -> tuple[Floats, Floats, Floats]:
    weights = distributions("prior", prior, {"M": None}, over=(0,))
    return (
        weights,
        distributions("side", side, {"I": None, "M": len(weights)}, over=(0,)),
        distributions("initial", initial, {"M": len(weights), "S": None}, over=(1,)),
    )


def mean_rewards(model: LMDP) -> Floats:
    means = model._rows(slice(len(model.layout.target), None))
    return means.T.reshape(model.contexts, model.states, model.actions)


def outcomes_in(model: LMDP) -> Outcomes:
    shape = (model.states, model.actions, model.observations, model.states)
    chances = model._rows(layouts.step_factors(model.layout))
    return Outcomes(shape, layouts.outcomes_of(model.layout), chances)


def sparse_model(
    prior: ArrayLike,
    side: ArrayLike,
    initial: ArrayLike,
    outcomes: Outcomes,
    reward: ArrayLike,
    horizon: int,
    by_value: bool = False,
    names: Names | None = None,
    avoided: Flags | None = None,
) -> LMDP:
    """A model from sparse dynamics, which the caller has checked.

    With `by_value`, `reward` is sorted and becomes the layout's *payoffs*: observations are then
    matched with other models' by what they pay. Every (s, a) must have a possible outcome.
    """
    model = LMDP.__new__(LMDP)
    model._store(
        *check_start(prior, side, initial), outcomes, reward, horizon, by_value, names, avoided
    )
    return model


def with_tables(model: LMDP, layout: Layout, vectors: Floats) -> LMDP:
    """A model with this layout and these vectors, unchecked. All else comes from `model`."""
    other = LMDP.__new__(LMDP)
    other.layout, other.vectors = layout, vectors
    other._contexts, other._avoided = model._contexts, model._avoided
    other._labels = model._labels._replace(payoffs=layout.payoffs)
    return other
