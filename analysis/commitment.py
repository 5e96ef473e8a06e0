"""Theorem 4.4: how often Algorithm 2 commits to the true model, against the episodes explored."""

import numpy as np
from common import FIGURES, rows, slope

import fastlmdp as fl

table = rows("commitment").query("episode == episode.max() and stopped_at > 0")
table = table.assign(right=table.estimate == table.truth)
means = table.groupby(["ridge", "alpha", "epsilon", "stop"])[["right", "stopped_at"]].mean()
ridges, alphas, epsilons, _ = means.index.levels

with fl.paper_figure(FIGURES / "commitment", columns=2, panels=len(ridges), height=2.0) as figure:
    for panel, ridge in enumerate(ridges):
        figure.axes[panel].set(yscale="linear", ylim=(-0.03, 1.03), title=f"ridge = {ridge:g}")
        figure.axes[panel].set(xlabel="episodes explored", xlim=(1e2, 1e12))
        for alpha in alphas[::-1]:
            own = means.loc[ridge, alpha, epsilons[-1]]
            figure.curve(panel, f"alpha = {alpha:g}", own.stopped_at, own.right)
    figure.axes[0].set_ylabel(f"right commits, ε = {epsilons[-1]:g}")

# The fewest episodes from which on 80% of the commits are right. A smaller stop explores longer.
settings = ["ridge", "alpha", "epsilon"]
enough = (means.right >= 0.8).groupby(settings).cummin()
needed = means.stopped_at.where(enough).groupby(settings).min().unstack()
for (ridge, alpha), row in needed.iterrows():
    counts = ", ".join(f"{count:.2g} at ε = {epsilon:g}" for epsilon, count in row.items())
    print(f"ridge {ridge:g}, alpha {alpha:g}: {counts}; slope {slope(epsilons, row):.2f}")

model = fl.hard_family(alpha=alphas[-1])[0]
sizes = model.contexts, model.states, model.actions, model.horizon, 33
loss = 7 * epsilons[-1] / 256  # of any model's plan but the true one's
theorem = fl.theorem_bounds(*sizes, fl.revealing_alpha(model), np.max(table.episode), accuracy=loss)
print(f"the theorem at ε = {epsilons[-1]:g} and alpha = {alphas[-1]:g}: {theorem['episodes']:.2g}")
