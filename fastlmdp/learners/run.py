"""What every learner's run has: a class, a true model, randomness, and a ledger of regret."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..interrupt import breathe
from ..kernels.evidence import Evidence
from ..kernels.jit import PAUSED, Floats, Ints, Longs, Words
from ..kernels.ledger import ALL_IMPOSSIBLE, ESTIMATE, STOPPED_AT, Ledger, hold_policy, new_ledger
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass
from ..model.planning import evaluate, member_plan, plan

# What a run gives at each checkpoint, in the order of the ledger's columns.
MEASURES = (
    "regret", "blind_regret", "confidence_size", "truth_in_set", "estimate", "bonus", "stopped_at",
)  # fmt: skip


def checkpoints(episodes: int) -> Longs:
    """round(10^(j/4)) below `episodes`, then the last episode."""
    marks = np.round(10 ** (np.arange(4 * math.log10(episodes) + 1) / 4)).astype(np.int64)
    return np.append(marks[marks < episodes], episodes)


class Truth:
    """The true model, on its class's layout, with the exact values that runs on it share."""

    def __init__(self, models: ModelClass, model: LMDP, index: int) -> None:
        self.models, self.model, self.index = models, model, index
        self.best, self.best_blind = (
            (
                member_plan(models, index, informed)
                if index >= 0
                else plan(model, informed=informed)
            ).value
            for informed in (True, False)
        )
        self._menus: dict[bool, Floats] = {}
        self._commitments: dict[int, float] = {}

    def menu_values(self, informed: bool) -> Floats:
        """The true value of each model's best policy; NaN until a run needs it."""
        return self._menus.setdefault(informed, np.full(len(self.models), np.nan))

    def commitment_value(self, index: int) -> float:
        if index not in self._commitments:
            policy = member_plan(self.models, index, informed=True).policy
            self._commitments[index] = evaluate(self.model, policy)
        return self._commitments[index]


def member_truth(models: ModelClass, index: int) -> Truth:
    return models.truths.get(index, lambda: Truth(models, models.aligned(index), index))


@dataclass
class Run:
    truth: Truth
    episodes: int
    order: Ints  # the seed's order of the models, which breaks ties
    rng: Words
    latest: Ledger | None = field(default=None, init=False)  # shows how far the run has got

    @property
    def models(self) -> ModelClass:
        return self.truth.models

    def beta(self, delta: float) -> float:
        return math.log(self.episodes * len(self.models) / delta)

    def new_ledger(self, batch: float, delta: float) -> Ledger:
        self.latest = new_ledger(
            checkpoints(self.episodes),
            truth=self.truth.index,
            best=self.truth.best,
            best_blind=self.truth.best_blind,
            beta=self.beta(delta),
            batch=batch,
        )
        return self.latest

    def play(self, advance: Callable[[], int], ledger: Ledger) -> int:
        """Call a compiled loop again while it only pauses, and give its last status."""
        while (status := advance()) == PAUSED:
            breathe()
        if status == ALL_IMPOSSIBLE:
            raise InputError(
                f"every model in the class is impossible after {episode_of(ledger):,} episodes: "
                "each gives probability 0 to some episode, so the truth is not in the class"
            )
        return status

    def commit(self, ledger: Ledger, evidence: Evidence) -> Floats:
        """The rows of a run that stops exploring here, and plays the likeliest model's best
        informed policy from now on. `ledger` is left as it is."""
        fork = Ledger(ledger.state.copy(), ledger.checkpoints, ledger.rows.copy())
        stopped_at = episode_of(ledger)
        likeliest = int(evidence.order[np.argmax(evidence.scores[evidence.order])])
        hold_policy(
            fork, evidence, self.truth.commitment_value(likeliest), self.episodes - stopped_at
        )
        after = np.searchsorted(fork.checkpoints, stopped_at)
        fork.rows[after:, STOPPED_AT], fork.rows[after:, ESTIMATE] = stopped_at, likeliest
        return fork.rows


def episode_of(ledger: Ledger) -> int:
    return int(ledger.state["episode"][0])


def tie_order(models: int, root: int, seed: int) -> Ints:
    return np.random.default_rng([root, seed, 0]).permutation(models).astype(np.int32)


def draw_truth(models: ModelClass, root: int, seed: int) -> int:
    return models.candidates[
        int(np.random.default_rng([root, seed, 1]).random() * len(models.candidates))
    ]
