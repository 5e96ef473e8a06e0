"""The site that `make docs` builds. What the code or the README already says comes from there."""

import inspect
import re

import typer.main

import fastlmdp
from fastlmdp.cli import app

project, release = "fastlmdp", fastlmdp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc, include_patterns = "README", ["*.md", "docs/*.md"]
exclude_patterns = [".*", "results", "site"]  # so that they are not searched
html_theme, html_show_copyright, html_copy_source = "furo", False, False
myst_enable_extensions, myst_heading_anchors = ["dollarmath"], 3
default_role, autodoc_typehints, napoleon_use_rtype = "code", "none", False
autodoc_preserve_defaults = True

# Of all that a class has, only these are public.
MEMBERS = {
    "LMDP": "from_factors, names",
    "Episodes": "join, lengths, names",
    "Knowledge": "log_likelihood, leader, episode, values, played, parameters, add, gaps, "
    "divergences",
}
# These belong to what a public function returns.
METHODS = {
    "plan": ["model.policy::Policy.action"],
    "paper_figure": ["figures.style::PaperFigure.curve", "figures.style::PaperFigure.guide"],
}


def navigation(readme: str) -> str:
    """The sidebar has the groups and pages of the README's last table."""
    groups: dict[str, list[str]] = {}
    for group, row in re.findall(r"(?m)^\| ?(?:\*\*(.*?)\*\*)? ?\|(.*)", readme.split("\n## ")[-1]):
        pages = groups.setdefault(group, []) if group else next(reversed(groups.values()), [])
        pages += re.findall(r"\]\((\S+)\.md\)", row)
    return "".join(
        f"\n```{{toctree}}\n:hidden:\n:caption: {group}\n\n" + "\n".join(pages) + "\n```\n"
        for group, pages in groups.items()
    )


def options() -> str:
    """What `--help` prints for each command."""
    text = "\n## Options\n"
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"fastlmdp {name}", terminal_width=88)
        text += f"\n### `{name} --help`\n\n```text\n{command.get_help(context)}\n```\n"
    return text


def docstrings(page: str) -> str:
    """A section for each row of the page's table of names."""
    text = ""
    for title, row in re.findall(r"(?m)^\| ([A-Z][^|]*) \| (`.*)", page):
        entries = [_entry(name) for name in re.findall(r"`(\w+)`", row)]
        text += f"\n## {title}\n\n```{{eval-rst}}\n" + "\n".join(entries) + "```\n"
    return text


def _entry(name: str) -> str:
    kind = "class" if inspect.isclass(getattr(fastlmdp, name)) else "function"
    members = f"   :members: {MEMBERS[name]}\n" if name in MEMBERS else ""
    methods = "".join(f"\n.. automethod:: fastlmdp.{one}\n" for one in METHODS.get(name, []))
    return f".. auto{kind}:: fastlmdp.{name}\n{members}{methods}"


def extend(_: object, page: str, source: list[str]) -> None:
    more = {"README": navigation, "docs/cli": lambda _: options(), "docs/api": docstrings}
    if page in more:
        source[0] += more[page](source[0])


def setup(sphinx) -> None:
    sphinx.connect("source-read", extend)
