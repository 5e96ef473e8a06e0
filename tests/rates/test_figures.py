import csv
import functools
import re
import shutil
import subprocess

import matplotlib as mpl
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
    means = final.groupby(["stop", "epsilon"]).regret.mean()
    expected = means[means.groupby("stop").max().idxmin()]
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


LABELS = {"explore-commit": r"$\varepsilon$-first, 5% & \$1", "alpha": r"$\alpha$"}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    spec = small_spec(labels=LABELS, plot={"columns": 2, "notes": False}, episodes=10**7)
    spec["instance"] |= {"contexts": 16, "alpha": [0.1, 0.3, 0.5, 0.7, 0.9]}
    spec["fit"] = {"rates": ["1/3", "1"]}
    return fl.run_sweep(spec, tmp_path_factory.mktemp("labelled"), progress=False)


@pytest.fixture
def draw(labelled):
    return functools.partial(fl.plot, labelled)


def curves_in(axes):
    return [line for line in axes.lines if line.get_marker() not in ("", "None")]


def test_a_learner_keeps_its_look_and_label_in_every_figure(draw):
    def looks(figure):
        legend = figure.legends[0]
        return {
            text.get_text().partition(": ")[0]: (line.get_color(), line.get_marker())
            for text, line in zip(legend.get_texts(), legend.legend_handles, strict=True)
        }

    both = looks(draw(metric="regret"))
    assert both[LABELS["explore-commit"]] == ("#0072B2", "o")
    assert looks(draw(against="alpha", metric="regret")) == both
    alone = looks(draw(only=["learner=omle-informed", "alpha=0.1"], metric="regret"))
    assert alone == {"omle-informed": both["omle-informed"]}


def test_many_curves_become_lettered_panels_with_the_learners_side_by_side(draw):
    figure = draw(metric="regret")
    assert [axes.get_title("left") for axes in figure.axes] == [
        rf"({letter}) $\alpha$=0.{digit}" for letter, digit in zip("abcde", "13579", strict=True)
    ]
    assert [len(curves_in(axes)) for axes in figure.axes] == [2] * 5
    assert figure.get_figwidth() == 6.75
    assert not any(axes.patches or "shaded" in axes.get_xlabel() for axes in figure.axes)
    assert all(len(axes.get_xticks()) >= 3 <= len(axes.get_yticks()) for axes in figure.axes)


def test_guides_follow_the_rates_and_touch_no_curve(draw):
    figure = draw(only="alpha=0.5")
    curves = curves_in(axes := figure.axes[0])
    assert curves
    guides = [np.log(line.get_xydata()).T for line in axes.lines if line.get_linewidth() == 0.6]
    assert [np.diff(y)[0] / np.diff(x)[0] for x, y in guides] == pytest.approx([1 / 3, 1])
    for (x, y), curve in ((guide, curve) for guide in guides for curve in curves):
        places = np.linspace(*x, 50)
        apart = np.interp(places, *np.log(curve.get_xydata()).T) - np.interp(places, x, y)
        assert abs(apart).min() > 0.3


def test_nothing_is_hidden_and_a_users_settings_leave_the_width(tmp_path, capsys):
    with (
        mpl.rc_context({"savefig.bbox": "tight", "axes.labelsize": 30}),
        fl.paper_figure(tmp_path / "zeros") as figure,
    ):
        for name, y in [("a", [1, 2, 3]), ("b", [1, 2, 3]), ("c", [5, 0, -1])]:
            figure.curve(0, name, [1, 2, 3], y)
    under, over, _, edge = figure.axes[0].lines
    assert under.get_linewidth() > over.get_linewidth() + 1 and list(edge.get_xdata()) == [2, 3]
    assert "2 points of 0 or less" in capsys.readouterr().err
    assert b"/MediaBox [ 0 0 234 " in (tmp_path / "zeros.pdf").read_bytes()


@pytest.mark.parametrize("package", ["", r"\usepackage{booktabs}"])
def test_the_table_has_mathematics_powers_of_ten_and_a_level(labelled, package, tmp_path):
    options = ["--only", "alpha=0.5", "--metric", "regret"]
    table = cli("fit", labelled, "--latex", *options).stdout
    end = fl.fit_rates(labelled, only="alpha=0.5", metric="regret")["curve"][0][-1].as_py()
    mantissa, power = f"{end:.2e}".split("e")
    assert r"$\varepsilon$-first, 5\% \& \$1$^\dagger$ &" in table and "Inconclusive." in table
    assert f"] & ${mantissa}$ [" in table and rf"] $\times 10^{{{int(power)}}}$" in table
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is absent")
    page = rf"\documentclass{{article}}{package}\begin{{document}}{table}\end{{document}}"
    (tmp_path / "page.tex").write_text(page)
    subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, check=True)


def test_short_names_of_line_options_are_taken(tmp_path):
    with fl.paper_figure(tmp_path / "short") as figure:
        figure.curve(0, "a", [1, 10], [1, 2], ls=":", c="red")
    (line,) = figure.axes[0].lines
    assert (line.get_linestyle(), line.get_color()) == (":", "red")


def test_ticks_that_lie_close_together_read_differently(tmp_path):
    with fl.paper_figure(tmp_path / "close") as figure:
        figure.curve(0, "a", [1, 10], [100_050, 100_200])
    labels = [one.get_text() for one in figure.axes[0].get_yticklabels()]
    assert len(set(labels)) == len(labels) > 2
