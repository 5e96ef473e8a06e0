"""The map of who wins: a row for each value of a parameter, and a cell for each checkpoint."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..rates.data import Data
from ..rates.file_names import filter_name
from ..rates.labels import Namer, literal
from ..rates.question import Question
from ..rates.winners import winners
from .looks import looks_for
from .style import figure_on_grid

_MOST_TICKS = 12
_SHADES = {False: 0.75, True: 0.2}  # by whether the cell is a tie


def plot_map(
    data: Data, question: Question, name: str, folder: Path | None, columns: int | None
) -> tuple[Figure, Path | None]:
    """Map the parameter `name` against K. Gives the figure, and its stem if saved in `folder`."""
    # A place is one cell: (episode, value, winner, ties). A row's cells come in the order of K.
    # The winner and its ties are curves, whose `fixed` has their other swept parameters.
    places, looks = winners(data, question, name), looks_for(data)
    drawn, plain = Namer(data.labels, literal), Namer(data.labels)  # for Matplotlib, and for CSV
    words = re.sub(r"\W", "-", f"map-{f'{data.metric}-' if data.metric else ''}by-{name}")
    stem = folder and folder / f"{words}{filter_name(question.wanted)}"
    values = list(dict.fromkeys(one.value for one in places))
    columns, styles = columns or data.plot.get("columns") or 1, dict[str, dict[str, Any]]()
    with figure_on_grid(stem, columns, 1, 2.2 if columns == 1 else 2.8, {}) as figure:
        (axes,), figure.rows = figure.axes, [["episode", name, "winner", "ties"]]
        for row, value in enumerate(values):
            own = [one for one in places if one.value == value]
            borders = _borders(np.log([one.episode for one in own]))
            for (episode, _, winner, ties), left, right in zip(
                own, borders, borders[1:], strict=False
            ):
                label = drawn.curve(winner.learner, winner.fixed)
                # Settings of one learner need colours of their own here, as a cell has no dashes.
                key = label if winner.fixed else winner.learner
                style = styles.setdefault(label, looks.of(key) | {"linestyle": ""})
                shade = to_rgba(style["color"], _SHADES[bool(ties)])
                axes.fill_between([left, right], row - 0.5, row + 0.5, color=shade, linewidth=0)
                if not ties:
                    axes.plot(episode, row, marker=style["marker"], color="white", markersize=2.2)
                names = [plain.curve(one.learner, one.fixed) for one in [winner, *ties]]
                figure.rows.append([episode, value, names[0], "; ".join(names[1:])])
        ticks = range(0, len(values), -(-len(values) // _MOST_TICKS))
        axes.set(
            yscale="linear", xlabel=drawn.name("episode", "episodes K"), ylabel=drawn.name(name)
        )
        axes.set_yticks(ticks, list(map(drawn.text, _rounded([values[row] for row in ticks]))))
        axes.set_title(f"lowest mean {drawn.metric(data.metric or 'regret')}")
        axes.margins(0)
        figure.handles |= {label: Line2D([], [], **style) for label, style in styles.items()}
        if any(one.ties for one in places):
            figure.footnote = "In a pale cell, the lead is not sure."
    return figure.figure, stem


def _rounded(values: list[Any]) -> list[Any]:
    """With three digits, or as many as tell them apart."""
    for digits in range(3, 17):
        short = [float(f"{one:.{digits}g}") if isinstance(one, float) else one for one in values]
        if len(set(short)) == len(values):
            return short
    return values


def _borders(logs: np.ndarray) -> np.ndarray:
    """The cells' edges in episodes: halfway, on a log axis, between checkpoints with these logs."""
    steps = np.diff(logs) if len(logs) > 1 else np.ones(1)
    return np.exp(
        [logs[0] - steps[0] / 2, *(logs[:-1] + np.diff(logs) / 2), logs[-1] + steps[-1] / 2]
    )
