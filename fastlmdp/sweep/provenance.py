"""What decides a run beside its parameters: the code, the files that it is given, and the class."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..families import find_family
from ..learners import find_learner
from ..model.lmdp import LMDP
from ..plugins.loading import is_plugin
from ..result_folder.columns import SIZES
from ..result_folder.points import digest, instance_key
from ..specs.grids import Grid
from ..specs.spec import Spec
from .tasks import built


def with_provenance(spec: Spec, sweep: str) -> Spec:
    """Record code and sizes. A plug-in builds its classes, as nothing else shows what it reads."""
    owners = {grid.name: _owner(spec, grid) for grid in spec.grids}
    grid, classes, sizes = spec.instance, {}, {}
    family, known = find_family(grid.name), dict[int, list[Any]]()
    for instance in grid.points():
        with suppress(Exception, SystemExit):  # it fails again in its runs, by their names
            if is_plugin(grid.name):
                found = built(grid, instance, sweep)  # cached under `sweep`; the learner's first
                classes[instance_key(instance)] = [fingerprint for _, fingerprint in found]
                own = found[0][0]  # a class, or a box, whose `_centre` is its middle model
                own = _sizes(None, own._centre) if grid.unknown else _sizes(len(own), own[0])
            else:
                arguments = grid.of_class(instance)
                # The axes of a worst case change no size, and they are the long ones.
                key = digest(
                    {name: arguments[name] for name in arguments.keys() - {*family.worst_over}}
                )
                if key not in known:
                    count = family.count(grid.name, arguments)
                    known[key] = _sizes(count, family.first_model(grid.name, arguments))
                own = known[key]
            sizes[instance_key(instance)] = own
    return replace(spec, owners=owners, classes=classes, sizes=sizes)


def _sizes(count: int | None, model: LMDP) -> list[Any]:
    return [count, *(getattr(model, name) for name in SIZES[1:])]  # SIZES[0] is "models"


def _owner(spec: Spec, grid: Grid) -> dict[str, Any]:
    """What a manifest keeps of a family or a learner."""
    is_family, code = grid is spec.instance, spec.code.get(grid.name)
    return {
        "revision": (find_family(grid.name) if is_family else find_learner(grid.name)).revision,
        "code": code.digests if code else {},
        "kept_code": [],  # earlier code that the user vouches for; manifest.py fills it in
        "files": _named_files(spec, grid.name) if code and not is_family else {},
        "defaults": grid.defaults,
        "renamed": grid.renamed,
    }


def _named_files(spec: Spec, learner: str) -> dict[str, str]:
    """The digest of each file that a learner's value names. If two folders have it, both count."""
    axes = (
        values for grid in spec.learners if grid.name == learner for values in grid.axes.values()
    )
    found: dict[str, str] = {}
    for name in sorted({value for values in axes for value in values if isinstance(value, str)}):
        places = (os.path.join(folder, os.path.expanduser(name)) for folder in spec.folders)
        for path in filter(os.path.isfile, dict.fromkeys(places)):
            with open(path, "rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()[:16]
            found[name] = found.get(name, "") + content
    return found
