"""A spec that is made again from a results folder.

A manifest has only the names of plug-ins and the digests of model files. Those are looked for in
the current folder, and beside or in a spec that the user gives.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..families import find_family
from ..formats.files import ModelFile
from ..plugins.loading import is_plugin, load_plugin, name_of, registered, search_in
from ..result_folder.parts import Manifest
from ..result_folder.points import GridPoint, hashable, is_file, stored_tables
from ..support.errors import InputError
from .files import SpecLike, read_spec
from .spec import Spec, load_spec

_ADVICE = "Name the sweep's spec with --spec, or with spec= in Python"


def stored_spec(manifest: Manifest, given: SpecLike | None, point: GridPoint | None = None) -> Spec:
    """The spec of one grid point. Without a `point`, it has all instances and no learner."""
    data, folder = read_spec(given or {})
    search_in(folder, Path.cwd())
    mentioned = list(_leaves(data))
    objects = {name_of(one): one for one in mentioned if callable(one)}

    def code(name: str) -> str:
        try:
            if is_plugin(registered(objects.get(name, name))):
                load_plugin(name)
            return name
        except InputError as error:
            raise InputError(f"the plug-in {name} is not found. {_ADVICE} ({error})") from None

    def path_of(file: Any, names: list[str]) -> Any:
        """Find a model file, or each of a list, by its digest. Stored `names` are tried first."""
        if isinstance(file, list):
            return [path_of(one, names[0].split(", ")) for one in file]
        for path in [*names, *(one for one in mentioned if isinstance(one, str | Path))]:
            with suppress(InputError):
                if ModelFile.read(path, folder).digest == file["sha256"]:
                    return str(folder / Path(path).expanduser())
        raise InputError(
            f"the model file {', '.join(names)} is not found, or has changed. {_ADVICE}"
        )

    stored, (family, axes) = manifest["spec"], next(stored_tables(manifest["spec"]))
    instance: dict[str, Any] = {"family": code(family)}
    known, true = find_family(family).parameters.named, {}
    for axis, values in axes.items():
        values = [point.instance[axis]] if point else values
        if is_file(values[0]):
            values = [path_of(one, [manifest["file_names"][hashable(one)]]) for one in values]
            # A list of files is a single value, which a spec gives as that list.
            values = values[0] if isinstance(values[0], list) else values
        if axis.startswith("true_") and axis not in known:  # it came from [true_instance]
            name = axis.removeprefix("true_")
            # The axis gained trailing underscores if its name was taken.
            true[name if name in known else name.rstrip("_")] = values
        else:
            instance[axis] = values
    found = {key: stored[key] for key in ("episodes", "seeds", "seed", "checkpoints", "planning")}
    found |= {"instance": instance, "true_instance": true}
    found |= {key: stored[key] for key in ("unknown", "box_size") if stored["unknown"]}
    if point:
        learner = _as_given(point, stored) | {"name": code(point.learner)}
        found |= {"episodes": point.episodes, "truth": point.truth, "learner": [learner]}
    spec = load_spec(found, needs_learner=False)
    if point and spec.planning.tolerance is None:
        # The manifest has no budget for exact plans, and the stored run shows that they end.
        return replace(spec, planning=replace(spec.planning, node_budget=2**62))
    return spec


def _as_given(point: GridPoint, stored: dict[str, Any]) -> dict[str, Any]:
    """The learner's parameters, without those that are None only because its table lacked them."""
    tables = [axes for name, axes in stored_tables(stored) if name == point.learner]
    return {
        name: value
        for name, value in point.parameters.items()
        if value is not None or any(None in axes.get(name, ()) for axes in tables)
    }


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    else:
        yield value
