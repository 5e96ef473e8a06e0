"""Telling a table's runs apart, and its parameters from what was measured along the way.

A column has a code for each row, and `combined` numbers the distinct rows of several from 0.
A `moment` is the rank of a row's episode. A run is taken to have at most one row at each moment.
"""

import re
from collections.abc import Collection, Sequence

import numpy as np

from ...formats.columns import Coded, combined
from ...result_folder.columns import MEASURES, RESERVED, STREAM
from ..data import ranks
from .names import FILE, SETTING, named_like

_BOOKKEEPING = re.compile(
    r"(^|_)(wall\w*|\w*time\w*|sec(ond)?s?|duration|elapsed|date|host\w*|node|gpu|device|pid|job|"
    r"uuid|hash|id|run|path|dir|file|memory|final|total)($|_)"
)
_SETTING = re.compile(rf"(^|_)({SETTING})($|_)")
# Our own results have these, and they never stand for a setting unless nothing else does.
_LAST_RESORT = {*RESERVED, *MEASURES, STREAM, FILE} - {"bonus"}


def _count(*codes: np.ndarray) -> int:
    """The number of distinct rows of these columns."""
    return int(combined(*codes).max()) + 1


def _fewest_runs(subsets: np.ndarray, moment: np.ndarray) -> int:
    """A lower bound on the number of runs: add up each subset's most rows at one moment."""
    pair, most = combined(subsets, moment), np.zeros(subsets.max() + 1, np.int64)
    np.maximum.at(most, subsets, np.bincount(pair)[pair])
    return int(most.sum())


def marks_whole_runs(column: np.ndarray, known: Sequence[np.ndarray], episode: np.ndarray) -> bool:
    """Whether `column` is constant along each run, given the `known` columns that label runs."""
    subsets, moment = combined(np.zeros(len(column), np.int32), *known), ranks(episode)
    return _fewest_runs(combined(subsets, column), moment) == _fewest_runs(subsets, moment)


def find_parameters(
    columns: dict[str, Coded], learner: Coded, seed: Coded, episode: np.ndarray, regret: np.ndarray,
    axes: Collection[str],
) -> dict[str, Coded]:  # fmt: skip
    """The columns that keep one value along each run, but for those that only name a run.

    The user has named `axes` as parameters.
    """
    known, moment = [learner.codes, seed.codes], ranks(episode)
    fixed = {
        key: column
        for key, column in columns.items()
        if key in axes
        or named_like("learner", [key])
        or (marks_whole_runs(column.codes, known, episode) and not _follows(column, moment))
    }
    # Runs whose checkpoints differ can hide a parameter from that test. Two regrets at one
    # episode then show that one is missing.
    run, value = combined(*known, *(column.codes for column in fixed.values())), ranks(regret)
    for key in sorted(
        columns.keys() - fixed.keys(), key=lambda key: (len(columns[key].values), key)
    ):
        if (clashes := _count(run, moment, value) - _count(run, moment)) == 0:
            break
        finer = combined(run, columns[key].codes)
        left = _count(finer, moment, value) - _count(finer, moment)
        if left <= clashes / 2 and np.bincount(finer).min() > 2:
            fixed[key], run = columns[key], finer
    for key in sorted(fixed, key=lambda key: (key not in _LAST_RESORT, -len(fixed[key].values))):
        others = [fixed[other].codes for other in fixed if other != key]
        if key not in axes and _only_names_runs(key, fixed[key], learner, seed, others):
            del fixed[key]
    return {key: column for key, column in columns.items() if key in fixed}


def _follows(column: Coded, moment: np.ndarray) -> bool:
    """Whether a column is only the episode in other units."""
    return 1 < _count(moment) == _count(column.codes) == _count(moment, column.codes)


def _only_names_runs(
    key: str, column: Coded, learner: Coded, seed: Coded, others: list[np.ndarray]
) -> bool:
    """Whether a column is a record of each run, such as an id or a time, and not a setting."""
    runs = _count(learner.codes, seed.codes, *others)
    if _count(learner.codes, seed.codes, *others, column.codes) > runs:
        return False  # runs of one seed differ in nothing else
    if key in _LAST_RESORT or key.startswith("_"):
        return True
    shared_by_seeds = _count(learner.codes, column.codes, seed.codes) > _count(
        learner.codes, column.codes
    )
    if shared_by_seeds or len(seed.values) == 1:
        return False
    if runs > _count(learner.codes, seed.codes):
        return True  # the seeds repeat over a grid, and this has another value in each run
    # Each seed has a value of its own. That is a setting, unless it looks like a record.
    records = _BOOKKEEPING.search(key) or any(map(_looks_recorded, column.values))
    return bool(records) and not (_SETTING.search(key) or named_like("learner", [key]))


def _looks_recorded(value: object) -> bool:
    """People choose settings of a few digits. Ids, times and measurements have more."""
    if isinstance(value, str):
        return sum(map(str.isdigit, value)) > 4
    return isinstance(value, int | float) and float(f"{value:.3g}") != value
