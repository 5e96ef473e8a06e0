"""The table in docs/method.md: batched over per-episode mean regret, with its standard error."""

import numpy as np

import fastlmdp as fl

MODELS = fl.hard_family(epsilon=0.5)
CASES = [
    ("omle-blind", "blind_regret", 1000, {"episodes": 30_000}, (0.01, 0.1, 0.25)),
    ("omle-informed", "regret", 1000, {"episodes": 30_000}, (0.01, 0.1, 0.25)),
    ("posterior-informed", "regret", 4000, {"episodes": 10_000}, (0.01, 0.1, 0.25)),
    ("explore-commit", "regret", 32, {"episodes": 10**6, "stop": 0.2}, (0.0005, 0.002, 0.01, 0.05)),
]

for learner, metric, seeds, settings, batches in CASES:
    plain, *batched = np.array(
        [
            [
                fl.learn(MODELS, learner=learner, seed=seed, batch=batch, **settings)[metric][
                    -1
                ].as_py()
                for seed in range(seeds)
            ]
            for batch in (0, *batches)
        ]
    )
    for batch, regrets in zip(batches, batched, strict=True):
        error = (regrets - plain).std() / seeds**0.5 / plain.mean()
        print(f"{learner}, batch = {batch}: {regrets.mean() / plain.mean():.2f} ± {error:.2f}")
