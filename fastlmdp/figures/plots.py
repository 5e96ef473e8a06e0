"""The standard plots: a metric against K, or against any swept parameter.

A *fit* is a dict from rates/fit.py: one learner's mean curve, its band and its exponent. Its
"against" names the parameter on the x axis, and is None for K. "episodes" has K at each point, and
"curve" has None where there is no value. `data.metric` is None unless a metric was asked for.
`columns` is a figure's width in a paper's columns. A *guide* is a line with a rate as its slope.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..rates.data import METRICS, Data
from ..rates.fit import Fit
from ..rates.labels import Namer, literal
from ..result_folder.traits import LOWER_BOUND, traits_by_name
from ..support.choices import LOG, checked_rates
from .finish import power_of_ten
from .guides import Line, place_guide
from .looks import looks_for
from .panels import MOST_CURVES, Panel, panels_of
from .style import CURVE_COLUMNS, PaperFigure, figure_on_grid, holds_other_data

MOST_PAGES = 10
_ACROSS, _MOST_ROWS = {1: 2, 2: 4}, 3  # panels in a row, by `columns`; rows on a page
_BOUND_NOTE = (
    "The bound is on the worst truth, so a mean over drawn truths may lie below it. It does not "
    "bind learners with hindsight."
)
_CURVE_AND_BAND = ("curve", "curve_low", "curve_high")


def page_stem(stem: Path, page: int) -> Path:
    return Path(f"{stem}-{page + 1}") if page else stem


def plot_fits(
    fits: Sequence[Fit], data: Data, stem: Path | None, columns: int | None
) -> list[Figure]:
    """Draw the fits on as many figures as they need. With a `stem`, they are saved."""
    fits = _to_draw(fits, data)
    panels = panels_of(fits)
    is_wide = len(panels) > 2 or len(panels[0].fits) > MOST_CURVES
    columns = columns or data.plot.get("columns") or (2 if is_wide else 1)
    room, figures = _ACROSS[columns] * _MOST_ROWS, list[Figure]()
    if stem:
        _remove_later_pages(stem)
    drawing = _Drawing(fits, data)
    for low in range(0, min(len(panels), room * MOST_PAGES), room):
        own = panels[low : low + room]
        rows = -(-len(own) // _ACROSS[columns])
        grid = {"nrows": rows, "ncols": -(-len(own) // rows), "sharex": True, "sharey": True}
        height = 0.5 + 1.55 * rows if len(own) > 1 else 2.4 if columns == 1 else 3.2
        path = stem and page_stem(stem, len(figures))
        with figure_on_grid(path, columns, len(own), height, grid) as figure:
            drawing.draw(figure, own)
        figures.append(figure.figure)
    return figures


def _remove_later_pages(stem: Path) -> None:
    """An earlier plot may have left more pages than this one has."""
    for page in range(1, MOST_PAGES):
        table = Path(f"{page_stem(stem, page)}.csv")
        if table.is_file() and not holds_other_data(table, CURVE_COLUMNS):
            for suffix in (".pdf", ".png", ".csv"):
                table.with_suffix(suffix).unlink(missing_ok=True)


def _to_draw(fits: Sequence[Fit], data: Data) -> list[Fit]:
    """Unless it was asked for, blind regret is drawn only for learners that are declared blind."""
    learners = {fit["learner"] for fit in fits} - {LOWER_BOUND}
    blind = {name for name in learners if (data.traits.get(name) or traits_by_name(name)).blind}
    blind |= {LOWER_BOUND} if blind or not learners else set()
    return [
        fit for fit in fits if data.metric or fit["metric"] == "regret" or fit["learner"] in blind
    ]


def _key_columns(curves: int) -> int:
    return 1 if curves <= 4 else 2


def _make_room_for_keys(figure: PaperFigure, panels: Sequence[Panel]) -> None:
    """Raise the shared top until each panel's key (its legend of exponents) clears the curves."""
    axes, needed = figure.axes[0], 1.0
    if axes.get_legend() and axes.get_yscale() == "log":
        low, high = np.log(axes.get_ylim())
        for panel in panels:
            across = _key_columns(len(panel.fits))
            # A key covers the left half of a panel, or all its width if it has two columns.
            ends = [fit["curve"][: len(fit["curve"]) * across // 2] for fit in panel.fits]
            highest = max((one for own in ends for one in own if one and one > 0), default=1e-300)
            room = 1 - 0.1 * -(-len(panel.fits) // across)  # each row takes a tenth of the height
            needed = max(needed, (np.log(highest) - low) / (high - low) / room)
        axes.set_ylim(top=np.exp(low + needed * (high - low)))


class _Drawing:
    def __init__(self, fits: Sequence[Fit], data: Data) -> None:
        self._looks = looks_for(data)
        self._drawn, self._plain = Namer(data.labels, literal), Namer(data.labels)  # figure, CSV
        self._fits, self._against = fits, fits[0]["against"]
        self._notes = data.plot.get("notes", True)  # whether to show verdicts and fit windows
        self._metrics = list(dict.fromkeys(fit["metric"] for fit in fits))
        drawn = {value for fit in fits for value in fit["against_values"] or ()} - {None}
        values = data.parameters[self._against].values if self._against else []
        self._grid = [value for value in values if value in drawn]  # sorted x values, if not K
        self._numeric = self._against != "truth" and all(
            type(value) in (int, float) for value in self._grid
        )
        self._variants: dict[str, dict[str, int]] = {}  # numbers each learner's legend entries

    def draw(self, figure: PaperFigure, panels: Sequence[Panel]) -> None:
        windows = {tuple(fit["window"]) for fit in self._fits if fit["exponent"] is not None}
        shaded = self._notes and not self._against and len(windows) == 1
        for place, (axes, panel) in enumerate(zip(figure.axes, panels, strict=True)):
            axes.set(**self._scales(), title=self._drawn.values(panel.values).replace(", ", ",\n"))
            if shaded:
                axes.axvspan(*next(iter(windows)), color="0.94", linewidth=0, zorder=-1)
            self._draw_curves(figure, place, panel, alone=len(panels) == 1)
            if axes.get_xscale() == axes.get_yscale() == "log":
                self._draw_guides(figure, place, panel.fits)
        learners = {fit["learner"] for fit in self._fits}
        if self._notes and LOWER_BOUND in learners and len(learners) > 1:
            figure.footnote = _BOUND_NOTE
        x = self._drawn.name(self._against or "episode", self._against or "episodes K")
        if len(panels) == 1:
            figure.axes[0].set(
                xlabel=x + (" (shaded: fit window)" if shaded else ""), ylabel=self._y_label()
            )
            return
        _make_room_for_keys(figure, panels)
        figure.figure.supylabel(self._y_label(), size=8, multialignment="center")
        for axes in figure.axes:
            if axes.get_subplotspec().is_last_row():  # type: ignore[union-attr]
                axes.set_xlabel(x)
        if shaded:
            figure.handles["fit window"] = Line2D([], [], color="0.92", linewidth=7)
        if self._notes and not self._against:
            figure.handles["?: inconclusive"] = Line2D([], [], linestyle="")

    def _scales(self) -> dict[str, str]:
        values = [value for fit in self._fits for value in fit["curve"] if value is not None]
        if not self._against:
            return {"yscale": "log" if max(values, default=0) > 0 else "linear"}
        wide = self._numeric and self._grid and 0 < 10 * self._grid[0] <= self._grid[-1]
        return {
            "xscale": "log" if wide else "linear",
            "yscale": "log" if min(values, default=0) > 0 else "linear",
        }

    def _y_label(self) -> str:
        name, fits = self._drawn, self._fits
        metric = self._metrics[0] if len(self._metrics) == 1 else "regret"
        lines = [name.name(metric) if metric in name.labels else f"mean {name.metric(metric)}"]
        if self._against:
            ends = {end for fit in fits for end in fit["episodes"]}
            lines[0] += (
                f" at K = {power_of_ten(min(ends), True)}" if len(ends) == 1 else " at the end"
            )
        over = [
            f"{word} over {', '.join(map(name.name, names))}"
            for word in ("worst", "best")
            if (names := sorted({one for fit in fits for one in fit[f"{word}_over"]}))
        ]
        if self._against and fits[0]["holds_tuning"]:  # one tuning serves the whole curve
            over = [re.sub("^best over (.*)", r"\1 held", one) for one in over]
        return "\n".join(lines + ([", ".join(over)] if over else []))

    def _draw_curves(self, figure: PaperFigure, place: int, panel: Panel, alone: bool) -> None:
        """Draw panel number `place`. Exponents go in its key, or in the legend if it is `alone`."""
        slopes = []
        fits = sorted(panel.fits, key=lambda fit: (fit["learner"], fit["metric"] != "regret"))
        if len(fits) > MOST_CURVES:  # a long legend is easier to read in the order of the curves
            fits.sort(key=lambda fit: -(fit["curve"][-1] or 0))
        for fit in fits:
            own = {key: one for key, one in fit["parameters"].items() if key not in panel.values}
            metric = fit["metric"] if len(self._metrics) > 1 else None
            text, name = (
                one.curve(fit["learner"], own, metric) for one in (self._drawn, self._plain)
            )
            variants = self._variants.setdefault(fit["learner"], {})
            style = self._looks.of(fit["learner"], variants.setdefault(text, len(variants)))
            x = self._x_values(fit)
            parts: list[Any] = [x, *(np.array(fit[key], float) for key in _CURVE_AND_BAND)]
            if self._against:
                parts[0] = x if self._numeric else [literal(str(one)) for one in x]
                style |= {"marker": ""} if fit["against_values"] == [None] else {}
            # A fit's band is y · exp(±margin / |y|). A linear axis shows y ± margin.
            if figure.axes[place].get_yscale() == "linear":
                with np.errstate(invalid="ignore", divide="ignore"):
                    margin = np.abs(parts[1] * np.log(parts[3] / parts[1]))
                parts[2:] = parts[1] - margin, parts[1] + margin
            slope = "" if self._against else self._slope_text(fit, alone)
            suffix = f": {slope}" if slope and alone else ""
            whole = self._plain.curve(fit["learner"], fit["parameters"], metric)
            line = figure._draw(place, (name if alone else whole) + suffix, parts, style)
            figure.handles.setdefault(text + suffix, line)
            slopes += [(line, slope)] if slope and not alone else []
        if slopes:
            figure.axes[place].legend(
                *zip(*slopes, strict=True),
                fontsize=6,
                handletextpad=0.3,
                columnspacing=0.6,
                loc="upper left",
                ncols=_key_columns(len(panel.fits)),
                handlelength=1.8,
                labelspacing=0.15,
                borderaxespad=0.1,
            )

    def _slope_text(self, fit: Fit, alone: bool) -> str:
        if fit["exponent"] is None:
            return ""
        doubted = self._notes and fit["verdict"] == "inconclusive"
        doubt = " (inconclusive)" if alone else " ?"
        return f"{fit['exponent']:.3f}".replace("-", "−") + (doubt if doubted else "")

    def _draw_guides(self, figure: PaperFigure, place: int, fits: Sequence[Fit]) -> None:
        """Draw a guide for each rate, beside the curve whose exponent is nearest to it."""
        fitted = [fit for fit in fits if fit["exponent"] is not None]
        lines = [line for line in map(self._log_line, fits) if len(line[0])]
        text = 0.06 if len(figure.axes) == 1 else 0.16  # a name's share of the panel's height
        for name, rate in checked_rates("rates", fits[0]["rates"]).items():
            # METRICS are the two regrets. Another metric gets only the rates of its own sign.
            alike = [
                one for one in fitted if one["metric"] in METRICS or one["exponent"] * rate >= 0
            ]
            if alike and name != LOG:
                near = min(alike, key=lambda fit: abs(fit["exponent"] - rate))
                lines.append(
                    place_guide(rate, np.log(near["window"]), self._log_line(near), lines, text)
                )
                x, y = np.exp(lines[-1][0]), np.exp(np.mean(lines[-1][1:], axis=0))
                figure.guide(place, rate, literal(name.replace("-", "−")), (x[0], x[1]), y[1])

    def _x_values(self, fit: Fit) -> list[Any]:
        """A learner that lacks the parameter on the x axis is a level line across all values."""
        own = fit["against_values"] or fit["episodes"]
        return self._grid if own == [None] else own

    def _log_line(self, fit: Fit) -> Line:
        """A fit's log x, and the logs of its band's edges, where its curve is positive."""
        x = self._x_values(fit)
        y, low, high = (np.full(len(x), np.array(fit[key], float)) for key in _CURVE_AND_BAND)
        shown = y > 0
        # A very wide band would push the guide off the panel.
        low, high = np.fmax(np.fmin(low, y), y / 3), np.fmin(np.fmax(high, y), y * 3)
        return np.log(np.array(x, float)[shown]), np.log(low[shown]), np.log(high[shown])
