"""What a hint is worth on the HIV file at H = 20, and how soon each learner collects it.

The file is found through the variable HIV, or else where hiv-long.toml looks for it.
"""

import os
import tomllib
from pathlib import Path

import numpy as np
from common import FIGURES, GREY, RESULTS, columns, means

import fastlmdp as fl

HERE, SHOWN = Path(__file__).parent, 0.75
spec = tomllib.loads((HERE / "hiv-long.toml").read_text())
file = os.environ.get("HIV") or HERE / spec["instance"]["file"]


def bounds(strength: float) -> tuple[float, float]:
    contexts = fl.load_model(file, horizon=1).contexts
    side = strength * np.eye(contexts) + (1 - strength) / contexts
    model = fl.load_model(file, horizon=20, hide_rewards=True, side=side)
    best = fl.plan(model, informed=strength > 0, discount=0.9, tolerance=2e-3 if strength else 1e-5)
    return best.value, best.upper


strengths = np.array([0, *spec["instance"]["strength"]])
low, high = np.array(list(map(bounds, strengths))).T
for strength, least, most in zip(strengths, low - high[0], high - low[0], strict=True):
    print(f"all contexts, strength {strength:g}: the hint is worth {least:,.0f} to {most:,.0f}")

table = fl.read_results(RESULTS / "hiv-long")
print(f"optimum_gap is at most {np.max(table['optimum_gap']):.2g}")
keys = ("learner", "strength", "explore", "episode")
regret, blind = (means(table, metric, *keys) for metric in ("regret", "blind_regret"))
with fl.paper_figure(FIGURES / "hint", columns=2, panels=2, height=2.1) as figure:
    figure.axes[0].set(xscale="linear", yscale="linear", xlabel="strength of the hint")
    figure.axes[0].set(ylabel="its worth in an episode", title="all 50 contexts")
    figure.curve(
        0, "worth", strengths, low - low[0], low - high[0], high - low[0], legend=False, **GREY
    )
    figure.axes[1].set(yscale="linear", ylim=(-1, 1.05), xlim=(3e2, 2e6), xlabel="episodes $K$")
    figure.axes[1].set(ylabel="share of it collected", title=f"3 contexts, strength {SHOWN:g}")
    for strength in strengths[1:]:
        for learner in np.unique(table["learner"]):
            own, other = (
                columns(one, learner=learner, strength=strength) for one in (regret, blind)
            )
            episodes = np.unique(own["episode"])
            worth = (own["regret"] - other["blind_regret"])[0]
            lost = own["regret"].reshape(-1, len(episodes)).min(axis=0)  # at the best `explore`
            share = 1 - lost / (worth * episodes)
            if strength == SHOWN:
                figure.curve(1, learner, episodes, share)
            late = episodes[np.logical_and.accumulate(share[::-1] >= 0.5)[::-1]]
            print(
                f"strength {strength:g}, {learner}: worth {worth:.0f}, "
                f"half of it from K = {late[0] if len(late) else None}, regret {lost[-1]:.3g}"
            )
