"""Learning when the truth is on no list: from a box, from a fixed grid, and from nothing."""

from common import BOUND, FIGURES, GREY, banded, drawn, summary

import fastlmdp as fl

TITLES = {"box": "trial, from a box", "grid": "trial, from a grid", "no-list": "clinic, no list"}

with fl.paper_figure(FIGURES / "unknowns", columns=2, panels=3, height=2.0) as figure:
    for panel, (sweep, title) in enumerate(TITLES.items()):
        for fit in drawn(sweep):
            if fit["metric"] == "regret":
                style = GREY if fit["learner"] == BOUND else {}
                figure.curve(panel, fit["learner"], *banded(fit, start=100), **style)
                print(f"{sweep}, {fit['learner']}: {summary(fit)}")
        figure.axes[panel].set(title=title, xlabel="episodes $K$")
    figure.axes[0].set(ylabel="worst-case regret")
    figure.axes[0].sharey(figure.axes[1])
    figure.axes[0].autoscale()
