"""Sweeps that are interrupted, killed or starved, as real processes."""

import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pyarrow.parquet as pq
import pytest
from helpers import COMMAND, ROOT, cli, small_spec, write_spec

import fastlmdp as fl

PLUGINS = {
    "episodes": 10**4,
    "seeds": 24,
    "instance": {"family": "troubled:family", "noise": [0.2, 0.6]},
    "learner": [{"name": "troubled:Dice", "pause": 0.15}, {"name": "omle-informed", "batch": 0.5}],
}


def wait_for(condition):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Bench:
    """A folder outside the checkout, with a spec and its plug-ins."""

    def __init__(self, folder):
        self.folder, self.out, self.trouble = folder, folder / "out", folder / "trouble"
        self.trouble.mkdir()
        (self.trouble / "slow").touch()
        shutil.copy(ROOT / "tests/fixtures/troubled.py", folder)
        self.env, self.started = os.environ | {"TROUBLE": str(self.trouble)}, []
        self.use(PLUGINS)

    def use(self, spec):
        self.arguments = ["run", write_spec(self.folder / "spec.toml", spec), "--out", self.out]

    def launch(self, command, **options):
        self.started.append(
            psutil.Popen(command, env=self.env, text=True, start_new_session=True, **options)
        )
        return self.started[-1]

    def start(self, *more):
        return self.launch(
            [*COMMAND, *self.arguments, "--jobs", "2", *more], stderr=subprocess.PIPE
        )

    def saved(self):
        return set((self.out / "runs").glob("*"))

    def workers(self):
        return [psutil.Process(int(path.name[4:])) for path in self.trouble.glob("pid-*")]

    def finish(self, *more):
        cli(*self.arguments, *more)
        table = fl.read_results(self.out)
        assert len(pq.read_table(self.out / "runs")) == len(table)
        return table


@pytest.fixture
def bench(tmp_path):
    yield (bench := Bench(tmp_path))
    for process in bench.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("reference")).finish("--jobs", "1")


def test_a_sweep_killed_at_random_moments_loses_nothing_and_leaves_no_worker(bench, reference):
    rng = random.Random(0)
    for _ in range(2):
        before, sweep = bench.saved(), bench.start()
        wait_for(lambda: bench.saved() - before or sweep.poll() is not None)  # noqa: B023
        time.sleep(rng.random() / 2)
        children = sweep.children(recursive=True) if sweep.poll() is None else []
        sweep.kill()
        wait_for(lambda: all(map(gone, children)))  # noqa: B023
        assert before <= bench.saved()
        assert len(fl.read_results(bench.out)) > 0
    assert bench.finish().equals(reference)


def test_a_killed_worker_is_replaced(bench, reference):
    sweep = bench.start()
    wait_for(bench.saved)
    bench.workers()[0].kill()
    assert "a worker stopped" in sweep.communicate()[1]
    assert sweep.returncode == 0 and fl.read_results(bench.out).equals(reference)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "endless", [{"name": "omle-blind"}, {"name": "troubled:Dice", "pause": 1e5}]
)
def test_an_interrupt_stops_endless_runs_saves_and_says_how_to_resume(bench, number, endless):
    bench.use(small_spec(episodes=10**14, learner=[{"name": "greedy", "batch": 1}, endless]))
    sweep = bench.start()
    wait_for(bench.saved)
    children = sweep.children(recursive=True)
    os.killpg(sweep.pid, number)
    said = sweep.communicate(timeout=120)[1]
    assert sweep.returncode == 130 and "same command to resume" in said and "Traceback" not in said
    wait_for(lambda: all(map(gone, children)))
    assert set(fl.read_results(bench.out)["learner"].to_pylist()) == {"greedy"}


def test_a_full_disk_leaves_whole_parts(bench, reference):
    bench.use(PLUGINS | {"seeds": 2})
    before = bench.finish()
    bench.use(PLUGINS)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    assert (
        "cannot write"
        in cli(*bench.arguments, "--jobs", "1", status=1, preexec_fn=fill_the_disk).stderr
    )
    assert fl.read_results(bench.out).equals(before)
    assert bench.finish().equals(reference)


def test_a_reader_that_leaves_is_not_blamed_on_the_folder(bench):
    bench.use(small_spec(seeds=1, learner=[{"name": "greedy", "batch": 1}]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    sweep = bench.launch([*COMMAND, *bench.arguments], **pipes)
    sweep.stdout.close()
    said = sweep.stderr.read()
    assert "has 2 of 2" in said and "cannot write" not in said and "Traceback" not in said


def test_a_failing_run_is_reported_while_the_others_finish(bench):
    bench.use(
        PLUGINS | {"seeds": 3, "learner": [{"name": "troubled:Dice", "mood": ["bad", "fine"]}]}
    )
    cli(*bench.arguments, "--jobs", "1", "--fail-fast", status=1)
    early = len(fl.read_results(bench.out))
    said = cli(*bench.arguments, status=1).stderr
    assert (
        "seed=2 (noise=0.2, size=4, batch=0.0, mood=bad, pause=0.0): ZeroDivisionError: a bad mood"
        in said
    )
    assert "6 runs failed" in said
    assert early <= len(fl.read_results(bench.out)) == 6 * 17


def test_fail_fast_does_not_wait_for_endless_runs(bench):
    learners = [{"name": "troubled:Dice", "mood": "bad"}, {"name": "omle-blind"}]
    bench.use(PLUGINS | {"episodes": 10**14, "seeds": 1, "learner": learners})
    assert "a bad mood" in cli(*bench.arguments, "--jobs", "2", "--fail-fast", status=1).stderr


DEADLY = PLUGINS | {
    "seeds": 2,
    "instance": {"family": "troubled:family"},
    "learner": [{"name": "troubled:Dice", "mood": ["deadly", "fine", "good"]}],
}


def check_deadly_runs(bench, said):
    assert "2 runs failed" in said
    for seed in (0, 1):
        assert re.search(
            rf"failed: troubled:Dice, seed={seed} .*mood=deadly.*stopped its worker", said
        )
    assert len(fl.read_results(bench.out)) == 4 * 17


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_run_that_kills_its_worker_is_named_while_the_others_finish(bench, jobs):
    bench.use(DEADLY)
    check_deadly_runs(bench, cli(*bench.arguments, "--jobs", jobs, status=1).stderr)
    bench.use(DEADLY | {"learner": [{"name": "troubled:Dice", "mood": ["fine", "good"]}]})
    assert "has 4 of 4" in cli(*bench.arguments).stderr  # the value with no run may leave
    bench.use(DEADLY | {"learner": [{"name": "troubled:Dice", "mood": "fine"}]})
    assert "mood = 'good', and this spec lacks it" in cli(*bench.arguments, status=2).stderr


def test_the_documented_slurm_script_saves_when_it_is_pre_empted(bench, reference):
    script = re.search(r"```bash\n(#!.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)[1]
    write_spec(bench.folder / "my-sweep.toml", PLUGINS)
    (bench.folder / "job.sh").write_text(script.replace("/16", "/1"))
    bench.out = bench.folder / "results/my-sweep"
    bench.env |= {"SLURM_ARRAY_TASK_ID": "1", "SLURM_CPUS_PER_TASK": "2"}
    bench.env["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    job = bench.launch(["bash", "job.sh"], cwd=bench.folder, stderr=subprocess.PIPE)
    wait_for(bench.saved)
    job.terminate()  # the script alone, as Slurm does
    assert "same command to resume" in job.communicate(timeout=120)[1] and job.returncode == 130
    assert 0 < len(fl.read_results(bench.out)) < len(reference)


class Dask:
    """A real scheduler on loopback, away from the spec and its plug-ins."""

    def __init__(self, bench, folder):
        contact, self.bench, self.folder = folder / "scheduler.json", bench, folder
        self.options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address"]
        self.options += ["127.0.0.1:0", "--scheduler-file", contact]
        self.scheduler = self.launch("scheduler", "--port", "0")
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        self.address = json.loads(contact.read_text())["address"]

    def launch(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *self.options]
        return self.bench.launch(command, stderr=subprocess.DEVNULL, cwd=self.folder)

    def worker(self, *more):
        return self.launch("worker", *(more or ["--nthreads", "1", "--no-nanny"]))


@pytest.fixture
def dask(bench, tmp_path_factory):
    return Dask(bench, tmp_path_factory.mktemp("cluster"))


def test_dask_waits_for_workers_uses_them_as_they_join_and_survives_a_death(bench, dask, reference):
    sweep = bench.start("--dask", dask.address)
    assert any("Waiting for workers" in line for line in sweep.stderr)
    first = dask.worker()
    wait_for(bench.workers)
    first.suspend()  # so that work is left when the second one has started
    second = dask.worker()
    wait_for(lambda: len(bench.workers()) == 2)
    first.kill()
    said = sweep.communicate(timeout=300)[1]
    assert sweep.returncode == 0 and "a worker stopped" in said, said
    assert {path.name for path in bench.trouble.glob("pid-*")} == {
        f"pid-{one.pid}" for one in (first, second)
    }
    assert fl.read_results(bench.out).equals(reference)


def test_on_dask_a_run_that_kills_its_worker_is_named_while_the_others_finish(bench, dask):
    dask.worker("--nthreads", "2")
    bench.use(DEADLY)
    sweep = bench.start("--dask", dask.address)
    check_deadly_runs(bench, sweep.communicate(timeout=300)[1])
    assert sweep.returncode == 1


def test_dask_keeps_to_jobs(bench, dask):
    dask.worker("--nthreads", "4", "--no-nanny")
    bench.use(PLUGINS | {"seeds": 6, "learner": [{"name": "troubled:Dice", "pause": 0.5}]})
    assert bench.start("--dask", dask.address).wait(timeout=300) == 0
    assert max(int(path.name[8:]) for path in bench.trouble.glob("at-once-*")) == 2


def test_a_scheduler_that_goes_away_ends_the_command(bench, dask):
    sweep = bench.start("--dask", dask.address)
    assert any("Waiting for workers" in line for line in sweep.stderr)
    dask.scheduler.kill()
    assert "has gone" in sweep.communicate(timeout=300)[1] and sweep.returncode == 1


def test_a_long_lived_dask_worker_follows_edits_to_imported_modules(bench, dask):
    shutil.copytree(ROOT / "tests/fixtures/inputs/stale", bench.folder, dirs_exist_ok=True)
    (bench.folder / "fixed.py").write_text(
        "import numbers_used\n"
        "class Fixed:\n"
        "    def __init__(self, knowledge): pass\n"
        "    def propose(self): return int(numbers_used.GAP > 0.2), 1000\n"
    )
    dask.worker()
    spec = {"episodes": 1000, "truth": 0, "instance": {"family": "coins:family"}}
    bench.use(spec | {"learner": [{"name": "fixed:Fixed"}]})
    for gap, regret in [(0.1, 0), (0.25, 250)]:
        (bench.folder / "numbers_used.py").write_text(f"GAP = {gap}")
        assert bench.finish("--dask", dask.address)["regret"][-1].as_py() == regret
