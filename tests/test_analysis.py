"""Each figure's sweep and script, at a tiny size."""

from forking import forked
from helpers import ROOT, cli

from fastlmdp.experiments.running import run_sweep
from fastlmdp.plugins.loading import search_in
from fastlmdp.specs.files import read_spec

TINY = ["seeds=2", "episodes=1e8", "learner.batch=0.05"]
EPSILONS, STOPS = "instance.epsilon=[0.3, 0.1]", "learner.explore-commit.stop=[1, 0.1]"
UNPACED = "learner.explore-commit.nats=0"
# Only a run that explores and then commits gives a point, and a large ridge needs a small stop.
COMMITTING = ["episodes=1e14", "learner.explore-commit.stop=[1, 0.1, 0.003]"]
SMALL = [
    "separation-small",
    EPSILONS,
    "episodes=1e14",
    "instance.control_actions=2",
    "learner.batch=0",
]
CLINIC = ["instance.gap=0.1", "episodes=1e3", "learner.batch=1", "fit.window=[1, 1e3]"]
SWEEPS = {
    "trade": ("trade", EPSILONS, STOPS, UNPACED, "instance.control_actions=[2, 3]"),
    "rates": ("rates", EPSILONS, STOPS, "seeds=4"),
    "rates-reference": ("rates", EPSILONS, STOPS, "truth=0"),
    "optimism-paced": ("optimism-paced", EPSILONS, STOPS, "instance.control_actions=[2, 3]"),
    "commitment": ("commitment", EPSILONS, "instance.alpha=[0.8, 0.1]", UNPACED, *COMMITTING),
    "inequality-paced": (
        "inequality-paced",
        "instance.epsilon=0.3",
        "instance.alpha=0.5",
        "seeds=1",
        UNPACED,
    ),
    "separation-small": SMALL,
    "separation-reference": (*SMALL, "truth=0", "learner.probe=true"),
    "separation-hintless": (*SMALL, "instance.alpha=0"),
    "two-arms": (ROOT / "analysis/two-arms.toml", "instance.gap=0.1", "fit.window=[1, 1e8]"),
    "random": ("random", "instance.spread=1", "episodes=100"),
    "own-runs": (ROOT / "analysis/own-runs.toml", EPSILONS, "episodes=[1e4, 1e6, 1e8]"),
    "clinic": (ROOT / "analysis/clinic.toml", *CLINIC, "learner.em-explore-commit.stop=1"),
    "clinic-forced": (ROOT / "analysis/clinic-forced.toml", *CLINIC),
    "six-arms": (ROOT / "analysis/six-arms.toml", "episodes=100", "learner.batch=1"),
    "ward": (ROOT / "analysis/ward.toml", *CLINIC),
    "memoryless": (ROOT / "analysis/memoryless.toml", "episodes=10", "learner.batch=1"),
    "who-pays": (ROOT / "analysis/who-pays.toml", "instance.control_actions=2", "learner.batch=0"),
    "hindsight": (ROOT / "analysis/hindsight.toml", "episodes=10", "instance.horizon=3"),
}
FIGURES = {
    "trade": "trade",
    "separation": "separation-small",
    "controls": "committing",
    "rates": "rates-and-bound",
    "instances": "instances",
    "bend": "bend",
    "optimism": "optimism",
    "accuracy": "accuracy",
    "divergences": "inequality",
    "no_list": "no-list",
    "hindsight": "hindsight",
    "forced_rates": "games",
    "who_pays": "who-pays",
}


def test_each_script_draws_or_prints_its_figures(tmp_path):
    """They are one test, since they share their sweeps."""
    results, figures = tmp_path / "results", tmp_path / "figures"
    search_in(ROOT / "analysis")
    for name, (sweep, *overrides) in SWEEPS.items():
        run_sweep(read_spec(sweep, [*TINY, *overrides])[0], results / name, jobs=1)
    for name in ("games", "priced"):  # the command adds their bounds
        few = ["seeds=2", "instance.gap=0.1", "episodes=1e5"]
        sets = (word for one in few for word in ("--set", one))
        cli("run", ROOT / f"analysis/{name}.toml", *sets, "--out", results / name, "--jobs", 1)
    said = {}
    for script in [*FIGURES, "caveats", "memoryless"]:
        done = forked(ROOT / f"analysis/{script}.py", results, figures)
        assert done.returncode == 0, done.stderr
        said[script] = done.stdout
    for stem in FIGURES.values():
        assert b"/Type3" not in (figures / f"{stem}.pdf").read_bytes()
        assert len((figures / f"{stem}.csv").read_text().splitlines()) > 10
    assert "runs of their own" in said["caveats"] and "policy loses 0\n" in said["memoryless"]
