"""The price of optimism. It takes in the longer sweep `optimism-large` if that has been run."""

import numpy as np
from common import FIGURES, GREY, RESULTS, banded, fits, worst_bound

import fastlmdp as fl

found = {(fit["parameters"]["control_actions"], fit["learner"]): fit for fit in fits("optimism")}
name = "optimism"
if (RESULTS / "optimism-large").exists():
    found |= {(16, fit["learner"]): fit for fit in fits("optimism-large")}
    name = "optimism-large"
controls, episodes = sorted({key[0] for key in found}), next(iter(found.values()))["episodes"]
learners, sizes = (
    ("explore-commit", "omle-informed", "posterior-informed"),
    {c: 2 * c**4 + 1 for c in controls},
)
middle = len(episodes) * 4 // 5

with fl.paper_figure(FIGURES / name, columns=2, panels=3, height=2.2) as figure:
    for learner in learners:
        own = [c for c in controls if (c, learner) in found]
        if own[-1] == controls[-1]:
            figure.curve(
                0,
                learner,
                *(part[len(episodes) // 2 :] for part in banded(found[own[-1], learner])),
            )
        for panel, k in [(1, middle), (2, -1)]:
            points = np.array([banded(found[c, learner])[1:] for c in own])[:, :, k]
            figure.curve(panel, learner, [sizes[c] for c in own], *points.T)
    bounds = np.array([worst_bound(episodes, c) for c in controls])
    figure.curve(
        0, "lower bound", episodes[len(episodes) // 2 :], bounds[-1, len(episodes) // 2 :], **GREY
    )
    figure.axes[0].set(
        xlabel="episodes $K$", ylabel="worst-case regret", title=f"{sizes[controls[-1]]:,} models"
    )
    for panel, k in [(1, middle), (2, -1)]:
        figure.curve(panel, "lower bound", list(sizes.values()), bounds[:, k], **GREY)
        figure.axes[panel].set(
            xlabel="models",
            ylabel="worst-case regret",
            title=f"$K = 10^{{{np.log10(episodes[k]):g}}}$",
        )

for (c, learner), fit in found.items():
    print(
        f"{sizes[c]:>7,} models, {learner}: {fit['curve'][middle]:.3g}, {fit['curve'][-1]:.3g}",
        *fit["warnings"],
        sep="\n    ",
    )
    if learner != "explore-commit":
        committing = found[c, "explore-commit"]
        wins, ratio = (
            episodes[committing["curve_high"] < fit["curve_low"]],
            (committing["curve"] / fit["curve"])[len(episodes) // 2 :],
        )
        where = f"from K = {wins[0]:.2g} to {wins[-1]:.2g}" if len(wins) else "nowhere"
        print(f"    explore-commit is clearly lower {where}; its least ratio is {ratio.min():.2f}")
