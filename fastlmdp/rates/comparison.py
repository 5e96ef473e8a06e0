"""Two learners' curves side by side, with their seeds resampled together."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..support.errors import InputError, unknown
from .data import Data
from .envelope import envelope
from .fit import as_table, plain
from .question import Names, Only, Question, default_window
from .series import Series, split
from .sources import Source, load

Row = dict[str, Any]


def compare(
    source: Source,
    first: str,
    second: str,
    metric: str = "regret",
    only: Only = None,
    *,
    worst_over: Names = None,
    best_over: Names = None,
    tune_seeds: int | None = None,
) -> pa.Table:
    """Compare two learners' curves seed by seed, with a 95% interval at each checkpoint.

    The curves are those that `fit_rates` takes.

    Parameters
    ----------
    source : str, path, list of paths or table
        A results folder, files of curves, or a table or data frame with the columns episode,
        regret, seed and learner.
    first, second : str
        The names of the two learners.
    metric : str
        The numeric column to compare.
    only : dict, optional
        Keep only some runs, as in {"learner": "mine", "c": [1, 2]}.
    worst_over : str or list of str, optional
        Take the worst mean over these parameters at each K.
    best_over : str or list of str, optional
        Then take the best over these.
    tune_seeds : int, optional
        This many seeds choose the worst and the best, and the others score that choice.

    Returns
    -------
    pyarrow.Table
        A row for each checkpoint and value of the other swept parameters. It has the difference
        first - second with low and high, the ratio first / second with ratio_low and ratio_high,
        and in ahead the learner that is clearly lower, if one is.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> import pyarrow as pa
    >>> rows = [
    ...     {"learner": name, "seed": seed, "episode": k, "regret": scale * k**0.5 + seed}
    ...     for name, scale in [("mine", 1), ("theirs", 3)]
    ...     for seed in range(3)
    ...     for k in (1, 10, 100)
    ... ]
    >>> last = fl.compare(pa.Table.from_pylist(rows), "mine", "theirs").to_pylist()[-1]
    >>> round(last["difference"], 3), last["ahead"]
    (-20.0, 'mine')
    """
    question = Question(worst_over, best_over, metric=metric, only=only, tune_seeds=tune_seeds)
    pairs = compare_all(load(source, question=question), question, first, second)
    return as_table([row for rows in pairs for row in rows], ["parameters"])


def compare_all(data: Data, question: Question, first: str, second: str) -> list[list[Row]]:
    """The rows of each pair of curves that agree in the parameters that they share."""
    known = list(map(str, data.learner.values))
    for name in (first, second):
        if name not in known:
            raise InputError(f"{data.name}: {unknown('learner', str(name), known)}")
    if first == second:
        raise InputError(f"compare takes two learners, and both are {first}")
    asked = question.settled(data)
    both = split(data, replace(asked, only={"learner": [first, second]} | asked.wanted))
    curves = [[one for one in both if one.learner == name] for name in (first, second)]
    for name, own in zip((first, second), curves, strict=True):
        if not own:
            raise InputError(
                f"{data.name} has no {question.metric} of {name} to compare"
                + (" among the runs that only keeps" if asked.wanted else "")
            )
    if not data.is_sweep:  # in a sweep, all learners have met the same instances
        curves = [_where_run(data, curves[0], second), _where_run(data, curves[1], first)]
    pairs = [
        paired_rows(a, b, asked.tune_seeds or 0)
        for a, b in itertools.product(*curves)
        if a.fixed | b.fixed == b.fixed | a.fixed  # they agree on each swept value that both have
    ]
    if not pairs:
        raise InputError(f"{first} and {second} share no values of their parameters. Use --only")
    return pairs


def _where_run(data: Data, curves: list[Series], other: str) -> list[Series]:
    """If `other` ran at just one of the curves' values of a parameter, only that one is kept."""
    rows = data.learner.codes == list(map(str, data.learner.values)).index(other)
    for name in curves[0].fixed:
        codes, values = data.parameters[name]
        if np.ptp(codes[rows]) == 0 and (value := values[codes[rows][0]]) is not None:
            curves = [one for one in curves if one.fixed[name] == value] or curves
    return curves


def _shared(series: Series, other: Series) -> Series:
    """`series`, cut to the seeds and checkpoints that `other` has too."""
    seeds, marks = np.isin(series.seeds, other.seeds), np.isin(series.episodes, other.episodes)
    if not (seeds.any() and marks.any()):
        lacking = "checkpoint" if seeds.any() else "seed"
        raise InputError(f"{series.learner} and {other.learner} share no {lacking}")
    # `values` is (seeds, tunings, instances, checkpoints).
    return replace(series, values=series.values[seeds][..., marks], episodes=series.episodes[marks])


def paired_rows(first: Series, second: Series, tune_seeds: int) -> list[Row]:
    """A row of `compare` for each shared checkpoint. Both curves get the same resampled seeds."""
    a, b = (envelope(_shared(*pair), tune_seeds) for pair in [(first, second), (second, first)])
    fewer, count = min(a, b, key=lambda one: one.seeds), min(len(a.resampled), len(b.resampled))
    difference, samples = a.curve - b.curve, (a.resampled[:count], b.resampled[:count])
    margin = fewer.margin(np.subtract(*samples))  # half a 95% interval; NaN for one seed
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = a.curve / b.curve
        factor = np.exp(fewer.margin(np.log(np.divide(*samples))))
        numbers = {
            "difference": difference, "low": difference - margin, "high": difference + margin,
            "ratio": ratio, "ratio_low": ratio / factor, "ratio_high": ratio * factor,
            "first": a.curve, "second": b.curve,
        }  # fmt: skip
    lower = np.select([numbers["high"] < 0, numbers["low"] > 0], [1, 2])
    columns: dict[str, list[Any]] = {
        "episode": a.series.episodes.tolist(),
        **{name: plain(values) for name, values in numbers.items()},
        "ahead": [(None, first.learner, second.learner)[i] for i in lower],
        "overtakes": _overtakings(lower),
    }
    edges = (
        f"{one.series.learner}: {edge}"
        for one in (a, b)
        for edge in one.edges(
            np.flatnonzero(a.series.episodes >= default_window(a.series.episodes)[0])
        )
    )
    tunings = (
        f"{one.learner} gets its best {name} at each K. To hold one value, use --only"
        for one in (first, second)
        for name in one.best.axes
    )
    warnings = list(dict.fromkeys([*first.notes, *second.notes, *edges, *tunings]))
    common = {
        "metric": first.metric,
        "parameters": first.fixed | second.fixed,
        "seeds": fewer.seeds,
        "warnings": warnings,
    }
    return [
        dict(zip(columns, row, strict=True)) | common for row in zip(*columns.values(), strict=True)
    ]


def _overtakings(lower: np.ndarray) -> list[bool]:
    """Marks where the clear lead changes hands. `lower` is 1 or 2 for who leads, and else 0."""
    clear, found = np.flatnonzero(lower), np.zeros(len(lower), np.bool_)
    found[clear[1:]] = np.diff(lower[clear]) != 0
    return found.tolist()
