"""What to do about a sweep's fit, as commands and settings that can be pasted.

`data.spec` has a list of values for each parameter. Its axes named true_* are from [true_instance],
and [unknown] has the ranges of a *box*, which is a class with continuous parameters.
`series.values` is (seeds, tunings, instances, K), and `curves.best` and `.worst` index it by K.
"""

import math
import shlex
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any

import numpy as np

from ..plugins.loading import is_plugin
from ..result_folder.reading import SETTLED
from .data import Data
from .envelope import Envelope
from .logarithmic import LogGrowth
from .question import TOLERANCE, Question, default_window, powers_among

_FEW, _NEARLY_ALL = 0.2, 0.9  # of the seeds, and of a curve's end
_MORE_POINTS = 4
_LINEAR = 0.9  # a slope
_LEAST_ROOM, _SAFETY = 0.01, 1.5


class Remedy(Enum):
    """What removes a doubt that neither more seeds nor a wider grid can remove."""

    LONGER_RUN = auto()
    CLOSER_PLANS = auto()  # a lower planning.tolerance


def few_seeds_warning(curves: Envelope, data: Data) -> list[str]:
    """A warning if a few seeds carry most of the curve's end, with a command that shows why."""
    series = curves.series
    ends = np.nan_to_num(series.values[:, curves.best[-1], curves.worst[-1], -1]).clip(0)
    count = int((np.cumsum(np.sort(ends)[::-1]) < _NEARLY_ALL * ends.sum()).sum()) + 1
    if not ends.any() or count > _FEW * len(ends):
        return []
    values = {"learner": series.learner} | series.fixed
    values |= {name: chosen[-1] for name, chosen in curves.chosen().items()}
    words = ["fastlmdp", "explain", data.name, *data.spec_option]
    words += [word for name, one in values.items() for word in ("--only", f"{name}={one}")]
    return [
        f"{count} of {len(ends)} seeds {'carry' if count > 1 else 'carries'} over "
        f"{_NEARLY_ALL:.0%} of the curve's end. To see why: {shlex.join(words)}"
    ]


def outside_warning(fit: Mapping[str, Any], data: Data) -> list[str]:
    """A warning if regret ends linear, and the truth is outside the learner's list of models."""
    instance, slope = data.spec["instance"], (fit["local_slopes"] or [None])[-1]
    is_outside = any(
        values != instance.get(axis.removeprefix("true_"), values)
        for axis, values in instance.items()
        if axis.startswith("true_")
    )
    traits = data.traits.get(fit["learner"])
    # Only a learner with a list of models reports truth_in_set, and a plug-in may have one.
    has_list = is_plugin(fit["learner"]) or (traits and "truth_in_set" in traits.diagnostics)
    if not (is_outside and has_list and slope and slope > _LINEAR) or data.spec["unknown"]:
        return []
    return [
        "regret ends linear, and the truth is outside the learner's class. If a parameter is "
        "continuous, give its range under [unknown]: the list is then drawn from that box"
    ]


def settings_to_try(
    fit: Mapping[str, Any],
    remedies: set[Remedy],
    curves: Envelope,
    used: np.ndarray,
    asked: Question,
    data: Data,
    growth: LogGrowth | None,
) -> list[str]:
    """Settings for `--set` that would settle an inconclusive fit over the checkpoints `used`."""
    edges = [(name, value) for _, name, value in curves.on_edges(used)]
    # After `run --settle`, a folder has more tables than the user's spec, so only that widens it.
    is_settled = Path(data.name, SETTLED).exists()
    advice = [] if is_settled else list(_wider_grids(data.spec, fit["learner"], edges))
    if fit["exponent"] is None:
        return advice
    margin = math.nan if fit["low"] is None else fit["high"] - fit["exponent"]
    distances = [abs(fit["exponent"] - rate) for rate in powers_among(asked.rates).values()]
    if growth:  # the curve may grow like log K, so its power is compared with 0
        margin, distances = growth.power_margin, [abs(growth.power)]
    # With a margin below `room`, the interval is wholly in or out of each rate's tolerance.
    room = min((abs(one - TOLERANCE) for one in distances), default=math.inf)
    if not (margin <= room or data.is_computed):
        advice.append(_more_seeds(data, curves.seeds, margin, room))
    if Remedy.CLOSER_PLANS in remedies:
        advice.append(f"planning.tolerance={data.spec['planning']['tolerance'] / 10:g}")
    # A grid that is too narrow bends the curve too, so that is mended first.
    last = 100 * fit["episodes"][-1]
    if Remedy.LONGER_RUN not in remedies or edges or asked.against or last > 1e14:
        return advice
    if data.total:  # each K has its own runs, so the same folder can take more values of K
        totals = [*data.spec["episodes"], last // 10, last]
        return [*advice, f"episodes={totals}", f"fit.window=[{fit['window'][0]:g}, {last:g}]"]
    first = default_window(np.array([1, last]))[0]
    return [*advice, f"episodes={last:g}", f"fit.window=[{first:.3g}, {last:g}]"]


def _more_seeds(data: Data, seeds: int, margin: float, room: float) -> str:
    """About as many as shrink the `margin` of an interval to `room`, rounded up."""
    factor = 4.0 if math.isnan(margin) else _SAFETY * (margin / max(room, _LEAST_ROOM)) ** 2
    needed = data.spec["seeds"] + max(seeds * (factor - 1), seeds, 8 - seeds)
    unit = 10 ** max(int(math.log10(needed)) - 1, 0)
    return f"seeds={math.ceil(needed / unit) * unit}"


def _wider_grids(spec: Mapping[str, Any], learner: str, edges: Any) -> Iterator[str]:
    """For each (parameter, value) on an edge: all its values, and some more beyond that one."""
    tables = {"instance": spec["instance"]} | {
        f"learner.{place}": table
        for place, table in enumerate(spec["learner"])
        if table["name"] == learner
    }
    for section, table in tables.items():
        for name in dict.fromkeys(name for name, _ in edges if name in table):
            if not (values := [one for one in table[name] if one is not None]):
                continue
            more = [
                one for own, end in edges if own == name for one in _beyond(values, end, section)
            ]
            if section == "instance" and name in spec["unknown"]:  # a truth stays in its box
                low, high = spec["unknown"][name]
                more = [
                    one for one in {min(max(one, low), high) for one in more} if one not in values
                ]
            if more:
                listed = ", ".join([_listed(values), *map(repr, more)])
                yield f"{_key_for_set(spec, section, name)}=[{listed}]"


def _key_for_set(spec: Mapping[str, Any], section: str, axis: str) -> str:
    """An axis is true_x for x of [true_instance], and gains underscores if its name is taken."""
    taken = {name for table in [spec["instance"], *spec["learner"]] for name in table}
    name = axis.rstrip("_") if axis.rstrip("_") in {*taken, *spec["unknown"]} else axis
    if section == "instance" and (own := name.removeprefix("true_")) != name and own in taken:
        return f"true_instance.{own}"
    return f"{section}.{name}"


def _beyond(values: list[Any], end: float, section: str) -> list[Any]:
    more = steps_beyond(values, end)
    if section == "instance" and end == max(values):  # one step; a possible chance stops at 1
        more = [type(end)(min(one, 1)) if end <= 1 else one for one in more[:1]]
    return [one for one in more if one not in values]


def steps_beyond(values: list[Any], end: float, widest: float = math.inf) -> list[Any]:
    """New values past a grid's `end`, in steps like its last one, of a ratio up to `widest`."""
    if values and min(values) < end < max(values):  # an edge beside 0
        values = [one for one in values if one * end > 0]
    if len(values) < 2 or end not in (min(values), max(values)):
        return []
    inner = sorted(values, key=lambda one: abs(one - end))[1]
    steps = np.arange(1, _MORE_POINTS + 1)
    more = end + (end - inner) * steps
    if end * inner > 0:
        more = end * np.clip(end / inner, 1 / widest, widest) ** steps
    return [one for one in rounded_like(end, more) if one not in values]


def rounded_like(value: float, numbers: np.ndarray) -> list[Any]:
    """Round to nonzero ints of `value`'s sign if it is an int, else to 3 digits. Drop repeats."""
    is_whole = type(value) is int
    sign = -1 if value < 0 else 1
    found = (
        sign * max(round(sign * one), 1) if is_whole else float(f"{one:.3g}")
        for one in numbers.tolist()
    )
    return list(dict.fromkeys(found))


def _listed(values: list[Any]) -> str:
    """The values in TOML, as a geometric range if that gives exactly these."""
    if len(values) > 3 and min(values) > 0:
        points = np.geomspace(values[0], values[-1], len(values))
        if [float(f"{one:.12g}") for one in points] == values:
            return f"{{ from = {values[0]!r}, to = {values[-1]!r}, points = {len(values)} }}"
    return ", ".join(map(repr, values))
