"""Two ways in which `rates` flatters or burdens a learner: its β, and its choice of seeds."""

import numpy as np
import pyarrow.compute as pc
from common import RESULTS, columns, slope

import fastlmdp as fl

table = fl.read_results(RESULTS / "rates")
epsilons, seeds, last = (
    np.unique(table["epsilon"]),
    np.unique(table["seed"]),
    pc.max(table["episode"]).as_py(),
)
horizons = np.geomspace(last / 1e5, last, 6).round().astype(int)


def regrets(learner: str, metric: str, episodes: int) -> np.ndarray:
    """(stops, epsilons, seeds)."""
    rows = table.filter((pc.field("learner") == learner) & (pc.field("episode") == episodes))
    rows = rows.sort_by([(key, "ascending") for key in ("stop", "epsilon", "seed")])
    return columns(rows)[metric].reshape(-1, len(epsilons), len(seeds))


def own_run(models: fl.ModelClass, episodes: int, seed: int) -> float:
    run = fl.learn(models, learner="omle-blind", episodes=episodes, seed=seed, batch=0.1)
    return run["blind_regret"][-1].as_py()


shared, own = [], []
for k in horizons:
    by_epsilon = regrets("omle-blind", "blind_regret", k)[0].mean(axis=1)
    nearby = [fl.hard_family(epsilon=one) for one in epsilons[np.argsort(by_epsilon)[-4:]]]
    shared.append(by_epsilon.max())
    own.append(max(np.mean([own_run(models, k, seed) for seed in seeds]) for models in nearby))
    print(f"blind OMLE, K = {k:.0e}: {shared[-1]:.4g} as a checkpoint, {own[-1]:.4g} as a run")
print(
    f"exponents: {slope(horizons, np.array(shared)):.3f} and {slope(horizons, np.array(own)):.3f}"
)

rng = np.random.default_rng(0)
values = np.stack([regrets("explore-commit", "regret", k) for k in horizons])
for count in (len(seeds) // 4, len(seeds) // 2):
    same, apart = np.zeros((2, len(horizons)))
    for _ in range(200):
        order = rng.permutation(len(seeds))
        choosing, scoring = (values[..., part].mean(axis=-1) for part in np.split(order, [count]))
        best = choosing.max(axis=2).argmin(axis=1)
        point = range(len(horizons)), best, choosing[range(len(horizons)), best].argmax(axis=1)
        same, apart = same + choosing[point], apart + scoring[point]
    print(
        f"explore-commit, chosen on {count} seeds: they score it {np.mean(same / apart):.3f} times "
        f"as high as the others do; exponents {slope(horizons, same):.3f} "
        f"and {slope(horizons, apart):.3f}"
    )
