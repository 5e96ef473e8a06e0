"""How much of hindsight's advantage a hint gives back, at 30 steps.

The sweep's two learners differ in how they explore, too. So the right panel fits the same episodes
of random play with and without their contexts, and nothing else differs.
"""

import json

import numpy as np
from common import FIGURES, RESULTS, columns
from scipy import stats

import fastlmdp as fl

LOGGED = 100
spec = json.loads((RESULTS / "hindsight/manifest.json").read_text())["spec"]
sizes = {key: spec["instance"][key][0] for key in ("contexts", "states", "horizon", "models")}
table, strengths = fl.read_results(RESULTS / "hindsight"), spec["instance"]["strength"]


def banded_mean(samples: np.ndarray) -> list[np.ndarray]:
    """Over the last axis."""
    mean = np.mean(samples, axis=-1)
    margin = stats.t.ppf(0.975, np.shape(samples)[-1] - 1) * stats.sem(samples, axis=-1)
    return [mean, mean - margin, mean + margin]


def losses(truth: fl.LMDP, seed: int) -> list[float]:
    """Of the plans that are fitted without and with contexts."""
    uniform = np.full((truth.horizon, truth.states, truth.actions), 1 / truth.actions)
    told = fl.sample(truth, uniform, LOGGED, seed=seed, contexts=True)
    untold = fl.Episodes(told.side, told.states, told.actions, told.observations)
    best, *plans = (
        fl.plan(model, informed=True, **spec["planning"])
        for model in [truth, *(fl.fit_model(one, like=truth) for one in (untold, told))]
    )
    return [best.value - fl.evaluate(truth, one.policy) for one in plans]


print(f"optimum_gap is at most {np.max(table['optimum_gap']):.2g}")
with fl.paper_figure(FIGURES / "hindsight", columns=2, panels=2, height=2.1) as figure:
    for axes in figure.axes:
        axes.set(xscale="linear", yscale="linear", xlabel="strength of the hint")
    figure.axes[0].set(title="learning", ylabel=f"regret at K = {spec['episodes']:,}")
    figure.axes[1].set(title=f"{LOGGED} episodes of random play", ylabel="loss in an episode")
    last = {"episode": spec["episodes"]}
    regrets = {
        name: np.array(
            [columns(table, learner=name, strength=one, **last)["regret"] for one in strengths]
        )
        for name in ("em-bootstrap", "hindsight-ucrl")
    }
    families = [fl.bernoulli_family(**sizes, strength=one) for one in strengths]
    lost = np.array(
        [
            [losses(models[i % len(models)], i) for i in range(2 * spec["seeds"])]
            for models in families
        ]
    )
    fitted = {"fitted by EM": lost[..., 0], "counted with contexts": lost[..., 1]}
    for panel, pair in enumerate([regrets, fitted]):
        for name, samples in pair.items():
            figure.curve(panel, name, strengths, *banded_mean(samples))
            print(name, samples.mean(axis=1).round(3))
        print("hindsight saves, low, high", np.round(banded_mean(np.subtract(*pair.values())), 3))
