"""Users' own families and learners, named as "module:attribute", or given as objects."""

import functools
import hashlib
import importlib
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .code_digest import code_digest
from .errors import InputError, unknown

_OBJECTS: dict[str, Any] = {}  # by name: those that another process could not import
_SEARCHING = threading.Lock()  # Python 3.11 fails if two threads clear its import caches at once


def is_plugin(name: str) -> bool:
    return ":" in name


def search_in(*folders: str | Path) -> None:
    """Let plug-ins be found in these folders, after everything installed."""
    with _SEARCHING:
        sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
        importlib.invalidate_caches()


def name_of(given: Any) -> str:
    if isinstance(given, str):
        return given
    if not hasattr(given, "__name__"):
        raise InputError(f"{given!r} has no name to store. Define it with def or class")
    return f"{given.__module__}:{given.__name__}"


def _in_its_module(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(sys.modules.get(module), attribute, None)


def registered(given: Any) -> str:
    """The name by which this function, class or name is known from now on."""
    name = name_of(given)
    own = _in_its_module(name) if isinstance(given, str) else given
    if own is _in_its_module(name) and not name.startswith("__main__:"):
        if own is not None:
            _OBJECTS.pop(name, None)
    elif own is not None:
        _OBJECTS[name] = own
    return name


def packed(names: Iterable[str]) -> dict[str, bytes]:
    """Those of the plug-ins that must travel to another process."""
    import cloudpickle

    found = {}
    for name in _OBJECTS.keys() & names:
        try:
            found[name] = cloudpickle.dumps(_OBJECTS[name])
        except Exception as error:
            raise InputError(f"cannot send {name} to a worker: {error}. Use one job") from error
    return found


def unpack(objects: dict[str, bytes]) -> None:
    _OBJECTS.update({name: _unpickled(data) for name, data in objects.items()})


@functools.lru_cache(maxsize=32)
def _unpickled(data: bytes) -> Any:
    """Once, so that a compiled class is compiled once."""
    import cloudpickle

    return cloudpickle.loads(data)


def load_plugin(name: str) -> Any:
    if name in _OBJECTS:
        return _OBJECTS[name]
    module_name, _, attribute = name.partition(":")
    if module_name.endswith(".py") or "/" in module_name:
        raise InputError(f"{name} must name a module, as in {Path(module_name).stem}:{attribute}")
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == module_name
        hint = ". Put it beside the spec or in the current folder, or install it" if missing else ""
        raise InputError(f"cannot import {name}: {type(error).__name__}: {error}{hint}") from error
    if not callable(getattr(module, attribute, None)):
        public = (key for key, value in vars(module).items() if callable(value) and key[0] != "_")
        raise unknown(f"function or class in {module_name}:", attribute, public)
    return getattr(module, attribute)


def plugin_file(name: str) -> Path | None:
    """The file of a plug-in that has been loaded, if it stands at the top of one."""
    file = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None)
    return Path(file) if file and load_plugin(name) is _in_its_module(name) else None


def plugin_digest(name: str) -> str:
    """It changes when the plug-in is edited."""
    file = plugin_file(name)
    if file and file.is_file():
        return hashlib.sha256(file.read_bytes()).hexdigest()
    return code_digest(load_plugin(name))
