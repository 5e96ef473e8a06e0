"""The last touches to a panel, once all its curves and limits are known."""

import itertools
import math
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogFormatter, MaxNLocator, NullFormatter

from ..support.notes import note

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_FEWEST_TICKS = 3
_TOUCHING = 0.006  # of the panel's height


def legible(text: str) -> str:
    """The text, with code points in place of characters that the font would draw as boxes."""
    if text.isascii():
        return text
    fonts = [
        get_font(findfont(FontProperties(family=[family])))
        for family in mpl.rcParams["font.family"]
    ]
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


def label_decades(axis: Axis, most: int) -> None:
    """Put about `most` ticks on a log axis, in plain text, since mathtext is slow to load."""
    if axis.get_scale() != "log" or not isinstance(axis.get_major_formatter(), LogFormatter):
        return
    low, high = sorted(axis.get_view_interval())
    powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)

    def inside(*factors: float) -> np.ndarray:
        ticks = np.outer(10.0**powers, factors).ravel()
        return ticks[(low * (1 - 1e-9) <= ticks) & (ticks <= high * (1 + 1e-9))]

    decades = ticks = inside(1)
    if len(decades) >= _FEWEST_TICKS:
        step = -(-len(decades) // max(most, _FEWEST_TICKS + 1))
        ticks = decades[np.round(np.log10(decades)) % step == 0]
        ticks = ticks if len(ticks) >= _FEWEST_TICKS else decades[::step]
    else:
        choices = (
            inside(1, 3),
            inside(1, 2, 5),
            np.array(MaxNLocator(3, min_n_ticks=3).tick_values(low, high)),
        )
        ticks = next((one for one in choices if len(one) >= _FEWEST_TICKS), choices[-1])
    plain = len(decades) < _FEWEST_TICKS
    axis.set_major_locator(FixedLocator(ticks[ticks > 0].tolist()))
    axis.set_major_formatter(lambda value, _: power_of_ten(value, plain, digits=6))
    axis.set_minor_locator(FixedLocator(decades.tolist() if len(decades) < 25 else []))
    axis.set_minor_formatter(NullFormatter())


def power_of_ten(value: float, plain: bool = False, digits: int = 3) -> str:
    """Text such as 2×10⁵. With `plain`, numbers from 0.01 to below 10,000 are written out."""
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    if plain and -3 < int(power) < 4:
        return f"{value:g}"
    factor = "" if float(mantissa) == 1 else f"{float(mantissa):g}×"
    return f"{factor}10{str(int(power)).translate(_RAISED)}"


def mark_off_scale(axes: Axes, lines: list[Line2D]) -> int:
    """Put what a log axis cannot show on the panel's edge. Gives the number of such points."""
    found, stacked = 0, 0  # `stacked` counts the rows of marks on the lower edge, one for a line
    for line in lines:
        x, y = np.transpose(line.get_xydata())
        left = (x <= 0) & (axes.get_xscale() == "log") & ~np.isnan(y)
        below = (y <= 0) & (axes.get_yscale() == "log")
        style: dict[str, Any] = {
            "color": line.get_color(),
            "linestyle": "",
            "clip_on": False,
            "fillstyle": "none",
        }
        for lost, places, marker, transform in [
            (below & ~left, (x, 0 * y + 0.02 + 0.035 * stacked), "v", axes.get_xaxis_transform()),
            (left & ~below, (0 * x + 0.02, y), "<", axes.get_yaxis_transform()),
            (left & below, (0 * x + 0.02, 0 * y + 0.02), "<", axes.transAxes),
        ]:
            if lost.any():
                axes.plot(
                    *(one[lost] for one in places), marker=marker, transform=transform, **style
                )
        if (lost := left | below).any():
            line.set_ydata(np.where(lost, np.nan, y))
            if (np.diff(lost.astype(int)) < 0).any():  # a point between two gaps has no line
                line.set_markevery(1)
        found, stacked = found + int(lost.sum()), stacked + bool(below.any())
    return found


def uncover(axes: Axes, lines: list[Line2D]) -> None:
    """Widen a line that a later one lies on, so that it shows on both sides."""
    to_panel = axes.transData - axes.transAxes
    axes.get_ylim()  # settles the limits
    for under, over in itertools.combinations(lines, 2):
        with np.errstate(invalid="ignore", divide="ignore"):
            (x, y), (other_x, other_y) = (
                to_panel.transform(one.get_xydata()).T for one in (under, over)
            )
        if len(x) > 1 and len(other_x) > 1 and under.get_color() != over.get_color():
            apart = np.abs(y - np.interp(x, other_x, other_y, np.nan, np.nan))
            if (apart < _TOUCHING).mean() > 0.6:
                under.set_linewidth(max(under.get_linewidth(), over.get_linewidth() + 1.3))
                under.set_markersize(max(under.get_markersize(), over.get_markersize() + 1.5))
