import csv
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from helpers import cli, small_spec, write_spec

import fastlmdp as fl

LABEL = r"=_a $\b{$ 50% & [red]"


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(("columns", "points"), [(1, 234), (2, 486)])
def test_a_figure_is_ready_for_a_paper_and_labels_stay_text(tmp_path, columns, points):
    lines = ["learner,episode,regret", *(f'"{LABEL}",{10**j},{2**j}' for j in range(6))]
    (tmp_path / "mine.csv").write_text("\n".join(lines))
    cli("plot", tmp_path / "mine.csv", "--columns", columns)
    pdf = (tmp_path / "mine-figures/rates.pdf").read_bytes()
    assert b"/Type3" not in pdf and b"/FontFile2" in pdf
    assert float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", pdf)[1]) == points
    data = rows(tmp_path / "mine-figures/rates.csv")
    assert data[0]["series"].startswith("'" + LABEL)
    assert [float(row["y"]) for row in data] == [1, 2, 4, 8, 16, 32]
    assert (
        r"=\_a \$\textbackslash{}b\{\$ 50\% \& {[}red]"
        in (tmp_path / "mine-figures/fits.tex").read_text()
    )
    assert LABEL in cli("fit", tmp_path / "mine.csv").stdout


def test_regret_is_drawn_against_a_parameter(tmp_path):
    fl.run_sweep(small_spec(), tmp_path)
    cli("plot", tmp_path, "--against", "epsilon")
    final = (
        pq.read_table(tmp_path / "runs")
        .to_pandas()
        .query("episode == 10000 and learner == 'explore-commit'")
    )
    expected = final.groupby(["epsilon", "stop"]).regret.mean().groupby("epsilon").min()
    drawn = [
        row
        for row in rows(tmp_path / "figures/regret-by-epsilon.csv")
        if row["series"] == "explore-commit"
    ]
    np.testing.assert_allclose(
        [[float(row["x"]), float(row["y"])] for row in drawn], expected.reset_index()
    )
    assert "Did you mean 'stop'" in cli("plot", tmp_path, "--against", "stap", status=2).stderr


def test_run_says_why_there_is_no_fit_and_exits_0(tmp_path):
    spec = write_spec(tmp_path / "one.toml", small_spec(episodes=1, seeds=1))
    assert "a fit needs 3 checkpoints" in cli("run", spec, cwd=tmp_path).stdout
