"""Planning, simulating and learning at long horizons, on one core.

python benchmarks/horizons.py [DATA]

DATA is a folder with hiv/training.csv and riverswim/training.csv of github.com/suxh2019/CADP.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np

import fastlmdp as fl


def report(task: str, started: float, outcome: str) -> float:
    seconds, peak = (
        time.perf_counter() - started,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{task:<40} {seconds:>6.2f} s {megabytes:>5,.0f} MB so far   {outcome}", flush=True)
    return seconds


def planning(task: str, model: fl.LMDP, tolerance: float, discount: float = 1.0) -> None:
    started = time.perf_counter()
    best = fl.plan(model, informed=model.symbols > 1, discount=discount, tolerance=tolerance)
    report(f"{task}, to {tolerance:.2%}", started, f"{best.value:.3f} to {best.upper:.3f}")


def learning(models: fl.ModelClass, episodes: int, task: str) -> None:
    started = time.perf_counter()
    run = fl.learn(
        models, 3, learner="posterior-informed", episodes=episodes, planning={"tolerance": 0.02}
    )
    report(task, started, f"regret {run['regret'][-1].as_py():.4g}")


small = fl.bernoulli_family(contexts=2, states=3, horizon=20, models=4)  # compiles everything
fl.learn(small, learner="posterior-informed", episodes=100, planning={"tolerance": 0.02})
fl.simulate_value(small[0], fl.belief_policy(small[0]), 100)

for data in map(Path, sys.argv[1:]):
    hiv = {"path": data / "hiv/training.csv", "horizon": 20, "hide_rewards": True}
    planning("HIV, H = 20", fl.load_model(**hiv), 1e-4, 0.9)
    planning("with a hint of 0.5", fl.load_model(**hiv, side=np.eye(50) / 2 + 0.01), 0.01, 0.9)
    river = fl.load_model(data / "riverswim/training.csv", horizon=50, hide_rewards=True)
    planning("river, H = 50", river, 0.002, 0.9)

first = fl.bernoulli_family(models=1)[0]
parts = {name: getattr(first, name) for name in ("prior", "initial", "dynamics", "reward")}
dense = fl.LMDP(side=np.ones((1, 7)), horizon=30, **parts)
planning("dense, H = 30", dense, 0.015)

started = time.perf_counter()
mean, error = fl.simulate_value(dense, fl.belief_policy(dense), 10**6)
report("1e6 episodes of its QMDP policy", started, f"{mean:.3f} ± {error:.3f}")

models = fl.bernoulli_family()
learning(models, 10, "planning 16 such models, to 2%")
learning(models, 10**6, "posterior-informed, 1e6 episodes")
learning(models, 10**7, "posterior-informed, 1e7 episodes")
