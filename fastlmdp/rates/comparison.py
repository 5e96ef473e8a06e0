"""Two learners' curves side by side, with their seeds resampled together."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError, unknown
from .data import Data
from .envelope import envelope
from .fit import as_table, default_window, plain
from .question import Names, Only, Question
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
    """The first learner's curve minus the second's, with a 95% interval at each checkpoint.

    The curves are those that `fit_rates` takes. Other swept parameters get rows of their own.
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
                + " among the runs that only keeps" * bool(asked.wanted)
            )
    pairs = [
        _rows(a, b, asked.tune_seeds or 0)
        for a, b in itertools.product(*curves)
        if a.fixed | b.fixed == b.fixed | a.fixed
    ]
    if not pairs:
        raise InputError(f"{first} and {second} share no values of their parameters. Use --only")
    return pairs


def _shared(series: Series, other: Series) -> Series:
    """`series`, cut to the seeds and checkpoints that `other` has too."""
    seeds, marks = np.isin(series.seeds, other.seeds), np.isin(series.episodes, other.episodes)
    if not (seeds.any() and marks.any()):
        lacking = "checkpoint" if seeds.any() else "seed"
        raise InputError(f"{series.learner} and {other.learner} share no {lacking}")
    return replace(series, values=series.values[seeds][..., marks], episodes=series.episodes[marks])


def _rows(first: Series, second: Series, tune_seeds: int) -> list[Row]:
    a, b = (envelope(_shared(*pair), tune_seeds) for pair in [(first, second), (second, first)])
    fewer, count = min(a, b, key=lambda one: one.seeds), min(len(a.resampled), len(b.resampled))
    difference, samples = a.curve - b.curve, (a.resampled[:count], b.resampled[:count])
    margin = fewer.margin(np.subtract(*samples))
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
    warnings = list(dict.fromkeys([*first.notes, *second.notes, *edges]))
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
    """Marks each checkpoint at which the clear lead passes from one learner to the other."""
    clear, found = np.flatnonzero(lower), np.zeros(len(lower), np.bool_)
    found[clear[1:]] = np.diff(lower[clear]) != 0
    return found.tolist()
