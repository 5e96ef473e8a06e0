"""What decides a run beside its parameters: the code, the files that it is given, and the class."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..families import find_family
from ..learners import find_learner
from ..plugins.loading import is_plugin
from ..result_folder.points import instance_key
from ..specs.grids import Grid
from ..specs.spec import Spec, class_sizes_of
from .tasks import built


def with_provenance(spec: Spec, sweep: str) -> Spec:
    """A plug-in family builds each class here, since nothing else shows what it reads."""
    owners = {grid.name: _owner(spec, grid) for grid in spec.grids}
    family, classes = find_family(spec.instance.name), {}
    sizes = [*class_sizes_of(family, spec.instance).values()] if family.size else []
    for instance in spec.instance.points() if is_plugin(spec.instance.name) else ():
        with suppress(Exception, SystemExit):  # it fails again in its runs, by their names
            found = built(spec.instance, instance, sweep)
            classes[instance_key(instance)] = [fingerprint for _, fingerprint in found]
            sizes.append(spec.instance.box_size or len(found[0][0]))
    return replace(spec, owners=owners, classes=classes, most_models=max(sizes, default=0))


def _owner(spec: Spec, grid: Grid) -> dict[str, Any]:
    """What a manifest keeps of a family or a learner."""
    is_family, code = grid is spec.instance, spec.code.get(grid.name)
    return {
        "revision": (find_family(grid.name) if is_family else find_learner(grid.name)).revision,
        "code": code.digests if code else {},
        "kept_code": [],
        "files": _named_files(spec, grid.name) if code and not is_family else {},
        "defaults": grid.defaults,
        "renamed": grid.renamed,
    }


def _named_files(spec: Spec, learner: str) -> dict[str, str]:
    """The digest of each file that one of a learner's values names."""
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
