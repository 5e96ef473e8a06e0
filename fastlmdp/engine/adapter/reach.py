"""All of a user's code that some methods can reach, and the values that it reads."""

import inspect
from collections.abc import Hashable, Iterable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from ...plugins.code_digest import names_in, read_by
from .guards import checked_jit, with_domain_errors


class Reach:
    """Compiled code is used again while the `fingerprint` is equal. Numba takes globals and
    closures as constants, so it has their values too."""

    def __init__(self, users_class: type, methods: Iterable[str]) -> None:
        self._class, self._seen = users_class, set[FunctionType]()
        self.members: dict[str, FunctionType | property] = {}  # those of the class that are reached
        self.names: dict[str, None] = {}  # of globals and attributes, in order
        self.fingerprint: list[Hashable] = []
        self._take_names(methods)

    def _take_names(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.names:
                self.names[name], member = None, inspect.getattr_static(self._class, name, None)
                if isinstance(member, FunctionType | property):
                    self.members[name] = member
                    self._take(member.fget if isinstance(member, property) else member)

    def _take(self, function: Any) -> None:
        if function in self._seen:
            return
        self._seen.add(function)
        names = list(names_in(function.__code__))
        self.fingerprint += [function.__code__, _fingerprint(function.__defaults__)]
        # `read_by` gives the globals that a function names, and the variables that it closes over.
        for value in read_by(function).values():
            own = vars(value) if isinstance(value, ModuleType) else {}
            self.fingerprint += map(
                _fingerprint, [value, *(own[one] for one in names if one in own)]
            )
            if helper := _helper(value, function):
                self._take(helper)
        self._take_names(names)


def with_compiled_helpers(function: Any, compiled: dict[Any, Any]) -> Any:
    """A copy that calls compiled helpers. `compiled` maps it, and each helper, to compiled code."""
    code, scope = function.__code__, dict(function.__globals__)
    cells = {name: CellType() for name in code.co_freevars}
    copy = FunctionType(code, scope, None, function.__defaults__, tuple(cells.values()))
    copy.__kwdefaults__ = function.__kwdefaults__
    compiled[function] = checked_jit(copy)  # first, since a helper may call itself
    for name, value in read_by(function).items():
        if helper := _helper(value, function):
            if helper not in compiled:
                with_compiled_helpers(helper, compiled)
            value = compiled[helper]
        value = with_domain_errors(value)
        if name in cells:
            cells[name].cell_contents = value
        else:
            scope[name] = value
    return copy


def _helper(value: Any, caller: Any) -> Any:
    """The Python function behind `value`, if it is jitted or of the caller's module; else None."""
    if is_jitted(value):
        return value.py_func
    is_beside = isinstance(value, FunctionType) and value.__module__ == caller.__module__
    return value if is_beside else None


def _fingerprint(value: Any) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple):
        return tuple(map(_fingerprint, value))
    return (type(value), value) if isinstance(value, Hashable) else None  # Numba refuses the rest
