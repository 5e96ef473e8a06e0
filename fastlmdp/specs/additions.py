"""What `run --settle` has added to a folder's spec. Every later spec on that folder gets it too."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ..plugins.loading import name_of
from ..result_folder.reading import SETTLED
from ..support.errors import InputError
from ..support.storage import decode, read_bytes, replacing
from .files import SpecLike, read_spec
from .spec import Spec, spec_from

_ADDED = "settled.json"


@dataclass
class Additions:
    seeds: int = 0
    # By "instance", "true_instance" or a learner's name, and then by parameter.
    values: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    limits: dict[str, list[float]] = field(default_factory=dict)  # by column, as in [fit]

    def add(self, owner: str, name: str, values: Iterable[Any]) -> None:
        own = self.values.setdefault(owner, {})
        own[name] = sorted({*own.get(name, []), *values})

    def apply_to(self, data: dict[str, Any]) -> None:
        """A table that is not as it should be is left for `spec_from` to refuse."""
        with suppress(TypeError, AttributeError, KeyError):
            data |= {"seeds": max(data.get("seeds", 1), self.seeds)} if self.seeds else {}
            for owner, added in self.values.items():
                for name, values in added.items():
                    if owner not in ("instance", "true_instance"):
                        _add_to_learner(data, owner, name, values)
                    elif name in data.get(owner, {}):
                        _extend(data[owner], name, values)
            if self.limits:
                fit = data.setdefault("fit", {})
                fit["limits"] = fit.get("limits", {}) | self.limits


def _extend(table: dict[str, Any], name: str, values: list[Any]) -> None:
    given = table.get(name, [])
    given = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    table[name] = given + [value for value in values if value not in given]


def _add_to_learner(data: dict[str, Any], learner: str, name: str, values: list[Any]) -> None:
    """A table that leaves the parameter at its default stays, and a copy of it gets the values."""
    tables = data["learner"] if isinstance(data["learner"], list) else [data["learner"]]
    found = list[dict[str, Any]]()
    for table in tables:
        found.append(table)
        if _plain(table["name"]) == learner:
            if table.get(name) is None:
                found.append(table := {key: table[key] for key in table if key != name})
            _extend(table, name, values)
    data["learner"] = list({repr(sorted(one.items())): one for one in found}.values())


def _plain(value: Any) -> Any:
    """As TOML can hold it."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items() if one is not None}
    if isinstance(value, list | tuple | range | np.ndarray):
        return [_plain(one) for one in value]
    if isinstance(value, np.generic):
        return value.item()
    return name_of(value) if callable(value) else str(value) if isinstance(value, Path) else value


@dataclass
class Request:
    """A spec as it was given, for a results folder."""

    given: SpecLike
    overrides: list[str]
    folder: Path

    def stored_additions(self) -> Additions:
        if not (path := self.folder / _ADDED).is_file():
            return Additions()
        try:
            return Additions(**json.loads(decode(str(path), read_bytes(path))))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path} is damaged ({error}). Delete it, and run {self.folder / SETTLED}"
            ) from None

    def spec(self, additions: Additions | None = None, needs_learner: bool = True) -> Spec:
        data, start = read_spec(self.given, self.overrides)
        (additions or self.stored_additions()).apply_to(data)
        return spec_from(data, start, self.given, needs_learner)

    def save(self, additions: Additions) -> None:
        """With a spec that gives the same folder from nothing."""
        data, start = read_spec(self.given, self.overrides)
        additions.apply_to(data)
        data = {"paths_from": os.path.relpath(start, self.folder.resolve())} | _plain(data)
        texts = {SETTLED: tomli_w.dumps(data), _ADDED: json.dumps(asdict(additions))}
        for name, text in texts.items():
            with replacing(self.folder / name) as temporary:
                temporary.write_text(text, encoding="utf-8")
