"""The paper's hard family (section 5.2 and Appendix C; docs/problem.md has our reading).

With d = M/4: contexts 0..d-1 are the learning contexts, d..2d-1 the reference ones, and the other
M/2 are observable. States: start, terminal, the hard chain, the reference chain. Actions: explore,
exploit, control. Symbols: shared, private, ι_hard. The observation is the reward, 0 or 1.
Exploring leads a learning context to the reference chain, and a reference context to the hard one.
The right explore action swaps that with chance ε. In θ0 no action is right, and the chains agree.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..kernels.jit import Floats
from ..model.lmdp import LMDP, outcomes_from_entries, sparse_model
from ..model.model_class import ModelClass, require_class_size, spliced
from ..support.errors import InputError
from ..support.parameters import Count, Probability, Whole, checked

START, TERMINAL, FIRST_HARD = 0, 1, 2
LUCK = 1 / 8  # the mean reward for stopping

Contexts = Annotated[Whole, Field(ge=8, le=128, multiple_of=4)]
Actions = Annotated[Count, Field(le=1024)]
Copies = Annotated[Count, Field(le=1000)]
_Entry = tuple[int, int, int, int, int, float]  # m, s, a, o, s', probability


@checked
def hard_family(
    contexts: Contexts = 16,
    explore_actions: Actions = 2,
    control_actions: Actions = 2,
    epsilon: Probability = 0.1,
    alpha: Probability = 0.5,
    symbol_copies: Copies = 1,
) -> ModelClass:
    """The family behind the paper's lower bound (section 5.2 and Appendix C).

    Parameters
    ----------
    contexts : int
        M, a multiple of 4 from 8 to 128. The horizon is M/4 + 1.
    explore_actions : int
        The number of first actions that explore. One of them is right in each hard instance.
    control_actions : int
        The number of actions at each later step, of which one is right. At least 2.
    epsilon : float
        From 0 to 1. It scales what the right sequence gains, and all clues to it.
    alpha : float
        From 0 to 1: how much the shared symbols teach. It is not the revealing α.
    symbol_copies : int
        Splits each symbol into this many equal parts, which changes I and no value.

    Returns
    -------
    ModelClass
        θ0, in which no sequence is right. Then a model for each explore action and sequence of M/4
        control actions, in that order. They have explore_actions + M/2 + control_actions actions.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> models = fl.hard_family(contexts=8, explore_actions=2, control_actions=2)
    >>> len(models), models[0].horizon
    (9, 3)
    """
    size = hard_family_size(contexts, explore_actions, control_actions)
    shape = HardShape(contexts, explore_actions, control_actions, epsilon, alpha, symbol_copies)
    depth, controls = shape.depth, range(control_actions)
    # An (s, a) is as in θ0, as if all actions were right, or as if none were: templates 0, 1, 2.
    templates = [
        shape.model(None, []),
        shape.model(range(explore_actions), [controls] * depth),
        shape.model([], [[]] * depth),
    ]
    explore, *sequence = np.unravel_index(
        np.arange(size - 1), (explore_actions, *[control_actions] * depth)
    )

    def choice(right: np.ndarray) -> np.ndarray:
        return np.concatenate([[0], np.where(right, 1, 2)]).astype(np.int8)

    choices = {(START, action): choice(explore == action) for action in range(explore_actions)}
    for t, right in enumerate(sequence):
        choices |= {(FIRST_HARD + t, shape.first_control + c): choice(right == c) for c in controls}
    models = spliced(templates, choices)  # model i's (s, a) is that of template choices[s, a][i]
    models.candidates = range(1, size)  # a sweep never draws θ0 as its truth
    return models


def hard_family_size(contexts: int, explore_actions: int, control_actions: int) -> int:
    if control_actions < 2:
        raise InputError("control_actions must be at least 2, so that one can be wrong")
    size = 1 + explore_actions * control_actions ** (contexts // 4)
    require_class_size(size, "Reduce contexts or control_actions.")
    return size


def hard_reference(**parameters: Any) -> LMDP:
    return HardShape(**parameters).model(None, [])


@dataclass(frozen=True)
class HardShape:
    contexts: int
    explore_actions: int
    control_actions: int
    epsilon: float
    alpha: float
    symbol_copies: int = 1

    @property
    def depth(self) -> int:
        return self.contexts // 4

    @property
    def states(self) -> int:
        return FIRST_HARD + 2 * self.depth

    @property
    def first_control(self) -> int:
        return self.explore_actions + self.contexts // 2

    def model(self, explore: Sequence[int] | None, sequence: Sequence[Sequence[int]]) -> LMDP:
        """The model whose right actions are `explore`, then each `sequence[t]`; θ0 for None."""
        contexts, actions = self.contexts, self.first_control + self.control_actions
        entries = np.array(list(self._entries(explore, sequence)))
        context, *where = entries[:, :5].astype(np.int64).T
        shape = (self.states, actions, 2, self.states)
        outcomes = outcomes_from_entries(shape, contexts, context, tuple(where), entries[:, 5])
        prior, initial = np.full(contexts, 1 / contexts), np.eye(self.states)[[START] * contexts]
        return sparse_model(prior, self.side(), initial, outcomes, [0, 1], self.depth + 1)

    def side(self) -> Floats:
        """The rows are M shared symbols (pairs of opposite `signs`), M private ones, ι_hard."""
        contexts, d, half = self.contexts, self.depth, self.contexts // 2
        # signs[i] is +1 on d contexts from i. signs[d + j] is signs[0] with 0, d + j swapped.
        signs = np.array([np.roll(np.repeat([1, -1], d), i if i < d else 0) for i in range(half)])
        for j in range(d):
            signs[d + j, [0, d + j]] = -1, 1
        side = np.zeros((2 * contexts + 1, contexts))
        side[0:contexts:2, :half] = (1 + self.alpha * signs) / (2 * contexts)
        side[1:contexts:2, :half] = (1 - self.alpha * signs) / (2 * contexts)
        # Each observable context has a pair of shared symbols and a pair of private ones.
        side[:-1, half:] = np.tile(np.repeat(np.eye(half), 2, axis=0), (2, 1)) / 4
        side[-1, :half] = 1 / 2
        return np.repeat(side, self.symbol_copies, axis=0) / self.symbol_copies

    def _entries(
        self, explore: Sequence[int] | None, sequence: Sequence[Sequence[int]]
    ) -> Iterator[_Entry]:
        d, first_reference, first_control = self.depth, FIRST_HARD + self.depth, self.first_control
        sizes = self.contexts, self.states, first_control + self.control_actions
        for m, state, action in itertools.product(*map(range, sizes)):
            control = action - first_control
            if m >= 2 * d:  # an observable context, which its own exploit action pays
                paid = state == START and action == self.explore_actions + m - 2 * d
                yield m, state, action, int(paid), TERMINAL, 1.0
            elif state == START and action < self.explore_actions:
                usual, other = (
                    (first_reference, FIRST_HARD) if m < d else (FIRST_HARD, first_reference)
                )
                crossing = self.epsilon if explore is not None and action in explore else 0.0
                yield m, state, action, 0, usual, 1 - crossing
                yield m, state, action, 0, other, crossing
            elif state >= FIRST_HARD and control >= 0:
                t = (state - FIRST_HARD) % d
                stops, luck = 1 / (d - t), LUCK  # so each of the d steps is as likely to be last
                if explore is not None and m < d and state < first_reference:
                    stops, luck = self.hard_step(m, t, control in sequence[t])
                yield m, state, action, 1, TERMINAL, stops * luck
                yield m, state, action, 0, TERMINAL, stops * (1 - luck)
                if stops < 1:
                    yield m, state, action, 0, state + 1, 1 - stops
            else:
                yield m, state, action, 0, TERMINAL, 1.0

    def hard_step(self, m: int, t: int, right: bool) -> tuple[float, float]:
        """The chance to stop and the mean reward then, for learning context m at step t from 0.

        Whatever is played, exactly one learning context stops at each step. So under a uniform
        belief, the hard chain looks like the reference chain unless the whole sequence is right.
        """
        d = self.depth
        if t == d - 1:
            return 1.0, 1.0 if m == 0 and right else LUCK
        if m == 0 or m >= d - t:
            return float(not right), LUCK
        return float(right and m == d - t - 1), LUCK
