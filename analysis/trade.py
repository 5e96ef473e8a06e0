"""The law in K and in the size of the class, with its control, and the map of who wins."""

import pandas as pd
from common import BOUND, FIGURES, GREY, RESULTS, banded, drawn, exponent

import fastlmdp as fl

FOLDER, ALPHAS = RESULTS / "trade", (0.9, 0.0)
PAPER = {"$\\sqrt{NK}$": (1 / 2, 1 / 2), "$K^{2/3}$": (2 / 3, 0)}


def draw_law(figure, panel: int, law: dict) -> None:
    """As a point at its two exponents, with their intervals."""
    (x, y), line = (term["exponent"] for term in law["law"]), figure.handles[law["learner"]]
    across, up = ((term["high"] or term["exponent"]) - term["exponent"] for term in law["law"])
    style = {"color": line.get_color(), "marker": line.get_marker(), "markersize": 5}
    figure.curve(panel, law["learner"], [x], [y], legend=False, **style)
    figure.axes[panel].errorbar(x, y, xerr=across, yerr=up, color=style["color"])


curves = [fit for fit in drawn("trade") if fit["metric"] == "regret"]
largest = max(fit["parameters"]["control_actions"] for fit in curves)
with fl.paper_figure(FIGURES / "trade", columns=2, panels=3, height=2.3) as figure:
    for fit in curves:
        if fit["parameters"] == {"alpha": ALPHAS[0], "control_actions": largest}:
            style = GREY | {"marker": "^", "zorder": 3} if fit["learner"] == BOUND else {}
            figure.curve(0, fit["learner"], *banded(fit, start=1e3), **style)
            print(f"{fit['learner']} ends at {fit['curve'][-1]:.3g}")
    figure.axes[0].axvspan(*curves[0]["window"], color="0.94", linewidth=0, zorder=-1)
    figure.axes[0].set(xlabel="episodes $K$", ylabel="worst-case regret")
    figure.axes[0].set_title(f"N = {2 * largest**4 + 1:,}, alpha = {ALPHAS[0]}")
    for panel, alpha in enumerate(ALPHAS, 1):
        axes = figure.axes[panel]
        axes.set(xscale="linear", yscale="linear", xlim=(0.35, 1.05), ylim=(-0.12, 0.68))
        axes.set(xlabel="exponent of $K$", ylabel="exponent of $N$")
        axes.set_title(f"alpha = {alpha:g}" + ("" if alpha else ", the control"))
        for name, place in PAPER.items():
            axes.plot(*place, "+", color="0.3", markersize=7, zorder=0)
            axes.annotate(name, place, (14, 0), textcoords="offset points", size=7, va="center")
        asked = {"against": ["episode", "models"], "only": {"alpha": alpha}, "metric": "regret"}
        for law in fl.fit_rates(FOLDER, **asked).to_pylist():
            draw_law(figure, panel, law)
            print(f"alpha = {alpha}", law["learner"], *(exponent(one, 2) for one in law["law"]))
            print(f"    {law['verdict']}: {law['reason']}")

fl.plot(FOLDER, FOLDER / "map", map="models", only={"alpha": ALPHAS[0]})
for path in (FOLDER / "map").iterdir():
    (FIGURES / "map").with_suffix(path.suffix).write_bytes(path.read_bytes())
print(pd.read_csv(FIGURES / "map.csv").groupby("winner").episode.agg(["count", "min", "max"]))
