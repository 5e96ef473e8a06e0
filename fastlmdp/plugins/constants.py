"""Finding the constants of a user's module that a script has set to another value."""

import ast
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

_INFINITIES = {math.inf: "1e999", -math.inf: "-1e999"}  # Python has no literal `inf`


def changed_constants(tree: ast.Module, module: Any) -> Iterator[tuple[str, str, str]]:
    """Each one's dotted name, its value in the file and its value now, both as Python text."""
    writes = Counter(_written_names(tree, ""))
    for key, written, now in _constants(tree.body, module, ""):
        # A name that the module writes to more than once is no constant. Nor is an empty list or
        # dict, which the module is taken to fill as it runs.
        is_constant = writes[key] + writes["." + key.rpartition(".")[2]] == 1
        if is_constant and now != written and written not in ("[]", "{}"):
            yield key, written, now


def _constants(body: list[ast.stmt], owner: Any, prefix: str) -> Iterator[tuple[str, str, str]]:
    """The same for every name of a module or of its classes that is given a plain value."""
    for statement in body:
        match statement:
            case ast.ClassDef(name, body=inner) if hasattr(owner, name):
                yield from _constants(inner, getattr(owner, name), f"{prefix}{name}.")
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=value):
                with suppress(ValueError, SyntaxError, TypeError, KeyError, ArithmeticError):
                    yield prefix + name, _as_text(_value_of(value)), _as_text(vars(owner)[name])


def _value_of(node: ast.expr | None) -> Any:
    """The value of a literal, or of arithmetic on literals such as 1 / 3."""
    if node is None or any(isinstance(one, ast.Name | ast.Call) for one in ast.walk(node)):
        raise ValueError("it is not a plain value")
    return eval(compile(ast.Expression(node), "<constant>", "eval"), {})


def _as_text(value: Any) -> str:
    """A literal for the value. Raises if it has none."""
    value = value.item() if isinstance(value, np.generic) else value
    text = _INFINITIES.get(value, repr(value)) if type(value) is float else repr(value)
    ast.literal_eval(text)
    return text


def _written_names(node: ast.AST, prefix: str | None) -> Iterator[str]:
    """A name for each write: `x` in the module, `A.x` in class A's body, and `.x` for `any.x = 1`.

    `prefix` is None inside a function, whose own variables do not count.
    """
    match node:
        case ast.ClassDef(name) if prefix is not None:
            prefix += f"{name}."
        case ast.FunctionDef() | ast.Lambda():
            prefix = None
        case ast.Name(name, ast.Store()) if prefix is not None:
            yield prefix + name
        case ast.Global(names):
            yield from names
        case ast.Attribute(ast.Name(owner), name, ast.Store()) if owner != "self":
            yield f".{name}"
        case ast.Subscript(ast.Name(name), ctx=ast.Store()):
            yield f".{name}"
        case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "update" | "add")):
            yield f".{name}"
    for child in ast.iter_child_nodes(node):
        yield from _written_names(child, prefix)
