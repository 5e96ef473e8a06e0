"""A log as EM reads it, and the way back from a guess θ to a model.

A *cell* is one draw of an episode: the symbol, the start, or the outcome (o, s') of an (s, a). Its
results are its *factors*, from layout.first[cell] up to layout.first[cell + 1]. A *path* lists an
episode's factors. θ has each factor's chance in each context; its start rows hold prior × start.
*Payoffs* are the sorted rewards where observations are known by what they pay, and else are empty.

EM works on the outcomes that the log has. Each (s, a) ends with one more factor, the *rest*, for
all that it lacks. That is exact, since pseudo-counts spread over those alike in every context. The
rest has the spare observation O. In a model too large to be dense, a logged (s, a) gives it 0.

Factors have an `observation` and a `target` state in the layout. The cell of (s, a) is
FIRST_STEP_CELL + s · A + a. A reward is (O,), of each observation, or (M, S, A) if it is hidden.
"""

import math

import numpy as np
from scipy import sparse

from ..formats.logs import TERMINAL
from ..kernels.jit import Floats, Longs
from ..kernels.tables import FIRST_STEP_CELL, FIRST_SYMBOL
from ..model import layout as layouts
from ..model.episodes import Episodes, renumbered
from ..model.labels import ROLES, Labels
from ..model.lmdp import LMDP, Outcomes, sparse_model
from ..model.paths import matched_to, paths_of
from ..model.payoffs import NO_PAYOFFS, differ, matched
from ..support.errors import InputError
from ..support.notes import note
from .em import LEAST_LOG

_MOST_DENSE = layouts.MOST_NUMBERS / 8  # numbers in a fitted model that has every outcome
_NAMED_IN_A_NOTE = 5


class Outline:
    """`width` is the most columns that θ will have. Of `like`, no probability is read."""

    def __init__(self, episodes: Episodes, like: LMDP | None, width: int) -> None:
        episodes = _without_model(episodes) if like is None else _in_terms_of(like, episodes)
        self.labels, self.contexts = episodes._labels, episodes.contexts
        self.reward = np.asarray(self.labels.reward) if like is None else like.reward
        self._names = episodes.names if like is None else like.names
        states, actions, symbols = (len(self._names[role]) for role in ROLES)
        observations = len(self.reward) if like is None else like.observations
        layouts.require_room(
            "The fit", 8.0 * states * actions * width, "Use fewer states or actions."
        )
        self._shape = (states, actions, observations, states)
        # `inside` marks the steps that were taken, and not the padding after a cut.
        inside, visited = episodes._inside("actions", episodes.actions.shape[1]), episodes.states
        steps = visited[:, :-1], episodes.actions, episodes.observations, visited[:, 1:]
        with_rest = (states, actions, observations + 1, states)
        seen = np.ravel_multi_index([one[inside] for one in steps], with_rest)
        rests = (np.arange(states * actions) * (observations + 1) + observations) * states
        self.layout = layouts.layout_of(
            np.union1d(seen, rests), symbols, states, actions, observations + 1,
            episodes.actions.shape[1], NO_PAYOFFS,
        )  # fmt: skip
        self.paths, self.lengths = paths_of(episodes, self.layout), episodes.lengths
        self.weights, self._cells = episodes.counts.astype(float), layouts.factor_cells(self.layout)
        row, position = np.nonzero(self.paths >= FIRST_SYMBOL)  # lower ones pad a cut episode
        shape = (len(self._cells), len(self.paths))
        # How often each factor stands in each path.
        self.incidence = sparse.csr_array(
            (np.ones(len(row)), (self.paths[row, position], row)), shape
        )
        self._is_dense = math.prod(self._shape) * width <= _MOST_DENSE
        self._is_logged = np.diff(self.layout.first)[FIRST_STEP_CELL:] > 1  # of each (s, a)
        self._base = self._base_measure()

    def _base_measure(self) -> Floats:
        """Where pseudo-counts go: evenly over states and symbols, and to rewards as they occur."""
        layout, (states, _, observations, _) = self.layout, self._shape
        steps = layouts.step_factors(layout)
        counts = np.bincount(layout.observation[steps], (self.incidence @ self.weights)[steps])
        self._by_observation = (
            (counts[:observations] + 1 / observations) / (counts.sum() + 1) / states
        )
        base = np.ones(len(self._cells))  # an outcome gets _by_observation[o], whatever its s'
        base[steps] = np.append(self._by_observation, 0)[layout.observation[steps]]
        lacking = 1 - np.add.reduceat(base, layout.first[FIRST_STEP_CELL:-1])
        is_whole = np.diff(layout.first)[FIRST_STEP_CELL:] > observations * states
        rests = layout.first[FIRST_STEP_CELL + 1 :] - 1
        base[rests] = lacking.clip(1e-300) * ~is_whole if self._is_dense else ~self._is_logged
        return self._by_cell(base)

    def _by_cell(self, weights: Floats) -> Floats:
        """`weights`, scaled to sum to 1 in each cell. Rows in no cell have the cell -1."""
        return weights / np.bincount(self._cells + 1, weights + 1e-300)[self._cells + 1]

    def pooled(self, weights: Floats, pseudo_count: float) -> Floats:
        """The fit of one context to paths of these weights, with `pseudo_count` for each cell."""
        return self._by_cell(self.incidence @ weights + pseudo_count * self._base)

    @property
    def free_parameters(self) -> int:
        """The number of free probabilities in one context, counting only the log's factors."""
        seen = self._cells[self.incidence @ self.weights > 0]
        return len(seen) - len(np.unique(seen))

    def model(self, theta: Floats, horizon: int) -> LMDP:
        """The LMDP of a guess, which must have exactly one column for each context."""
        layout, (states, actions, observations, _) = self.layout, self._shape
        prior = theta[layouts.start_factors(layout)].sum(axis=0)
        initial = theta[layouts.start_factors(layout)].T / prior[:, None]
        logged = self._is_logged.reshape(states, actions)
        # An action that was never logged plays the state's first one that was.
        copied = np.where(logged, np.arange(actions), logged.argmax(axis=1)[:, None])
        indices, chances = self._logged_outcomes(theta)
        size, pairs = observations * states, (copied + actions * np.arange(states)[:, None]).ravel()
        # Each (s, a) takes the rows begin:end of its `copied` pair; `rows` joins those ranges.
        begin, end = (np.searchsorted(indices, (pairs + i) * size) for i in (0, 1))
        pair = np.repeat(np.arange(len(pairs)), end - begin)
        rows = np.arange(len(pair)) + (begin - np.cumsum(end - begin) + end - begin)[pair]
        outcomes = Outcomes(self._shape, pair * size + indices[rows] % size, chances[rows])
        is_left = logged.any(axis=1, keepdims=True)  # the states with a logged step
        reward, avoided = self.reward, ~logged & is_left  # copies, which a plan must not prefer
        if reward.ndim > 1:
            reward = np.take_along_axis(reward, copied[None], axis=2) * is_left
        return sparse_model(
            prior, theta[layouts.symbol_factors(layout)], initial, outcomes, reward, horizon,
            len(self.labels.payoffs) > 0, self.labels.names, avoided if avoided.any() else None,
        )  # fmt: skip

    def _logged_outcomes(self, theta: Floats) -> tuple[Longs, Floats]:
        """Sorted flat (s, a, o, s') and their chances. In a state with no step, action 0 stays."""
        layout, (states, actions, observations, _) = self.layout, self._shape
        # The steps' factors but the rests. All earlier ones have observation 0, and are sliced off.
        factors = np.flatnonzero(layout.observation < observations)[layout.first[FIRST_STEP_CELL] :]
        pairs, size = self._cells[factors].astype(np.int64) - FIRST_STEP_CELL, observations * states
        indices = pairs * size + layout.observation[factors] * states + layout.target[factors]
        theta = np.where(theta > 2 * math.exp(LEAST_LOG), theta, 0.0)  # EM's floor stands for 0
        chances, logged = theta[factors], np.flatnonzero(self._is_logged)
        rests = layout.first[FIRST_STEP_CELL + 1 + logged] - 1
        if theta[rests].any():  # spread each rest over the outcomes that it stands for
            shares = theta[rests] / self._base[rests, None].clip(1e-300)
            every = (logged[:, None] * size + np.arange(size)).ravel()
            spread = shares[:, None] * np.repeat(self._by_observation, states)[:, None]
            spread = spread.reshape(len(every), -1)
            spread[np.searchsorted(every, indices)] = chances
            indices, chances = every, spread
        stepless = np.flatnonzero(~self._is_logged.reshape(states, actions).any(axis=1))
        unpaid = np.abs(self.reward).argmin() if self.reward.ndim == 1 else 0
        indices = np.append(indices, stepless * actions * size + unpaid * states + stepless)
        chances = np.vstack([chances, np.ones((len(stepless), theta.shape[1]))])
        order = np.argsort(indices)
        return indices[order], chances[order]

    def note_gaps(self) -> None:
        """Say what the log has no step for."""
        names, logged = self._names, self._is_logged.reshape(self._shape[:2])
        unlogged = [
            f"action {names['action'][action]!r}"
            + (f" in state {names['state'][state]!r}" if len(logged) > 1 else "")
            for state, action in np.argwhere(~logged & logged.any(axis=1, keepdims=True))
        ]
        stepless = [names["state"][state] for state in np.flatnonzero(~logged.any(axis=1))]
        unpaid = self.reward[np.abs(self.reward).argmin()] if self.reward.ndim == 1 else 0
        for cases, rule in [
            (unlogged, "an action that was never logged in a state is never preferred there"),
            (
                [f"state {name!r}" for name in stepless if name != TERMINAL],
                f"a state with no logged step absorbs and pays {unpaid:g}",
            ),
        ]:
            if cases:
                more = len(cases) - _NAMED_IN_A_NOTE
                note(
                    f"{rule}: {', '.join(cases[:_NAMED_IN_A_NOTE])}"
                    + (f" and {more:,} more" if more > 0 else "")
                )


def _in_terms_of(like: LMDP, episodes: Episodes) -> Episodes:
    """The episodes, with the numbers that `like` has for their labels and rewards."""
    episodes = matched_to(like, episodes)
    paths_of(episodes, like.layout)  # refuses other sizes by name
    numbers = {}
    if differ(episodes._labels.payoffs, like.layout.payoffs):  # `matched` is -1 for a new reward
        numbers["observations"] = matched(episodes._labels.payoffs, like.layout.payoffs)
    episodes = renumbered(episodes, numbers, like._labels)
    if (episodes.observations < 0).any():
        raise InputError(
            f"the episodes have rewards other than the model's, which are {like.reward}"
        )
    return episodes


def _without_model(episodes: Episodes) -> Episodes:
    """The episodes with a reward for each observation, and one of 0 if some state must absorb."""
    for field in ("side", "states", "actions", "observations"):
        if (array := getattr(episodes, field)).min(initial=0) < 0:
            raise InputError(f"{field} holds {array.min()}, but numbers start at 0")
        layouts.require_room(
            f"A table of the {field}", 8.0 * array.max(initial=0), "Number them from 0."
        )
    (payoffs, reward, names, _), numbers = episodes._labels, {}
    if reward is None:
        reward = np.arange(episodes.observations.max(initial=0) + 1.0)
        if len(reward) > 1:
            note(
                "these episodes do not say what an observation pays, so each pays its number. "
                "To give the rewards, pass like="
            )
    left = np.unique(
        episodes.states[:, :-1][episodes._inside("actions", episodes.actions.shape[1])]
    )
    if len(left) < len(episodes.names["state"]) and 0 not in reward:
        place = np.searchsorted(reward, 0) if len(payoffs) else len(reward)
        numbers["observations"] = np.arange(len(reward)) + (np.arange(len(reward)) >= place)
        reward = np.insert(reward, place, 0.0)
    return renumbered(episodes, numbers, Labels(reward if len(payoffs) else payoffs, reward, names))
