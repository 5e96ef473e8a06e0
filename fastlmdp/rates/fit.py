"""Fitting an exponent, or saying why the data support none. docs/method.md has the rules."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..parameters import checked_window
from .data import Data
from .envelope import Envelope, envelope
from .foreign.names import Options
from .series import resolve_axes, split
from .sources import Source, load
from .suspicions import is_flat

RATES = {"1/2": 1 / 2, "2/3": 2 / 3}
TOLERANCE = 0.03
_MOST_SHIFT = 0.01  # of an exponent, by what is unknown of the optimum
_LEAST_DECADES, _AMPLE_DECADES = 2, 3
_SLACK = 1e-3  # decades, for checkpoints that were rounded

Fit = dict[str, Any]
Names = str | Sequence[str] | None


def fit_rates(
    source: Source,
    *,
    worst_over: Names = None,
    best_over: Names = None,
    window: tuple[float, float] | None = None,
) -> pa.Table:
    """A row for each learner, metric and value of the other swept parameters.

    `source` is a results folder, a file of curves, a list of such files, or a table. Keywords
    override [fit].
    """
    fits = fit_all(
        load(source, Options(axes=named_axes(worst_over, best_over))), worst_over, best_over, window
    )
    # Arrow has no room for a dict with other keys in each row, so these two go through JSON.
    return pa.Table.from_pylist(
        [
            fit | {key: json.dumps(fit[key], default=str) for key in ("parameters", "chosen")}
            for fit in fits
        ]
    )


def named_axes(*given: Names) -> list[str]:
    return [
        name for names in given for name in ([names] if isinstance(names, str) else names or [])
    ]


def fit_all(data: Data, worst_over: Names, best_over: Names, window: Any) -> list[Fit]:
    window = data.fit.get("window") if window is None else checked_window("window", window)
    worst, best = (
        resolve_axes(data, "worst_over", worst_over),
        resolve_axes(data, "best_over", best_over),
    )
    if worst_over is None:
        worst = [name for name in worst if name not in best]
    return [_fit(envelope(series), window, data) for series in split(data, worst, best)]


def default_window(episodes: np.ndarray) -> tuple[float, float]:
    """The upper half of the range of log K, and at least three decades where there are as many."""
    first, last = float(episodes[0]), float(episodes[-1])
    return max(first, min(math.sqrt(first * last), last / 10**_AMPLE_DECADES)), last


def _slopes(x: np.ndarray, logs: np.ndarray) -> np.ndarray:
    centred = x - x.mean()
    return logs @ centred / (centred @ centred)


def _logs(values: np.ndarray) -> np.ndarray:
    return np.log(np.where(values > 0, values, np.nan))


def _plain(values: np.ndarray) -> list[float | None]:
    """Floats as JSON has them: None for NaN."""
    return [value if math.isfinite(value) else None for value in values.tolist()]


def _fit(curves: Envelope, window: Sequence[float] | None, data: Data) -> Fit:
    series, episodes = curves.series, curves.series.episodes
    low, high = np.log10(window or default_window(episodes))
    inside = (np.log10(episodes) >= low - _SLACK) & (np.log10(episodes) <= high + _SLACK)
    used = np.flatnonzero(inside & (curves.curve > 0))
    band, edges = curves.band(), curves.edges(used)
    fit: Fit = {
        "learner": series.learner,
        "metric": series.metric,
        "parameters": series.fixed,
        **dict.fromkeys(
            (
                "exponent",
                "low",
                "high",
                "verdict",
                "reason",
                "level",
                "log_corrected",
                "log_power",
                "drift",
            )
        ),
        "window": _plain(episodes[used[[0, -1]]] if len(used) else np.array([10**low, 10**high])),
        "seeds": curves.seeds,
        "worst_over": list(series.worst.axes),
        "best_over": list(series.best.axes),
        "warnings": edges + series.notes,
        "episodes": episodes.tolist(),
        "curve": _plain(curves.curve),
        "curve_low": _plain(band[0]),
        "curve_high": _plain(band[1]),
        "local_slopes": _plain(np.diff(_logs(curves.curve)) / np.diff(np.log(episodes))),
        "chosen": curves.chosen(),
    }
    if max(np.log10(episodes[0]) - low, high - np.log10(episodes[-1])) > _SLACK:
        fit["warnings"].append(
            f"the window is cut to the data: K from {episodes[0]:.3g} to {episodes[-1]:.3g}"
        )
    doubts = []
    if lost := int(inside.sum()) - len(used):
        doubts.append(
            f"regret is zero or negative at {lost} of {inside.sum()} checkpoints in the window"
        )
    if len(used) < 3:
        doubts.append(f"a fit needs 3 checkpoints in the window, and there are {len(used)}")
    else:
        doubts += _measure(curves, used, fit)
    if edges:
        doubts.append("a worst or best point lies on its grid's edge")
    if not data.is_sweep:
        doubts += _suspicions(curves, used, fit["warnings"])
    if data.runs_lacking or np.isnan(curves.means).any():
        doubts.append(
            "the sweep is unfinished"
            if data.runs_lacking
            else "some grid points have no finished run"
        )
    verdict, reason = (
        ("inconclusive", "; ".join(doubts)) if doubts else _verdict(fit["low"], fit["high"])
    )
    return fit | {"verdict": verdict, "reason": reason}


def _suspicions(curves: Envelope, used: np.ndarray, warnings: list[str]) -> list[str]:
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
    if is_flat(series.episodes, curves.curve):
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


def _measure(curves: Envelope, used: np.ndarray, fit: Fit) -> list[str]:
    """Fill in the numbers of `fit`. Gives the reasons to doubt that they describe one power law."""
    x, doubts = np.log(curves.series.episodes[used]), []
    logs = _logs(np.vstack([curves.curve[used], curves.resampled[:, used]]))
    front, back = slice((len(x) + 1) // 2), slice(len(x) // 2, None)
    early, late = _slopes(x[front], logs[:, front]), _slopes(x[back], logs[:, back])
    slopes, drifts = _slopes(x, logs), late - early
    exponent, margin = slopes[0], float(curves.margin(slopes[1:]))
    fit["exponent"], fit["low"], fit["high"] = _plain(exponent + np.array([0, -margin, margin]))
    fit["level"], fit["drift"] = math.exp(logs[0].mean() - exponent * x.mean()), float(drifts[0])
    if x[0] > 0 and len(x) > 3:
        terms = np.column_stack([np.ones(len(x)), x, np.log(x)])
        _, fit["log_corrected"], fit["log_power"] = np.linalg.lstsq(terms, logs[0])[0].tolist()
    decades = (x[-1] - x[0]) / math.log(10) + _SLACK
    drift, noise = abs(drifts[0]), np.nan_to_num(curves.margin(drifts[1:]))
    if decades < _LEAST_DECADES:
        doubts.append(f"the window is too short: {decades:.1f} decades, of {_LEAST_DECADES} needed")
    if drift > max(TOLERANCE, noise):
        doubts.append(f"the slope drifts, from {early[0]:.2f} to {late[0]:.2f}")
    elif _LEAST_DECADES <= decades < _AMPLE_DECADES and drift + noise > TOLERANCE:
        doubts.append(f"{decades:.1f} decades are too few to rule out a drifting slope")
    if exponent < -TOLERANCE:
        doubts.append("regret falls with K: it must be cumulative")
    if gap := curves.series.optimum_gap:
        shift = (
            _slopes(x, np.log(curves.curve[used] + gap * curves.series.episodes[used])) - exponent
        )
        ends = exponent + np.array([-margin, margin])
        if abs(shift) > _MOST_SHIFT or _verdict(*ends)[0] != _verdict(*ends + shift)[0]:
            doubts.append(
                f"the optimum is known only to {gap:.2g} an episode, which could move the exponent "
                f"to {exponent + shift:.2f}: lower planning.tolerance"
            )
    if curves.seeds == 1:
        doubts.append("one seed gives no interval")
    elif math.isnan(margin):
        doubts.append("regret is zero or negative for some resamples of the seeds")
    return doubts


def _verdict(low: float, high: float) -> tuple[str, str]:
    for name, rate in RATES.items():
        if rate - TOLERANCE <= low and high <= rate + TOLERANCE:
            return name, f"the whole interval is within {TOLERANCE} of {name}"
    near = [
        name for name, rate in RATES.items() if low <= rate + TOLERANCE and high >= rate - TOLERANCE
    ]
    if near:
        return (
            "inconclusive",
            f"the interval is partly within {TOLERANCE} of {' and of '.join(near)}: add seeds",
        )
    return "other", f"the whole interval is more than {TOLERANCE} from both 1/2 and 2/3"
