"""Notebooks, in a real kernel."""

import nbformat
import pytest
from helpers import ROOT
from nbclient import NotebookClient

import fastlmdp as fl


def outputs(notebook, folder):
    """Of each code cell."""
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]


def said(cells, folder):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    return ["".join(one.get("text", "") for one in own) for own in outputs(notebook, folder)]


def test_the_tour_runs_and_shows_its_figure(tmp_path):
    found = outputs(nbformat.read(ROOT / "examples/tour.ipynb", 4), tmp_path)
    shown = [one["data"] for own in found for one in own if "data" in one]
    assert sum("image/png" in one for one in shown) == 1
    assert (
        shown[0]["text/plain"].startswith("Plan(value=2.") and "NOT" not in shown[5]["text/plain"]
    )
    exponents = fl.fit_rates(tmp_path / "results/tour")["exponent"].to_pylist()
    assert exponents == pytest.approx([0.5, 0.5], abs=0.05)


DEFINED = """
import os, signal, threading, fastlmdp as fl
SPREAD = {}
def family(models=3):
    return fl.random_family(models=models, spread=SPREAD)
class Leader:
    def __init__(self, knowledge):
        self.knowledge = knowledge
    def propose(self):
        return self.knowledge.leader
def sweep(out="out", **more):
    spec = dict(episodes=100, instance=dict(family=family), learner=[dict(name=Leader)])
    return fl.run_sweep(spec | more, out, jobs=2)
"""
INTERRUPTED = """
threading.Timer(3, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    sweep("long", episodes=1e14)
except KeyboardInterrupt:
    print("heard")
"""


def test_a_notebooks_objects_run_in_workers_resume_and_follow_an_edit(tmp_path):
    zero = "fl.lower_bound(family(1), 10);"
    first = said([DEFINED.format(1), "sweep(seeds=2)", zero, zero, INTERRUPTED], tmp_path)
    assert "nothing to learn" in first[2] and "nothing to learn" in first[3] and "heard" in first[4]
    replay = "print(fl.replay('out', fl.read_results('out')['run_id'][0]).faithful)"
    cells = [
        "\n\n" + DEFINED.format("1  # a comment"),
        "sweep(seeds=4)",
        DEFINED.format(0.5),
        replay,
        "sweep(seeds=4); sweep('fresh', seeds=4)",
        DEFINED.format(0.5).replace("return self.knowledge.leader", "return [0, 1, 2][1:][0]"),
        "sweep('fresh', seeds=4)",
    ]
    again = said(cells, tmp_path)
    assert "set aside" not in again[1] and "4 runs are set aside" in again[4]
    assert "False" in again[3] and "__main__:family gives other models" in again[3]
    assert "since __main__:Leader was edited" in again[6]
    assert fl.read_results(tmp_path / "out").equals(
        fl.read_results(tmp_path / "fresh/superseded/1")
    )
