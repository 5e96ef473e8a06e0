"""Learning with no list: the worst-case rates of the four learners, beside OMLE with a list."""

import numpy as np
from common import FIGURES, RESULTS, banded, columns, fits

import fastlmdp as fl

with fl.paper_figure(FIGURES / "no-list", columns=2, panels=2) as figure:
    for panel, sweep in enumerate(("clinic", "ward")):
        for fit in fits(sweep):
            if fit["metric"] == "regret":
                print(sweep, *(fit[key] for key in ("learner", "exponent", "low", "high")))
                figure.curve(panel, fit["learner"], *banded(fit))
        figure.axes[panel].set(title=f"the {sweep}", xlabel="episodes $K$")
    figure.axes[0].set(ylabel="worst-case regret")

for fit in fits("clinic-forced"):
    print("clinic, forced", *(fit[key] for key in ("learner", "exponent", "low", "high")))
table = fl.read_results(RESULTS / "six-arms")
for learner in ("em-greedy", "em-bootstrap"):
    for forced in (0, 1):
        last = {"learner": learner, "forced": forced, "episode": np.max(table["episode"])}
        ends = columns(table, **last)
        regrets, wrong = ends["regret"], (ends["policy_gap"] > 1e-9).sum()
        print(
            f"six arms, {learner}, forced = {forced}: {wrong} of {len(regrets)} end wrong; regret "
            f"median {np.median(regrets):.2g}, mean {regrets.mean():.2g}, worst {regrets.max():.2g}"
        )
