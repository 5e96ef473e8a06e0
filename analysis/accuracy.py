"""Theorem 4.4: how often Algorithm 2 commits to the true model, against the episodes explored."""

import numpy as np
import pyarrow.compute as pc
from common import FIGURES, RESULTS, columns, slope

import fastlmdp as fl

KEYS = ("ridge", "alpha", "epsilon", "stop", "seed")

table = fl.read_results(RESULTS / "commitment")
table = table.filter(pc.equal(table["episode"], pc.max(table["episode"])))
rows = columns(table.sort_by([(key, "ascending") for key in KEYS]))
ridges, alphas, epsilons, *_ = axes = [np.unique(rows[key]) for key in KEYS]
right, explored = (
    part.reshape([len(axis) for axis in axes]).mean(axis=-1)
    for part in (rows["estimate"] == rows["truth"], rows["stopped_at"])
)

with fl.paper_figure(FIGURES / "accuracy", columns=2, panels=len(ridges), height=2.0) as figure:
    for panel, ridge in enumerate(ridges):
        figure.axes[panel].set(yscale="linear", ylim=(-0.03, 1.03), title=f"ridge = {ridge:g}")
        figure.axes[panel].set(xlabel="episodes explored", xlim=(1e2, 1e12))
        for i, alpha in reversed(list(enumerate(alphas))):
            known = explored[panel, i, -1] > 0
            curve = explored[panel, i, -1, known], right[panel, i, -1, known]
            figure.curve(panel, f"alpha = {alpha:g}", *curve)
    figure.axes[0].set_ylabel(f"right commits, ε = {epsilons[-1]:g}")

# The fewest episodes from which on 80% of the commits are right.
enough = np.logical_and.accumulate((right >= 0.8) | np.isnan(explored), axis=-1).sum(axis=-1)
needed = np.take_along_axis(explored, enough[..., None] - 1, axis=-1)[..., 0]
needed[enough == 0] = np.nan
for ridge, by_alpha, accuracies in zip(ridges, needed, right, strict=True):
    for alpha, row, accuracy in zip(alphas, by_alpha, accuracies, strict=True):
        print(
            f"ridge {ridge:g}, alpha {alpha:g}: episodes by ε",
            *(f"{one:.2g}" for one in row),
            f"(slope {slope(epsilons, row):.2f}); last accuracy",
            *(f"{one:.2f}" for one in accuracy[:, 0]),
        )
revealing = fl.revealing_alpha(fl.hard_family(alpha=alphas[-1])[0])
theorem = fl.theorem_bounds(16, 10, 12, 5, 33, revealing, 1e14, accuracy=7 * epsilons[-1] / 256)
print(f"the theorem at ε = {epsilons[-1]:g} and alpha = {alphas[-1]:g}: {theorem['episodes']:.2g}")
