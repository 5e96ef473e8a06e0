"""A digest of a function or class that has no file, such as one from a notebook.

It covers the code, and what that reads from its own module. It leaves out line numbers and the
cell's name, so that it is the same after a restart.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import is_dataclass
from types import CodeType, FunctionType
from typing import Any

import numpy as np


def code_digest(code: Any) -> str:
    return hashlib.sha256(repr(list(_parts(code, code.__module__, {}))).encode()).hexdigest()


def names_in(code: CodeType) -> Iterator[str]:
    """Of the globals and attributes that it uses."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from names_in(inner)


def read_by(function: Any) -> dict[str, Any]:
    """The globals that a function names, and the variables that it closes over."""
    code, scope = function.__code__, function.__globals__
    cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
    found = {name: scope[name] for name in names_in(code) if name in scope}
    return found | {name: cell.cell_contents for name, cell in cells}


def _parts(value: Any, module: str, seen: dict[int, Any]) -> Iterator[Any]:
    for wrapped in ("py_func", "fget", "__func__", "__wrapped__"):
        if callable(value) or isinstance(value, property | classmethod):
            value = getattr(value, wrapped, value)
    inner: Any = ()
    if isinstance(value, str | bytes | int | float | complex | np.generic | None):
        yield value
    elif isinstance(value, np.ndarray):
        yield value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif id(value) not in seen:
        seen[id(value)] = value  # kept alive, so that its id stays its own
        if isinstance(value, list | tuple | dict):
            inner = value.items() if isinstance(value, dict) else value
        elif isinstance(value, CodeType):
            inner = value.co_code, value.co_names, *value.co_consts
        elif isinstance(value, FunctionType) and value.__module__ == module:
            inner = (
                value.__code__,
                [*(value.__defaults__ or ())],
                value.__kwdefaults__,
                read_by(value),
            )
        elif isinstance(value, type) and value.__module__ == module:
            own = vars(value).items()
            inner = (
                *value.__bases__,
                *(one for one in own if callable(one[1]) or one[0][:2] != "__"),
            )
        elif is_dataclass(value) and not isinstance(value, type):
            inner = vars(value).items()
        else:
            yield getattr(value, "__name__", type(value).__name__)
    for one in inner:
        yield from _parts(one, module, seen)
