"""Which rates are forced: four games, and the priced clinic with its three controls."""

import json

import numpy as np
from clinics import priced
from common import FIGURES, RESULTS, as_arrays, banded, slope

import fastlmdp as fl

GAPS, WINDOW = 0.4 / 2 ** np.arange(18), (1e4, 1e10)


def drawn(sweep: str) -> list[dict]:
    """The fits of a sweep and of its bound, as `run` has saved them."""
    return as_arrays(json.loads((RESULTS / sweep / "figures/fits.json").read_text()))


def in_window(fit: dict) -> np.ndarray:
    return (fit["episodes"] >= WINDOW[0]) & (fit["episodes"] <= WINDOW[1])


games = drawn("games")
with fl.paper_figure(FIGURES / "games", columns=2, panels=3, height=2.0) as figure:
    for axes, name in zip(
        figure.axes, ("apple tasting", "label efficient", "hopeless"), strict=True
    ):
        *learners, bound = (fit for fit in games if fit["parameters"]["game"] == name)
        axes.set(title=name, xlabel="episodes $K$")
        for fit in [*learners, bound]:
            search = fit["parameters"].get("search")
            label = (
                fit["learner"] + {None: "", True: " with search", False: " without search"}[search]
            )
            figure.curve(figure.axes.index(axes), label, *banded(fit))
            ratios = (fit["curve"] / bound["curve"])[in_window(fit)]
            numbers = [fit[key] for key in ("exponent", "low", "high", "verdict")]
            print(
                name,
                label,
                *numbers,
                "times the bound:",
                ratios.min(initial=np.inf),
                ratios.max(initial=0),
            )
    figure.axes[0].set(ylabel="worst-case regret")
print("trivial", [fit["curve"].max() for fit in games if fit["parameters"]["game"] == "trivial"])

learner, bound = drawn("priced")
with fl.paper_figure(FIGURES / "priced") as figure:
    for fit, label in [(learner, "directed with search"), (bound, "lower bound")]:
        figure.curve(0, f"{label}: {fit['exponent']:.3f}", *banded(fit))
        print(
            "priced", label, *(fit[key] for key in ("exponent", "low", "high", "verdict", "drift"))
        )
    print("times the bound:", (learner["curve"] / bound["curve"])[in_window(bound)].round(1))
    figure.axes[0].set(xlabel="episodes $K$", ylabel="regret, at the worst gap and truth")

episodes = np.logspace(*np.log10(WINDOW), 25).round()
for name, options, informed in [
    ("a free follow-up", {"price": 0}, True),
    ("every cure seen", {"seen": True}, True),
    ("against blind policies", {}, False),
]:
    tables = (fl.lower_bound(priced(gap, **options), episodes, informed=informed) for gap in GAPS)
    worst = np.max([table["bound"] for table in tables], axis=0)
    print(f"{name}: exponent {slope(episodes, worst):.3f}, and at most {worst.max():,.0f}")
