"""A run's account: the episodes played, the pseudo-regret, and the measures at each checkpoint."""

import functools
import math
from typing import NamedTuple

import numpy as np

from ..columns import MEASURES, PER_DECADE, measure_index
from ..inference.evidence import Evidence, count_within, first_within, is_within
from ..kernels.jit import Floats, Longs, Records, apart, inline, kernel, scalars

TIE = 1e-13  # values this close (relative) are equal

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
)


class Account(NamedTuple):
    counts: Records
    latest: Floats  # (measures,): each as it stands now; NaN where the learner has nothing to say
    checkpoints: Longs
    measures: Floats  # (checkpoints, measures)
    likeliest: Longs  # (checkpoints,): the model whose plan the learner would recommend
    best: float  # the value of the best informed policy in the truth
    best_blind: float
    least_gap: float  # 0 if `best` is the optimum; -inf if a policy may beat it
    truth: int  # its place in the class, or -1


@functools.lru_cache(maxsize=64)
def checkpoints(episodes: int, per_decade: int = PER_DECADE) -> Longs:
    """round(10^(j / per_decade)) below `episodes`, then the last episode."""
    powers = np.arange(per_decade * math.log10(episodes) + 1) / per_decade
    marks = np.unique(np.round(10**powers).astype(np.int64))
    return np.append(marks[marks < episodes], episodes)


def new_account(
    marks: Longs, best: float, best_blind: float, optimum_gap: float, truth: int
) -> Account:
    """`optimum_gap` is NaN where planning is exact."""
    latest, likeliest = np.full(len(MEASURES), np.nan), np.zeros(len(marks), np.int64)
    latest[REGRET] = latest[BLIND_REGRET] = 0.0
    latest[OPTIMUM_GAP] = optimum_gap
    measures, least_gap = np.tile(latest, (len(marks), 1)), -math.inf if optimum_gap > 0 else 0.0
    return Account(
        np.zeros(1, _COUNTS), latest, marks, measures, likeliest, best, best_blind, least_gap, truth
    )


def forked(account: Account) -> Account:
    counts, latest, marks, measures, likeliest, *rest = account
    return Account(counts.copy(), latest.copy(), marks, measures.copy(), likeliest.copy(), *rest)  # type: ignore[arg-type]


def episodes_played(account: Account) -> int:
    return int(account.counts["episode"][0])


@inline
def _gap(best: float, value: float) -> float:
    return 0.0 if abs(best - value) <= TIE * abs(best) else best - value


@inline
def charge(account: Account, value: float, count: int) -> None:
    """Count episodes of a policy with this true value, and fill in the regret on the way."""
    counts, latest, marks = account.counts[0], account.latest, account.checkpoints
    gap, blind_gap = (
        max(_gap(account.best, value), account.least_gap),
        _gap(account.best_blind, value),
    )
    while counts.charged < len(marks) and marks[counts.charged] <= counts.episode + count:
        played = marks[counts.charged] - counts.episode
        account.measures[counts.charged, REGRET] = latest[REGRET] + played * gap
        account.measures[counts.charged, BLIND_REGRET] = latest[BLIND_REGRET] + played * blind_gap
        counts.charged += 1
    counts.episode += count
    latest[REGRET] += count * gap
    latest[BLIND_REGRET] += count * blind_gap


@kernel
def charge_from_python(account: Account, value: float, count: int) -> None:
    charge(account, value, count)


@inline
def report(account: Account, evidence: Evidence, beta: float, through: int) -> None:
    """Give today's diagnostics to the checkpoints up to episode `through` that have none yet."""
    counts = account.counts[0]
    while counts.reported < counts.charged and account.checkpoints[counts.reported] <= through:
        _report_one(account, evidence, beta, counts.reported)
        counts.reported += 1


@apart
def _report_one(account: Account, evidence: Evidence, beta: float, checkpoint: int) -> None:
    latest = account.latest
    latest[CONFIDENCE_SIZE] = count_within(evidence, beta)
    latest[TRUTH_IN_SET] = account.truth >= 0 and is_within(evidence, account.truth, beta)
    for measure in range(BLIND_REGRET + 1, len(latest)):
        account.measures[checkpoint, measure] = latest[measure]
    account.likeliest[checkpoint] = first_within(evidence, 0.0)
