"""Each figure's sweep and script, at a tiny size."""

import subprocess
import sys

import pytest
from helpers import ROOT

from fastlmdp.sweep.session import run_sweep
from fastlmdp.sweep.spec_files import read_spec

TINY = ["seeds=2", "episodes=1e8", "instance.epsilon=[0.3, 0.1]", "learner.batch=0.05"]
STOPS = "learner.explore-commit.stop=[1, 0.1]"
SWEEPS = {
    "rates": ("rates", STOPS),
    "rates-reference": ("rates", STOPS, "truth=0"),
    "optimism": ("optimism", STOPS, "instance.control_actions=[2, 3]"),
    "optimism-large": ("optimism-large", STOPS, "instance.control_actions=4"),
    "accuracy": ("accuracy", STOPS, "instance.alpha=[0.8, 0.1]"),
    "ridge": ("ridge", STOPS, "learner.ridge=[0.01, 1]"),
    "inequality": ("inequality", "instance.epsilon=0.3"),
}
FIGURES = {
    "rates": "rates-and-bound",
    "instances": "instances",
    "bend": "bend",
    "optimism": "optimism-large",
    "accuracy": "accuracy",
    "divergences": "inequality",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for name, (sweep, *overrides) in SWEEPS.items():
        run_sweep(read_spec(sweep, [*TINY, *overrides])[0], folder / name)
    return folder


@pytest.mark.parametrize("script", FIGURES)
def test_a_script_draws_its_figure(script, results, tmp_path):
    subprocess.run([sys.executable, ROOT / f"analysis/{script}.py", results, tmp_path], check=True)
    assert b"/Type3" not in (tmp_path / f"{FIGURES[script]}.pdf").read_bytes()
    assert len((tmp_path / f"{FIGURES[script]}.csv").read_text().splitlines()) > 10
