"""The manifest of a results folder, and the rule for which specs may add to one."""

import hashlib
import json
import platform
import subprocess
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__
from ..columns import PER_DECADE, TOTAL, measure_column
from ..errors import InputError
from ..plugins import plugin_file
from .grids import Grid
from .parts import Manifest
from .results import FORMAT_VERSION, survey
from .runs import count_runs, identity, label, missing_runs
from .spec import Spec

_ADVICE = (
    "A spec can only add seeds, grid values and learners to a folder. Keep the old values, or use "
    "another --out"
)
_COLUMN_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}


def manifest_for(spec: Spec, folder: Path, stored: Manifest | None) -> Manifest:
    """The manifest once `spec` has joined the folder."""
    resolved = {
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
    later = {
        grid.name: grid.later_defaults
        for grid in [spec.instance, *spec.learners]
        if grid.later_defaults
    }
    if stored:
        if (old := stored["spec"].get("checkpoints", PER_DECADE)) != spec.checkpoints:
            raise InputError(  # no run id tells of this
                f"checkpoints is {old} in the results folder, but {spec.checkpoints} here. "
                + _ADVICE
            )
        try:
            require_extension(stored, {"spec": resolved, "later_defaults": later})
        except InputError:
            if not _has_every_stored_run(spec, folder, stored):
                raise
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
    for grid in [spec.instance, *spec.learners]:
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
    files = {name: plugin_file(name) for name in spec.plugins}
    return {
        "fastlmdp": __version__,
        "commit": _commit(),
        "python": platform.python_version(),
        "machine": platform.machine(),
        **{name: metadata.version(name) for name in ("numba", "numpy", "pyarrow")},
        "plugins": {
            name: hashlib.sha256(file.read_bytes()).hexdigest()
            for name, file in files.items()
            if file
        },
    }


def _commit() -> str | None:
    """Of the checkout that the package runs from, or that pip installed it from."""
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
    """What has no finished run, such as a value whose runs all failed, may leave the spec."""
    done, damaged = survey(folder, stored)
    missing = sum(int(lacking.sum()) for _, _, lacking in missing_runs(spec, (1, 1), done))
    return not damaged and count_runs(spec) - missing == len(done)


def _with_defaults(spec: dict[str, Any], later: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """A later parameter that a spec does not list has its default."""

    def whole(table: dict[str, Any], title: str) -> dict[str, Any]:
        return {name: [value] for name, value in later.get(table[title], {}).items()} | table

    learners = [whole(table, "name") for table in spec["learner"]]
    return spec | {"instance": whole(spec["instance"], "family"), "learner": learners}


def _covers(new: Any, old: Any) -> bool:
    """Each is one value or a list, or "all" truths."""
    own, needed = (set(one) if isinstance(one, list) else {one} for one in (new, old))
    return needed <= own or (new == "all" and old is not None)


def is_extension(before: Manifest, after: Manifest) -> bool:
    try:
        require_extension(before, after)
    except InputError:
        return False
    return True


def require_extension(before: Manifest, after: Manifest) -> None:
    old, new = (
        _with_defaults(one["spec"], after.get("later_defaults", {})) for one in (before, after)
    )
    for key in ("episodes", "seed", "truth", "seeds"):
        if not (new[key] >= old[key] if key == "seeds" else _covers(new[key], old[key])):
            raise InputError(
                f"{key} is {old[key]} in the results folder, but {new[key]} here. {_ADVICE}"
            )
    if old.get("planning", {}) != new.get("planning", {}):
        raise InputError(
            f"planning is {old.get('planning', {})} in the results folder, but "
            f"{new.get('planning', {})} here. {_ADVICE}"
        )
    if (family := old["instance"]["family"]) != new["instance"]["family"]:
        raise InputError(f"instance.family is {family!r} in the results folder. {_ADVICE}")
    _require_cover("instance", "family", old["instance"], [new["instance"]])
    for table in old["learner"]:
        alike = [one for one in new["learner"] if one["name"] == table["name"]]
        if not alike:
            raise InputError(
                f"the results folder has the learner {table['name']!r}, and this spec lacks it. "
                f"{_ADVICE}"
            )
        _require_cover(f"learner.{table['name']}", "name", table, alike)


def _require_cover(
    section: str, title: str, old: dict[str, Any], tables: list[dict[str, Any]]
) -> None:
    """Every point of the `old` grid must lie in one of the new ones."""
    axes = {key: values for key, values in old.items() if key != title}
    for key in set(tables[0]) ^ set(old):
        raise InputError(
            f"{section}.{key} is a parameter in only one of the folder and this spec. {_ADVICE}"
        )
    if any(all(value in table[key] for key in axes for value in axes[key]) for table in tables):
        return
    for point in Grid(section, axes).points():
        gaps = min(
            ([key for key in axes if point[key] not in table[key]] for table in tables), key=len
        )
        if gaps and isinstance(point[gaps[0]], dict | list):
            raise InputError(
                f"{section}.{gaps[0]}: the content differs from that in the results folder. "
                f"{_ADVICE}"
            )
        if gaps:
            raise InputError(
                f"the results folder has {section}.{gaps[0]} = {point[gaps[0]]!r}, "
                f"and this spec lacks it. {_ADVICE}"
            )
