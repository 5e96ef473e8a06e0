"""How much of hindsight's advantage a hint gives back, at 30 steps.

The sweep's two learners differ in how they explore, too. So panel (b) fits the same episodes
of random play with and without their contexts, and nothing else differs, not even the smoothing.
"""

import json

import numpy as np
from common import FIGURES, RESULTS, columns
from scipy import stats

import fastlmdp as fl

spec = json.loads((RESULTS / "hindsight/manifest.json").read_text())["spec"]
sizes = {key: spec["instance"][key][0] for key in ("contexts", "states", "horizon", "models")}
table, strengths = fl.read_results(RESULTS / "hindsight"), spec["instance"]["strength"]
STEPS = spec["episodes"] // 10  # of random play, for each context and each 5 states
SETTINGS = [sizes, sizes | {"horizon": 3}, sizes | {"contexts": 7, "states": 15}]


def banded_mean(samples: np.ndarray) -> list[np.ndarray]:
    """Over the last axis."""
    mean = np.mean(samples, axis=-1)
    margin = stats.t.ppf(0.975, np.shape(samples)[-1] - 1) * stats.sem(samples, axis=-1)
    return [mean, mean - margin, mean + margin]


def saving(truth: fl.LMDP, seed: int) -> float:
    """What the fitted plan gains in a step if the episodes carry their contexts."""
    uniform = np.full((truth.horizon, truth.states, truth.actions), 1 / truth.actions)
    count = max(STEPS * truth.contexts * truth.states // (5 * truth.horizon), 1)
    told = fl.sample(truth, uniform, count, seed=seed, contexts=True)
    untold = fl.Episodes(told.side, told.states, told.actions, told.observations)
    planning = {"informed": True, "tolerance": 0.003, "node_budget": 2e6}
    fits = [fl.fit_model(told, like=truth)]
    fits.append(fl.fit_model(untold, like=truth, smoothing=fits[0].report.smoothing))
    plans = (fl.plan(fit, **planning) for fit in fits)
    return np.subtract(*(fl.evaluate(truth, one.policy) for one in plans)) / truth.horizon


print(f"optimum_gap is at most {np.max(table['optimum_gap']):.2g}")
with fl.paper_figure(FIGURES / "hindsight", columns=2, panels=2, height=2.1) as figure:
    for axes in figure.axes:
        axes.set(xscale="linear", yscale="linear", xlabel="strength of the hint")
    figure.axes[0].set(title="learning", ylabel=f"regret at K = {spec['episodes']:,}")
    figure.axes[1].set(title="the same random play", ylabel="hindsight's gain in a step")
    regrets = []
    for name in ("em-bootstrap", "hindsight-ucrl"):
        last = {"learner": name, "episode": spec["episodes"]}
        regrets.append([columns(table, strength=one, **last)["regret"] for one in strengths])
        figure.curve(0, name, strengths, *banded_mean(regrets[-1]))
        print(name, np.mean(regrets[-1], axis=1).round())
    print("their difference, low, high", np.round(banded_mean(np.subtract(*regrets))))
    for setting in SETTINGS:
        families = [fl.bernoulli_family(**setting, strength=one) for one in strengths]
        savings = [[saving(own[i % len(own)], i) for i in range(spec["seeds"])] for own in families]
        name = "M = {contexts}, S = {states}, H = {horizon}".format(**setting)
        figure.curve(1, name, strengths, *banded_mean(savings))
        print(name, np.round(banded_mean(savings), 4))
