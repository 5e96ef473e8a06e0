"""Lemma 5.3's three regimes of the KL divergence, and both sides of inequality (5)."""

import numpy as np
from common import FIGURES, rows, slope

import fastlmdp as fl

HARD_SYMBOL, FIRST_CONTROL = 32, 10


def divergence(epsilon: float, alpha: float, symbol: int, last_control: int) -> float:
    """Against model 1, whose right explore and control actions are the first ones."""
    models = fl.hard_family(epsilon=epsilon, alpha=alpha)
    actions = [0, *[FIRST_CONTROL] * 3, FIRST_CONTROL + last_control]
    policy = np.repeat(np.array(actions)[:, None], models[0].states, axis=1)
    return fl.kl_divergence(models[0], models[1], policy, symbol=symbol)


grid = np.geomspace(1e-3, 0.5, 10)
regimes = {
    "hard symbol, right sequence": (HARD_SYMBOL, 0),
    "shared symbol, right sequence": (0, 0),
    "shared symbol, wrong sequence": (0, 1),
}

with fl.paper_figure(FIGURES / "divergences", columns=2, panels=2, height=2.0) as figure:
    for label, regime in regimes.items():
        by_epsilon = np.array([divergence(epsilon, 0.1, *regime) for epsilon in grid])
        by_alpha = np.array([divergence(0.1, alpha, *regime) for alpha in grid])
        figure.curve(0, label, grid, by_epsilon)
        figure.curve(1, label, grid, by_alpha)
        print(
            f"{label}: slope {slope(grid, by_epsilon):.2f} in epsilon, "
            f"{slope(grid, by_alpha):.2f} in alpha"
        )
    figure.axes[0].set(xlabel="ε, at alpha = 0.1", ylabel="KL of one episode")
    figure.axes[1].set(xlabel="alpha, at ε = 0.1", ylabel="KL of one episode")
print(
    "hard symbol, wrong sequence: "
    f"at most {max(divergence(one, 0.1, HARD_SYMBOL, 1) for one in grid):.1e}"
)

# Inequality (5) says that the current model is within a factor times the bonus of the truth.
for (alpha, ridge, epsilon), own in rows("inequality-paced").groupby(["alpha", "ridge", "epsilon"]):
    models = fl.hard_family(epsilon=epsilon, alpha=alpha)
    truth = models[own.truth.iloc[0]]
    distances = {one: fl.total_variation(models[one], truth) for one in own.estimate.unique()}
    factor = (own.estimate.map(distances) / own.bonus).max()
    print(f"alpha {alpha:g}, ridge {ridge:g}, ε {epsilon:g}: the factor is at least {factor:.3g}")
