"""The directed learner's two rates, and its controls. Each sweep is drawn if it was run."""

import numpy as np
from common import FIGURES, GREY, RESULTS, banded, columns, fits, means, slope, worst_bound

import fastlmdp as fl

LABELS = {True: "directed", False: "without probes"}
WINDOWS = [(1e5, 1e9), (1e11, 1e14)]
SPAN = 4  # checkpoints on either side of a local slope, which is a decade


def by_probe(sweep: str, **options: object) -> dict[bool, dict]:
    return {fit["parameters"].get("probe", True): fit for fit in fits(sweep, **options)}


def local_slopes(episodes: np.ndarray, curve: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = np.log(episodes), np.log(curve)
    spans = [slice(i - SPAN, i + SPAN + 1) for i in range(SPAN, len(x) - SPAN)]
    return episodes[SPAN:-SPAN], np.array([np.polyfit(x[one], y[one], 1)[0] for one in spans])


def draw(sweep: str, control_actions: int) -> None:
    found = by_probe(sweep)
    shown = found[True]["episodes"] >= 100
    episodes = found[True]["episodes"][shown]
    bound = worst_bound(episodes, control_actions, largest=0.7, alpha=0.9)
    with fl.paper_figure(FIGURES / sweep, panels=2, height=3.6, stacked=True) as figure:
        figure.axes[1].set(yscale="linear", ylim=(0.35, 1.05), yticks=[0.4, 0.6, 0.8, 1])
        for probe in sorted(found, reverse=True):
            label = LABELS[probe]
            figure.curve(0, label, *(part[shown] for part in banded(found[probe])))
            figure.curve(1, label, *local_slopes(episodes, found[probe]["curve"][shown]))
        figure.curve(0, "lower bound", episodes, bound, **GREY)
        figure.curve(1, "lower bound", *local_slopes(episodes, bound), **GREY)
        for rate, name in [(1 / 2, "1/2"), (2 / 3, "2/3")]:
            figure.guide(1, 0, name, (episodes[0], episodes[-1]), rate)
        figure.axes[0].set(
            ylabel="worst-case regret", title=f"{2 * control_actions**4 + 1:,} models"
        )
        figure.axes[1].set(xlabel="episodes $K$", ylabel="local slope")
    print(sweep)
    for window in (one for one in WINDOWS if one[1] <= episodes[-1]):
        for probe, fit in by_probe(sweep, window=window).items():
            interval = f"{fit['exponent']:.3f} ({fit['low']:.3f} to {fit['high']:.3f})"
            print(f"  {LABELS[probe]}, K from {window[0]:.0e}: {interval}")
            print(f"    {fit['seeds']} seeds, {fit['verdict']}: {fit['reason']}")
    places, slopes = local_slopes(episodes, found[True]["curve"][shown])
    listed = (f"{k:.0e}: {one:.2f}" for k, one in zip(places[::4], slopes[::4], strict=True))
    print("  local slopes at K =", ", ".join(listed))
    inside = (WINDOWS[0][0] <= episodes) & (episodes <= WINDOWS[0][1])
    print(f"  the bound, in the first window: {slope(episodes[inside], bound[inside]):.3f}")
    if False in found:
        report_ratios(found)
    ratios = found[True]["curve"][shown] / bound
    print(f"  directed / bound: {ratios.min():.1f} to {ratios.max():.1f}")


def report_ratios(found: dict[bool, dict]) -> None:
    episodes, ours, plain = found[True]["episodes"], found[True]["curve"], found[False]["curve"]
    for i in range(20, len(episodes), 4):
        print(f"  K = {episodes[i]:.0e}: {ours[i]:.3g} / {plain[i]:.3g} = {ours[i] / plain[i]:.2f}")
    middle = (ours / plain)[(episodes >= 1e6) & (episodes <= 1e8)]
    print(f"  from 1e6 to 1e8 the ratio is {middle.min():.2f} to {middle.max():.2f}")


def report_reference() -> None:
    """The bound holds for the larger of the mean regret on the hard instances and on θ0."""
    hard, reference = (
        columns(
            means(fl.read_results(RESULTS / sweep), "regret", "probe", "epsilon", "episode"),
            probe=True,
        )
        for sweep in ("separation-small", "separation-reference")
    )
    for epsilon in np.unique(reference["epsilon"]):
        curve = reference["regret"][reference["epsilon"] == epsilon]
        print(f"θ0, ε = {epsilon:.2g}: {curve[-9]:.3g} at K / 100, and {curve[-1]:.3g} at K")
    points = zip(hard["epsilon"], hard["episode"], strict=True)
    bounds = np.array([fl.hard_lower_bound(16, 2, 8, epsilon, 0.9, k) for epsilon, k in points])
    ratios = np.maximum(hard["regret"], reference["regret"])[bounds > 0] / bounds[bounds > 0]
    print(
        f"{(ratios < 1).sum()} of {len(bounds)} (ε, K) are below the bound; "
        f"the least ratio is {ratios.min():.3f}"
    )


for sweep, control_actions in {
    "separation-large": 26,
    "separation": 16,
    "separation-small": 8,
}.items():
    if (RESULTS / sweep).exists():
        draw(sweep, control_actions)
if (RESULTS / "separation-reference").exists():
    report_reference()
if (RESULTS / "separation-hintless").exists():
    print("alpha = 0")
    report_ratios(by_probe("separation-hintless"))
