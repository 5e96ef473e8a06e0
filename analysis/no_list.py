"""Learning with no list: the worst-case rates of the four learners, beside OMLE with a list."""

from common import FIGURES, banded, fits

import fastlmdp as fl

with fl.paper_figure(FIGURES / "no-list", columns=2, panels=2) as figure:
    for panel, sweep in enumerate(("clinic", "ward")):
        for fit in fits(sweep):
            if fit["metric"] == "regret":
                print(sweep, *(fit[key] for key in ("learner", "exponent", "low", "high")))
                figure.curve(panel, fit["learner"], *banded(fit))
        figure.axes[panel].set(title=f"the {sweep}", xlabel="episodes $K$")
    figure.axes[0].set(ylabel="worst-case regret")
