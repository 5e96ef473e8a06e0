"""A law in several parameters: regret ≈ level · Π x^p · Π exp(q · y). docs/laws.md has the rules.

Each *cell* is one curve, along K or else along the first parameter. All cells get the same
resamples of the seeds, so the intervals allow for seeds that cells share. The cell with the
`fewest` seeds sets the margins. `logs` (1 + resamples, points) is log regret, measured in row 0,
and is regressed on `places` (points, axes). A *term* is one parameter's factor in the law.
A cell's `fixed` has its value of each parameter that its learner sweeps, but for the one that it
runs `along`. `data.total` is set if each K has runs of its own.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..support.errors import InputError
from .data import Data
from .envelope import LARGEST_LOG, Envelope, envelope, level_from_log
from .question import EPISODE, TOLERANCE, Question, default_window, within
from .series import Series, split

NO_LAW = "no single law"
_MOST_EXPLAINED = 0.99  # of an axis's variance, by the other axes
_WIDER = 1.5  # many drifts are tested at once, so each must pass about three standard errors
_MOST_MISFIT = 1.5


def fit_laws(data: Data, asked: Question) -> list[dict[str, Any]]:
    """A law for each learner, metric and value of the other swept parameters."""
    along = None if EPISODE in asked.law else asked.law[0]
    surfaces: dict[Any, list[Series]] = {}
    for one in split(data, replace(asked, against=along, law=(), exponential=())):
        others = tuple(pair for pair in one.fixed.items() if pair[0] not in asked.law)
        surfaces.setdefault((one.learner, one.metric, others), []).append(one)
    fits = [_fit(own, dict(others), asked, data) for (*_, others), own in surfaces.items()]
    for place, name in enumerate(asked.law):
        if not any(fit["law"][place]["values"] > 1 for fit in fits):
            raise InputError(f"{name} has one value for each curve, so it has no exponent")
    return fits


def _fit(
    cells: list[Series], others: dict[str, Any], asked: Question, data: Data
) -> dict[str, Any]:
    curves, first = [envelope(one, asked.tune_seeds or 0) for one in cells], cells[0]
    window, fewest = None, min(curves, key=lambda one: one.seeds)
    if EPISODE in asked.law:
        episodes = np.unique(np.concatenate([one.episodes for one in cells]))
        window = asked.window or (
            (episodes[0], episodes[-1]) if data.total else default_window(episodes)
        )
        if not within(episodes, window).any():
            raise InputError(
                f"the window has no checkpoint. K runs from {episodes[0]:g} to {episodes[-1]:g}"
            )
    used = [np.flatnonzero(within(one.episodes, window or (0, math.inf))) for one in cells]
    varied = {name for one in cells for name in one.fixed}
    if any(value is not None for one in cells for value in one.along or ()):
        varied.add(asked.law[0])
    places = np.concatenate([_places(*one, asked, varied) for one in zip(cells, used, strict=True)])
    surface = np.concatenate(  # the measured one, then its resamples
        [
            np.vstack([one.curve, one.resampled[: len(fewest.resampled)]])[:, own]
            for one, own in zip(curves, used, strict=True)
        ],
        axis=1,
    )
    warnings, doubts = [note for one in cells for note in one.notes], []
    if not (has_logarithm := np.isfinite(places).all(axis=1)).all():
        warnings.append(
            "a power law leaves out the values of 0 or less, and those that are not set"
        )
    if not (is_positive := surface[0] > 0)[has_logarithm].all():
        doubts.append(f"{first.metric} is zero or negative at some points, which are left out")
    places, surface = places[kept := has_logarithm & is_positive], surface[:, kept]
    edges = [edge for one, own in zip(curves, used, strict=True) for edge in one.on_edges(own)]
    if edges:
        names = ", ".join(dict.fromkeys(name for _, name, _ in edges))
        doubts.append(f"a worst or best point lies on the edge of the grid of {names}")
    if window:
        doubts += [f"{name} suits only the last K" for name in first.set_for_last_k]
    if data.runs_lacking:
        doubts.append("the sweep is unfinished")
    if fewest.seeds == 1 and not first.is_computed:
        doubts.append("one seed gives no interval")
    counts = [len(np.unique(column)) for column in places.T]
    law: list[dict[str, Any]] = [
        {"name": name, "form": "exponential" if name in asked.exponential else "power"}
        | dict.fromkeys(["exponent", "low", "high"])
        | {"values": count}
        for name, count in zip(asked.law, counts, strict=True)
    ]
    fit = {
        "learner": first.learner, "metric": first.metric, "parameters": others, "law": law,
        "level": None, "misfit": None, "verdict": "inconclusive",
        "window": None if window is None else list(map(float, window)),
        "seeds": 0 if first.is_computed else fewest.seeds, "worst_over": list(first.worst.axes),
        "best_over": list(first.best.axes), "warnings": list(dict.fromkeys(warnings)),
        "against": list(asked.law), "tune_seeds": asked.tune_seeds, "advice": [],
    }  # fmt: skip
    terms, breaks = [term for term in law if term["values"] > 1], []
    if terms:
        places = places[:, np.array(counts) > 1]
        _require_apart(places, [term["name"] for term in terms])
        breaks = _measure(
            places, np.log(np.where(surface > 0, surface, np.nan)), fewest, terms, fit
        )
    if len(places) <= len(terms) + 1:
        doubts.append("there are too few points to test a law")
    doubts += [
        f"two values of {one['name']} cannot show a bend" for one in law if one["values"] == 2
    ]
    if breaks:
        fit["verdict"], doubts = NO_LAW, [f"{NO_LAW} fits: {breaks[0]}", *doubts]
    elif not doubts:
        fit["verdict"] = "one law"
    return fit | {"reason": "; ".join(doubts) or "no exponent is seen to change"}


def _places(cell: Series, used: np.ndarray, asked: Question, varied: set[str]) -> np.ndarray:
    """(points, axes): the logarithm of each power's parameter, and each exponential's itself."""
    columns = []
    for name in asked.law:
        values = [cell.fixed.get(name)] * len(cell.episodes)
        if name == (EPISODE if EPISODE in asked.law else asked.law[0]):
            values = cell.along or cell.episodes.tolist()
        if name == "truth" or any(isinstance(one, str | bool) for one in values):
            raise InputError(f"{name} is not a quantity, so it has no exponent")
        unset = np.nan if name in varied else 1  # NaN drops the point; 1 keeps the axis constant
        numbers = np.array([unset if one is None else one for one in values], float)[used]
        with np.errstate(divide="ignore", invalid="ignore"):
            columns.append(numbers if name in asked.exponential else np.log(numbers))
    return np.column_stack(columns)


def _solved(places: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """(resamples, axes): the least-squares exponents. That of a constant axis is 0."""
    centred = (places - places.mean(axis=0)) * (np.ptp(places, axis=0) > 0)
    return logs @ np.linalg.pinv(centred, rtol=1e-10).T


def _require_apart(places: np.ndarray, names: list[str]) -> None:
    """Refuse axes that move together: in repeated one-to-one pairs, or all but linearly."""
    for i, j in itertools.combinations(range(len(names)), 2):
        pairs = len(np.unique(places[:, [i, j]], axis=0))
        if pairs == len(np.unique(places[:, i])) == len(np.unique(places[:, j])) and pairs < len(
            places
        ):
            raise _moving_together([names[i], names[j]])
    tied = []
    for i, own in enumerate((places - places.mean(axis=0)).T):
        rest = np.delete(places - places.mean(axis=0), i, axis=1)
        left = own - rest @ np.linalg.lstsq(rest, own)[0]
        tied += [names[i]] if left.var() < (1 - _MOST_EXPLAINED) * own.var() else []
    if tied:
        raise _moving_together(tied)


def _moving_together(names: list[str]) -> InputError:
    return InputError(
        f"{' and '.join(names)} move together, so no fit can tell their exponents apart. "
        "Leave one out, or sweep it on its own"
    )


def _measure(
    places: np.ndarray, logs: np.ndarray, fewest: Envelope, terms: list[dict[str, Any]],
    fit: dict[str, Any],
) -> list[str]:  # fmt: skip
    """Fill in the numbers of `terms` and `fit`. Gives what shows that no one law holds."""
    exponents = _solved(places, logs)
    for term, exponent, margin in zip(
        terms, exponents[0], fewest.margin(exponents[1:]), strict=True
    ):
        term["exponent"] = float(exponent)
        if not math.isnan(margin):
            term["low"], term["high"] = float(exponent - margin), float(exponent + margin)
    rest = logs - exponents @ places.T
    misfits = rest - (levels := rest.mean(axis=1, keepdims=True))
    fit["level"] = level_from_log(levels[0, 0])
    fit["misfit"] = math.exp(min(np.abs(misfits[0]).max(), LARGEST_LOG))
    found = sorted(_drifts(places, logs, fewest, [term["name"] for term in terms]), reverse=True)
    beyond_noise = np.abs(misfits[0]) - _WIDER * np.nan_to_num(fewest.margin(misfits[1:]))
    if beyond_noise.max() > math.log(_MOST_MISFIT):
        found.append((0, f"the law is off by up to {fit['misfit']:.3g} times"))
    return [text for _, text in found]


def _drifts(
    places: np.ndarray, logs: np.ndarray, fewest: Envelope, names: list[str]
) -> Iterator[tuple[float, str]]:
    """The change, and a text, for each exponent that differs between the halves of some axis."""
    for across, column in zip(names, places.T, strict=True):
        middle = np.median(np.unique(column))
        halves = column <= middle, column >= middle
        lower, upper = (_solved(places[one], logs[:, one]) for one in halves)
        varies = np.all([np.ptp(places[one], axis=0) > 0 for one in halves], axis=0)
        drifts, noise = np.abs(upper - lower)[0], fewest.margin((upper - lower)[1:])
        for i in np.flatnonzero(varies & (drifts > np.fmax(TOLERANCE, _WIDER * noise))):
            text = (
                f"the exponent of {names[i]} goes from {lower[0, i]:z.2f} to {upper[0, i]:z.2f} as "
                f"{across} grows"
            )
            yield drifts[i], text
