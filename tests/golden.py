"""The runs whose rows are in fixtures/golden. `python tests/golden.py [NAME ...]` records them.

Record them only when a version changes a seed's rows on purpose. The classes are random, so that no
near-tie decides a run, and the rows hold on any processor.
"""

import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import fastlmdp as fl

FIXTURES = Path(__file__).parent / "fixtures"
sys.path.append(str(FIXTURES))

import boxes  # noqa: E402
import golden_plugins  # noqa: E402

LEARNERS = {
    "omle-blind": {"delta": 0.2},
    "omle-informed": {},
    "posterior-blind": {},
    "posterior-informed": {},
    "greedy": {},
    "uniform-commit": {"explore": 130},
    "explore-commit": {"stop": 0.3, "slack": 0.5},
    "golden_plugins:Patient": {},
}
GRIDS = {"explore-commit": {"stop": [1.0, 0.3, 0.0]}, "golden_plugins:Patient": {"stop": [5, 50]}}


# The rounds of these five are Python, so their runs are shorter.
PYTHON_LEARNERS = {
    "directed": {},
    "em-greedy": {},
    "em-bootstrap": {"temperature": 2.0},
    "em-explore-commit": {"stop": 0.2},
    "hindsight-ucrl": {},
}


def spec(instance, episodes, batch, names=LEARNERS):
    learners = [
        {"name": name, "batch": batch, **settings, **GRIDS.get(name, {})}
        for name, settings in names.items()
    ]
    return {"episodes": episodes, "seeds": 2, "seed": 3, "instance": instance, "learner": learners}


def swept(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        return fl.read_results(fl.run_sweep(spec(*arguments), folder, jobs=1, progress=False))


def learnt(models, truth, episodes, batch, names=LEARNERS, **more):
    tables = [
        fl.learn(models, truth, learner=name, episodes=episodes, seed=1, batch=batch, **own | more)
        for name, own in names.items()
    ]
    return pa.concat_tables(tables, promote_options="permissive")


def long_class():
    """A blind policy has 3 · 6^4 histories here, past the 1,024 that Algorithm 2 starts with."""
    return fl.random_family(horizon=4, models=6, spread=0.05)


SMALL, MAZE = {"family": "random", "spread": [0.1, 0.6]}, {"family": "golden_plugins:maze"}
CASES = {
    "sweep-single": lambda: swept(SMALL, 400, 0),
    "sweep-batched": lambda: swept(SMALL, 10**8, 0.3),
    "sweep-300-models-single": lambda: swept(MAZE, 400, 0),
    "sweep-300-models-batched": lambda: swept(MAZE, 10**8, 0.3),
    "learn-single": lambda: learnt(long_class(), None, 3000, 0),
    "learn-batched": lambda: learnt(long_class(), 2, 10**7, 0.5),
    "learn-outside": lambda: learnt(golden_plugins.maze(40), golden_plugins.maze()[99], 10**6, 0.2),
    "learn-many-histories": lambda: fl.learn(
        long_class(), 4, learner="explore-commit", episodes=10**6, batch=0.02, stop=0, slack=0.2
    ),
    "sweep-python": lambda: swept(SMALL | {"states": 2, "horizon": 2}, 10**6, 0.5, PYTHON_LEARNERS),
    "learn-python": lambda: learnt(golden_plugins.maze(40), 7, 10**4, 1.0, PYTHON_LEARNERS),
    "learn-box": lambda: learnt(
        boxes.box(size=32),
        {"a": 0.05, "b": -0.03},
        10**5,
        0.5,
        {name: {} for name in ("omle-informed", "posterior-informed", "uniform-commit")},
    ),
    "learn-discounted": lambda: learnt(
        fl.random_family(2, 2, models=3),
        1,
        1000,
        1.0,
        dict([*PYTHON_LEARNERS.items()][1:]),
        planning={"discount": 0.7},
    ),
}

if __name__ == "__main__":
    (FIXTURES / "golden").mkdir(exist_ok=True)
    for name in sys.argv[1:] or CASES:
        pq.write_table(CASES[name](), FIXTURES / f"golden/{name}.parquet", compression="zstd")
