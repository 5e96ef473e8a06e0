"""One Parquet part of a results folder: writing it, and noticing any damage to it.

Parquet's checksums leave out the footer, which holds the column names. So a part carries a digest
of all its bytes.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..support.arrow import from_numbers, reader_of, to_numbers
from ..support.errors import InputError
from .columns import LABELS, STREAM, checkpoint_columns, free_name

Manifest = dict[str, Any]  # a folder's manifest.json, as sweep/manifest.py makes it
_MARK, _BLANK = b"fastlmdp-sha256:", b"0" * 64


class DamagedPart(InputError):
    pass


def measure_columns(manifest: Manifest) -> dict[str, str]:
    """The column name of the episode, each measure and each log. It may have gained underscores."""
    plain = checkpoint_columns((), manifest["logs"])
    return dict(
        zip(plain, checkpoint_columns(manifest["parameters"], manifest["logs"]), strict=True)
    )


def stream_column(manifest: Manifest) -> str:
    return free_name(STREAM, [*manifest["parameters"], *measure_columns(manifest).values()])


def schema_of(manifest: Manifest) -> pa.Schema:
    parameters = manifest["parameters"]
    columns = LABELS | parameters | checkpoint_columns(parameters, manifest["logs"])
    columns[stream_column(manifest)] = "int64"
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in columns.items()])


def part_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    repeating = [name for name in table.column_names if name not in ("regret", "blind_regret")]
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", use_dictionary=repeating, write_page_checksum=True
    ) as file:
        file.write_table(table)
        file.add_key_value_metadata({"digest": _MARK + _BLANK})  # room for the digest of the rest
    before, _, after = sink.getvalue().to_pybytes().rpartition(_MARK + _BLANK)
    return before + _MARK + _digest(before, after) + after


def _digest(before: bytes, after: bytes) -> bytes:
    return hashlib.sha256(before + after).hexdigest().encode()


def has_digest(data: bytes) -> bool:
    return _MARK in data


@contextmanager
def noticing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedPart(f"{path} is damaged ({cause})") from None


def table_in(data: bytes) -> pa.Table:
    before, _, rest = data.rpartition(_MARK)
    if rest[: len(_BLANK)] != _digest(before, rest[len(_BLANK) :]):
        raise ValueError("its digest does not match")
    with pq.ParquetFile(reader_of(data)) as file:
        return file.read().replace_schema_metadata()


def read_part(path: Path) -> pa.Table:
    data = path.read_bytes()
    with noticing_damage(path):
        return table_in(data)


def run_starts(table: pa.Table) -> np.ndarray:
    """The first row of each run. A run's rows lie together, from episode 1 on."""
    return np.flatnonzero(to_numbers(table["episode"]) == 1)


def only_runs(table: pa.Table, wanted: np.ndarray) -> pa.Table:
    """The rows of the `wanted` runs. That array has a flag for each run, not for each row."""
    if wanted.all():
        return table
    rows = np.repeat(wanted, np.diff(run_starts(table), append=len(table)))
    return table.take(from_numbers(np.flatnonzero(rows)))


def conformed(table: pa.Table, manifest: Manifest) -> pa.Table:
    """The part in the manifest's schema. Columns that the folder has gained since are null."""
    schema, columns = schema_of(manifest), dict(zip(table.column_names, table.columns, strict=True))
    # A part with no column of K is from a spec with one K, which is the episode of its last row.
    if (total := manifest["total_column"]) and total not in columns:
        columns[total] = pa.repeat(table["episode"][-1], len(table))
    for one in schema:
        if one.name not in columns:
            columns[one.name] = pa.nulls(len(table), one.type)
        elif columns[one.name].type != one.type:
            columns[one.name] = columns[one.name].cast(one.type, safe=False)
    return pa.Table.from_arrays([columns[name] for name in schema.names], schema=schema)
