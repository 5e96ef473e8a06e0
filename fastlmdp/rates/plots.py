"""The standard plots: regret against K, and against any swept parameter."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import unknown
from .envelope import envelope
from .fit import RATES, Fit, Names
from .report import series_name
from .series import resolve_axes, split
from .sources import Data
from .style import STYLES, PaperFigure, literal, paper_figure, power_of_ten

MOST_PAGES = 10
Line = TypeVar("Line")


def _pages(lines: Sequence[Line], stem: Path) -> Iterator[tuple[Path, Sequence[Line]]]:
    """More lines than there are styles go on to further figures."""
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
    if fitted:
        start, end = fitted[0]["window"]
        axes.axvspan(start, end, color="0.94", linewidth=0, zorder=-1)
        for name, rate in RATES.items():
            # Each guide runs beside the curve nearest to it in slope: 1/2 below, 2/3 above.
            near = min(fitted, key=lambda fit: abs(fit["exponent"] - rate))
            height = (
                near["level"]
                * end ** near["exponent"]
                * (end / start) ** (0.14 if rate > 0.6 else -0.14)
            )
            figure.guide(0, rate, name, (start, end), height)
    worst = sorted({name for fit in fits for name in fit["worst_over"]})
    axes.set_xlabel("episodes K" + " (shaded: fit window)" * bool(fitted))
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
    lines: dict[str, list[tuple[Any, float, float, float]]] = {}
    ends = set()
    for series in split(data, worst, best):
        series.values, series.episodes = series.values[..., -1:], series.episodes[-1:]
        curves, fixed = envelope(series), dict(series.fixed)
        # A learner without the parameter is a level line.
        places = (
            [fixed.pop(parameter)]
            if parameter in fixed
            else _own_values(data, parameter, series.learner) or grid
        )
        point = (curves.curve[0], *(end[0] for end in curves.band()))
        name = series_name(series.learner, series.metric, fixed)
        lines.setdefault(name, []).extend((place, *point) for place in places if place is not None)
        ends.add(series.episodes[0])
    numeric = all(type(value) in (int, float) for value in grid)
    stems = []
    for stem, page in _pages(
        list(lines.items()), folder / f"regret-by-{re.sub(r'[^A-Za-z0-9_]', '-', parameter)}"
    ):
        with paper_figure(stem, columns=columns) as figure:
            axes = figure.axes[0]
            axes.set_xscale("log" if numeric and 0 < 10 * grid[0] <= grid[-1] else "linear")
            axes.set_yscale(
                "log" if all(point[1] > 0 for _, points in page for point in points) else "linear"
            )
            for name, points in page:
                x, *rest = zip(*points, strict=True)
                figure.curve(
                    0,
                    name,
                    x if numeric else [literal(str(one)) for one in x],
                    *map(np.array, rest),
                )
            when = (
                f"at K = {power_of_ten(min(ends), plain=True)}"
                if len(ends) == 1
                else "at the last episode"
            )
            axes.set(xlabel=literal(parameter), ylabel=f"mean regret {when}")
        stems.append(stem)
    return stems


def _own_values(data: Data, parameter: str, learner: str) -> list[Any]:
    (codes, values), own = (
        data.parameters[parameter],
        list(map(str, data.learner.values)).index(learner),
    )
    return [
        values[code]
        for code in np.unique(codes[data.learner.codes == own])
        if values[code] is not None
    ]
