"""Explore-then-commit where no hint matters, and `directed` where nothing is planted."""

import math

from common import FIGURES, RESULTS, banded, fits

import fastlmdp as fl


def draw(name: str, titles: dict[str, str], in_window: bool = False) -> None:
    with fl.paper_figure(FIGURES / name, columns=2, panels=2, height=2.1) as figure:
        for panel, (sweep, title) in enumerate(titles.items()):
            figure.axes[panel].set(xlabel="episodes $K$", ylabel="regret", title=title)
            for fit in fits(sweep) if (RESULTS / sweep).exists() else []:
                if fit["metric"] == "regret":
                    shown = fit["episodes"] >= fit["window"][0] * in_window
                    figure.curve(panel, fit["learner"], *(part[shown] for part in banded(fit)))
                    low, high = fit["curve_low"][-1], fit["curve_high"][-1]
                    print(
                        f"{sweep}, {fit['learner']}: exponent {fit['exponent']:.3f} "
                        f"± {(fit['high'] or math.nan) - fit['exponent']:.3f}, {fit['verdict']}; "
                        f"{fit['curve'][-1]:.4g} ({low:.4g} to {high:.4g}) at the end"
                    )


draw(
    "committing",
    {"two-arms": "two arms, worst gap", "hintless": "hard family, alpha = 0, worst ε"},
    in_window=True,
)
draw("unplanted", {"random": "random family, worst spread", "hiv": "HIV file"})
