"""The user's own modules: finding them, and keeping their imports up to date.

A run is identified by the text of these modules, so every process must run exactly that text.
The modules *behind* one are itself, its packages, and all the user's that these import in turn.
"""

import ast
import functools
import importlib.util
import inspect
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import psutil

from ..support.errors import InputError
from ..support.notes import note
from .constants import changed_constants

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


class Source(NamedTuple):
    path: str
    text: str


Sources = dict[str, Source]  # by the name of the module
# At the last look: each module's `__spec__` (None if not imported), and the sources behind it.
_LAST_SEEN: dict[str, tuple[ModuleSpec | None, Sources]] = {}
_IMPORTED_AT: dict[str, float] = {}  # when `import_module` began to import each module
# By id: the functions and classes that another import has replaced, and whether after an edit.
REPLACED: dict[int, tuple[Any, bool]] = {}


def _file_of(name: str) -> str:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or ""
    with suppress(Exception):  # it may be a name inside a module, or not be installed
        return getattr(importlib.util.find_spec(name), "origin", None) or ""
    return ""


def is_users(name: str, package: str) -> bool:
    """Whether a module is the user's own. `package` is theirs even if it is installed."""
    top = name.partition(".")[0]
    if top in ("__main__", "fastlmdp", *sys.stdlib_module_names):
        return False

    def is_installed(file: str) -> bool:
        is_standard = file.startswith(sysconfig.get_path("stdlib"))
        return top != package and (is_standard or bool(_LIBRARY_FOLDERS & {*Path(file).parts}))

    if is_installed(_file_of(top)):  # asked first, since finding `name` would import the library
        return False
    return (
        (file := _file_of(name)).endswith(".py") and os.path.isfile(file) and not is_installed(file)
    )


@functools.lru_cache(maxsize=256)
def syntax_of(source: Source) -> ast.Module:
    try:
        return ast.parse(source.text, source.path)
    except SyntaxError as error:
        raise InputError(f"cannot import {source.path}: SyntaxError: {error}") from None


def outline_of(node: Any) -> Any:
    """A syntax tree without docstrings. Empty fields are left out, since newer Pythons add some."""
    if isinstance(node, list):
        return [outline_of(one) for one in node if not _is_docstring(one)]
    if not isinstance(node, ast.AST):
        return node
    fields = ((name, outline_of(value)) for name, value in ast.iter_fields(node))
    return type(node).__name__, [one for one in fields if one[1] is not None and one[1] != []]


def _meaning(source: Source) -> str:
    return repr(outline_of(syntax_of(source)))  # as text, since 0 == 0.0 == False


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imports(name: str, source: Source) -> Iterator[str]:
    """The names that may be modules which this one uses."""
    package = name if source.path.endswith("__init__.py") else name.rpartition(".")[0]
    for node in ast.walk(syntax_of(source)):
        if isinstance(node, ast.Import):
            yield from (one.name for one in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from [base, *(f"{base}.{one.name}" for one in node.names)]
    for value in list(getattr(sys.modules.get(name), "__dict__", {}).values()):
        if isinstance(value, ModuleType) and not value.__name__.startswith(f"{name}."):
            yield value.__name__  # `importlib.import_module` leaves no import statement


@functools.lru_cache(maxsize=256)
def compiled(source: Source) -> CodeType:
    return compile(syntax_of(source), source.path, "exec", dont_inherit=True)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of all functions and classes inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes_in(inner)


def _is_saved_since(path: str, moment: float | None = None) -> bool:
    """Whether the file was saved after `moment`, or by default after this process began."""
    moment = moment or psutil.Process().create_time()
    return os.path.isfile(path) and os.path.getmtime(path) > moment


def is_compiled_from(code: CodeType, source: Source) -> bool:
    """Whether `code` matches the text. A file older than this process is taken on trust."""
    return not _is_saved_since(source.path) or code in codes_in(compiled(source))


def import_module(name: str) -> ModuleType:
    """Import a module and record when, so that a later save of its file can be noticed."""
    if name in sys.modules:
        return importlib.import_module(name)
    before, now = set(sys.modules), time.time()
    module = importlib.import_module(name)
    for new in sys.modules.keys() - before:
        _IMPORTED_AT[new] = now
        _LAST_SEEN.pop(new, None)
    return module


def _renew_if_stale(name: str, behind: Sources, must: bool) -> bool:
    """Import a module again if it is stale, and say whether that was done.

    It is *stale* if a source `behind` it may have changed since its import, and *edited* if one is
    known to have. Only an edit bars its old functions and classes from use. `must` forces the
    import, because a module behind it has just been imported again.
    """
    module, source = sys.modules[name], behind[name]
    own = [one for one in vars(module).values() if getattr(one, "__module__", None) == name]
    spec, known = _LAST_SEEN.get(name, (None, {}))
    if known and (spec is None or spec is module.__spec__):  # a user's reload makes a new spec
        pairs = [(known[one], behind[one]) for one in known.keys() & behind.keys()]
        is_edited = is_stale = any(
            old.text != new.text and _meaning(old) != _meaning(new) for old, new in pairs
        )
    else:  # we have not seen the text that it was imported from
        is_stale = any(_is_saved_since(one.path, _IMPORTED_AT.get(name)) for one in behind.values())
        members = own + [
            one for kind in own if isinstance(kind, type) for one in vars(kind).values()
        ]
        codes = [one.__code__ for one in members if inspect.isfunction(one)]
        is_edited = is_stale and not all(
            is_compiled_from(one, source) for one in codes if one.co_filename == source.path
        )
    if not (is_stale or must):
        return False
    note(f"{name} is imported again, since its code was saved. That resets its variables")
    own += [one for one, _ in REPLACED.values() if is_edited and one.__module__ == name]
    REPLACED.update({id(one): (one, is_edited) for one in own if hasattr(one, "__name__")})
    try:  # `importlib.reload` could take old bytecode, if the file was saved twice in a second
        exec(compiled(source), vars(module))
    except Exception as error:
        raise InputError(f"cannot import {name}: {type(error).__name__}: {error}") from error
    return True


def _with_changed_constants(name: str, source: Source) -> Source:
    """A script may have set `module.GAP = 0.3`. That counts as a last line of the module."""
    text = source.text
    for key, written, now in changed_constants(syntax_of(source), sys.modules.get(name)):
        note(f"the runs use {name}.{key} = {now}, though its file says {written}")
        text += f"\n{key} = {now}"
    return source._replace(text=text)


def sources_behind(root: str, package: str) -> Sources:
    """The sources behind the module `root`. Any stale module among them is imported again."""
    sources, imports = Sources(), dict[str, list[str]]()

    def behind(name: str, found: Sources, visited: set[str]) -> Sources:
        """Add those behind `name` to `found`, each after its imports unless they form a cycle."""
        visited.add(name)
        if name not in sources:
            text = importlib.util.decode_source(Path(path := _file_of(name)).read_bytes())
            sources[name] = Source(path, text)
            imports[name] = [one for one in _imports(name, sources[name]) if is_users(one, package)]
        for other in imports[name]:
            if other not in visited:
                behind(other, found, visited)
        found[name], parent = sources[name], name.rpartition(".")[0]
        if parent and parent not in visited and is_users(parent, package):
            behind(parent, found, visited)
        return found

    found, renewed = behind(root, {}, set()), set[str]()
    for name in found:
        own = behind(name, {}, set())
        if name in sys.modules and _renew_if_stale(name, own, must=bool(renewed & own.keys())):
            renewed.add(name)
        _LAST_SEEN[name] = getattr(sys.modules.get(name), "__spec__", None), own
    return {name: _with_changed_constants(name, source) for name, source in found.items()}
