"""The user's own modules: finding them, keeping them up to date, and sending them to workers.

A run is identified by the text of these modules, so every process must run exactly that text.
"""

import ast
import functools
import importlib.util
import inspect
import os
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import psutil

from .errors import InputError
from .notes import note

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SCALAR = (bool, int, float, str)


class Source(NamedTuple):
    path: str
    text: str


Sources = dict[str, Source]  # by the name of the module
# For each module: the import that is in use, and the sources that stood behind it.
_IMPORTED: dict[str, tuple[ModuleSpec | None, Sources]] = {}


def _file_of(name: str) -> str:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) or ""
    with suppress(Exception):  # it may be a name inside a module, or not be installed
        return getattr(importlib.util.find_spec(name), "origin", None) or ""
    return ""


def is_users(name: str, package: str) -> bool:
    """Whether a module is the user's own. `package` is theirs even if it is installed."""
    top = name.partition(".")[0]
    if top in ("__main__", __package__, *sys.stdlib_module_names):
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
def _compiled(source: Source) -> CodeType:
    return compile(syntax_of(source), source.path, "exec", dont_inherit=True)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of all functions and classes inside it."""
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes_in(inner)


def is_compiled_from(code: CodeType, source: Source) -> bool:
    """Only a file that was saved after this process began can differ from its running code."""
    is_new = os.path.isfile(source.path) and (
        os.path.getmtime(source.path) > psutil.Process().create_time()
    )
    return not is_new or code in codes_in(_compiled(source))


def _is_stale(name: str, behind: Sources) -> bool:
    module, source = sys.modules[name], behind[name]
    spec, known = _IMPORTED.get(name, (None, {}))
    if known and spec is module.__spec__:
        return any(known.get(other, now) != now for other, now in behind.items())
    # The user has imported it, at a time that we do not know.
    members = list(vars(module).values())
    members += [one for own in members if isinstance(own, type) for one in vars(own).values()]
    codes = (one.__code__ for one in members if inspect.isfunction(one))
    return not all(is_compiled_from(one, source) for one in codes if one.co_filename == source.path)


def _with_changed_constants(name: str, source: Source) -> Source:
    """A script may have set `module.GAP = 0.3`. That counts as a last line of the module."""
    tree, live = syntax_of(source), getattr(sys.modules.get(name), "__dict__", {})
    names = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    times_set, text = Counter(one.id for one in names if type(one.ctx) is ast.Store), source.text
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(key)], ast.Constant(value)) if times_set[key] == 1:
                if type(now := live.get(key)) in _SCALAR and now != value:
                    note(f"the runs use {name}.{key} = {now!r}, though its file says {value!r}")
                    text += f"\n{key} = {ast.unparse(ast.Constant(now))}"
    return source._replace(text=text)


def sources_behind(root: str, package: str) -> Sources:
    """A module of the user's, and those that it imports. Any that was edited is imported again."""
    sources, imports = Sources(), dict[str, list[str]]()

    def behind(name: str, found: Sources, visited: set[str]) -> Sources:
        """Each module comes after those that it imports."""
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
    for name in filter(sys.modules.__contains__, found):
        if renewed & (own := behind(name, {}, set())).keys() or _is_stale(name, own):
            _import_again(name, found[name])
            renewed.add(name)
        _IMPORTED[name] = sys.modules[name].__spec__, own
    return {name: _with_changed_constants(name, source) for name, source in found.items()}


def _import_again(name: str, source: Source) -> None:
    """`importlib.reload` could take old bytecode, if the file was saved twice within a second."""
    note(f"{name} is imported again, after an edit")
    try:
        exec(_compiled(source), vars(sys.modules[name]))
    except Exception as error:
        raise InputError(f"cannot import {name}: {type(error).__name__}: {error}") from error


class _SentLoader(SourceFileLoader):
    def get_code(self, name: str) -> CodeType:
        return _compiled(Source(self.path, _SENT.sources[name].text))


class _SentModules:
    """In a worker, Python asks this first for each module."""

    def __init__(self) -> None:
        self.sources: Sources = {}

    @functools.cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in self.sources:
            return None
        file, text = self.sources[name]
        if not os.path.exists(file):  # another machine; a module may look for data beside itself
            file = getattr(PathFinder.find_spec(name, path), "origin", None) or ""
        if not file:
            file = os.path.join(self._scratch.name, name, Path(self.sources[name].path).name)
            Path(file).parent.mkdir(exist_ok=True)
            Path(file).write_text(text, "utf-8")
        return importlib.util.spec_from_file_location(name, file, loader=_SentLoader(name, file))


_SENT = _SentModules()


def receive(sources: Sources) -> None:
    """Have this worker import these texts, whatever its disk holds and it has imported before."""
    if _SENT not in sys.meta_path:
        sys.meta_path.insert(0, _SENT)
    for name in _SENT.sources | sources:
        sys.modules.pop(name, None)
    _SENT.sources = sources
