"""A change to a plug-in's constants, in its file or from a script, is never missed."""

import ast
import importlib
import math
import sys
from types import ModuleType

import pytest

from fastlmdp.plugins.constants import changed_constants
from fastlmdp.plugins.user_modules import import_module, sources_behind


@pytest.mark.parametrize(
    ("text", "change", "found"),
    [
        ("GAP = 0.1", "GAP = 0.9", {"GAP": 0.9}),
        ("GAP = 0.1", "GAP = float('inf')", {"GAP": math.inf}),
        ("GAP = 1 / 3", "GAP = 0.9", {"GAP": 0.9}),
        ("GAP = 1 / 3", "", {}),
        ("class A: rate = 1\nclass B: rate = 2", "A.rate = 3", {"A.rate": 3}),
        ("gap = 1\ndef own():\n    gap = 2", "gap = 3", {"gap": 3}),
        ("calls = 0\ndef count():\n    global calls\n    calls += 1", "count()", {}),
        ("class A:\n    n = 0\n    def count():\n        A.n += 1", "A.count()", {}),
        ("seen = [0]\ndef see():\n    seen.append(1)", "see()", {}),
    ],
)
def test_what_a_script_sets_is_told_from_what_the_module_counts(text, change, found):
    exec(f"{text}\n{change}", vars(module := ModuleType("mine")))
    changed = changed_constants(ast.parse(text), module)
    assert {name: ast.literal_eval(now) for name, _, now in changed} == found


def test_an_edit_from_0_to_0_point_0_is_an_edit(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "zeroed.py").write_text("def start():\n    return 0\n")
    importlib.invalidate_caches()
    module = import_module("zeroed")
    sources_behind("zeroed", "zeroed")
    (tmp_path / "zeroed.py").write_text("def start():\n    return 0.0\n")
    sources_behind("zeroed", "zeroed")
    del sys.modules["zeroed"]
    assert type(module.start()) is float
