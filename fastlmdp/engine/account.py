"""A run's account. Every round of every learner is charged here, by `charge`.

A checkpoint is an episode count at which the *measures* are recorded. Regret and blind regret come
first, and are pseudo-regrets. The rest are *diagnostics*, which `report` copies in afterwards.
"""

import copy
import functools
import math
from typing import NamedTuple

import numpy as np

from ..kernels.formulas import compiled_gap
from ..kernels.jit import Floats, Longs, Records, inline, kernel, scalars
from ..result_folder.columns import MEASURES, PER_DECADE, measure_index
from .truth import Truth

REGRET, BLIND_REGRET = measure_index("regret"), measure_index("blind_regret")
CONFIDENCE_SIZE, TRUTH_IN_SET = measure_index("confidence_size"), measure_index("truth_in_set")
ESTIMATE, BONUS = measure_index("estimate"), measure_index("bonus")
STOPPED_AT = measure_index("stopped_at")
OPTIMUM_GAP, REGRET_ERROR = measure_index("optimum_gap"), measure_index("regret_error")
POLICY_GAP = measure_index("policy_gap")

_COUNTS = scalars(
    episode=np.int64,
    charged=np.int64,  # the checkpoints that have their regret
    reported=np.int64,  # those that have their diagnostics too
    likeliest=np.int64,  # the model, as of the latest report
)


class Account(NamedTuple):
    counts: Records  # (1,): one record of _COUNTS
    latest: Floats  # (measures,): each as it stands now; NaN where the learner has nothing to say
    checkpoints: Longs
    measures: Floats  # (checkpoints, measures)
    likeliest: Longs  # (checkpoints,): a model; -1 until reported, and once policy_gap is set
    best: float  # the value of the best informed policy in the truth
    best_blind: float
    least_gap: float  # an episode's least regret: 0, or -inf if a policy may beat `best`


@functools.lru_cache(maxsize=64)
def checkpoints(episodes: int, per_decade: int = PER_DECADE) -> Longs:
    """round(10^(j / per_decade)) below `episodes`, then the last episode."""
    powers = np.arange(per_decade * math.log10(episodes) + 1) / per_decade
    marks = np.unique(np.round(10**powers).astype(np.int64))
    return np.append(marks[marks < episodes], episodes)


def new_account(marks: Longs, truth: Truth, logs: int) -> Account:
    """`marks` are the checkpoints. `logs` counts a plug-in's own columns, after the measures."""
    latest = np.full(len(MEASURES) + logs, np.nan)
    latest[[REGRET, BLIND_REGRET, OPTIMUM_GAP]] = 0.0, 0.0, truth.optimum_gap
    values = truth.best, truth.best_blind, -math.inf if truth.optimum_gap > 0 else 0.0
    measures, likeliest = np.tile(latest, (len(marks), 1)), np.full(len(marks), -1)
    return Account(np.zeros(1, _COUNTS), latest, marks, measures, likeliest, *values)


def forked(account: Account) -> Account:
    return Account._make(map(copy.copy, account))


def episodes_played(account: Account) -> int:
    return account.counts["episode"].item()


@inline
def charge(account: Account, value: float, count: int) -> None:
    """Count episodes of a policy with this true value, and fill in the regret on the way."""
    counts, latest, marks = account.counts[0], account.latest, account.checkpoints
    # `compiled_gap` is best - value, or 0 where the two tie but for rounding.
    gap = max(compiled_gap(account.best, value), account.least_gap)
    blind_gap = compiled_gap(account.best_blind, value)
    while counts.charged < len(marks) and marks[counts.charged] <= counts.episode + count:
        played = marks[counts.charged] - counts.episode
        account.measures[counts.charged, REGRET] = latest[REGRET] + played * gap
        account.measures[counts.charged, BLIND_REGRET] = latest[BLIND_REGRET] + played * blind_gap
        counts.charged += 1
    counts.episode += count
    latest[REGRET] += count * gap
    latest[BLIND_REGRET] += count * blind_gap


@inline
def is_due(account: Account, through: int) -> bool:
    """Whether a checkpoint up to episode `through` has its regret, and waits for diagnostics."""
    counts = account.counts[0]
    return counts.reported < counts.charged and account.checkpoints[counts.reported] <= through


@inline
def report(account: Account, through: int) -> None:
    """Give the latest diagnostics to the checkpoints that are due."""
    counts = account.counts[0]
    while is_due(account, through):
        for measure in range(BLIND_REGRET + 1, len(account.latest)):
            account.measures[counts.reported, measure] = account.latest[measure]
        account.likeliest[counts.reported] = counts.likeliest
        counts.reported += 1


@kernel
def charge_and_report(account: Account, value: float, count: int, through: int) -> None:
    charge(account, value, count)
    report(account, through)


@kernel
def hold_to_the_end(account: Account, value: float) -> None:
    """Stop exploring, and charge the rest of the run to a policy of this true value."""
    counts, marks = account.counts[0], account.checkpoints
    account.latest[STOPPED_AT] = counts.episode
    # A checkpoint at this very episode is reported again, and shows the commitment.
    is_here = counts.charged > 0 and marks[counts.charged - 1] == counts.episode
    counts.reported = counts.charged - is_here
    charge(account, value, marks[-1] - counts.episode)
    report(account, marks[-1])
