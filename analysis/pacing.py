"""The table in docs/method.md: episodes that Algorithm 2 explores, over those as printed."""

import numpy as np

import fastlmdp as fl

SEEDS = 8
SIZES = [(12, 2, 3, 0.5), (16, 2, 2, 0.5), (20, 3, 2, 0.8)]  # M, explore and control actions, alpha
PACES = [*({"batch": one} for one in (0.002, 0.01, 0.02)), *({"nats": one} for one in (0.25, 1, 4))]


def explored(models: fl.ModelClass, pace: dict[str, float]) -> np.ndarray:
    runs = (
        fl.learn(models, learner="explore-commit", episodes=10**12, seed=seed, stop=0.1, **pace)
        for seed in range(SEEDS)
    )
    return np.array([run["stopped_at"][-1].as_py() for run in runs])


for contexts, explore, control, alpha in SIZES:
    models = fl.hard_family(contexts, explore, control, 0.5, alpha)
    printed = explored(models, {})
    print(f"M = {contexts}, {len(models)} models: {printed.mean():,.0f} episodes as printed")
    for pace in PACES:
        paced = explored(models, pace)
        error = (paced - printed).std(ddof=1) / SEEDS**0.5 / printed.mean()
        print(f"  {pace}: {paced.mean() / printed.mean():.2f} ± {error:.2f}", flush=True)
