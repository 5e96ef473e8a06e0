"""How well sweeps use the cores.

Worker processes share nothing, so all that is serial is the command's own thread, which hands out
tasks and stores rows. Its share of the CPU time is measured, and Amdahl's law forecasts the rest.
The runs are timed apart from start-up and from the closing fit.
"""

import os
import resource
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numba

import fastlmdp as fl
from fastlmdp.support.cores import all_cores

HARD = {"family": "hard", "contexts": 16, "control_actions": 4, "epsilon": [0.1, 0.01]}
SWEEPS = {
    "rates": "rates",
    "100,000 tiny runs": {
        "episodes": 1000,
        "seeds": 100_000,
        "instance": {"family": "hard", "contexts": 8},
        "learner": [{"name": "omle-informed"}],
    },
    "directed": {
        "episodes": 1e10,
        "seeds": 100,
        "instance": HARD,
        "learner": [{"name": "directed"}],
    },
}


@numba.njit(nogil=True)
def plain_loop(steps: int) -> float:
    value = 0.5
    for _ in range(steps):
        value = 3.9 * value * (1 - value)
    return value


def plain_seconds(jobs: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(plain_loop, [10**9 // jobs] * jobs))
    return time.perf_counter() - started


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + time.process_time()


def timed(spec: object, jobs: int) -> tuple[float, float, float, float]:
    """The seconds of the runs, their CPU time, its serial part, and the seconds of the fit."""
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu, serial = time.perf_counter(), cpu_seconds(), time.thread_time()
        fl.run_sweep(spec, folder, jobs=jobs, progress=False)
        spent = time.perf_counter() - wall, cpu_seconds() - cpu, time.thread_time() - serial
        started = time.perf_counter()
        fl.fit_rates(folder)
        return *spent, time.perf_counter() - started


if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"], cores = "1", all_cores()
    timed("smoke", 1), timed(SWEEPS["directed"] | {"seeds": 1}, 1), plain_loop(1)  # these compile
    print(
        f"a plain loop: {cores} cores give {plain_seconds(1) / plain_seconds(cores):.2f} times one"
    )
    for name, spec in SWEEPS.items():
        (alone, *_), (wall, cpu, serial, fit) = timed(spec, 1), timed(spec, cores)
        share = serial / cpu
        forecast = ", ".join(f"{1 / (share + (1 - share) / n):.0f} on {n}" for n in (16, 64))
        print(
            f"{name}: {wall:.1f} s, {alone / wall:.2f} times one core; {share:.1%} is serial, "
            f"which allows {forecast}; the fit takes {fit:.1f} s",
            flush=True,
        )
