"""Fitting an exponent, or saying why the data support none. docs/rates.md has the rules.

An `Envelope` is a curve with its bootstrap, and `used` indexes its positive points in the window.
`rates` are the exponents that a verdict may name. Any *doubt* makes the verdict inconclusive.
A `margin` is half an interval's width: 0 if computed, and NaN for one seed or a NaN resample.
`series.values` is (seeds, tunings, instances, checkpoints), with NaN for a missing run.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..support.choices import LOG
from .advice import Remedy, few_seeds_warning, outside_warning, settings_to_try
from .data import METRICS, Data
from .envelope import Envelope, envelope, level_from_log
from .laws import fit_laws
from .logarithmic import LogGrowth, halves, log_growth, slopes
from .question import (
    AMPLE_DECADES,
    SLACK,
    TOLERANCE,
    Question,
    default_window,
    powers_among,
    within,
)
from .series import split
from .suspicions import is_flat

_MOST_SHIFT = 0.01  # by which the uncertainty of the optimum may move an exponent
_LEAST_DECADES = 2
_NUMBERS = (
    "exponent",
    "low",
    "high",
    "verdict",
    "reason",
    "level",
    "log_corrected",
    "log_power",
    "drift",
    "log_constant",
)

Fit = dict[str, Any]  # a row of `fit_rates`; `_fit` here and in laws.py list its keys


def as_table(rows: Sequence[dict[str, Any]], dicts: Sequence[str]) -> pa.Table:
    """The rows as a table. The columns in `dicts` become JSON, since their keys vary by row."""
    return pa.Table.from_pylist(
        [
            row | {key: json.dumps(row[key], default=str) for key in dicts if key in row}
            for row in rows
        ]
    )


def fit_all(data: Data, question: Question) -> list[Fit]:
    if (asked := question.settled(data)).law:
        return fit_laws(data, asked)
    return [_fit(envelope(one, asked.tune_seeds or 0), asked, data) for one in split(data, asked)]


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def plain(values: np.ndarray) -> list[float | None]:
    """Floats as JSON has them: None for NaN."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _fit(curves: Envelope, asked: Question, data: Data) -> Fit:
    series, metric = curves.series, curves.series.metric.removeprefix("blind_")
    places, window = series.episodes, asked.window or default_window(series.episodes)
    if series.along is not None:  # the curve runs along a parameter, in place of K
        places = np.array([one if type(one) in (int, float) else np.nan for one in series.along])
        shown = places[places > 0] if (places > 0).any() else np.ones(1)
        window = asked.window or (shown.min(), shown.max())
    elif data.total:  # each K has its own runs. The user chose those few K, so all are fitted
        window = asked.window or (places[0], places[-1])
    (low, high), powers = np.log10(window), _logs(places) / math.log(10)
    inside = within(places, window)
    used = np.flatnonzero(inside & (curves.curve > 0))
    band, edges = curves.band(), curves.edges(used)
    fit: Fit = {
        "learner": series.learner,
        "metric": series.metric,
        "parameters": series.fixed,
        **dict.fromkeys(_NUMBERS),
        "window": plain(places[used[[0, -1]]] if len(used) else np.array([10**low, 10**high])),
        "seeds": 0 if series.is_computed else curves.seeds,
        "worst_over": list(series.worst.axes),
        "best_over": list(series.best.axes),
        "warnings": edges + series.notes,
        "episodes": series.episodes.tolist(),
        "curve": plain(curves.curve),
        "curve_low": plain(band[0]),
        "curve_high": plain(band[1]),
        "local_slopes": plain(np.diff(_logs(curves.curve)) / np.diff(_logs(places))),
        "chosen": curves.chosen(),
        "edges": [{"name": name, "value": float(end)} for _, name, end in curves.on_edges(used)],
        "against": asked.against,
        "against_values": series.along,
        "holds_tuning": series.holds_tuning,
        "tune_seeds": asked.tune_seeds,
        "rates": list(asked.rates),
        "advice": [],
    }
    if max(powers[0] - low, high - powers[-1]) > SLACK:
        fit["warnings"].append(
            f"the window is cut to the data: {asked.against or 'K'} from {places[0]:.3g} to "
            f"{places[-1]:.3g}"
        )
    if (places <= 0).any() and asked.against != "truth":
        fit["warnings"].append(f"the slope leaves out {asked.against} of 0 or less")
    growth = None  # it stays None unless the curve may grow like log K
    if LOG in asked.rates and len(used) > 3:
        growth = log_growth(curves, np.log(places[used]), used)
        growth = growth if abs(growth.power) <= TOLERANCE + growth.power_margin else None
    doubts, remedies, unit = [], set[Remedy](), "values" if asked.against else "checkpoints"
    if lost := int(inside.sum()) - len(used):
        doubts.append(
            f"{metric} is zero or negative at {lost} of {inside.sum()} {unit} in the window"
        )
    if len(used) < 3:
        doubts.append(f"a fit needs 3 {unit} in the window, and there are {len(used)}")
    else:
        found = _measure(curves, np.log(places[used]), used, asked.rates, fit, bool(growth))
        doubts, remedies = [*doubts, *found], {remedy for remedy in found.values() if remedy}
    doubts += [f"{name} suits only the last K" for name in series.set_for_last_k]
    if edges:
        doubts.append("a worst or best point lies on its grid's edge")
    if not data.is_sweep and series.metric in METRICS and not asked.against:
        doubts += _suspicions(curves, used, fit["warnings"], grows=bool(growth))
    if data.runs_lacking:
        doubts.append("the sweep is unfinished")
    elif series.metric not in METRICS and np.isnan(series.values[..., inside]).any():
        doubts.append(
            f"some runs have no {series.metric} in the window, so the means leave them out"
        )
    elif np.isnan(curves.means[..., used]).any():
        doubts.append("some grid points have no finished run")
    if doubts:
        fit["verdict"], fit["reason"] = "inconclusive", "; ".join(doubts)
    elif growth:
        fit["verdict"], fit["reason"] = _log_verdict(growth)
    else:
        fit["verdict"], fit["reason"] = _verdict(fit["low"], fit["high"], asked.rates)
    fit["log_constant"] = growth.constant if growth else None
    if data.spec and series.metric in METRICS and not asked.against:
        fit["warnings"] += few_seeds_warning(curves, data) + outside_warning(fit, data)
    needs_more = fit["verdict"] == "inconclusive" and not series.set_for_last_k
    if data.spec and needs_more and not data.runs_lacking:
        fit["advice"] = settings_to_try(fit, remedies, curves, used, asked, data, growth)
    return fit


def _log_verdict(growth: LogGrowth) -> tuple[str, str]:
    constant = f"{growth.constant:.3g} ± {growth.constant_margin:.2g}"
    if abs(growth.power) + growth.power_margin > TOLERANCE:
        return (
            "inconclusive",
            f"it may grow like {constant} times log K, or like a power: add seeds",
        )
    return LOG, f"it gains the same in each decade, and grows like {constant} times log K"


def _suspicions(curves: Envelope, used: np.ndarray, warnings: list[str], grows: bool) -> list[str]:
    """Reasons to doubt that a user's curves are cumulative regret from independent seeds."""
    series, doubts = curves.series, []
    if series.drop:
        warnings.append(str(series.drop))
        # A small drop long before the window leaves the fit as it is.
        if len(used) and (
            series.drop.episode > series.episodes[used[0]]
            or series.drop.before - series.drop.after > TOLERANCE * curves.curve[used[0]]
        ):
            doubts.append(f"a run drops at episode {series.drop.episode:,.0f}")
    if not grows and is_flat(series.episodes, curves.curve):  # `grows`: perhaps like log K
        doubts.append("regret does not grow from the start, so it does not look cumulative")
        warnings.append(
            f"regret does not grow from episode {series.episodes[0]:,.0f} on. If each row holds "
            "the regret of one episode, pass --per-episode, or name another column with --column"
        )
    # A whole grid of equal seeds is taken for computed curves, which have no noise.
    single = series.values[0, ..., 0].size == 1
    if single and len(series.values) > 1 and not np.ptp(series.values, axis=0).any():
        doubts.append("the seeds are all one curve, so they give no interval")
    return doubts


def _measure(
    curves: Envelope,
    x: np.ndarray,
    used: np.ndarray,
    rates: Mapping[str, float],
    fit: Fit,
    may_be_log: bool,
) -> dict[str, Remedy | None]:
    """Fill in the numbers of `fit`. Gives each doubt that they show one power law, and its remedy.

    `x` is log K, or log `against`, at `used`. `logs` has the curve in row 0, and then resamples.
    """
    series, doubts = curves.series, dict[str, Remedy | None]()
    logs = _logs(np.vstack([curves.curve[used], curves.resampled[:, used]]))
    front, back = halves(len(x))
    early, late = slopes(x[front], logs[:, front]), slopes(x[back], logs[:, back])
    exponents, drifts = slopes(x, logs), late - early
    exponent, margin = exponents[0], float(curves.margin(exponents[1:]))
    fit["exponent"], fit["low"], fit["high"] = plain(exponent + np.array([0, -margin, margin]))
    fit["level"] = level_from_log(logs[0].mean() - exponent * x.mean())
    fit["drift"] = float(drifts[0])
    if x[0] > 0 and len(x) > 3 and series.along is None:
        terms = np.column_stack([np.ones(len(x)), x, np.log(x)])
        _, fit["log_corrected"], fit["log_power"] = np.linalg.lstsq(terms, logs[0])[0].tolist()
    decades = (x[-1] - x[0]) / math.log(10) + SLACK
    drift, noise = abs(drifts[0]), np.nan_to_num(curves.margin(drifts[1:]))
    if decades < _LEAST_DECADES:
        doubt = f"the window is too short: {decades:.1f} decades, of {_LEAST_DECADES} needed"
        doubts[doubt] = Remedy.LONGER_RUN
    if may_be_log:  # the slope of a + c · log K must drift, so that is no doubt
        pass
    elif drift > max(TOLERANCE, noise):
        doubts[f"the slope drifts, from {early[0]:.2f} to {late[0]:.2f}"] = Remedy.LONGER_RUN
    elif _LEAST_DECADES <= decades < AMPLE_DECADES and drift + noise > TOLERANCE:
        doubts[f"{decades:.1f} decades are too few to rule out a drifting slope"] = (
            Remedy.LONGER_RUN
        )
    if exponent < -TOLERANCE and series.metric in METRICS and series.along is None:
        doubts["regret falls with K: it must be cumulative"] = None
    if (gap := series.optimum_gap) and series.metric in (*METRICS, "policy_gap"):
        unknown = gap * series.episodes[used] if series.metric in METRICS else gap
        shift = slopes(x, np.log(curves.curve[used] + unknown)) - exponent
        ends = exponent + np.array([-margin, margin])
        verdicts = {_verdict(low, high, rates)[0] for low, high in (ends, ends + shift)}
        if abs(shift) > _MOST_SHIFT or len(verdicts) > 1:
            doubt = (
                f"the optimum is known only to {gap:.2g} an episode, which could move the exponent "
                f"to {exponent + shift:.2f}: lower planning.tolerance"
            )
            doubts[doubt] = Remedy.CLOSER_PLANS
    if curves.seeds == 1 and not series.is_computed:
        doubts["one seed gives no interval"] = None
    elif math.isnan(margin):
        doubts["the curve is zero or negative for some resamples of the seeds"] = None
    return doubts


def _verdict(low: float, high: float, rates: Mapping[str, float]) -> tuple[str, str]:
    """The verdict on an exponent's interval, among the powers in `rates`, and its reason."""
    if not (powers := powers_among(rates)) and rates:
        return "other", "it is one power law, and does not grow like log K"
    rates = powers
    for name, rate in rates.items():
        if rate - TOLERANCE <= low and high <= rate + TOLERANCE:
            return name, f"the whole interval is within {TOLERANCE} of {name}"
    near = [
        name for name, rate in rates.items() if low <= rate + TOLERANCE and high >= rate - TOLERANCE
    ]
    if near:
        return (
            "inconclusive",
            f"the interval is partly within {TOLERANCE} of {' and of '.join(near)}: add seeds",
        )
    if not rates:
        return "other", "it is one power law, and no rates are given for a verdict to name"
    named = ("both " if len(rates) == 2 else "") + " and ".join(rates)
    return "other", f"the whole interval is more than {TOLERANCE} from {named}"
