"""The figure of one replayed run: its regret under each symbol, and the actions that it took."""

from pathlib import Path
from typing import Any

import numpy as np

from ..rates.labels import Namer
from .style import paper_figure

_MOST_CURVES = 5  # of each panel, beside one for all the rest


def draw_story(story: Any, stem: Path) -> None:
    """`story` is the Story that `fl.replay` gives. The files are `stem`.pdf, .png and .csv."""
    marks, journal, names = story._marks, story._journal, story.truth.names
    # The journal's visits are by (checkpoint, symbol, step, state, action), and its losses by the
    # first two. Both count since the checkpoint before. `best_visits` is for one episode.
    losses, taken = journal.losses.cumsum(axis=0), journal.visits.sum(axis=(1, 2, 3)).cumsum(axis=0)
    wanted = journal.best_visits.sum(axis=(0, 1, 2)) * marks[-1]  # the last checkpoint is K
    with paper_figure(stem, columns=2, panels=2) as figure:
        left, right = figure.axes
        left.set(xlabel="episodes", ylabel="regret so far", title="under each symbol")
        left.set_yscale("log" if losses.max() > 0 else "linear")
        right.set(xlabel="episodes", ylabel="times taken so far", title="each action")
        for label, values, _ in _largest("symbol", names, losses, losses[-1]):
            figure.curve(0, label, marks, np.where(values > 0, values, np.nan))
        for i, (label, values, chosen) in enumerate(
            _largest("action", names, taken, taken[-1] + wanted)
        ):
            figure.curve(1, label, marks, np.where(values > 0, values, np.nan))
            if best := wanted[chosen].sum():  # side by side, since they may be equal
                colour, x = right.lines[-1].get_color(), marks[-1] ** (1.04 + 0.025 * i)
                right.plot(x, best, "<", color=colour, markersize=4)
        figure.footnote = (
            "Triangles at the right edge show how often the best policy takes each action."
        )
        if not story.faithful:
            figure.footnote = f"WARNING: this replay is not the stored run. {figure.footnote}"


def _largest(
    role: str, names: dict[str, Any], curves: np.ndarray, sizes: np.ndarray
) -> list[tuple[str, np.ndarray, Any]]:
    """(label, values, columns) for the columns of `curves` of largest `sizes`, and for the rest."""
    order = np.argsort(-sizes, kind="stable")
    cut = _MOST_CURVES + (len(order) == _MOST_CURVES + 1)  # a rest of one is shown by its name
    found = [
        (f"{role} {Namer().text(names[role][i])}", curves[:, i], i) for i in sorted(order[:cut])
    ]
    rest = (
        f"the other {len(order) - cut} {role}s",
        curves[:, order[cut:]].sum(axis=1),
        order[cut:],
    )
    return found + ([rest] if len(order) > cut else [])
