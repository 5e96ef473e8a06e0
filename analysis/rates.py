"""The paper's two upper bounds, why single instances mislead, and what else moves an exponent."""

import numpy as np
from common import FIGURES, RESULTS, banded, exponent, fits, in_window, rows, slope, summary

import fastlmdp as fl

SWEEP = "rates-settled"
SHOWN = [
    ("omle-blind", "blind_regret", -1 / 2, "−1/2"),
    ("explore-commit", "regret", -1 / 3, "−1/3"),
]
THIN = {"legend": False, "color": "0.7", "marker": "", "linestyle": "-", "linewidth": 0.4}

fl.plot(RESULTS / SWEEP, RESULTS / SWEEP / "wide", columns=2)
for path in (RESULTS / SWEEP / "wide").glob("rates.*"):
    (FIGURES / path.name).write_bytes(path.read_bytes())
found, table = {(fit["learner"], fit["metric"]): fit for fit in fits(SWEEP)}, rows(SWEEP)
for (learner, metric), fit in found.items():
    print(f"{learner}, {metric}: {summary(fit)}")

with fl.paper_figure(FIGURES / "instances", columns=2, panels=3, height=2.1) as figure:
    for panel, (learner, metric, expected, name) in enumerate(SHOWN):
        fit, own = found[learner, metric], table[table.learner == learner]
        means = own.groupby(["epsilon", "episode", "stop"], dropna=False)[metric].mean()
        curves = means.groupby(["epsilon", "episode"]).min().unstack()  # each at its best stop
        episodes, worst, inside = (
            fit["episodes"],
            np.array(fit["chosen"]["epsilon"]),
            in_window(fit),
        )
        for epsilon, curve in curves.iterrows():
            figure.curve(panel, f"ε = {epsilon:.3g}", episodes, curve, **THIN)
        figure.curve(panel, learner, *banded(fit))
        figure.curve(2, learner, episodes, worst)
        figure.guide(2, expected, name, tuple(fit["window"]), worst[-1] * (6 if panel else 1 / 6))
        label = f"{metric.replace('_', ' ')}, each ε in grey"
        figure.axes[panel].set(xlabel="episodes $K$", ylabel=label)
        singles = [slope(episodes[inside], curve[inside]) for curve in curves.to_numpy()]
        print(
            f"{learner}: single instances fit {np.nanmin(singles):.2f} to {np.nanmax(singles):.2f};"
            f" the worst ε has slope {slope(episodes[inside], worst[inside]):.3f}"
        )
    figure.axes[2].set(xlabel="episodes $K$", ylabel="worst ε")

(own,) = fits("own-runs", metric="blind_regret")
print(f"omle-blind, with each K as a run of its own: {exponent(own)}")

half, committing = found["explore-commit", "regret"]["seeds"] // 2, {"learner": "explore-commit"}
(same,) = fits(SWEEP, only=committing | {"seed": list(range(half))})
(apart,) = fits(SWEEP, only=committing, tune_seeds=half)
ratio = np.mean((same["curve"] / apart["curve"])[in_window(same)])
print(f"The {half} seeds that choose ε and stop score explore-commit {ratio:.3f} times as high")

for fit in fits("two-arms", metric="regret"):
    print(f"two arms, {fit['learner']}: {summary(fit)}")
