"""Rules about the code itself."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import fastlmdp
from fastlmdp.engine.turn import Turn
from fastlmdp.kernels.cache import files_behind
from fastlmdp.learners import LEARNERS

PACKAGE = Path(fastlmdp.__file__).parent
FILES = sorted(PACKAGE.rglob("*.py"))
KNOW_LEARNERS = ("upgrade", "traits")
ORDER = [
    "__init__", "support", "plugins", "kernels", "model", "formats", "result_folder", "planning",
    "families", "theory", "evidence", "fitting", "information", "engine", "bound", "learners",
    "specs", "sweep", "rates", "experiments", "figures", "commands", "cli", "__main__",
]  # fmt: skip


def imported(file, nodes):
    """The modules of the package that these statements import, as paths without a suffix."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.level:
            names = [node.module] if node.module else [one.name for one in node.names]
            yield from (file.parents[node.level - 1].joinpath(*one.split(".")) for one in names)


def layer(path):
    top = path.relative_to(PACKAGE).with_suffix("").parts[0]
    return ORDER.index("__init__" if top == "__version__" else top)


def tree(file):
    return ast.parse(file.read_text("utf-8"))


def test_imports_point_one_way():
    pairs = [(file, other) for file in FILES for other in imported(file, ast.walk(tree(file)))]
    assert len(pairs) > 300
    assert [pair for pair in pairs if layer(pair[1]) > layer(pair[0])] == []


def test_no_modules_import_each_other():
    uses = {file.with_suffix(""): set(imported(file, ast.walk(tree(file)))) for file in FILES}
    assert len(list(graphlib.TopologicalSorter(uses).static_order())) > len(FILES) / 2


@pytest.mark.parametrize(
    "folder", ["specs", "sweep", "result_folder", "rates", "experiments", "figures"]
)
def test_sweeps_and_fits_name_no_learner_and_none_of_its_parameters(folder):
    parameters = {name for learner in LEARNERS.values() for name in learner.parameters.named}
    for file in (one for one in (PACKAGE / folder).glob("*.py") if one.stem not in KNOW_LEARNERS):
        without_examples = re.sub(r"(?m)^ *(>>>|\.\.\.) .*", "", file.read_text("utf-8"))
        assert not re.search("|".join(LEARNERS), without_examples), file
        words = {
            getattr(node, field)
            for node in ast.walk(tree(file))
            for field in ("id", "arg", "value")
            if isinstance(getattr(node, field, None), str)
        }
        assert not words & parameters, file


def test_a_kernels_cache_covers_what_it_imports_and_no_other_learner():
    for file in FILES:
        direct = {path.with_suffix(".py") for path in imported(file, tree(file).body)}
        if re.search("@kernel|@Method", file.read_text("utf-8")):
            assert {path for path in direct if path.exists()} <= set(files_behind(file)), file
    assert PACKAGE / "planning/upper.py" in files_behind(PACKAGE / "planning/bounded.py")
    behind = {path.stem for path in files_behind(PACKAGE / "learners/omle.py")}
    assert {"world", "ratios", "simd"} <= behind and not {"greedy", "explore_commit"} & behind


def test_no_learners_file_can_reach_the_truth():
    """It would have to import it, read the run's private names, or look inside a world."""
    for file in set((PACKAGE / "learners").glob("*.py")) - {PACKAGE / "learners/learn.py"}:
        assert PACKAGE / "engine/truth" not in imported(file, ast.walk(tree(file))), file
        for node in ast.walk(tree(file)):
            if isinstance(node, ast.Attribute):
                owner = ast.unparse(node.value)
                assert node.attr not in ("truth", "_truth", "account", "_account"), file
                assert not (owner.endswith("world") and node.attr.startswith("_")), file
                assert not (owner.endswith("turn") and node.attr in Turn._fields), file
