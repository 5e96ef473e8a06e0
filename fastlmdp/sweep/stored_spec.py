"""The spec of a results folder, made again from its manifest.

A manifest has every value, but only the names of plug-ins and the digests of model files. Those are
looked for in the current folder, and beside or in a spec that the user gives.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..families import find_family
from ..formats.files import ModelFile
from ..learners import find_learner
from ..plugins import is_plugin, load_plugin, name_of, registered, search_in
from .manifest import joining
from .parts import Manifest
from .spec import Spec, load_spec
from .spec_files import SpecLike, read_spec

_ADVICE = "Name the sweep's spec with --spec, or with spec= in Python"


def stored_spec(manifest: Manifest, given: SpecLike | None) -> Spec:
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

    def file_of(value: Any, names: list[str]) -> Any:
        if isinstance(value, list):
            return [file_of(one, names) for one in value]
        if not isinstance(value, dict):
            return value
        for path in [*names, *(one for one in mentioned if isinstance(one, str | Path))]:
            with suppress(InputError):
                if ModelFile.read(path, folder).digest == value["sha256"]:
                    return str(folder / Path(path).expanduser())
        raise InputError(
            f"the model file {', '.join(names)} is not found, or has changed. {_ADVICE}"
        )

    def values_of(axis: list[Any]) -> list[Any]:
        named = [manifest["file_names"].get(json.dumps(value), "") for value in axis]
        found = [
            file_of(one, [name, *name.split(", ")][isinstance(one, list) :])
            for one, name in zip(axis, named, strict=True)
        ]
        return found[0] if isinstance(found[0], list) else found

    stored = manifest["spec"]
    instance: dict[str, Any] = {"family": code(stored["instance"]["family"])}
    true = {}
    known = find_family(instance["family"]).parameters
    for axis, values in stored["instance"].items():
        if axis.startswith("true_") and axis not in known.named:
            true[_plain(axis.removeprefix("true_"), known.named)] = values_of(values)
        elif axis != "family":
            instance[axis] = values_of(values)
    learners = []
    for table in stored["learner"]:
        own = find_learner(name := code(table["name"])).parameters.named
        learners.append(
            {_plain(axis, own): values for axis, values in table.items()} | {"name": name}
        )
    kept = {
        key: stored[key]
        for key in ("episodes", "seeds", "seed", "truth", "checkpoints", "planning")
        if key in stored
    }
    return joining(
        load_spec(kept | {"instance": instance, "true_instance": true, "learner": learners}),
        manifest,
    )


def _plain(axis: str, parameters: Mapping[str, Any]) -> str:
    """An axis may have gained underscores, to give way to another name."""
    return axis.rstrip("_") if axis not in parameters and axis.rstrip("_") in parameters else axis


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(inner)
    else:
        yield value
