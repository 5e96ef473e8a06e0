"""The manifest of a results folder, and the rule for which specs may add to one."""

import json
import platform
import subprocess
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__
from ..columns import PER_DECADE, TOTAL, measure_column
from ..errors import InputError
from ..plugins import is_plugin, plugin_digest
from .grids import Grid
from .later import Axes, stored_axes, without_unused_axes
from .parts import Manifest
from .results import FORMAT_VERSION, survey
from .runs import count_runs, identity, label, missing_runs
from .spec import Spec

_ADVICE = (
    "A spec can only add seeds, grid values and learners to a folder. Keep the old values, or use "
    "another --out"
)
_COLUMN_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}


def joining(spec: Spec, stored: Manifest | None) -> Spec:
    """`spec` for a folder: a parameter that a plug-in has gained since counts as a later one."""
    if stored is None:
        return spec

    def with_gains(grid: Grid) -> Grid:
        old = next((one for one in stored_axes(stored) if one.name == grid.name), None)
        if not (old and is_plugin(grid.name)):
            return grid
        later = {name: value for name, value in grid.defaults.items() if name not in old.axes}
        later |= old.later_defaults
        return replace(grid, later_defaults={key: later[key] for key in later if key in grid.axes})

    instance, *learners = without_unused_axes(list(map(with_gains, spec.grids)))
    return replace(spec, instance=instance, learners=learners)


def resolved_spec(spec: Spec) -> dict[str, Any]:
    """As plain data."""
    return {
        "episodes": spec.episodes,
        "seeds": spec.seeds,
        "seed": spec.seed,
        "truth": spec.truth,
        "instance": {"family": spec.instance.name, **_plain_axes(spec.instance)},
        "learner": [{"name": grid.name, **_plain_axes(grid)} for grid in spec.learners],
        "checkpoints": spec.checkpoints,
        **spec.views,
        "planning": spec.planning.identity(),
    }


def manifest_for(spec: Spec, folder: Path, stored: Manifest | None) -> Manifest:
    """The manifest once `spec` has joined the folder."""
    resolved = resolved_spec(spec)
    later = {grid.name: grid.later_defaults for grid in spec.grids if grid.later_defaults}
    if stored:
        if (old := stored["spec"].get("checkpoints", PER_DECADE)) != spec.checkpoints:
            raise InputError(  # no run id tells of this
                f"checkpoints is {old} in the results folder, but {spec.checkpoints} here. "
                + _ADVICE
            )
        conflict = next(_conflicts(stored, {"spec": resolved, "later_defaults": later}), None)
        if conflict and not _has_every_stored_run(spec, folder, stored):
            raise InputError(f"{conflict}. {_ADVICE}")
    parameters = _parameter_types(spec)
    total = measure_column(TOTAL, parameters) if isinstance(spec.episodes, list) else None
    logs = [name for grid in spec.learners for name in grid.traits.logs]
    names = {
        json.dumps(identity(value)): label(value)
        for values in spec.instance.axes.values()
        for value in values
        if label(value) is not value
    }
    return {
        "format_version": FORMAT_VERSION,
        "spec": resolved,
        "runs": count_runs(spec),
        "parameters": parameters | ({total: "int64"} if total else {}),
        "total_column": total,
        "logs": list(dict.fromkeys([*(stored or {}).get("logs", []), *logs])),
        "traits": {
            grid.name: json.loads(json.dumps(asdict(grid.traits))) for grid in spec.learners
        },
        "later_defaults": later,
        "file_names": names | (stored["file_names"] if stored else {}),
        "software": stored["software"] if stored else [],
    }


def _plain_axes(grid: Grid) -> dict[str, list[Any]]:
    return {name: [identity(value) for value in values] for name, values in grid.axes.items()}


def _parameter_types(spec: Spec) -> dict[str, str]:
    kinds: dict[str, set[type]] = {}
    for grid in spec.grids:
        for name, values in grid.axes.items():
            kinds.setdefault(name, set()).update(
                float if type(one) is int and abs(one) >= 2**63 else type(label(one))
                for one in values
                if one is not None
            )
    return {
        name: _COLUMN_TYPES[one.pop() if len(one) == 1 else float if one <= {int, float} else str]
        for name, one in kinds.items()
    }


def software_of(spec: Spec) -> dict[str, Any]:
    return {
        "fastlmdp": __version__,
        "commit": _commit(),
        "python": platform.python_version(),
        "machine": platform.machine(),
        **{name: metadata.version(name) for name in ("numba", "numpy", "pyarrow")},
        "plugins": {name: plugin_digest(name) for name in spec.plugins},
    }


def _commit() -> str | None:
    """The git commit of the checkout that the package runs from, or was installed from."""
    checkout = Path(__file__).parents[2]
    try:
        if (checkout / ".git").exists():
            command = ["git", "-C", str(checkout), "describe", "--always", "--dirty", "--abbrev=40"]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
        origin = metadata.distribution("fastlmdp").read_text("direct_url.json") or "{}"
    except (OSError, metadata.PackageNotFoundError):
        return None
    return json.loads(origin).get("vcs_info", {}).get("commit_id")


def with_software(manifest: Manifest, software: dict[str, Any]) -> Manifest:
    known = manifest["software"]
    return manifest if software in known else manifest | {"software": [*known, software]}


def edited_plugins(manifest: Manifest) -> list[str]:
    """The plug-ins whose code has differed between the commands that filled the folder."""
    versions = {pair for software in manifest["software"] for pair in software["plugins"].items()}
    names = [name for name, _ in versions]
    return sorted({name for name in names if names.count(name) > 1})


def _has_every_stored_run(spec: Spec, folder: Path, stored: Manifest) -> bool:
    """Whether `spec` keeps all finished runs. If so it may drop a value whose runs all failed."""
    done, damaged = survey(folder, stored)
    missing = sum(int(lacking.sum()) for _, _, lacking in missing_runs(spec, (1, 1), done))
    return not damaged and count_runs(spec) - missing == len(done)


def _covers(new: Any, old: Any) -> bool:
    """Whether `new` has every value of `old`. Each is one value, a list, or "all" truths."""
    own, needed = (set(one) if isinstance(one, list) else {one} for one in (new, old))
    return needed <= own or (new == "all" and old is not None)


def is_extension(before: Manifest, after: Manifest) -> bool:
    return not any(_conflicts(before, after))


def _conflicts(before: Manifest, after: Manifest) -> Iterator[str]:
    """The reasons why `after` lacks some runs of `before`. Only the first is meant to be read."""
    old, new = ({"planning": {}} | one["spec"] for one in (before, after))
    kept = {key: _covers(new[key], old[key]) for key in ("episodes", "seed", "truth")}
    kept |= {"seeds": new["seeds"] >= old["seeds"], "planning": new["planning"] == old["planning"]}
    for key in kept:
        if not kept[key]:
            yield f"{key} is {old[key]} in the results folder, but {new[key]} here"
    (family, *learners), (new_family, *new_learners) = (
        stored_axes(one, newest=after) for one in (before, after)
    )
    if family.name != new_family.name:
        yield f"instance.family is {family.name!r} in the results folder"
    yield from _lost_points("instance", family.all_axes, [new_family.all_axes])
    for learner in learners:
        if alike := [one.all_axes for one in new_learners if one.name == learner.name]:
            yield from _lost_points(f"learner.{learner.name}", learner.all_axes, alike)
        else:
            yield f"the results folder has the learner {learner.name!r}, and this spec lacks it"


def _lost_points(section: str, axes: Axes, tables: list[Axes]) -> Iterator[str]:
    """A reason for each grid point of the stored `axes` that lies in none of the new `tables`."""
    for key in set(tables[0]) ^ set(axes):
        yield f"{section}.{key} is a parameter in only one of the folder and this spec"
    if any(all(value in table[key] for key in axes for value in axes[key]) for table in tables):
        return
    for point in Grid(section, axes).points():
        gaps = ([key for key in axes if point[key] not in table[key]] for table in tables)
        for key in min(gaps, key=len):
            if isinstance(value := point[key], dict | list):
                yield f"{section}.{key}: the content differs from that in the results folder"
            else:
                yield f"the results folder has {section}.{key} = {value!r}, and this spec lacks it"
