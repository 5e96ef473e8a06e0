"""Corollary 4.3: the lower bound's local slope, by K and by the size of the class."""

import numpy as np
from common import FIGURES, worst_bound

import fastlmdp as fl

episodes, SPARSE = np.logspace(5, 18, 27), np.logspace(5, 14, 10).round()


def local_slopes(episodes: np.ndarray, bound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.sqrt(episodes[1:] * episodes[:-1]), np.diff(np.log(bound)) / np.diff(np.log(episodes))


def general_bound(control_actions: int) -> np.ndarray:
    """`fl.lower_bound` at each K, at the epsilon that is worst for the bound by hand."""
    grid, found = np.geomspace(1e-9, 0.999, 300), []
    for k in SPARSE:
        worst = max(grid, key=lambda one: fl.hard_lower_bound(16, 2, control_actions, one, 0.5, k))
        models = fl.hard_family(16, 2, control_actions, worst)
        found.append(fl.lower_bound(models, [k])["bound"][0].as_py())
    return np.array(found)


with fl.paper_figure(FIGURES / "bend", columns=2, panels=2, height=2.1) as figure:
    for control_actions in (2, 4, 8, 16, 64):
        label, bound = (
            f"{2 * control_actions**4 + 1:,} models",
            worst_bound(episodes, control_actions),
        )
        middles, slopes = local_slopes(episodes, bound)
        figure.axes[1].set_yscale("linear")
        figure.curve(0, label, episodes, bound / np.sqrt(episodes))
        figure.curve(1, label, middles, slopes)
        bent = middles[slopes < 7 / 12]
        print(
            f"{label}: "
            + (f"the slope is below 7/12 from K = {bent[0]:.1e}" if len(bent) else "no bend")
        )
        if control_actions <= 4:
            general = general_bound(control_actions)
            style = {"color": "black", "marker": "o", "linestyle": "", "fillstyle": "none"}
            figure.curve(0, "the general bound", SPARSE, general / np.sqrt(SPARSE), **style)
            figure.curve(1, "the general bound", *local_slopes(SPARSE, general), **style)
            ratios = general / worst_bound(SPARSE, control_actions)
            print(f"  the general bound is {ratios.min():.2f} to {ratios.max():.2f} of it")
    for rate, name in [(1 / 2, "1/2"), (2 / 3, "2/3")]:
        figure.guide(1, 0, name, (episodes[0], episodes[-1]), rate)
    figure.axes[0].set(xlabel="episodes $K$", ylabel="lower bound / $K^{1/2}$")
    figure.axes[1].set(xlabel="episodes $K$", ylabel="local slope of the bound")
