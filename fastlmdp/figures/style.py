"""Figures for a paper: vector PDF with TrueType fonts, a PNG, and the plotted numbers as CSV."""

import csv
import io
import math
import os
import re
import string
import textwrap
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cbook import normalize_kwargs
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import ArrayLike

from ..rates.labels import literal
from ..support.choices import MATHEMATICS
from ..support.errors import InputError
from ..support.notes import note
from ..support.parameters import whole_number
from ..support.storage import replacing
from .finish import label_decades, legible, mark_off_scale, uncover
from .looks import Looks, learner_in

CURVE_COLUMNS = ["panel", "series", "x", "y", "low", "high"]  # of a figure's CSV file
_WIDTHS = {1: 3.25, 2: 6.75}  # inches
_TICK_WIDTH, _TICK_HEIGHT = 0.36, 0.25  # the least room for a tick's label, in inches
_WIDEST_BAND = 100  # high / low; a wider band does not stretch the axis
_SETTINGS: Any = {
    "font.size": 8, "axes.titlesize": 8, "axes.labelsize": 8, "legend.fontsize": 7,
    "xtick.labelsize": 8, "ytick.labelsize": 8, "pdf.fonttype": 42, "text.usetex": False,
    "text.parse_math": True, "lines.linewidth": 1.1, "lines.markersize": 3.6,
    "lines.markeredgewidth": 0.7, "axes.spines.top": False, "axes.spines.right": False,
    "legend.frameon": False, "legend.handlelength": 2.8,
    "savefig.bbox": "standard",  # "tight" would change the width
}  # fmt: skip


def _csv_text(value: Any) -> Any:
    """Text that a spreadsheet will not run as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows Matplotlib's own figures only once pyplot is in use."""
        self.savefig(picture := io.BytesIO(), format="png", dpi=150)
        return picture.getvalue()


class PaperFigure:
    """Log-log `axes`, one for each panel, with one legend beneath them all."""

    def __init__(self, columns: int, panels: int, height: float, grid: dict[str, Any]) -> None:
        self.figure = _ShownFigure((_WIDTHS[columns], height), layout="constrained")
        self.axes: list[Axes] = list(self.figure.subplots(squeeze=False, **grid).flat)
        for spare in self.axes[panels:]:
            above = self.axes[self.axes.index(spare) - grid["ncols"]]
            above.xaxis.set_tick_params(labelbottom=True)
            spare.remove()
        del self.axes[panels:]
        self._looks, self._variants, self.footnote = Looks(), Counter[str](), ""
        self._styles: dict[str, dict[str, Any]] = {}
        self.handles: dict[str, Any] = {}  # the legend's lines, by their text for Matplotlib
        self._lines: list[list[Line2D]] = [[] for _ in self.axes]
        self.rows: list[list[Any]] = [CURVE_COLUMNS]  # of the CSV
        for axes in self.axes:
            axes.set(xscale="log", yscale="log")

    def curve(
        self, panel: int, label: str, x: ArrayLike, y: ArrayLike,
        low: ArrayLike | None = None, high: ArrayLike | None = None,
        *, legend: bool = True, **style: Any,
    ) -> None:  # fmt: skip
        """Draw a line in a panel, counted from 0, with a band from `low` to `high` if given.

        `label` is plain text, and equal labels look alike. `style` has Matplotlib's line options.
        """
        style = normalize_kwargs(style, Line2D)  # so that `ls` replaces our `linestyle`
        if label not in self._styles:
            owner = learner_in(label)
            own = (
                Looks().of("") if "color" in style else self._looks.of(owner, self._variants[owner])
            )
            self._styles[label] = own | style
            self._variants[owner] += 1
        line = self._draw(panel, label, [x, y, low, high], self._styles[label])
        if legend:
            self.handles.setdefault(literal(label), line)

    def _draw(self, panel: int, name: str, parts: list[Any], style: dict[str, Any]) -> Line2D:
        """`parts` is x, y, low and high; the last two may be None. `name` is for the CSV."""
        axes, xs = self.axes[panel], np.asarray(parts[0])
        ys, lows, highs = (
            np.full(len(xs), np.nan if one is None else one, float) for one in parts[1:]
        )
        for row in zip(xs.tolist(), ys.tolist(), lows.tolist(), highs.tolist(), strict=True):
            self.rows.append([panel + 1, name, *("" if one != one else one for one in row)])
        every = max(len(xs) // 7, 2) if len(xs) > 12 else 1  # staggered, as lines may coincide
        style = {"markevery": (len(self._lines[panel]) * (every // 3 or 1) % every, every)} | style
        (line,) = axes.plot(xs, ys, **style)
        if axes.get_yscale() == "log":
            lows = np.where(lows > 0, lows, np.nan)
        if np.isfinite(lows).any():
            limits = axes.dataLim.frozen()
            axes.fill_between(xs, lows, highs, color=style["color"], alpha=0.2, linewidth=0)
            if axes.get_yscale() == "log" and np.nanmax(highs / lows) > _WIDEST_BAND:
                axes.dataLim.set_points(limits.get_points())  # it would squash the curves
        self._lines[panel].append(line)
        return line

    def guide(self, panel: int, slope: float, text: str, x: tuple[float, float], y: float) -> None:
        """A power law over the range `x` that ends at height `y`, with `text` at that end."""
        ys = [y * (x[0] / x[1]) ** slope, y]
        self.axes[panel].plot(x, ys, color="0.45", linewidth=0.6, zorder=0)
        self.axes[panel].annotate(
            text, (x[1], y), (2, 0), textcoords="offset points", va="center", color="0.3", size=7,
            annotation_clip=False,
        )  # fmt: skip

    def _finish_panels(self, name: str) -> None:
        (width, height), lost = self.figure.get_size_inches(), 0
        for axes, lines in zip(self.axes, self._lines, strict=True):
            lost += mark_off_scale(axes, lines)
        for axes, lines, letter in zip(self.axes, self._lines, cycle(string.ascii_lowercase)):
            uncover(axes, lines)
            box = axes.get_position()
            label_decades(axes.xaxis, int(box.width * width / _TICK_WIDTH))
            label_decades(axes.yaxis, int(box.height * height / _TICK_HEIGHT))
            title = axes.get_title()
            has_letter = axes.get_title("left") or re.match(r"\(?[a-z]\)", title)
            if len(self.axes) > 1 and not has_letter:
                axes.set_title("")
                axes.set_title(f"({letter}) {title}", loc="left")
        if lost:
            edge = Line2D([], [], color="0.3", marker="v", fillstyle="none", linestyle="")
            self.handles["0 or less, drawn at the edge"] = edge
            note(f"{name} has {lost} points of 0 or less. They are drawn at the panel's edge.")

    def _add_legend(self) -> None:
        (width, height), labels = self.figure.get_size_inches(), list(map(legible, self.handles))
        fitting, lengths = int(width * 17), list(map(_drawn_length, labels))  # characters on a line
        # An entry's sample line and gaps are as wide as 6 or 7 characters.
        texts = [_wrapped(label, fitting - 6) for label in labels]
        across = max(min(fitting // (max(lengths) + 7), len(labels)), 1)
        if sum(length + 7 for length in lengths) <= fitting:
            across = len(labels)
        lines = math.ceil(sum(text.count("\n") + 1 for text in texts) / across)
        footnote = textwrap.wrap(self.footnote, int(1.2 * fitting))
        self.figure.set_size_inches(width, height + 0.15 * lines + 0.11 * len(footnote) + 0.1)
        handles, blanks = self.handles.values(), ["-"] * len(labels)  # Matplotlib skips "_name"
        legend = self.figure.legend(handles, blanks, loc="outside lower center", ncols=across)
        if footnote:
            legend.set_title("\n".join(footnote))
            legend.get_title().set(size=6, style="italic")
        for entry, text in zip(legend.get_texts(), texts, strict=True):
            entry.set_text(text)

    def _save(self, stem: Path | None) -> None:
        FigureCanvasAgg(figure := self.figure)
        self._finish_panels(stem.name if stem else "the figure")
        if self.handles:
            self._add_legend()
        for drawn in figure.findobj(Text):
            drawn.set_text(legible(drawn.get_text()))
        if stem is None:
            figure.draw_without_rendering()  # while our settings hold
            return
        if holds_other_data(table := Path(f"{stem}.csv"), self.rows[0]):
            raise InputError(f"the figure's numbers would overwrite {table}. Save it elsewhere")
        stem.parent.mkdir(parents=True, exist_ok=True)
        for suffix, options in [
            (".png", {"dpi": 200}),
            (".pdf", {"metadata": {"CreationDate": None}}),
        ]:
            with replacing(Path(f"{stem}{suffix}")) as temporary:
                figure.savefig(temporary, **options)  # type: ignore[arg-type]
            figure.set_layout_engine("none")  # laying out once is enough
        with (
            replacing(table) as temporary,
            temporary.open("w", newline="", encoding="utf-8") as file,
        ):
            csv.writer(file).writerows(map(_csv_text, row) for row in self.rows)


def holds_other_data(path: Path, columns: list[str]) -> bool:
    """Whether a file is there that no earlier figure wrote, such as the user's own curves."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return not file.readline().startswith(columns[0].encode() + b",")


def _drawn_length(label: str) -> int:
    """About how many characters wide a label is, once its mathematics is drawn."""
    return len(MATHEMATICS.sub(lambda found: re.sub(r"\\[a-z]+|(\W|_)", _width, found[0]), label))


def _width(found: re.Match[str]) -> str:
    """In mathematics, a backslash command counts as one character, and a sign as none."""
    return "" if found[1] else "x"


def _wrapped(label: str, width: int) -> str:
    """The label on up to four lines of `width` characters. Mathematics is never broken."""
    whole = MATHEMATICS.sub(lambda found: found[0].replace(" ", "\0"), label)
    plain = not MATHEMATICS.search(label)
    lines = textwrap.wrap(
        whole, width + len(label) - _drawn_length(label), max_lines=4, placeholder=" …",
        break_long_words=plain, break_on_hyphens=plain,
    )  # fmt: skip
    return "\n".join(lines).replace("\0", " ")


@contextmanager
def paper_figure(
    stem: str | os.PathLike[str],
    *,
    columns: int = 1,
    panels: int = 1,
    height: float = 2.3,
    stacked: bool = False,
) -> Iterator[PaperFigure]:
    """Draw log-log panels in a paper's style, and save them when the `with` statement ends.

    Parameters
    ----------
    stem : str or path
        The figure goes to STEM.pdf and STEM.png, and the drawn numbers to STEM.csv.
    columns : int
        The width in text columns: 1 is 3.25 inches, and 2 is 6.75.
    panels : int
        The number of panels, which stand side by side.
    height : float
        In inches, without the legend.
    stacked : bool
        If true, the other panels lie beneath the first and share its x axis.

    Returns
    -------
    context manager
        It gives a figure with the methods `curve` and `guide`, and Matplotlib's `axes`.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> with fl.paper_figure("regret") as figure:
    ...     figure.curve(0, "mine", [1, 100, 10_000], [2, 20, 200])
    ...     figure.guide(0, slope=1 / 2, text="1/2", x=(100, 10_000), y=100)
    >>> from pathlib import Path
    >>> sorted(path.name for path in Path().glob("regret.*"))
    ['regret.csv', 'regret.pdf', 'regret.png']
    """
    grid: dict[str, Any] = {"ncols": panels}
    if stacked:
        grid = {"nrows": panels, "sharex": True, "height_ratios": [2, *[1] * (panels - 1)]}
    with figure_on_grid(stem, columns, panels, height, grid) as figure:
        yield figure


@contextmanager
def figure_on_grid(
    stem: str | os.PathLike[str] | None,
    columns: int,
    panels: int,
    height: float,
    grid: dict[str, Any],
) -> Iterator[PaperFigure]:
    """`paper_figure` on any grid, which is given as the keywords of Matplotlib's `subplots`."""
    with mpl.rc_context(_SETTINGS):
        figure = PaperFigure(whole_number("columns", columns, 1, 2), panels, height, grid)
        yield figure
        figure._save(None if stem is None else Path(stem))
