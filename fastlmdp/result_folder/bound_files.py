"""Lower bounds in a results folder, as JSON files in bound/. Reading them needs no Numba.

Each instance has a file, named by its class and by what was asked. An index lists the instances of
one spec, and is written once they are all there. The manifest names its index.
"""

import json
from pathlib import Path
from typing import Any

from ..support.notes import say
from ..support.storage import replacing
from .parts import Manifest
from .points import Values, digest, instance_key, points_of, stored_tables

REVISION = 1  # of the bound; raise it when its values change, so that stored ones are redone
SUPERSEDED = "superseded"


def file_name(kind: str, *content: Any) -> str:
    return f"{kind}-{digest(*content):016x}.json"


def index_name(manifest: Manifest, metric: str) -> str:
    spec = manifest["spec"]
    problem = [spec[key] for key in ("instance", "episodes", "checkpoints", "planning")]
    return file_name("index", metric, problem, manifest["classes"], _revisions(manifest))


def _revisions(manifest: Manifest) -> Any:
    family = manifest["spec"]["instance"]["family"]
    return REVISION, family, manifest["owners"][family]["revision"]


def subject(manifest: Manifest, instance: Values) -> str:
    """How the names of one instance's files begin. It changes when the class does."""
    key = instance_key(instance)
    return f"instance-{digest(_revisions(manifest), key, manifest['classes'].get(key)):016x}"


def set_bounds_aside(folder: Path, manifest: Manifest) -> None:
    """Move the bounds of classes that the manifest lacks to superseded/, and the others back."""
    here, aside = folder / "bound", folder / SUPERSEDED / "bound"
    if not here.exists():
        return
    axes = next(stored_tables(manifest["spec"]))[1]  # the family's
    wanted, moved = {subject(manifest, one) for one in points_of(axes)}, 0
    for path in [*here.glob("instance-*.json"), *aside.glob("instance-*.json")]:
        home = here if path.name.rpartition("-")[0] in wanted else aside
        if path.parent != home:
            home.mkdir(parents=True, exist_ok=True)
            path.replace(home / path.name)
            moved += home == aside
    if moved:
        say(f"{moved:,} lower bounds are outdated, and set aside in {aside}.")


def save(folder: Path, name: str, content: Any) -> None:
    (path := folder / "bound" / name).parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")


def stored(folder: Path, name: str) -> Any:
    """A file's content, or None if it is missing or damaged, so that it is computed again."""
    try:
        return json.loads((folder / "bound" / name).read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def stored_bounds(folder: Path, index: str) -> list[Any] | None:
    """Each instance's `parameters` and columns of `lower_bound`. None if any file is missing."""
    found = [(one, stored(folder, one["file"])) for one in stored(folder, index) or []]
    if not found or any(columns is None for _, columns in found):
        return None
    return [one | columns for one, columns in found]
