"""Theorem 4.4: the episodes that Algorithm 2 needs, against epsilon, alpha and the ridge."""

import numpy as np
import pyarrow.compute as pc
from common import FIGURES, RESULTS, columns, slope

import fastlmdp as fl


def episodes_needed(
    sweep: str, parameter: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Epsilons, the parameter's values, and (epsilons, values) of episodes and of stops.

    The stop is the largest from which on at least 90% of the seeds commit to the true model. Any
    other hard instance's policy loses 7ε/(16M), so this is an accuracy of that size.
    """
    table = fl.read_results(RESULTS / sweep)
    table = table.filter(pc.equal(table["episode"], pc.max(table["episode"])))
    table = table.sort_by([(key, "ascending") for key in ("epsilon", parameter, "stop", "seed")])
    rows = columns(table)
    axes = [np.unique(rows[key]) for key in ("epsilon", parameter, "stop", "seed")]
    right, explored = (
        part.reshape([len(axis) for axis in axes])
        for part in (rows["estimate"] == rows["truth"], rows["stopped_at"])
    )
    enough = np.logical_and.accumulate(right.mean(axis=3) >= 0.9, axis=2).sum(axis=2)
    needed = np.take_along_axis(explored.mean(axis=3), enough[..., None] - 1, axis=2)[..., 0]
    return (
        axes[0],
        axes[1],
        np.where(enough, needed, np.nan),
        np.where(enough, axes[2][enough - 1], np.nan),
    )


epsilons, alphas, needed, _ = episodes_needed("accuracy", "alpha")
revealing = np.array([fl.revealing_alpha(fl.hard_family(alpha=alpha)[0]) for alpha in alphas])
ridge_epsilons, ridges, by_ridge, stops = episodes_needed("ridge", "ridge")

with fl.paper_figure(FIGURES / "accuracy", columns=2, panels=3, height=2.1) as figure:
    for j in (0, len(alphas) - 1):
        figure.curve(0, f"alpha = {alphas[j]:g}", epsilons, needed[:, j])
    for i in sorted({len(epsilons) * 2 // 7, len(epsilons) * 6 // 7}):
        figure.curve(1, f"ε = {epsilons[i]:.3g}", revealing, needed[i])
    for epsilon, row in zip(ridge_epsilons, by_ridge, strict=True):
        figure.curve(2, f"ε = {epsilon:.3g}", ridges, row)
    least = np.nan_to_num(np.fmin.reduce(needed, axis=None), nan=1.0)
    figure.guide(0, -2, "−2", (epsilons[0], epsilons[-1]), least / 8)
    figure.guide(1, -6, "−6", (revealing[0], 3 * revealing[0]), 3 * least)
    for axes, name in zip(figure.axes, ["ε", "α of Assumption 2", "ridge"], strict=True):
        axes.set(xlabel=name, ylabel="episodes explored")

print("slopes in epsilon, by alpha:", np.round([slope(epsilons, row) for row in needed.T], 2))
print("slopes in alpha, by epsilon:", np.round([slope(revealing, row) for row in needed], 2))
theorem = fl.theorem_bounds(
    16, 10, 12, 5, 33, revealing[-1], episodes=1e14, accuracy=7 * epsilons[-1] / 256
)
print(
    f"epsilon {epsilons[-1]}, alpha {alphas[-1]}: {needed[-1, -1]:.2g} episodes; "
    f"the theorem {theorem['episodes']:.2g}"
)
for ridge, row, stop in zip(ridges, by_ridge.T, stops.T, strict=True):
    print(
        f"ridge {ridge:.0e}: episodes",
        *(f"{one:.2g}" for one in row),
        "at stops",
        *(f"{one:.2g}" for one in stop),
    )
