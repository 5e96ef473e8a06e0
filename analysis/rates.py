"""The rates with the lower bound beneath, and regret over K^(1/2) and over K^(2/3)."""

import numpy as np
from common import FIGURES, GREY, RESULTS, banded, fits, worst_bound

import fastlmdp as fl

found = fits("rates")
episodes = found[0]["episodes"]
bound = worst_bound(episodes, control_actions=2, largest=0.5)  # as far as the sweep's grid goes

with fl.paper_figure(FIGURES / "rates-and-bound", columns=2, panels=3, height=2.1) as figure:
    for panel, (power, name) in enumerate(
        [(0, ""), (1 / 2, " / $K^{1/2}$"), (2 / 3, " / $K^{2/3}$")]
    ):
        for fit in sorted(found, key=lambda fit: fit["metric"] != "regret"):
            label = fit["learner"] + (", blind regret" if fit["metric"] == "blind_regret" else "")
            if panel == 0 or label != "omle-blind":
                figure.curve(panel, label, *banded(fit, episodes**power))
        figure.curve(panel, "lower bound", episodes, bound / episodes**power, **GREY)
        figure.axes[panel].set(xlabel="episodes $K$", ylabel=f"worst-case regret{name}")

# The bound holds for the larger of a learner's mean regret on the hard instances and on θ0.
keys = ["learner", "stop", "epsilon", "episode"]
summaries = [
    fl.read_results(RESULTS / sweep)
    .group_by(keys)
    .aggregate([("regret", "mean"), ("regret", "stddev"), ("seed", "count")])
    .sort_by([(key, "ascending") for key in keys])
    for sweep in ("rates", "rates-reference")
]
hard, reference = (
    {name: table[name].to_numpy() for name in table.column_names} for table in summaries
)
points, place = np.unique(
    np.column_stack([hard["epsilon"], hard["episode"]]), axis=0, return_inverse=True
)
bounds = np.array([fl.hard_lower_bound(16, 2, 2, epsilon, 0.5, k) for epsilon, k in points])[place]
regret = np.maximum(hard["regret_mean"], reference["regret_mean"])
noise = hard["regret_stddev"] / np.sqrt(hard["seed_count"])
below = regret < bounds
print(f"{below.sum():,} of {len(below):,} (learner, stop, epsilon, K) points are below the bound")
print(
    f"  by at most {np.max((bounds - regret)[below] / noise[below], initial=0):.1f} standard errors"
)
for fit in found:
    if fit["metric"] == "regret":
        ratios = fit["curve"] / bound
        print(
            f"{fit['learner']}: worst case / bound is {ratios.min():.2f} at least, "
            f"{ratios[-1]:.3g} at the end"
        )
