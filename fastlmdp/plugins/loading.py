"""Users' own families and learners, named as "module:attribute", or given as objects."""

import importlib
import pickle
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import InputError, unknown
from .code_digest import Code, code_of
from .sent_modules import receive
from .user_modules import Sources, import_module

_OBJECTS: dict[str, Any] = {}  # by name: the plug-ins that another process could not import
# By id: objects once found in their module. After an edit, each stands for its newer version.
_FROM_MODULES: dict[int, Any] = {}
_THIS_PROCESS = uuid.uuid4().hex
_SEARCHING = threading.RLock()  # Python 3.11 fails if two threads clear its import caches at once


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
    """Give the name of a function, class or name, and see that `load_plugin` can find it."""
    name = name_of(given)
    own = _in_its_module(name) if isinstance(given, str) else given
    if own is None:
        return name
    if name.startswith("__main__:") or not (
        own is _in_its_module(name) or id(own) in _FROM_MODULES
    ):
        _OBJECTS[name] = own
    else:
        _OBJECTS.pop(name, None)
        _FROM_MODULES[id(own)] = own
    return name


def current_code(name: str) -> Code:
    """A plug-in's digests and sources. The first `code_of` imports any edited module again."""
    code_of(name, load_plugin(name))
    return code_of(name, load_plugin(name))  # the import may have replaced the plug-in


class Parcel(NamedTuple):
    """The plug-ins of one sweep, on their way to other processes."""

    objects: dict[str, bytes | None]  # pickles by name; None for one that the worker imports
    sources: Sources
    sender: str  # the process that packed it, which need not unpack it
    serial: str  # new for each parcel, so that a worker unpacks even equal content afresh


_unpacked: Parcel | None = None


def packed(names: Iterable[str], sources: Sources) -> Parcel:
    import cloudpickle

    objects: dict[str, bytes | None] = dict.fromkeys(names)
    for name in _OBJECTS.keys() & objects.keys():
        try:
            objects[name] = cloudpickle.dumps(_OBJECTS[name])
        except Exception as error:
            raise InputError(f"cannot send {name} to a worker: {error}. Use one job") from error
    return Parcel(objects, sources, _THIS_PROCESS, uuid.uuid4().hex)


@contextmanager
def unpacked(parcel: Parcel | None) -> Iterator[None]:
    """Inside, `load_plugin` gives the parcel's plug-ins, even if the worker serves other sweeps."""
    global _unpacked
    with _SEARCHING:
        if parcel and parcel.sender != _THIS_PROCESS and parcel != _unpacked:
            receive(parcel.sources)  # from now on, these modules are imported from the sent text
            for name, data in parcel.objects.items():
                _OBJECTS.pop(name, None)
                if data:
                    _OBJECTS[name] = pickle.loads(data)
            _unpacked = parcel
        yield


def load_plugin(name: str) -> Any:
    if name in _OBJECTS:
        return _OBJECTS[name]
    module_name, _, attribute = name.partition(":")
    if module_name.endswith(".py") or "/" in module_name:
        raise InputError(f"{name} must name a module, as in {Path(module_name).stem}:{attribute}")
    try:
        module = import_module(module_name)
    except Exception as error:
        missing = isinstance(error, ModuleNotFoundError) and error.name == module_name
        hint = ". Put it beside the spec or in the current folder, or install it" if missing else ""
        raise InputError(f"cannot import {name}: {type(error).__name__}: {error}{hint}") from error
    if not callable(getattr(module, attribute, None)):
        if module_name in sys.stdlib_module_names:
            raise InputError(f"Python has a module {module_name} of its own. Rename your file")
        public = (key for key, value in vars(module).items() if callable(value) and key[0] != "_")
        raise unknown(f"function or class in {module_name}:", attribute, public)
    return getattr(module, attribute)
