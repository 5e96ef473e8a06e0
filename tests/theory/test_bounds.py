import itertools
import math

import numpy as np
import pytest
from helpers import open_loop, small_spec

import fastlmdp as fl
from fastlmdp.families.hard import HardShape


def bound(control_actions, episodes, epsilon=0.01, contexts=16):
    return fl.hard_lower_bound(contexts, 2, control_actions, epsilon, 0.5, episodes)


def test_the_bound_has_its_reference_values():
    assert (round(bound(2, 1e6), 1), round(bound(8, 1e8))) == (172.9, 14099)


@pytest.mark.parametrize("contexts", [8, 12])
def test_the_bound_solves_its_equation_with_divergences_from_the_models(contexts):
    models, shape = fl.hard_family(contexts, 2, 3, 0.2, 0.5), HardShape(contexts, 2, 3, 0.2, 0.5)
    policy, n, episodes = open_loop(shape, 1, [2] * shape.depth), len(models) - 1, 10**4
    *shared, hard = (
        np.mean(
            [fl.kl_divergence(models[0], models[i + 1], policy, symbol=symbol) for i in range(n)]
        )
        for symbol in [*range(contexts), 2 * contexts]
    )
    regret = bound(3, episodes, 0.2, contexts)
    q = 1 - regret / (episodes * 7 * 0.2 / (16 * contexts))
    kl = math.log(1 / n / q) / n + (1 - 1 / n) * math.log((1 - 1 / n) / (1 - q))
    assert kl == pytest.approx(regret * max(shared) * 16 / 7 + episodes * hard / 4, rel=1e-8)


@pytest.mark.parametrize(
    ("control_actions", "episodes", "slope"),
    [(2, 1e12, 1 / 2), (8, 1e7, 2 / 3), (8, 1e14, 1 / 2), (64, 1e13, 2 / 3)],
)
def test_the_worst_case_slope_bends_with_the_class(control_actions, episodes, slope):
    grid = np.geomspace(1e-7, 0.9, 200)
    low, high = (
        max(bound(control_actions, k, epsilon) for epsilon in grid)
        for k in (episodes, 10 * episodes)
    )
    assert math.log10(high / low) == pytest.approx(slope, abs=0.03)


def test_no_learner_beats_the_bound(tmp_path):
    learners = [
        {"name": name, "batch": 0.1} for name in ("omle-informed", "posterior-informed", "greedy")
    ]
    learners += [
        {"name": "explore-commit", "batch": 0.05, "stop": [5, 0.5, 0.05]},
        {"name": "uniform-commit", "explore": [10, 10**4]},
    ]
    spec = small_spec(episodes=10**5, seeds=32, learner=learners)
    spec["instance"]["epsilon"] = [0.3, 0.03]
    means = [
        fl.read_results(fl.run_sweep(spec | change, tmp_path / name)).to_pandas()
        .groupby(["epsilon", "episode", "learner", "stop", "explore"], dropna=False)
        .regret.agg(["mean", "sem"])
        for name, change in [("hard", {}), ("reference", {"truth": 0})]
    ]  # fmt: skip
    highest = np.maximum(*(one["mean"] + 4 * one["sem"] for one in means))
    for epsilon, episodes in itertools.product([0.3, 0.03], [100, 10**3, 10**4, 10**5]):
        assert highest[epsilon, episodes].min() >= bound(2, episodes, epsilon, contexts=8) > 0


def test_the_theorems_expressions():
    found = fl.theorem_bounds(
        contexts=4,
        states=2,
        actions=8,
        horizon=3,
        models=1,
        alpha=0.5,
        episodes=math.e,
        accuracy=0.1,
        delta=math.e**-4,
    )
    size = 4**8 * 81 * 16 * 64
    expected = {
        "blind_regret": 8 * 9 * 2 * 8 * math.e**0.5,
        "episodes": size * 5 * 100,
        "regret": (4 * size * math.e**2) ** (1 / 3),
    }
    assert found == pytest.approx(expected)
