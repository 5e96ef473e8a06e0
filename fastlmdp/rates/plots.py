"""The standard plots: regret against K, and against any swept parameter."""

import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import unknown
from .data import Data
from .envelope import envelope
from .fit import RATES, Fit, Names
from .report import series_name
from .series import resolve_axes, split
from .style import STYLES, PaperFigure, literal, paper_figure, power_of_ten

MOST_PAGES = 10
Line = TypeVar("Line")


def _pages(lines: Sequence[Line], stem: Path) -> Iterator[tuple[Path, Sequence[Line]]]:
    """More lines than there are styles go on to further figures."""
    for page, suffix in itertools.product(range(2, MOST_PAGES + 1), ("pdf", "png", "csv")):
        Path(f"{stem}-{page}.{suffix}").unlink(missing_ok=True)  # of an earlier, longer plot
    for page in range(min(-(-len(lines) // STYLES), MOST_PAGES)):
        yield (
            Path(f"{stem}-{page + 1}") if page else stem,
            lines[page * STYLES : (page + 1) * STYLES],
        )


def plot_rates(fits: Sequence[Fit], folder: Path, columns: int) -> list[Path]:
    stems = []
    for stem, page in _pages(fits, folder / "rates"):
        with paper_figure(stem, columns=columns, height=2.4 if columns == 1 else 3.2) as figure:
            _draw_rates(figure, page)
        stems.append(stem)
    return stems


def _draw_rates(figure: PaperFigure, fits: Sequence[Fit]) -> None:
    axes, fitted = figure.axes[0], [fit for fit in fits if fit["exponent"] is not None]
    if not any(value and value > 0 for fit in fits for value in fit["curve"]):
        axes.set_yscale("linear")
    for fit in fits:
        label = series_name(fit["learner"], fit["metric"], fit["parameters"])
        if fit["exponent"] is not None:
            label += f": {fit['exponent']:.3f}" + " (inconclusive)" * (
                fit["verdict"] == "inconclusive"
            )
        figure.curve(0, label, fit["episodes"], fit["curve"], fit["curve_low"], fit["curve_high"])
    one_window = len({tuple(fit["window"]) for fit in fitted}) == 1
    if one_window:
        axes.axvspan(*fitted[0]["window"], color="0.94", linewidth=0, zorder=-1)
    if fitted:
        for name, rate in RATES.items():
            # Each guide runs beside the curve nearest to it in slope: 1/2 below, 2/3 above.
            near = min(fitted, key=lambda fit: abs(fit["exponent"] - rate))
            start, end = near["window"]
            height = (
                near["level"]
                * end ** near["exponent"]
                * (end / start) ** (0.14 if rate > 0.6 else -0.14)
            )
            figure.guide(0, rate, name, (start, end), height)
    worst = sorted({name for fit in fits for name in fit["worst_over"]})
    axes.set_xlabel("episodes K" + " (shaded: fit window)" * one_window)
    axes.set_ylabel(
        literal(f"mean regret, worst over {', '.join(worst)}") if worst else "mean regret"
    )


def plot_against(
    data: Data, parameter: str, worst_over: Names, best_over: Names, folder: Path, columns: int
) -> list[Path]:
    """Regret at the last checkpoint, with the envelope taken over the remaining axes."""
    if parameter not in data.parameters:
        raise unknown("swept parameter", parameter, data.parameters)
    worst, best = (
        [name for name in resolve_axes(data, key, given) if name != parameter]
        for key, given in [("worst_over", worst_over), ("best_over", best_over)]
    )
    grid = [value for value in data.parameters[parameter].values if value is not None]
    lines, ends = _final_points(data, parameter, worst, best)
    numeric = all(type(value) in (int, float) for value in grid)
    when = (
        f"at K = {power_of_ten(min(ends), plain=True)}" if len(ends) == 1 else "at the last episode"
    )
    over = [
        f"{word} over {', '.join(swept)}"
        for word, names in [("worst", worst), ("best", best)]
        if (swept := [name for name in names if name in data.parameters])
    ]
    stems, name = [], re.sub(r"\W", "-", parameter)
    for stem, page in _pages(list(lines.items()), folder / f"regret-by-{name}"):
        with paper_figure(stem, columns=columns) as figure:
            axes, positive = figure.axes[0], all(point[1] > 0 for _, line in page for point in line)
            axes.set_xscale("log" if numeric and 0 < 10 * grid[0] <= grid[-1] else "linear")
            axes.set_yscale("log" if positive else "linear")
            for label, points in page:
                level = points[0][0] is None  # a learner without the parameter
                x, *rest = zip(
                    *([(one, *points[0][1:]) for one in grid] if level else points), strict=True
                )
                places = x if numeric else [literal(str(one)) for one in x]
                style: dict[str, Any] = {"marker": ""} if level else {}
                figure.curve(0, label, places, *map(np.array, rest), **style)
            axes.set(
                xlabel=literal(parameter), ylabel=literal("\n".join([f"mean regret {when}", *over]))
            )
        stems.append(stem)
    return stems


def _final_points(
    data: Data, parameter: str, worst: list[str], best: list[str]
) -> tuple[dict[str, list[tuple[Any, float, float, float]]], set[float]]:
    """Each line's (value of the parameter, regret, low, high), and the episodes they are at."""
    lines: dict[str, list[tuple[Any, float, float, float]]] = {}
    ends, (codes, values) = set(), data.parameters[parameter]
    first_rows = np.unique(data.learner.codes, return_index=True)[1]
    own = {
        str(name): values[codes[row]]
        for name, row in zip(data.learner.values, first_rows, strict=True)
    }
    for series in split(data, worst, best):
        series.values, series.episodes = series.values[..., -1:], series.episodes[-1:]
        curves, fixed = envelope(series), dict(series.fixed)
        place, (low, high) = fixed.pop(parameter, own[series.learner]), curves.band()
        if place is not None or parameter not in series.fixed:
            name = series_name(series.learner, series.metric, fixed)
            lines.setdefault(name, []).append((place, curves.curve[0], low[0], high[0]))
        ends.add(series.episodes[0])
    return lines, ends
