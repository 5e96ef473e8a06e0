"""Policies that keep a belief over contexts, and act greedily on it.

`multiply` and `scale` write the row that their first two arguments name, and `dot` multiplies two
rows. The rows of an (S, A, contexts) array are numbered s * A + a.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.jit import Floats, Ints, kernel
from ..kernels.simd import dot, multiply, scale
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL, PRIOR, START_CELL, Layout
from ..model import layout as layouts
from ..model.checks import numbers
from ..model.cursors import History
from ..model.lmdp import LMDP, require_model
from ..model.policy import Policy
from ..support.parameters import Probability, typed
from .exact import clairvoyant_action_values


def belief_policy(
    model: LMDP, informed: bool = True, values: ArrayLike | None = None, discount: float = 1.0
) -> "BeliefPolicy":
    """The policy that keeps a belief over contexts, and plays the highest belief · values.

    Parameters
    ----------
    model : LMDP
        The model of the belief.
    informed : bool
        Whether the belief uses the symbol.
    values : (H, S, A, M) array, optional
        By default each context's own best action values, which gives QMDP (Littman, Cassandra and
        Kaelbling, 1995).
    discount : float
        Of those default values.

    Returns
    -------
    Policy

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.hard_family(8)[0]
    >>> round(fl.evaluate(model, fl.belief_policy(model)), 5)
    0.53125
    """
    require_model(model)
    discount = typed("discount", discount, Probability)
    if values is None:
        table = clairvoyant_action_values(model, discount)
    else:
        shape: dict[str, int | None] = {
            "H": model.horizon, "S": model.states, "A": model.actions, "M": model.contexts,
        }  # fmt: skip
        padding = [(0, 0)] * 3 + [(0, model.vectors.shape[1] - model.contexts)]
        table = np.pad(numbers("values", values, shape), padding)
    return BeliefPolicy(model, typed("informed", informed, bool), table)


class BeliefPolicy(Policy):
    """An outcome that its own model calls impossible leaves its belief as it was."""

    def __init__(self, model: LMDP, informed: bool, values: Floats) -> None:
        self.informed, self._model, self._values = informed, model, values
        self._layout, self._planned_in = model.layout, model

    def _action(self, history: History, rng: Any) -> int:
        symbol, states, actions, observations = history
        layout, visited = self._model.layout, np.array(states, np.int32)[:, None]
        cursor = self.start(layout, np.array([symbol]), visited[0])
        for t, observation in enumerate(observations):
            action = actions[t] if actions else cursor.actions()[0]
            cell = FIRST_STEP_CELL + states[t] * layout.actions + action
            factors = np.array([layouts.factor_of(layout, cell, observation, states[t + 1])])
            cursor = cursor.after(np.arange(1), np.array([action]), factors)
            cursor = cursor._replace(states=visited[t + 1])  # an impossible outcome has no state
        return int(cursor.actions()[0])

    def start(self, layout: Layout, symbols: Ints, states: Ints, rng: Any = None) -> "_Cursor":
        layouts.require_same_sizes("the policy", self._model.layout, "the model", layout)
        # Its own model's chances, numbered as in `layout`. An outcome that it lacks gets zeros.
        vectors = layouts.factors_on(layout, self._model.vectors, self._model.layout)
        rows, beliefs = np.arange(len(states)), np.tile(vectors[PRIOR], (len(states), 1))
        if self.informed:
            beliefs = _updated(beliefs, rows, vectors, FIRST_SYMBOL + symbols)
        beliefs = _updated(beliefs, rows, vectors, layout.first[START_CELL] + states)
        return _Cursor(layout, vectors, self._values, states, beliefs)


class _Cursor(NamedTuple):
    """The policy in many histories at once. `after` extends history rows[i] by factors[i]."""

    layout: Layout
    vectors: Floats  # each context's chance of each *factor*: a symbol, a start or a step's outcome
    values: Floats  # (steps left, S, A, contexts padded with zeros)
    states: Ints
    beliefs: Floats

    def actions(self) -> Ints:
        actions = np.empty(len(self.states), np.int32)
        _choose(self.values[0], self.states, self.beliefs, actions)
        return actions

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "_Cursor":
        beliefs = _updated(self.beliefs, rows, self.vectors, factors)
        return self._replace(
            values=self.values[1:], states=self.layout.target[factors], beliefs=beliefs
        )


def _updated(beliefs: Floats, rows: np.ndarray, vectors: Floats, factors: np.ndarray) -> Floats:
    later = np.empty((len(rows), beliefs.shape[1]))
    _update(beliefs, rows, vectors, factors.astype(np.int32, copy=False), later)
    return later


@kernel
def _update(beliefs: Floats, rows: Ints, vectors: Floats, factors: Ints, later: Floats) -> None:
    for i in range(len(rows)):
        mass = multiply(later, i, beliefs, rows[i], vectors, factors[i])  # the sum of later[i]
        if mass > 1e-300:
            scale(later, i, later, i, 1.0 / mass)
        else:
            scale(later, i, beliefs, rows[i], 1.0)


@kernel
def _choose(values: Floats, states: Ints, beliefs: Floats, chosen: Ints) -> None:
    actions = values.shape[1]
    for i in range(len(states)):
        best, choice = dot(beliefs, i, values, states[i] * actions), 0
        for action in range(1, actions):
            value = dot(beliefs, i, values, states[i] * actions + action)
            choice, best = (action, value) if value > best else (choice, best)
        chosen[i] = choice
