"""What holding a policy costs, against revising it after every episode."""

import numpy as np

import fastlmdp as fl

MODELS = fl.hard_family(epsilon=0.5)
BATCHES = [{"batch": one} for one in (0.01, 0.1, 0.25)]
PACES = [{"batch": 0.002}, {"batch": 0.02}, {"nats": 1}, {"nats": 4}]


def report(column: str, seeds: int, variants: list[dict], **run: object) -> None:
    """The mean of a column's last value under each variant, over that of the printed algorithm."""

    def ends(variant: dict) -> np.ndarray:
        runs = (fl.learn(MODELS, seed=seed, **run, **variant) for seed in range(seeds))
        return np.array([one[column][-1].as_py() for one in runs])

    printed = ends({})
    for variant in variants:
        own = ends(variant)
        ratio, error = np.array([own.mean(), (own - printed).std() / seeds**0.5]) / printed.mean()
        print(f"{run['learner']}, {column}, {variant}: {ratio:.2f} ± {error:.2f}", flush=True)


report("regret", 1000, BATCHES, learner="omle-informed", episodes=30_000)
report("regret", 4000, BATCHES, learner="posterior-informed", episodes=10_000)
report("stopped_at", 8, PACES, learner="explore-commit", episodes=10**12, stop=0.1)
