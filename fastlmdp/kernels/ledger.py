"""A run's account: episodes played, pseudo-regret, and a row for each checkpoint."""

import math
from typing import NamedTuple

import numpy as np

from .evidence import Evidence, count_within
from .jit import Floats, Longs, Records, inline, kernel, scalars

TIE = 1e-13  # values this close (relative) are equal
ALL_IMPOSSIBLE = 3  # a status, beside those of jit.py

# Columns of Ledger.rows.
REGRET, BLIND_REGRET, CONFIDENCE_SIZE, TRUTH_IN_SET, ESTIMATE, BONUS, STOPPED_AT = range(7)

_STATE = scalars(
    episode=np.int64, recorded=np.int64, drawing=np.bool_, estimate=np.int64, truth=np.int64,
    regret=np.float64, blind_regret=np.float64, bonus=np.float64,
    best=np.float64, best_blind=np.float64, beta=np.float64, batch=np.float64,
)  # fmt: skip


class Ledger(NamedTuple):
    state: Records  # estimate: the model that the learner acts on; it and truth may be -1
    checkpoints: Longs
    rows: Floats  # NaN where a learner has nothing to say


def new_ledger(checkpoints: Longs, **fields: float) -> Ledger:
    state = np.zeros(1, _STATE)
    for name, value in {"bonus": math.nan, "estimate": -1, **fields}.items():
        state[name] = value
    return Ledger(state, checkpoints, np.full((len(checkpoints), STOPPED_AT + 1), np.nan))


@inline
def _gap(best: float, value: float) -> float:
    return 0.0 if abs(best - value) <= TIE * abs(best) else best - value


@inline
def charge(ledger: Ledger, value: float, count: int) -> None:
    """Play `count` episodes of a policy with this true value, filling in the regret on the way."""
    state = ledger.state[0]
    gap, blind_gap = max(_gap(state.best, value), 0.0), _gap(state.best_blind, value)
    row = state.recorded
    while row < len(ledger.checkpoints) and ledger.checkpoints[row] <= state.episode + count:
        played = ledger.checkpoints[row] - state.episode
        ledger.rows[row, REGRET] = state.regret + played * gap
        ledger.rows[row, BLIND_REGRET] = state.blind_regret + played * blind_gap
        row += 1
    state.episode += count
    state.regret += count * gap
    state.blind_regret += count * blind_gap


@inline
def diagnose(ledger: Ledger, evidence: Evidence, through: int) -> None:
    """Write what the learner now knows into the unrecorded checkpoints up to episode `through`."""
    state = ledger.state[0]
    while (
        state.recorded < len(ledger.checkpoints) and ledger.checkpoints[state.recorded] <= through
    ):
        row = ledger.rows[state.recorded]
        row[CONFIDENCE_SIZE] = count_within(evidence, state.beta)
        row[TRUTH_IN_SET] = (
            state.truth >= 0 and evidence.scores[state.truth] >= evidence.state[0].top - state.beta
        )
        row[ESTIMATE] = state.estimate if state.estimate >= 0 else math.nan
        row[BONUS] = state.bonus
        state.recorded += 1


@inline
def hold_length(ledger: Ledger, played: int, until: int) -> int:
    """How long a policy is held: 1 + floor(γ n), but not beyond episode `until`."""
    state = ledger.state[0]
    return int(min(1.0 + state.batch * played, float(until - state.episode)))


@kernel
def hold_policy(ledger: Ledger, evidence: Evidence, value: float, count: int) -> None:
    """Play a policy without learning from it."""
    charge(ledger, value, count)
    diagnose(ledger, evidence, ledger.state[0].episode)


@kernel
def charge_only(ledger: Ledger, value: float, count: int) -> None:
    """Play a policy for a learner that keeps its own evidence."""
    charge(ledger, value, count)
    state = ledger.state[0]
    while state.recorded < len(ledger.rows) and ledger.checkpoints[state.recorded] <= state.episode:
        state.recorded += 1
