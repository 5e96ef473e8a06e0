"""One Parquet part of a results folder: writing it, and noticing any damage to it.

Parquet's checksums leave out the footer, which holds the column names. So a part carries a digest
of all its bytes. One from before there were digests is checked against the manifest instead.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..arrow import reader_of, to_numbers
from ..columns import LABELS, MEASURES, RESERVED, checkpoint_columns
from ..errors import InputError
from .later import stored_axes

Manifest = dict[str, Any]
_MARK, _BLANK = b"fastlmdp-sha256:", b"0" * 64


class DamagedPart(InputError):
    pass


def schema_of(manifest: Manifest) -> pa.Schema:
    parameters = manifest["parameters"]
    columns = LABELS | parameters | checkpoint_columns(parameters, manifest.get("logs", []))
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in columns.items()])


def part_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    repeating = [name for name in table.column_names if name not in ("regret", "blind_regret")]
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    ) as file:
        file.write_table(table)
        file.add_key_value_metadata({"digest": _MARK + _BLANK})
    before, _, after = sink.getvalue().to_pybytes().rpartition(_MARK + _BLANK)
    return before + _MARK + _digest(before, after) + after


def _digest(before: bytes, after: bytes) -> bytes:
    return hashlib.sha256(before + after).hexdigest().encode()


def read_part(path: Path, manifest: Manifest) -> pa.Table:
    data = path.read_bytes()
    before, mark, rest = data.rpartition(_MARK)
    try:
        if mark and rest[: len(_BLANK)] != _digest(before, rest[len(_BLANK) :]):
            raise ValueError("its digest does not match")
        with pq.ParquetFile(reader_of(data), page_checksum_verification=True) as file:
            table, rows = file.read(), file.metadata.num_rows
        if not mark:
            _check(table, rows, manifest)
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedPart(f"{path} is damaged ({cause})") from None
    return table.replace_schema_metadata()


def run_starts(table: pa.Table) -> np.ndarray:
    """The first row of each run. A run's rows lie together, from episode 1 on."""
    return np.flatnonzero(to_numbers(table["episode"]) == 1)


def _check(table: pa.Table, rows: int, manifest: Manifest) -> None:
    table.validate(full=True)
    names, spec = table.column_names, manifest["spec"]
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
    stored = stored_axes(manifest)
    for owner in [stored[0].name, *learners]:
        own = [one for one in stored if one.name == owner]
        if not own:
            raise ValueError(f"the manifest has no learner {owner!r}")
        for name in own[0].required:
            if names.count(name) != 1 and any(one.axes.get(name) != [None] for one in own):
                raise ValueError(f"no column {name}")
            if name in names and str(table[name].type) not in ("bool", "int64", "double", "string"):
                raise ValueError(f"the column {name} has the type {table[name].type}")


def _with_hidden_measures(table: pa.Table, manifest: Manifest) -> pa.Table:
    """A measure's name gains an underscore once a new parameter has taken the plain one."""
    names, stored = table.column_names, stored_axes(manifest)
    for name in [*MEASURES, *manifest.get("logs", [])]:
        if name in manifest["parameters"] and name in names and f"{name}_" not in names:
            owners = {stored[0].name, *table["learner"].unique().to_pylist()}
            if not any(one.name in owners and name in one.required for one in stored):
                names[names.index(name)] = f"{name}_"
    return table.rename_columns(names)


def _cast(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return column if column.type == kind else column.cast(kind, safe=False)


def conformed(table: pa.Table, manifest: Manifest) -> pa.Table:
    """A part in the manifest's schema, as if its runs had been done under that manifest."""
    table = _with_hidden_measures(table, manifest)
    schema, present = schema_of(manifest), set(table.column_names)
    columns = {
        one.name: _cast(table[one.name], one.type)
        if one.name in present
        else pa.nulls(len(table), one.type)
        for one in schema
    }
    if (total := manifest.get("total_column")) and total not in present:  # the sweep had one K
        columns[total] = pa.repeat(table["episode"][-1], len(table))
    family = manifest["spec"]["instance"]["family"]

    def put(name: str, owner: str, where: pa.Array, value: Any) -> None:
        where = where if owner == family else pc.and_(where, pc.equal(table["learner"], owner))
        shown = pa.scalar(value).cast(columns[name].type)
        columns[name] = pc.if_else(where.fill_null(False), shown, columns[name])

    for owner in stored_axes(manifest):
        for name, values in owner.axes.items():
            if name not in owner.required:  # runs from before it existed have its default
                put(name, owner.name, columns[name].is_null(), owner.later_defaults[name])
            if columns[name].type != pa.string():
                continue
            # A column that has become text spells its old numbers as new rows do.
            spellings = set(map(str, values))
            for value in (one for one in values if isinstance(one, int | float)):
                stored = pa.scalar(value if isinstance(value, bool) else float(value))
                if (cast := stored.cast(pa.string()).as_py()) not in spellings:
                    put(name, owner.name, pc.equal(columns[name], cast), str(value))
    return pa.Table.from_arrays(list(columns.values()), schema=schema)
