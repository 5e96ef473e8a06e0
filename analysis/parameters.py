"""The exponents of alpha, of the explore actions and of the contexts, beside the bound's."""

import itertools

import numpy as np
import pandas as pd
from common import BOUND, RESULTS, exponent

import fastlmdp as fl

FAMILY = ["contexts", "explore_actions", "control_actions", "epsilon", "alpha", "episode"]


def hand_bounds(points: pd.DataFrame) -> pd.DataFrame:
    """In the form of a user's own curves."""
    regrets = [fl.hard_lower_bound(*point) for point in points[FAMILY].itertuples(index=False)]
    return points[FAMILY].assign(regret=regrets, learner=BOUND)


def report(laws: list[dict]) -> None:
    for law in laws:
        terms = (f"{term['name']} {exponent(term, 2)}" for term in law["law"])
        print(f"  {law['learner']}:", *terms, f"\n    {law['verdict']}: {law['reason']}")


for name in ("alpha", "explore_actions", "contexts"):
    print(sweep := f"by-{name.replace('_', '-')}")
    asked = {"against": ["episode", name], "metric": "regret"}
    report(fl.fit_rates(RESULTS / sweep, **asked).to_pylist())

print("The bound on classes too large to try every model, which is Corollary 4.3's second term")
epsilons, episodes = np.geomspace(1, 1e-3, 40), np.logspace(9, 11, 3)
grid = itertools.product([16, 20, 24], [2, 4, 8], [256], epsilons, [0.05, 0.1, 0.2], episodes)
bounds = hand_bounds(pd.DataFrame(grid, columns=FAMILY))
names = ["episode", "alpha", "explore_actions", "contexts"]
report(fl.fit_rates(bounds, against=names, worst_over="epsilon", window=(1e9, 1e11)).to_pylist())
