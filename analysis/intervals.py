"""How often the 95% interval of an exponent covers, over independent repeats of a small sweep."""

import numpy as np
from common import RESULTS

import fastlmdp as fl

table = fl.read_results(RESULTS / "repeats").select(
    ["learner", "seed", "gap", "explore", "episode", "regret"]
)
options = {"worst_over": "gap", "best_over": "explore", "window": (1e4, 1e7)}
seed, whole = table["seed"].to_numpy(), fl.fit_rates(RESULTS / "repeats", metric="regret")
for seeds in (8, 32):
    repeats = [
        fl.fit_rates(table.filter(seed // seeds == i), **options)
        for i in range((seed.max() + 1) // seeds)
    ]
    for row, fit in enumerate(whole.to_pylist()):
        exponent, low, high = (
            np.array([one[key][row].as_py() for one in repeats], float)
            for key in ("exponent", "low", "high")
        )
        given = np.isfinite(low)
        mean, best = (
            np.mean(((low <= target) & (target <= high))[given])
            for target in (np.nanmean(exponent), fit["exponent"])
        )
        print(
            f"{fit['learner']}, {len(repeats)} repeats of {seeds} seeds: "
            f"{given.sum()} have an interval, of which {mean:.0%} cover their mean, "
            f"and {best:.0%} the exponent of all seeds"
        )
