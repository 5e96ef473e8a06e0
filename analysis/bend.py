"""Corollary 4.3: the local slope of the bound, and of the directed learner on a large class."""

import numpy as np
from common import BOUND, FIGURES, GREY, fits, slope, summary
from scipy.optimize import minimize_scalar

import fastlmdp as fl

ALPHA, SPAN = 0.9, 4  # a local slope takes a decade of checkpoints on either side


def worst_bound(episodes: np.ndarray, control_actions: int) -> np.ndarray:
    """The bound by hand, at its worst ε."""

    def negated(log_epsilon: float, k: float) -> float:
        return -fl.hard_lower_bound(16, 2, control_actions, np.exp(log_epsilon), ALPHA, k)

    searches = (minimize_scalar(negated, bounds=(-20, -0.001), args=(k,)) for k in episodes)
    return np.array([-search.fun for search in searches])


def local_slopes(episodes: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spans = [slice(i - SPAN, i + SPAN + 1) for i in range(SPAN, len(episodes) - SPAN)]
    return episodes[SPAN:-SPAN], np.array([slope(episodes[one], curve[one]) for one in spans])


with fl.paper_figure(FIGURES / "bend", columns=2, panels=2, height=2.1) as figure:
    for axes in figure.axes:
        axes.set(yscale="linear", ylim=(0.42, 0.8), xlabel="episodes $K$", ylabel="local slope")
    episodes = np.logspace(4, 19, 61)
    for control_actions in (2, 4, 8, 16, 64):
        label = f"{2 * control_actions**4 + 1:,} models"
        places, slopes = local_slopes(episodes, worst_bound(episodes, control_actions))
        figure.curve(0, label, places, slopes)
        print(f"{label}: the slope is below 7/12 from K =", places[slopes < 7 / 12][:1])

    (fit,) = fits("separation")
    episodes, curve = (fit[key][fit["episodes"] >= 1e4] for key in ("episodes", "curve"))
    bound = worst_bound(episodes, 16)
    figure.curve(1, "directed", *local_slopes(episodes, curve), color="black", linestyle="-")
    figure.curve(1, BOUND, *local_slopes(episodes, bound), **GREY)
    figure.axes[0].set_title("the lower bound")
    figure.axes[1].set_title("131,073 models")
    for panel, end in enumerate([1e18, 1e13]):
        figure.guide(panel, 0, "1/2", (1e5, end), 1 / 2)
        figure.guide(panel, 0, "2/3", (1e5, end), 2 / 3)

print(f"directed is {(curve / bound).min():.1f} to {(curve / bound).max():.1f} times the bound")
for window in [(1e5, 1e9), (1e11, 1e14)]:
    print(f"directed, K from {window[0]:.0e}: {summary(fits('separation', window=window)[0])}")
