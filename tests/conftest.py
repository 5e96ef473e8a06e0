import os

# The tests already use every core, so BLAS's own threads would only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from fastlmdp.support.notes import say_once

# Seeded, and untimed: an example may be the one that compiles a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# These compile into caches of their own.
FROM_NOTHING = (
    "test_install.py",
    "test_a_damaged_cache_is_compiled_again",
)
# `make check` leaves these out. Each is a part of a test's id.
SLOW = (
    *FROM_NOTHING,
    "test_analysis.py",
    "boxes/test_learning.py::test_every_learner",
    "test_docs.py::test_examples_run",
    "test_docs.py::test_the_tutorial",
    "engine/test_compiled.py::test_a_",
    "engine/test_compiled.py::test_random_tables",
    "engine/test_compiled.py::test_an_example_gives",
    "test_notebook.py",
    "sweep/test_replay.py::test_a_replay_has",
    "formats/test_users_models.py",
    "learners/test_long_horizons.py",
    "rates/test_figures.py",
    "sweep/test_faults.py",
    "sweep/test_results.py",
    "test_batched_and_per_episode_runs_agree",
    "test_intervals_cover",
    "test_many_episodes_give_the_truths_likelihood",
    "test_the_evidence_has_its_law",
    "test_solve_takes_a_tolerance",
    "test_a_files_rewards_can_be_made_visible",
    "test_the_command_refuses",
    "test_a_probe_of_one_model_does_not_take_over",
    "test_without_probes_it_is_posterior_sampling",
    "test_on_the_reference_model_regret_all_but_stops",
)


@pytest.fixture(autouse=True)
def _notes_are_said_again():
    say_once.cache_clear()


def is_among(item, parts):
    return any(part in item.nodeid for part in parts)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if is_among(item, SLOW):
            item.add_marker(pytest.mark.slow)
    yield  # -m and -k choose here
    # Workers begin with equal slices of the list. The second gets the tests that compile apart, so
    # that it does not compile the shared kernels at the same time as the first.
    if (workers := getattr(config, "workerinput", {}).get("workercount", 1)) > 1:
        apart = [item for item in items if is_among(item, FROM_NOTHING)]
        others = [item for item in items if not is_among(item, FROM_NOTHING)]
        second = len(items) // workers
        items[:] = others[:second] + apart + others[second:]
