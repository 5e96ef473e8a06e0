"""The docs' examples run, in an empty folder, and their links and names are right."""

import doctest
import inspect
import re
import shlex

import pytest
from forking import forked
from helpers import ROOT, cli

import fastlmdp as fl
from fastlmdp.families import FAMILIES
from fastlmdp.learners import LEARNERS

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [
    page
    for page in PAGES
    if re.search("```(python|sh|toml)\n", page.read_text("utf-8")) and page.stem != "tutorial"
]


def run_examples(page, folder):
    """A block that starts with "# name.ext" is a file to save. `sh` blocks are run; `bash` not."""
    script, commands = [], []
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if named := re.match(r"# (\w+\.\w+)\n", code):
            (folder / named[1]).write_text(code, "utf-8")
        elif language == "toml":
            (folder / "example.toml").write_text(code, "utf-8")
            commands.append("fastlmdp run example.toml")
        elif language in ("python", "sh"):
            (script if language == "python" else commands).append(code)
    assert script or commands
    (folder / "examples.py").write_text("\n".join(script), "utf-8")
    done = forked(folder / "examples.py", cwd=folder)
    assert done.returncode == 0, done.stderr
    for line in "\n".join(commands).replace("\\\n", "").splitlines():
        if words := shlex.split(line, comments=True):
            assert words[0] == "fastlmdp"
            cli(*words[1:], cwd=folder)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_the_tutorial_ends_in_the_rate_that_it_states(tmp_path):
    run_examples(ROOT / "docs/tutorial.md", tmp_path)
    assert len((tmp_path / "tempered.py").read_text().splitlines()) <= 30
    exponents = fl.fit_rates(tmp_path / "results/clinic")["exponent"].to_pylist()
    assert exponents == pytest.approx([0.5] * 2, abs=0.05)


def test_every_public_name_and_parameter_is_documented():
    api, spec = ((ROOT / f"docs/{page}.md").read_text("utf-8") for page in ("api", "spec"))
    for name in fl.__all__:
        assert f"`{name}`" in api and getattr(fl, name).__doc__
    for entry in [*FAMILIES.values(), *LEARNERS.values()]:
        for name in entry.parameters.named:
            assert f"`{name}`" in spec


def section(docstring, title):
    """The text under a NumPy-style heading, or "" if there is none."""
    found = re.search(rf"(?ms)^{title}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)", docstring)
    return found[1] if found else ""


@pytest.mark.parametrize("name", fl.__all__)
def test_a_public_docstring_has_parameters_returns_and_an_example(name):
    public = getattr(fl, name)
    docstring = inspect.getdoc(public)
    assert ">>> import fastlmdp as fl" in section(docstring, "Examples")
    if inspect.isclass(public) and issubclass(public, Exception):
        return
    titles = re.findall(r"(?m)^\S[^:\n]*", section(docstring, "Parameters"))
    described = set(re.findall(r"\w+", " ".join(titles)))
    assert described and described >= set(inspect.signature(public).parameters)
    assert inspect.isclass(public) or section(docstring, "Returns")


@pytest.mark.parametrize("name", fl.__all__)
def test_the_examples_of_a_public_name_and_its_methods_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public, runner, report = getattr(fl, name), doctest.DocTestRunner(verbose=False), []
    # Empty globals, so that each example imports what it uses.
    for examples in doctest.DocTestFinder().find(public, name, globs={}):
        runner.run(examples, out=report.append)
    assert runner.tries and not runner.failures, "".join(report)
