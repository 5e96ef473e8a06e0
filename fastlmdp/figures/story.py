"""The figure of one replayed run: its regret under each symbol, and the actions that it took."""

from pathlib import Path
from typing import Any

import numpy as np

from ..rates.labels import Namer
from .style import paper_figure

_MOST_CURVES = 5  # of each panel, beside one for all the rest


def draw_story(story: Any, stem: Path) -> None:
    marks, journal, names = story._marks, story._journal, story.truth.names
    losses, steps = journal.losses.cumsum(axis=0), journal.visits.sum(axis=(1, 2, 3))
    wanted = journal.best_visits.sum(axis=(0, 1, 2)) / story.truth.horizon
    shares = steps / steps.sum(axis=1, keepdims=True)
    with paper_figure(stem, columns=2, panels=2) as figure:
        left, right = figure.axes
        left.set(xlabel="episodes", ylabel="regret under each symbol")
        left.set_yscale("log" if losses.max() > 0 else "linear")
        right.set(
            xlabel="episodes", ylabel="share of the steps", yscale="linear", ylim=(-0.03, 1.03)
        )
        right.set_title("the best policy's shares are at the right edge")
        for label, values, _ in _largest("symbol", names, losses, losses[-1]):
            figure.curve(0, label, marks, np.where(values > 0, values, np.nan))
        for label, values, chosen in _largest("action", names, shares, shares.max(axis=0) + wanted):
            figure.curve(1, label, marks, values)
            colour = right.lines[-1].get_color()
            right.plot(2 * marks[-1], wanted[chosen].sum(), "<", color=colour, markersize=5)
        if not story.faithful:
            figure.footnote = "Warning: this replay is not the stored run."


def _largest(
    role: str, names: dict[str, Any], curves: np.ndarray, sizes: np.ndarray
) -> list[tuple[str, np.ndarray, Any]]:
    """The label, the values and the columns of the largest curves, and of the sum of the rest."""
    order = np.argsort(-sizes, kind="stable")
    cut = _MOST_CURVES + (len(order) == _MOST_CURVES + 1)
    found = [
        (f"{role} {Namer().text(names[role][i])}", curves[:, i], i) for i in sorted(order[:cut])
    ]
    rest = (
        f"the other {len(order) - cut} {role}s",
        curves[:, order[cut:]].sum(axis=1),
        order[cut:],
    )
    return found + [rest] * (len(order) > cut)
