"""Which rates are forced: two games whose rates are known, and the priced clinic."""

import numpy as np
from clinics import priced
from common import BOUND, FIGURES, GREY, banded, drawn, in_window, slope, summary

import fastlmdp as fl

games = drawn("games")
pairs = {
    name: [fit for fit in games if fit["parameters"]["game"] == name]
    for name in ("apple tasting", "label efficient")
} | {"priced clinic": drawn("priced")}

with fl.paper_figure(FIGURES / "forced", columns=2, panels=3, height=2.0) as figure:
    for panel, (name, (learner, bound)) in enumerate(pairs.items()):
        figure.axes[panel].set(title=name, xlabel="episodes $K$")
        figure.curve(panel, learner["learner"], *banded(learner))
        figure.curve(panel, BOUND, *banded(bound), **GREY)
        ratios = (learner["curve"] / bound["curve"])[in_window(learner)]
        print(f"{name}: {summary(learner)}\n    the bound: {summary(bound)}")
        print(f"    {ratios.min():.1f} to {ratios.max():.1f} times the bound")
    figure.axes[0].set(ylabel="worst-case regret")

episodes, gaps = np.logspace(4, 10, 25).round(), 0.4 / 2 ** np.arange(18)
for name, options in [("a free follow-up", {"price": 0}), ("every cure seen", {"seen": True})]:
    bounds = [fl.lower_bound(priced(gap, **options), episodes)["bound"] for gap in gaps]
    print(f"the bound with {name}: {slope(episodes, np.max(bounds, axis=0)):.3f}")
