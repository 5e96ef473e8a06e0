"""Digests of a plug-in's code. They change with an edit, but not with a comment or a restart.

A plug-in is a user's family or learner, named "module:attribute". One in a module counts by the
text of that module, and of the user's modules that it imports, directly or not. One from a notebook
or a script counts by its own text, and by all the values that it reads.
"""

import ast
import dis
import functools
import hashlib
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..support.errors import InputError
from .user_modules import (
    REPLACED,
    Source,
    Sources,
    codes_in,
    is_compiled_from,
    is_users,
    outline_of,
    sources_behind,
    syntax_of,
)

_PLAIN = str | bytes | int | float | complex | np.generic | slice | None


class Code(NamedTuple):
    digests: dict[str, str]  # by the name of each module, and of the plug-in if it has no file
    sources: Sources


def code_of(name: str, plugin: Any) -> Code:
    walk, sources = _Walk(package=name.partition(":")[0].partition(".")[0]), Sources()
    walk.takes_module(name.partition(":")[0])
    own = walk.parts(plugin)  # only one part, its name, if its module holds it
    for module in sorted(walk.modules):
        sources |= sources_behind(module, walk.package)
    digests = {
        module: _digest(outline_of(syntax_of(one))) for module, one in sorted(sources.items())
    }
    return Code(digests | ({name: _digest(own)} if len(own) > 1 else {}), sources)


def _digest(content: Any) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


def names_in(code: CodeType) -> Iterator[str]:
    """The names of the globals and attributes that the code, or any code inside it, uses."""
    return (name for one in codes_in(code) for name in one.co_names)


@functools.lru_cache(maxsize=1024)
def _operands(code: CodeType, *operations: str) -> list[str]:
    steps = (step for one in codes_in(code) for step in dis.get_instructions(one))
    return [step.argval for step in steps if step.opname in operations]


def _closed_over(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != CellType()}  # it is set


def read_by(function: Any) -> dict[str, Any]:
    """The globals that a function names, and the variables that it closes over."""
    scope, names = function.__globals__, _operands(function.__code__, "LOAD_GLOBAL", "LOAD_NAME")
    found = {name: scope[name] for name in names if name in scope}
    return found | _closed_over(function)


def _definition(code: CodeType) -> Any:
    """A function's syntax tree, or its bytecode if no single text is known to match it."""
    source = Source(code.co_filename, "".join(linecache.getlines(code.co_filename)))
    with suppress(InputError):  # a file may be in the middle of an edit
        found = [
            node
            for node in ast.walk(syntax_of(source))
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
            and min(one.lineno for one in [node, *getattr(node, "decorator_list", [])])
            == code.co_firstlineno
        ]
        if len(found) == 1 and is_compiled_from(code, source):
            return outline_of(found[0])
    return code


def _is_in_its_module(value: Any) -> bool:
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    is_imported = module is not None and module.__name__ != "__main__"
    return is_imported and getattr(module, getattr(value, "__name__", ""), None) is value


class _Walk:
    """Goes through all that a value reaches, and collects the user's modules on the way."""

    def __init__(self, package: str) -> None:
        self.package, self.modules = package, set[str]()

    def takes_module(self, name: str) -> bool:
        """Collect a module if it is the user's, and say whether it is."""
        if is_users(name, self.package):
            self.modules.add(name)
        return name in self.modules

    def parts(self, root: Any) -> list[Any]:
        """Plain values that together stand for `root`."""
        parts, pending = list[Any](), [root]
        seen: dict[int, Any] = {}  # kept alive, so that an id stays its own
        while pending:
            if isinstance(value := pending.pop(), _PLAIN):
                parts.append(value)
            elif id(value) in seen:
                parts.append(("again", seen[id(value)][0]))
            else:
                if not isinstance(value, tuple):  # Python shares equal tuples as it likes
                    seen[id(value)] = len(parts), value
                title, inner = self._opened(value)
                parts.append(title)
                pending += inner
        return parts

    def _opened(self, value: Any) -> tuple[Any, Any]:
        """A title for the value, and the values inside it."""
        if isinstance(value, ModuleType):
            self.takes_module(value.__name__)
            return value.__name__, ()
        # REPLACED has (value, whether after an edit) for what a later import has replaced.
        if REPLACED.get(id(value), (None, False))[1]:
            raise InputError(
                f"{value.__module__} was edited, but the old {value.__name__} is still in use. "
                "Import it again, and then define again what uses it"
            )
        if id(value) in REPLACED or (callable(value) and _is_in_its_module(value)):
            self.takes_module(value.__module__)
            return (value.__module__, value.__name__), ()
        if isinstance(value, np.ndarray) and value.dtype != object:
            return (value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).digest()), ()
        if isinstance(value, set | frozenset):
            return sorted(repr(self.parts(one)) for one in value), ()
        if type(value) in (list, tuple, dict):
            return len(value), list(value.items()) if isinstance(value, dict) else value
        if isinstance(value, CodeType):
            return (value.co_code, value.co_names, value.co_varnames), value.co_consts
        if isinstance(value, FunctionType):
            return "function", self._inside_function(value)
        if isinstance(value, type):
            own = [one for one in vars(value).items() if _is_written(*one)]
            return value.__name__, [*value.__bases__, *own]
        for wrapped in ("py_func", "fget", "__wrapped__"):  # of Numba, properties and decorators
            if hasattr(type(value), wrapped) or wrapped in getattr(value, "__dict__", ()):
                return type(value).__name__, [getattr(value, wrapped)]
        return "object", _state_of(value)

    def _inside_function(self, function: FunctionType) -> list[Any]:
        """What decides a function's results. Globals are left out if its module was imported."""
        code = function.__code__
        for imported in _operands(code, "IMPORT_NAME"):
            for name in [imported, *(f"{imported}.{one}" for one in names_in(code))]:
                self.takes_module(name)
        module = function.__globals__.get("__name__", "__main__")
        has_file = self.takes_module(module) or (module != "__main__" and module in sys.modules)
        read = _closed_over(function) if has_file else read_by(function)
        defaults = function.__defaults__, function.__kwdefaults__
        return [_definition(code), defaults, sorted(read.items())]


def _is_written(name: str, member: Any) -> bool:
    """Whether a member of a class is the user's. Python adds some, such as line numbers."""
    if name.startswith("__"):
        return callable(member) and not name.startswith("__annotate")
    return name != "_abc_impl"


def _state_of(value: Any) -> list[Any]:
    """What pickling would keep of an object, but for what it computes on demand."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # such as a lock or an open file
        return [type(value), getattr(value, "__dict__", None)]
    state = [list(one) if isinstance(one, Iterator) else one for one in reduced]
    if len(state) > 2 and isinstance(state[2], dict):
        state[2] = {
            name: one
            for name, one in state[2].items()
            if not isinstance(getattr(type(value), str(name), None), functools.cached_property)
        }
    return state
