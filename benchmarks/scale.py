"""Whole commands and large problems. Each is measured in a process of its own.

python benchmarks/scale.py [NAME ...]
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "fastlmdp"]
LARGE_CLASS = """
import time, fastlmdp as fl
started = time.perf_counter()
models = fl.hard_family(contexts=16, explore_actions={}, control_actions={}, epsilon=0.1)
for seed in range(2):
    fl.learn(models, learner="omle-informed", episodes=10**10, batch=0.25, seed=seed)
    print(f"  {{len(models):,}} models, seed {{seed}}: {{time.perf_counter() - started:.1f}} s")
    started = time.perf_counter()
"""
DIRECTED = """
import time, fastlmdp as fl
fl.learn(fl.hard_family(16, 2, 6), learner="directed", episodes=10**4)
models = fl.hard_family(16, 2, 16, epsilon=0.02, alpha=0.9)
for task, episodes, seeds in [("planning 131,073 models", 1, 1), ("four runs on them", 10**11, 4)]:
    wall, cpu = time.perf_counter(), time.process_time()
    for seed in range(seeds):
        fl.learn(models, learner="directed", episodes=episodes, seed=seed)
    print(f"  {task}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} CPU s")
"""
PLANNING = """
import time, fastlmdp as fl
fl.plan(fl.random_family()[0], informed=True)
for horizon in (5, 12):
    model, started = fl.random_family(8, 6, 4, 2, 16, horizon, models=1)[0], time.perf_counter()
    try:
        outcome = f"value {fl.plan(model, informed=True).value:.6f}"
    except fl.TooLargeError:
        outcome = "refused"
    print(f"  horizon {horizon}: {outcome} in {time.perf_counter() - started:.2f} s")
"""
NO_LIST = """
import time, fastlmdp as fl
from clinics import clinic
for learner in ("em-greedy", "em-bootstrap", "em-explore-commit", "hindsight-ucrl"):
    fl.learn(clinic(), learner=learner, episodes=1e4)
    started = time.perf_counter()
    for seed, gap in enumerate((0.3, 0.1, 0.01, 1e-3, 1e-4)):
        fl.learn(clinic(gap), learner=learner, episodes=1e8, seed=seed)
    print(f"  {learner}: {(time.perf_counter() - started) / 5:.2f} s a run")
"""
SHORT_RUNS = """
import fastlmdp as fl
instance, learner = dict(family="hard", contexts=8), dict(name="omle-informed")
fl.run_sweep(dict(episodes=1000, seeds={}, instance=instance, learner=[learner]), {!r})
"""
TENFOLD = """
import json, pathlib, sys, pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq
from fastlmdp.result_folder.parts import part_bytes
small, large = map(pathlib.Path, sys.argv[1:])
(large / "runs").mkdir(parents=True)
manifest = json.loads((small / "manifest.json").read_text())
manifest["runs"], manifest["spec"]["seeds"] = 10 * manifest["runs"], 320
(large / "manifest.json").write_text(json.dumps(manifest))
for path in (small / "runs").iterdir():
    part = pq.read_table(path)
    for copy in range(10):
        ids = pc.utf8_replace_slice(part["run_id"], 0, 1, str(copy))
        seeds = pc.add(part["seed"], 32 * copy)
        table = part.set_column(0, "run_id", ids).set_column(2, "seed", seeds)
        (large / "runs" / f"{copy}-{path.name}").write_bytes(part_bytes(table))
"""
READING = """
import sys, fastlmdp as fl
print(f"  the table holds {fl.read_results(sys.argv[1]).nbytes / 2**20:,.0f} MB")
"""


def measure(name: str, command: list, shown: bool = False, **options: object) -> float:
    started, output = time.perf_counter(), None if shown else subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL, **options)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0, command
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{name:<44} {seconds:>8.2f} s {cpu:>8.1f} CPU s {megabytes:>7,.0f} MB", flush=True)
    return seconds


def run(sweep: str, folder: Path, *more: str) -> list:
    return [*COMMAND, "run", sweep, "--out", tempfile.mkdtemp(dir=folder), *more]


def start(folder: Path) -> None:
    cold = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
    for state in ("cold cache", "warm", "warm"):
        measure(f"smoke, {state}", run("smoke", folder), env=cold)
    measure("--help", [*COMMAND, "--help"])


def rates(folder: Path) -> None:
    measure("rates, one job", run("rates", folder, "--jobs", "1"))
    measure("rates, two jobs", run("rates", folder, "--jobs", "2"))


def classes(folder: Path) -> None:
    for controls in (8, 16):
        command = [sys.executable, "-c", LARGE_CLASS.format(2, controls)]
        measure(f"{controls} control actions, two seeds", command, True)


def directed(folder: Path) -> None:
    measure("directed", [sys.executable, "-c", DIRECTED], True)


def million(folder: Path) -> None:
    measure("16 explore actions too", [sys.executable, "-c", LARGE_CLASS.format(16, 16)], True)


def planning(folder: Path) -> None:
    measure("planning", [sys.executable, "-c", PLANNING], True)


def no_list(folder: Path) -> None:
    analysis = Path(__file__).parents[1] / "analysis"
    measure("the clinic, 1e8 episodes", [sys.executable, "-c", NO_LIST], True, cwd=analysis)


def runs(folder: Path) -> None:
    for count in (10_000, 30_000, 100_000):
        out = folder / str(count)
        measure(f"{count:,} short runs", [sys.executable, "-c", SHORT_RUNS.format(count, str(out))])
        print(f"  {len(list((out / 'runs').iterdir()))} parts")


def reading(folder: Path) -> None:
    """Ten times the runs of `rates`, as copies of one sweep's under new seeds and ids."""
    small, large = folder / "rates", folder / "tenfold"
    subprocess.run([*COMMAND, "run", "rates", "--out", small], check=True, capture_output=True)
    subprocess.run([sys.executable, "-c", TENFOLD, small, large], check=True)
    for name in ("fit", "plot"):
        measure(f"{name}, 266,240 runs", [*COMMAND, name, large])
    measure("read_results", [sys.executable, "-c", READING, large], True)


def stopping(folder: Path) -> None:
    started = time.perf_counter()
    subprocess.run(
        run("rates", folder, "--set", "instance.control_actions=99"), capture_output=True
    )
    print(f"{'refusing a spec':<36} {time.perf_counter() - started:>8.2f} s")
    sweep = subprocess.Popen(
        run("rates", folder, "--set", "learner.batch=0"), stderr=subprocess.DEVNULL
    )
    time.sleep(5)
    started = time.perf_counter()
    sweep.send_signal(signal.SIGINT)
    assert sweep.wait() == 130
    print(f"{'stopping on Ctrl-C':<36} {time.perf_counter() - started:>8.2f} s")


if __name__ == "__main__":
    benchmarks = {
        one.__name__: one
        for one in (
            start,
            rates,
            classes,
            directed,
            million,
            planning,
            no_list,
            runs,
            reading,
            stopping,
        )
    }
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(run("smoke", Path(scratch)), check=True, capture_output=True)  # compiles
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](Path(scratch))
