"""Each figure's sweep and script, at a tiny size."""

import re

from forking import forked
from helpers import ROOT, cli

from fastlmdp.experiments.running import run_sweep
from fastlmdp.plugins.loading import search_in
from fastlmdp.specs.files import read_spec

EPSILONS, STOPS = "instance.epsilon=[0.3, 0.1]", "learner.explore-commit.stop=[1, 0.1]"
SMALL = [EPSILONS, "instance.contexts=8", "instance.control_actions=2"]
# Only a run that explores and then commits gives a point.
COMMITTING = ["instance.alpha=[0.8, 0.1]", "learner.explore-commit.stop=[1, 0.1, 0.003]"]
SHORT = ["episodes=1e3", "fit.window=[1, 1e3]"]
SWEEPS = {
    "rates-settled": ["rates", EPSILONS, STOPS, "seeds=4"],
    "by-alpha": ["by-alpha", *SMALL, STOPS],
    "by-explore-actions": ["by-explore-actions", *SMALL, STOPS],
    "by-contexts": ["by-contexts", EPSILONS, STOPS, "instance.contexts=[8, 12]"],
    "separation": ["separation", *SMALL],
    "commitment": ["commitment", *SMALL, *COMMITTING],
    "inequality-paced": ["inequality-paced", "instance.epsilon=0.3", "episodes=1"],
    "two-arms": [ROOT / "analysis/two-arms.toml", "instance.gap=0.1"],
    "own-runs": [ROOT / "analysis/own-runs.toml", EPSILONS, "episodes=[1e4, 1e6, 1e8]"],
    "who-pays": [ROOT / "analysis/who-pays.toml", "instance.control_actions=2"],
}
# Scripts read these from the fits that the command saves.
COMMANDS = {
    "trade": ["trade", *SMALL, STOPS, "instance.control_actions=[2, 3]"],
    "games": [ROOT / "analysis/games.toml", "instance.gap=0.1", *SHORT],
    "priced": [ROOT / "analysis/priced.toml", "instance.gap=0.1", *SHORT],
    "box": [ROOT / "analysis/box.toml", "instance.a=-0.1", "box_size=16", *SHORT],
    "grid": [ROOT / "analysis/grid.toml", "true_instance.a=[-0.1, -0.2]", *SHORT],
    "no-list": [ROOT / "analysis/no-list.toml", "instance.gap=0.1", *SHORT],
}
SCRIPTS = ["trade", "parameters", "rates", "bend", "commitment", "divergences", "who_pays"]
SCRIPTS += ["forced_rates", "unknowns"]


def test_the_scripts_draw_every_figure_of_the_docs(tmp_path):
    """They are one test, since they share their sweeps."""
    results, figures = tmp_path / "results", tmp_path / "figures"
    search_in(ROOT / "analysis")
    for name, (sweep, *overrides) in SWEEPS.items():
        run_sweep(read_spec(sweep, ["seeds=2", *overrides])[0], results / name, jobs=1)
    for name, (sweep, *overrides) in COMMANDS.items():
        sets = (word for one in ["seeds=2", *overrides] for word in ("--set", one))
        cli("run", sweep, *sets, "--out", results / name, "--jobs", 1)
    for script in SCRIPTS:
        done = forked(ROOT / f"analysis/{script}.py", results, figures)
        assert done.returncode == 0 and re.search(r"\d", done.stdout), done.stderr
    assert {one.name for one in figures.iterdir()} == {
        one.name for one in (ROOT / "docs/figures").iterdir()
    }
    for drawn in figures.glob("*.pdf"):
        assert b"/Type3" not in drawn.read_bytes()
        assert len(drawn.with_suffix(".csv").read_text().splitlines()) > 10
