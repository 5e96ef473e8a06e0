"""What `run --settle` has added to a folder's spec. Every later spec on that folder gets it too."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..plugins.loading import name_of


@dataclass
class Additions:
    seeds: int = 0  # the least number of seeds, not an increment
    # By "instance", "true_instance" or a learner's name, and then by parameter.
    values: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    limits: dict[str, list[float]] = field(default_factory=dict)  # the ends at which an axis stops

    def add(self, owner: str, name: str, values: Iterable[Any]) -> None:
        own = self.values.setdefault(owner, {})
        own[name] = sorted({*own.get(name, []), *values})

    def apply_to(self, data: dict[str, Any]) -> None:
        """Add to a spec's raw data in place. A malformed table is left for `spec_from`."""
        with suppress(TypeError, AttributeError, KeyError):
            data |= {"seeds": max(data.get("seeds", 1), self.seeds)} if self.seeds else {}
            for owner, added in self.values.items():
                for name, values in added.items():
                    if owner not in ("instance", "true_instance"):
                        _add_to_learner(data, owner, name, values)
                    elif name in data.get(owner, {}):
                        _extend(data[owner], name, values)
            for name, found in self.limits.items():
                _extend(data.setdefault("fit", {}).setdefault("limits", {}), name, found)


def _extend(table: dict[str, Any], name: str, values: list[Any]) -> None:
    given = table.get(name, [])
    given = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    table[name] = given + [value for value in values if value not in given]


def _add_to_learner(data: dict[str, Any], learner: str, name: str, values: list[Any]) -> None:
    """Extend a learner's tables. One that omits `name` stays, and a copy of it gets the values."""
    found = list[dict[str, Any]]()
    for table in data["learner"]:
        found.append(table)
        if (name_of(given) if callable(given := table["name"]) else given) == learner:
            if table.get(name) is None:
                found.append(table := {key: table[key] for key in table if key != name})
            _extend(table, name, values)
    data["learner"] = list({repr(sorted(one.items())): one for one in found}.values())
