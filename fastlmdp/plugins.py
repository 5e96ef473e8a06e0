"""Users' own families and learners, named as "module:attribute"."""

import importlib
import sys
from pathlib import Path
from typing import Any

from .errors import InputError, unknown


def is_plugin(name: str) -> bool:
    return ":" in name


def search_in(*folders: str | Path) -> None:
    """Let plug-ins be found in these folders, after everything installed."""
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    importlib.invalidate_caches()


def load_plugin(name: str) -> Any:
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
    """The file of a plug-in that has been loaded."""
    file = getattr(sys.modules[name.partition(":")[0]], "__file__", None)
    return Path(file) if file else None
