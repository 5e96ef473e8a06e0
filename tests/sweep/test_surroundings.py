"""What a sweep assumes of its machine and its libraries."""

import errno
import fcntl
import os

import gymnasium
import pytest
from helpers import small_spec

import fastlmdp as fl
from fastlmdp.support import memory


def without_flock(monkeypatch, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_a_disk_that_lacks_flock_gets_lock_files(tmp_path, monkeypatch):
    without_flock(monkeypatch, errno.ENOSYS)
    for seeds in (1, 2):
        assert len(fl.read_results(fl.run_sweep(small_spec(seeds=seeds), tmp_path))) == seeds * 102


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOTSUP])
def test_a_disk_that_refuses_locks_is_named(tmp_path, monkeypatch, number):
    without_flock(monkeypatch, number)
    with pytest.raises(fl.InputError, match="has no file locks"):
        fl.run_sweep(small_spec(), tmp_path)


@pytest.mark.parametrize(
    ("groups", "file", "variables"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max", {}),
        ("0::/", "memory.max", {}),
        ("4:memory:/docker/a\n3:cpu:/", "memory/memory.limit_in_bytes", {}),
        ("", "other", {"SLURM_MEM_PER_NODE": "64"}),
        ("", "other", {"SLURM_MEM_PER_CPU": "16", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_a_run_past_a_jobs_memory_is_refused(tmp_path, monkeypatch, groups, file, variables):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(f"{64 << 20}\n")
    (tmp_path / "own").write_text(groups)
    monkeypatch.setattr(memory, "CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    model = fl.bernoulli_family(contexts=2, states=3, models=1)
    with pytest.raises(fl.TooLargeError, match=r"the limit is 0\.1 GB"):
        fl.learn(model, learner="em-greedy", episodes=10**5, planning={"tolerance": 0.5})


def test_gymnasium_can_make_the_environment():
    environment = gymnasium.make(fl.make_env(fl.random_family()[0]).spec, render_mode=None)
    assert environment.reset(seed=0)[0]["step"] == 0


def test_a_worker_may_print_has_one_thread_for_every_library_and_is_deaf_to_ctrl_c(tmp_path):
    @fl.declare(logs=["threads", "group"])
    class Chatty:
        def __init__(self):
            print("a plug-in may print")
            names = ("VECLIB_MAXIMUM_THREADS", "BLIS_NUM_THREADS")
            self.threads, self.group = max(int(os.environ[one]) for one in names), os.getpgrp()

        def propose(self):
            return [[0, 0, 0]] * 3

        def observe(self, episodes):
            pass

    spec = {"episodes": 2, "instance": {"family": "random"}, "learner": [{"name": Chatty}]}
    (row, _) = fl.read_results(fl.run_sweep(spec, tmp_path, jobs=2)).to_pylist()
    assert row["threads"] == 1 and row["group"] != os.getpgrp()
