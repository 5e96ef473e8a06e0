"""From results format 1 to format 2. Nothing else knows format 1, so its history belongs here.

An *owner* is the family or a learner, and an *axis* is a parameter's column with its values in the
spec. A learner's axis has trailing underscores if its name was taken. `unshown` has, by owner and
column, the defaults that format 1 may have left out of its rows.
"""

import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..plugins.loading import is_plugin
from ..support.arrow import reader_of, to_numbers
from ..support.notes import note
from .bound_files import file_name
from .columns import LABELS, MEASURES, PER_DECADE, RESERVED, checkpoint_columns, free_name
from .parts import Manifest, conformed, has_digest, noticing_damage, run_starts, table_in
from .points import Axes, column_types, stored_tables
from .traits import traits_by_name

# Format 1 gave these parameters no column while they were at these defaults.
_UNSHOWN: dict[str, dict[str, Any]] = {
    "explore-commit": {"nats": 0.0},
    "directed": {"search": False},
    "em-greedy": {"forced": 0.0},
    "em-bootstrap": {"forced": 0.0},
    "csv-contexts": {"hide_rewards": True},
}
# The other defaults that have changed since.
_OLD_DEFAULTS: dict[str, dict[str, Any]] = {
    "explore-commit": {"stop": 0.1},
    "em-explore-commit": {"stop": 0.1},
    "uniform-commit": {"explore": 1000},
}
# The shipped sweeps that have changed since, by their K and the `batch` that paced Algorithm 2.
_OLD_SWEEPS = {"rates": (10**12, 0.01), "smoke": (10**6, 0.1)}


def upgrade(folder: Path, old: Manifest) -> tuple[Manifest, Callable[[Path], pa.Table]]:
    """The manifest in format 2, and a function that reads a part as format 2 has it.

    That function also takes a part that is upgraded already, so the parts can be written one by
    one, and the manifest last.
    """
    _say_if_mixed(folder, old)
    spec = {"checkpoints": PER_DECADE, "planning": {}, "labels": {}, "plot": {}} | old["spec"]
    spec |= {"unknown": {}, "box_size": None}
    unshown = {owner: _unshown(owner, old) for owner, _ in stored_tables(spec)}

    def filled(table: Axes, title: str) -> Axes:
        return table | {k: [v] for k, v in unshown[str(table[title])].items() if k not in table}

    spec["instance"] = filled(spec["instance"], "family")
    spec["learner"] = [filled(table, "name") for table in spec["learner"]]
    family, *learners = tables = list(stored_tables(spec))
    traits = {name: asdict(traits_by_name(name, axes)) for name, axes in learners}
    traits |= old.get("traits", {})
    for name in filter(is_plugin, traits):  # an earlier version of it may have had any of the logs
        logged = {log for own in traits.values() for log in own["logs"]}
        orphans = [log for log in old.get("logs", []) if log not in logged]
        traits[name] = traits[name] | {"logs": [*traits[name]["logs"], *orphans]}
    total = old.get("total_column")
    bound_keys = [
        old["spec"].get(key) for key in ("instance", "episodes", "checkpoints", "planning")
    ]
    manifest = {
        "format_version": 2,
        "spec": spec,
        "runs": old["runs"],
        "parameters": column_types(spec) | ({total: "int64"} if total else {}),
        "total_column": total,
        "logs": old.get("logs", []),
        "traits": traits,
        "owners": {name: _owner(name, axes, (name, axes) == family) for name, axes in tables},
        "classes": {},
        "shipped": _shipped(spec),
        "bounds": {one: file_name("index", one, *bound_keys) for one in ("regret", "blind_regret")},
        "file_names": old["file_names"],
        "software": old["software"],
    }

    def read_part(path: Path) -> pa.Table:
        data = path.read_bytes()
        with noticing_damage(path):
            table = table_in(data) if has_digest(data) else _checked(data, spec, unshown)
        return _with_labels(
            conformed(_with_free_names(table, manifest, unshown), manifest), spec, unshown
        )

    return manifest, read_part


def _say_if_mixed(folder: Path, old: Manifest) -> None:
    """Warn of each plug-in that the folder records with more than one version of its code."""
    names = [
        name for name, _ in {pair for one in old["software"] for pair in one["plugins"].items()}
    ]
    for name in sorted({name for name in names if names.count(name) > 1}):
        note(f"{folder} mixes runs from before and after an edit to {name}. Run its sweep again")


def _unshown(owner: str, old: Manifest) -> dict[str, Any]:
    """By column: the default of each parameter that older rows may have no value for."""
    known = old.get("later_defaults", {}).get(owner, {})
    (_, family), *tables = stored_tables(old["spec"])
    shown = {axis.rstrip("_") for name, axes in tables if name == owner for axis in axes}
    is_family = owner == old["spec"]["instance"]["family"]
    return known | {
        name if is_family else free_name(name, family): value
        for name, value in _UNSHOWN.get(owner, {}).items()
        if name not in shown | {axis.rstrip("_") for axis in known}
    }


def _owner(name: str, axes: Axes, is_family: bool) -> dict[str, Any]:
    """An owner's record. Format 1 has no usable one of a plug-in's code, which None stands for."""
    # Only fastlmdp's own parameters are ever renamed. Of a plug-in's, that is `batch`.
    ours = ["batch"] if is_plugin(name) else [axis.rstrip("_") for axis in axes]
    renamed = {
        axis: plain
        for axis in axes
        if not is_family and (plain := axis.rstrip("_")) in ours and plain not in axes
    }
    defaults = _UNSHOWN.get(name, {}) | _OLD_DEFAULTS.get(name, {})
    if is_plugin(name):  # any single value may have been a default
        defaults = {renamed.get(axis, axis): own[0] for axis, own in axes.items() if len(own) == 1}
    code: Any = None if is_plugin(name) else {}
    recorded = {"revision": 1, "code": code, "kept_code": [], "files": {}}
    return recorded | {"defaults": defaults, "renamed": renamed}


def _shipped(spec: dict[str, Any]) -> dict[str, Any] | None:
    """If the spec looks like an old shipped sweep: its name, and its values that changed since."""
    for table in (one for one in spec["learner"] if one["name"] == "explore-commit"):
        for sweep, (episodes, batch) in _OLD_SWEEPS.items():
            if spec["episodes"] == episodes and table.get("batch") == [batch]:
                pace = {
                    "learner.explore-commit.batch": [batch],
                    "learner.explore-commit.nats": None,
                }
                return {"sweep": sweep} | pace
    return None


def _checked(data: bytes, spec: dict[str, Any], unshown: dict[str, Any]) -> pa.Table:
    """The first release wrote no digests, so its parts are checked against the spec."""
    with pq.ParquetFile(reader_of(data), page_checksum_verification=True) as file:
        table, rows = file.read().replace_schema_metadata(), file.metadata.num_rows
    table.validate(full=True)
    names = table.column_names
    for name, kind in (LABELS | checkpoint_columns(())).items():
        if name in RESERVED and (names.count(name) != 1 or str(table[name].type) != kind):
            raise ValueError(f"no column {name} of type {kind}")
    if any(table[name].null_count for name in [*LABELS, "episode", "regret", "blind_regret"]):
        raise ValueError("values are missing")
    episode, runs = to_numbers(table["episode"]), len(run_starts(table))
    whole = 0 < len(table) == rows and runs and len(table) % runs == 0
    if (
        not whole
        or np.ptp(episode.reshape(runs, -1), axis=0).any()
        or episode[-1] not in np.ravel(spec["episodes"])
    ):
        raise ValueError("its runs are not whole")
    ids, learners = (table[name].unique().to_pylist() for name in ("run_id", "learner"))
    if len(ids) != runs or not all(re.fullmatch("[0-9a-f]{16}", one) for one in ids):
        raise ValueError("its run ids are wrong")
    for owner in [spec["instance"]["family"], *learners]:
        if not (own := [axes for name, axes in stored_tables(spec) if name == owner]):
            raise ValueError(f"the manifest has no learner {owner!r}")
        for name in own[0].keys() - unshown[owner].keys():
            if names.count(name) != 1 and any(axes.get(name) != [None] for axes in own):
                raise ValueError(f"no column {name}")
            if name in names and str(table[name].type) not in ("bool", "int64", "double", "string"):
                raise ValueError(f"the column {name} has the type {table[name].type}")
    return table


def _with_free_names(table: pa.Table, manifest: Manifest, unshown: dict[str, Any]) -> pa.Table:
    """Rename each measure or log of a part whose name a parameter has taken since."""
    names, spec = table.column_names, manifest["spec"]
    owners = {spec["instance"]["family"], *table["learner"].unique().to_pylist()}
    tables = [(name, axes) for name, axes in stored_tables(spec) if name in owners]
    its_own = {axis for name, axes in tables for axis in axes.keys() - unshown[name].keys()}
    for name in [*MEASURES, *manifest["logs"]]:
        free = free_name(name, manifest["parameters"])
        if name in names and free not in names and name not in its_own:
            names[names.index(name)] = free
    return table.rename_columns(names)


def _with_labels(table: pa.Table, spec: dict[str, Any], unshown: dict[str, Any]) -> pa.Table:
    """Fill in the defaults, and spell the numbers of a column that has become text in one way."""
    columns = dict(zip(table.column_names, table.columns, strict=True))

    def put(name: str, owner: str, where: pa.Array, value: Any) -> None:
        if owner != spec["instance"]["family"]:
            where = pc.and_(where, pc.equal(table["learner"], owner))
        is_text = columns[name].type == pa.string() and value is not None
        shown = pa.scalar(str(value) if is_text else value).cast(columns[name].type)
        columns[name] = pc.if_else(where.fill_null(False), shown, columns[name])

    for owner, axes in stored_tables(spec):
        for name, values in axes.items():
            if name in unshown[owner]:
                put(name, owner, columns[name].is_null(), unshown[owner][name])
            for value in values if columns[name].type == pa.string() else ():
                if isinstance(value, int | float):
                    number = pa.scalar(value if isinstance(value, bool) else float(value))
                    if (spelt := number.cast(pa.string()).as_py()) not in map(str, values):
                        put(name, owner, pc.equal(columns[name], spelt), value)
    return pa.Table.from_arrays(list(columns.values()), schema=table.schema)
