"""In a worker: importing the user's modules from the text that the command has sent."""

import functools
import importlib.util
import os
import sys
import tempfile
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from .user_modules import Source, Sources, compiled


class _SentLoader(SourceFileLoader):
    def get_code(self, name: str) -> CodeType:  # from the sent text, whatever the file holds
        return compiled(Source(self.path, _SENT.sources[name].text))


class _SentModules:
    """An import finder that Python asks first. It answers only for the modules that were sent."""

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
        # A package with no __init__.py is not sent, and would hand out its old module.
        package, _, own = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(own, None)
    _SENT.sources = sources
