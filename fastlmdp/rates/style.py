"""Figures for a paper: vector PDF with TrueType fonts, a PNG, and the plotted numbers as CSV."""

import csv
import itertools
import math
import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from ..errors import whole_number
from ..notes import note
from ..storage import replacing

_WIDTHS = {1: 3.25, 2: 6.75}  # inches
# Okabe and Ito's colours. Dashes and markers tell the lines apart in grey.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#777777"]
_DASHES = ["-", "--", "-.", (0, (1, 1))]
_MARKERS = "os^DvPX*"
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
STYLES = len(_COLOURS)
_SETTINGS: Any = {
    "font.size": 8, "axes.titlesize": 8, "legend.fontsize": 7, "xtick.labelsize": 8,
    "ytick.labelsize": 8, "pdf.fonttype": 42, "text.usetex": False, "lines.linewidth": 1.1,
    "lines.markersize": 3, "axes.spines.top": False, "axes.spines.right": False,
    "legend.frameon": False, "legend.handlelength": 2.8,
}  # fmt: skip


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def csv_text(value: Any) -> Any:
    """Text that a spreadsheet will not run as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def write_csv(path: Path, header: list[str], rows: list[list[Any]]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(map(csv_text, row)) for row in [header, *rows]])


class PaperFigure:
    """Log-log `axes`, one for each panel, with one legend beneath them all."""

    def __init__(self, columns: int, panels: int, height: float, stacked: bool) -> None:
        self.figure = Figure((_WIDTHS[columns], height), layout="constrained")
        grid: dict[str, Any] = {"ncols": panels}
        if stacked:
            grid = {"nrows": panels, "sharex": True, "height_ratios": [2, *[1] * (panels - 1)]}
        self.axes: list[Axes] = list(self.figure.subplots(squeeze=False, **grid).flat)
        self._styles: dict[str, dict[str, Any]] = {}
        self._handles: dict[str, Any] = {}
        self._rows: list[list[Any]] = []
        self._numbers = itertools.count()
        for axes in self.axes:
            axes.set(xscale="log", yscale="log")

    def curve(
        self, panel: int, label: str, x: ArrayLike, y: ArrayLike,
        low: ArrayLike | None = None, high: ArrayLike | None = None,
        *, legend: bool = True, **style: Any,
    ) -> None:  # fmt: skip
        """Draw a line, with a band if given. `label` is plain text; equal labels look alike."""
        axes, xs = self.axes[panel], np.asarray(x)
        missing = np.full(len(xs), np.nan)
        ys, lows, highs = (
            missing if part is None else np.array(part, float) for part in (y, low, high)
        )
        for row in zip(xs.tolist(), ys.tolist(), lows.tolist(), highs.tolist(), strict=True):
            self._rows.append(
                [panel + 1, label, *("" if value != value else value for value in row)]
            )
        if label not in self._styles:
            i = 0 if "color" in style else next(self._numbers)
            own = {
                "color": _COLOURS[i % STYLES],
                "linestyle": _DASHES[i % 4],
                "marker": _MARKERS[i % STYLES],
            }
            self._styles[label] = own | style
        every = max(len(xs) // 7, 1) if len(xs) > 12 else 1  # staggered, as lines may coincide
        style = {"markevery": (2 * len(axes.lines) % every, every)} | self._styles[label]
        if axes.get_yscale() == "log":
            ys, lows = (np.where(part > 0, part, np.nan) for part in (ys, lows))
        (line,) = axes.plot(xs, ys, **style)
        if np.isfinite(lows).any():
            axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.2, linewidth=0)
        if legend:
            self._handles.setdefault(label, line)

    def guide(self, panel: int, slope: float, text: str, x: tuple[float, float], y: float) -> None:
        """A power law over the range `x` that ends at height `y`, with `text` at that end."""
        ys = [y * (x[0] / x[1]) ** slope, y]
        self.axes[panel].plot(x, ys, color="0.45", linewidth=0.6, zorder=0)
        self.axes[panel].annotate(
            text, (x[1], y), (2, 0), textcoords="offset points", va="center", color="0.3", size=7,
            annotation_clip=False,
        )  # fmt: skip

    def _save(self, stem: Path) -> None:
        figure, labels = self.figure, list(map(_legible, self._handles))
        FigureCanvasAgg(figure)
        for axis in (axis for axes in self.axes for axis in (axes.xaxis, axes.yaxis)):
            _label_decades(axis)
        width, height = figure.get_size_inches()
        if labels:
            fitting = int(width * 17)  # characters on a line
            texts = ["\n".join(_wrapped(label, fitting - 6)) for label in labels]
            across = max(min(fitting // (max(map(len, labels)) + 7), len(labels)), 1)
            if sum(len(label) + 7 for label in labels) <= fitting:
                across = len(labels)
            lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / across)
            figure.set_size_inches(width, height + 0.15 * lines + 0.1)
            legend = figure.legend(
                self._handles.values(),
                ["-"] * len(labels),
                loc="outside lower center",
                ncols=across,
            )
            for entry, text in zip(legend.get_texts(), texts, strict=True):
                entry.set(text=text, parse_math=False)
        for drawn in figure.findobj(Text):
            drawn.set_text(_legible(drawn.get_text()))
        stem.parent.mkdir(parents=True, exist_ok=True)
        for suffix, options in [
            (".png", {"dpi": 200}),
            (".pdf", {"metadata": {"CreationDate": None}}),
        ]:
            with replacing(Path(f"{stem}{suffix}")) as temporary:
                figure.savefig(temporary, **options)  # type: ignore[arg-type]
            figure.set_layout_engine("none")  # laying out once is enough
        write_csv(Path(f"{stem}.csv"), ["panel", "series", "x", "y", "low", "high"], self._rows)


def _legible(text: str) -> str:
    """With code points in place of the characters that the font would draw as boxes."""
    if text.isascii():
        return text
    fonts = [get_font(findfont(FontProperties([family]))) for family in mpl.rcParams["font.family"]]
    lacking = {
        one
        for one in text
        if not (one.isspace() or any(font.get_char_index(ord(one)) for font in fonts))
    }
    if lacking:
        note(
            "the figure's font lacks some characters of its labels, so they are drawn as code "
            "points. Add a font that has them to font.family in your matplotlibrc."
        )
    return "".join(f"[U+{ord(one):04X}]" if one in lacking else one for one in text)


def _label_decades(axis: Axis) -> None:
    """Label a log axis in plain text: loading Matplotlib's mathematics takes a second."""
    if axis.get_scale() != "log" or not isinstance(axis.get_major_formatter(), LogFormatter):
        return
    low, high = sorted(axis.get_view_interval())
    axis.set_minor_locator(NullLocator())
    narrow = math.floor(math.log10(high)) <= math.ceil(math.log10(low))  # one power of ten at most
    if narrow:
        axis.set_major_locator(LogLocator(subs=(1, 3)) if high > 10 * low else MaxNLocator(3))
    axis.set_major_formatter(lambda value, _: power_of_ten(value, plain=narrow))


def power_of_ten(value: float, plain: bool = False) -> str:
    mantissa, power = f"{value:.2e}".split("e")
    if plain and -3 < int(power) < 4:
        return f"{value:g}"
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}×"
    return f"{factor}10{str(int(power)).translate(_RAISED)}"


def _wrapped(label: str, width: int) -> list[str]:
    return textwrap.wrap(label, width, max_lines=4, placeholder=" …") or [""]


@contextmanager
def paper_figure(
    stem: str | os.PathLike[str],
    *,
    columns: int = 1,
    panels: int = 1,
    height: float = 2.3,
    stacked: bool = False,
) -> Iterator[PaperFigure]:
    """Give a figure one or two text columns wide, then write STEM.pdf, STEM.png and STEM.csv.

    Panels stand side by side. If `stacked`, they share the x axis, the others beneath the first.
    """
    with mpl.rc_context(_SETTINGS):
        figure = PaperFigure(whole_number("columns", columns, 1, 2), panels, height, stacked)
        yield figure
        figure._save(Path(stem))
