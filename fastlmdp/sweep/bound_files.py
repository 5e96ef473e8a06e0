"""Lower bounds in a results folder, as JSON files in bound/. Reading them needs no Numba.

Each instance has a file, named by all that its bound depends on. An index lists the instances of
one spec, and is written once they are all there.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..storage import replacing

INSTANCE_KEYS = ("instance", "episodes", "checkpoints", "planning")  # of a manifest's spec


def bound_path(folder: Path, kind: str, *content: Any) -> Path:
    key = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]
    return folder / "bound" / f"{kind}-{key}.json"


def index_path(folder: Path, spec: Mapping[str, Any], metric: str) -> Path:
    return bound_path(folder, "index", metric, *map(spec.get, INSTANCE_KEYS))


def save(path: Path, content: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def stored(path: Path) -> Any:
    """None if it is missing or damaged, so that it is computed again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def stored_bounds(folder: Path, spec: Mapping[str, Any], metric: str) -> list[Any] | None:
    """For each instance, its `parameters` and the columns of `lower_bound`."""
    index = stored(index_path(folder, spec, metric)) or []
    found = [(one, stored(folder / "bound" / one["file"])) for one in index]
    if not found or any(columns is None for _, columns in found):
        return None
    return [one | columns for one, columns in found]
