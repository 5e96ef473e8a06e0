"""The manifest of a results folder: its spec, its columns, and what its runs were made by."""

import json
import platform
import subprocess
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__
from ..model.fingerprint import are_alike
from ..result_folder.bound_files import index_name
from ..result_folder.changes import is_same_code
from ..result_folder.columns import TOTAL, free_name
from ..result_folder.parts import Manifest
from ..result_folder.points import Labels, column_types, hashable, stored_tables
from ..result_folder.reading import FORMAT_VERSION
from ..specs.grids import Grid
from ..specs.runs import count_runs, identity, label
from ..specs.spec import Spec
from ..support.errors import InputError


def manifest_for(spec: Spec, stored: Manifest | None, keep: bool = False) -> Manifest:
    """The manifest once `spec` joins the folder. `keep` counts stored learners' code as ours."""
    resolved = {
        "episodes": spec.episodes,
        "seeds": spec.seeds,
        "seed": spec.seed,
        "truth": spec.truth,
        "instance": {"family": spec.instance.name, **_plain_axes(spec.instance)},
        "learner": [{"name": grid.name, **_plain_axes(grid)} for grid in spec.learners],
        "checkpoints": spec.checkpoints,
        "unknown": spec.instance.unknown,
        "box_size": spec.instance.box_size,
        **spec.views,
        "planning": spec.planning.identity(),
    }
    parameters = column_types(resolved)
    total = free_name(TOTAL, parameters) if isinstance(spec.episodes, list) else None
    manifest = {
        "format_version": FORMAT_VERSION,
        "spec": resolved,
        "runs": count_runs(spec),
        "parameters": parameters | ({total: "int64"} if total else {}),
        "total_column": total,
        "logs": list(dict.fromkeys(name for grid in spec.learners for name in grid.traits.logs)),
        "traits": {grid.name: asdict(grid.traits) for grid in spec.learners},
        "owners": spec.owners,  # this and the next two need `with_provenance` first
        "classes": spec.classes,
        "sizes": spec.sizes,
        "shipped": spec.shipped and dict.fromkeys(_keys(resolved)) | spec.shipped,
        "file_names": _file_names(spec, stored["file_names"] if stored else {}),
        "software": stored["software"] if stored else [],
    }
    manifest = json.loads(json.dumps(manifest))  # as it will be read back
    if stored:
        _carry_over(stored, manifest, keep)
    _require_distinct_labels(manifest)
    return manifest | {
        "bounds": {one: index_name(manifest, one) for one in ("regret", "blind_regret")}
    }


def _plain_axes(grid: Grid) -> dict[str, list[Any]]:
    return {name: [identity(value) for value in values] for name, values in grid.axes.items()}


def _keys(resolved: dict[str, Any]) -> list[str]:
    """All that `--set` can name."""
    (_, family), *learners = stored_tables(resolved)
    keys = [key for key in resolved if key not in ("instance", "learner")]
    keys += [f"instance.{axis}" for axis in family]
    return keys + [f"learner.{name}.{axis}" for name, axes in learners for axis in axes]


def _file_names(spec: Spec, earlier: dict[str, str]) -> dict[str, str]:
    """Model files' names by content. A moved one keeps its first name, unless that is taken now."""
    # `label` gives a file's name and `identity` its digest. Other values pass unchanged.
    files = (
        one for values in spec.instance.axes.values() for one in values if label(one) is not one
    )
    names = {json.dumps(identity(one)): label(one) for one in files}
    taken = set(names.values())
    return names | {key: earlier[key] for key in names if earlier.get(key, names[key]) not in taken}


def _carry_over(stored: Manifest, manifest: Manifest, keep: bool) -> None:
    """Classes that differ only by rounding stay as they were, and kept code is remembered."""
    for key in stored["classes"].keys() & manifest["classes"].keys():
        if are_alike(stored["classes"][key], manifest["classes"][key]):
            manifest["classes"][key] = stored["classes"][key]
    for name in stored["traits"].keys() & manifest["traits"].keys():  # the learners of both
        before, after = stored["owners"][name], manifest["owners"][name]
        if keep or is_same_code(before, after):
            known = [*before["kept_code"], before["code"]]
            after["kept_code"] = [code for code in known if code and code != after["code"]]


def _require_distinct_labels(manifest: Manifest) -> None:
    """`labels.values` has one entry for each text or number that the column would show."""
    labels = Labels(manifest)
    for owner, tables in labels.tables.items():
        for name, column in labels.columns[owner].items():
            values = {hashable(value) for table in tables for value in table.get(name, [])}
            if len(labels.values[owner][name]) < len(values):
                raise InputError(f"two values of {name} would look alike in the column {column}")


def software_of() -> dict[str, Any]:
    return {
        "fastlmdp": __version__,
        "commit": _commit(),
        "python": platform.python_version(),
        "machine": platform.machine(),
        **{name: metadata.version(name) for name in ("numba", "numpy", "pyarrow")},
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
