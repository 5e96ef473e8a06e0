"""Why single instances mislead: each epsilon's curve under the envelope, and the worst epsilon."""

import numpy as np
from common import FIGURES, RESULTS, banded, columns, fits, means, slope

import fastlmdp as fl

table = fl.read_results(RESULTS / "rates")
found = {(fit["learner"], fit["metric"]): fit for fit in fits("rates")}
shown = [
    ("omle-blind", "blind_regret", -1 / 2, "−1/2"),
    ("explore-commit", "regret", -1 / 3, "−1/3"),
]

with fl.paper_figure(FIGURES / "instances", columns=2, panels=3, height=2.1) as figure:
    for panel, (learner, metric, expected, name) in enumerate(shown):
        fit, averaged = (
            found[learner, metric],
            means(table, metric, "learner", "epsilon", "stop", "episode"),
        )
        episodes, worst = fit["episodes"], np.array(fit["chosen"]["epsilon"])
        inside, exponents = episodes >= fit["window"][0], []
        for epsilon in np.unique(table["epsilon"]):
            rows = columns(averaged, learner=learner, epsilon=epsilon)
            curve = rows[metric].reshape(-1, len(episodes)).min(axis=0)  # at its own best stop
            figure.curve(
                panel,
                f"ε = {epsilon:.3g}",
                episodes,
                curve,
                legend=False,
                color="0.7",
                marker="",
                linestyle="-",
                linewidth=0.4,
            )
            exponents.append(slope(episodes[inside], curve[inside]))
        figure.curve(panel, learner, *banded(fit))
        figure.curve(2, learner, episodes, worst)
        span, last = tuple(fit["window"]), worst[-1] * (6 if panel else 1 / 6)
        figure.guide(2, expected, name, span, last)
        figure.axes[panel].set(
            xlabel="episodes $K$", ylabel=f"{metric.replace('_', ' ')}, each ε in grey"
        )
        print(
            f"{learner}: "
            f"single instances fit {np.nanmin(exponents):.2f} to {np.nanmax(exponents):.2f}; "
            f"the worst epsilon has slope {slope(episodes[inside], worst[inside]):.3f}"
        )
    figure.axes[2].set(xlabel="episodes $K$", ylabel="worst ε")
