"""The law in K and in the size of the class, with its control."""

import pandas as pd
from common import FIGURES, GREY, RESULTS, banded, fits

import fastlmdp as fl

BOUND, ALPHAS = "lower bound", (0.9, 0.0)
PAPER = {"√(NK)": (1 / 2, 1 / 2), "K^(2/3)": (2 / 3, 0)}


def hand_bounds(sweep: str) -> pd.DataFrame:
    """At each instance and checkpoint of a sweep, in the form of a user's own curves."""
    names = ["contexts", "explore_actions", "control_actions", "epsilon", "alpha", "episode"]
    rows = fl.read_results(RESULTS / sweep).select(names).to_pandas().drop_duplicates()
    rows["regret"] = [fl.hard_lower_bound(*row) for row in rows.itertuples(index=False)]
    models = 1 + rows.explore_actions * rows.control_actions ** (rows.contexts // 4)
    return rows.assign(learner=BOUND, models=models)


def shown(term: dict) -> str:
    interval = "" if term["low"] is None else f" ({term['low']:.2f} to {term['high']:.2f})"
    return f"{term['exponent']:.2f}{interval}"


def draw_exponents(axes, laws: list[dict], styles: dict[str, dict]) -> None:
    for law in laws:
        (x, y), style = (term["exponent"] for term in law["law"]), styles[law["learner"]]
        errors = ((term["high"] or term["exponent"]) - term["exponent"] for term in law["law"])
        axes.errorbar(x, y, **dict(zip(["xerr", "yerr"], errors, strict=True)), **style)
    for name, place in PAPER.items():
        axes.plot(*place, "+", color="0.3", markersize=7, zorder=0)
        axes.annotate(name, place, (9, 0), textcoords="offset points", size=7, va="center")
    axes.set(xscale="linear", yscale="linear", xlim=(0.35, 1.05), ylim=(-0.12, 0.68))
    axes.set(xlabel="exponent of K", ylabel="exponent of N")


bounds = hand_bounds("trade").drop(columns=["contexts", "explore_actions", "control_actions"])
with fl.paper_figure(FIGURES / "trade", columns=2, panels=3, height=2.3) as figure:
    largest = bounds.models.max()
    for fit in fits("trade", only={"alpha": ALPHAS[0], "models": largest}, metric="regret"):
        figure.curve(0, fit["learner"], *(part[fit["episodes"] >= 1e3] for part in banded(fit)))
        window = fit["window"]
    own = bounds[(bounds.alpha == ALPHAS[0]) & (bounds.models == largest) & (bounds.episode >= 1e3)]
    worst = own.groupby("episode").regret.max()
    figure.curve(0, BOUND, worst.index, worst, **GREY | {"marker": "."})
    figure.axes[0].axvspan(*window, color="0.94", linewidth=0, zorder=-1)
    figure.axes[0].set(xlabel="episodes K", ylabel="worst-case regret")
    figure.axes[0].set_title(f"N = {largest:,}, alpha = {ALPHAS[0]}")
    styles = {
        name: {"color": line.get_color(), "marker": line.get_marker(), "markersize": 5}
        for name, line in figure.handles.items()
    }
    for panel, alpha in enumerate(ALPHAS, 1):
        asked = {"against": ["episode", "models"], "only": {"alpha": alpha}, "window": window}
        laws = fl.fit_rates(RESULTS / "trade", metric="regret", **asked).to_pylist()
        laws += fl.fit_rates(bounds, worst_over="epsilon", **asked).to_pylist()
        draw_exponents(figure.axes[panel], laws, styles)
        figure.axes[panel].set_title(f"alpha = {alpha:g}" + ("" if alpha else ", the control"))
        for law in laws:
            exponents = " | ".join(map(shown, law["law"]))
            print(f"alpha = {alpha} | {law['learner']} | {exponents} | {law['misfit']:.2f}")
            print(f"    {law['reason']}")
