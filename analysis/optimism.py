"""The price of optimism."""

import numpy as np
from common import FIGURES, GREY, banded, fits, worst_bound

import fastlmdp as fl

Fits = dict[tuple[int, str], dict]  # by control actions and learner


def models(control_actions: int) -> int:
    return 2 * control_actions**4 + 1


def draw(name: str, found: Fits) -> None:
    controls, episodes = sorted({key[0] for key in found}), next(iter(found.values()))["episodes"]
    late, shown = slice(len(episodes) // 2, None), {1: len(episodes) * 4 // 5, 2: -1}
    bounds = np.array([worst_bound(episodes, c) for c in controls])
    with fl.paper_figure(FIGURES / name, columns=2, panels=3, height=2.2) as figure:
        for learner in sorted({key[1] for key in found}):
            own = [c for c in controls if (c, learner) in found]
            curves = np.array([banded(found[c, learner]) for c in own])
            if own[-1] == controls[-1]:
                figure.curve(0, learner, *curves[-1, :, late])
            for panel, k in shown.items():
                figure.curve(panel, learner, list(map(models, own)), *curves[:, 1:, k].T)
        figure.curve(0, "lower bound", episodes[late], bounds[-1, late], **GREY)
        figure.axes[0].set(xlabel="episodes $K$", title=f"{models(controls[-1]):,} models")
        for panel, k in shown.items():
            figure.curve(panel, "lower bound", list(map(models, controls)), bounds[:, k], **GREY)
            figure.axes[panel].set(xlabel="models", title=f"$K = 10^{{{np.log10(episodes[k]):g}}}$")
        for axes in figure.axes:
            axes.set_ylabel("worst-case regret")


def report(found: Fits) -> None:
    for (c, learner), fit in found.items():
        last, bound = fit["curve"][-1], worst_bound(fit["episodes"][-1:], c)[0]
        summary = (
            f"{models(c):,} models, {learner}: {last:.3g} at the end, {last / bound:.1f} bounds"
        )
        print(summary, *fit["warnings"], sep="\n    ")
        if learner != "explore-commit":
            committing = found[c, "explore-commit"]
            wins = fit["episodes"][committing["curve_high"] < fit["curve_low"]]
            where = f"from K = {wins[0]:.2g} to {wins[-1]:.2g}" if len(wins) else "nowhere"
            least = (committing["curve"] / fit["curve"]).min()
            print(f"    explore-commit is clearly lower {where}; its least ratio is {least:.2f}")


found = {
    (fit["parameters"]["control_actions"], fit["learner"]): fit for fit in fits("optimism-paced")
}
draw("optimism", found)
report(found)
