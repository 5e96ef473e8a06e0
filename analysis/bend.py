"""Corollary 4.3: the lower bound's local slope, by K and by the size of the class."""

import numpy as np
from common import FIGURES, worst_bound

import fastlmdp as fl

episodes = np.logspace(5, 18, 27)
middles = np.sqrt(episodes[1:] * episodes[:-1])

with fl.paper_figure(FIGURES / "bend", columns=2, panels=2, height=2.1) as figure:
    for control_actions in (2, 4, 8, 16, 64):
        label, bound = (
            f"{2 * control_actions**4 + 1:,} models",
            worst_bound(episodes, control_actions),
        )
        slopes = np.diff(np.log(bound)) / np.diff(np.log(episodes))
        figure.axes[1].set_yscale("linear")
        figure.curve(0, label, episodes, bound / np.sqrt(episodes))
        figure.curve(1, label, middles, slopes)
        bent = middles[slopes < 7 / 12]
        print(
            f"{label}: "
            + (f"the slope is below 7/12 from K = {bent[0]:.1e}" if len(bent) else "no bend")
        )
    for rate, name in [(1 / 2, "1/2"), (2 / 3, "2/3")]:
        figure.guide(1, 0, name, (episodes[0], episodes[-1]), rate)
    figure.axes[0].set(xlabel="episodes $K$", ylabel="lower bound / $K^{1/2}$")
    figure.axes[1].set(xlabel="episodes $K$", ylabel="local slope of the bound")
