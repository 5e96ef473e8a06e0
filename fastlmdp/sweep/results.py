"""The format of a results folder, and reading one. docs/results.md describes it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..columns import LABELS, RESERVED, checkpoint_columns
from ..errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
Manifest = dict[str, Any]


class DamagedPart(InputError):
    pass


def schema_of(manifest: Manifest) -> pa.Schema:
    columns = LABELS | manifest["parameters"] | checkpoint_columns(manifest["parameters"])
    return pa.schema([(name, pa.type_for_alias(kind)) for name, kind in columns.items()])


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, newer than ours ({FORMAT_VERSION}). "
                "Upgrade fastlmdp"
            )
        schema_of(manifest)
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a results folder: it has no {MANIFEST}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Restore it, or use another folder"
        ) from None
    return manifest


def part_paths(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / "runs").glob("*.parquet") if path.name[0] != ".")


def read_part(path: Path) -> pa.Table:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
        table.validate(full=True)
        if lacking := set(RESERVED) - set(table.column_names):
            raise ValueError(f"no column {lacking.pop()}")
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0]
        raise DamagedPart(f"{path} is damaged ({cause})") from None
    return table


def conformed(table: pa.Table, manifest: Manifest) -> pa.Table:
    """A part in the manifest's schema. Runs from before a parameter existed get its default."""
    schema, present = schema_of(manifest), set(table.column_names)
    columns = {
        one.name: table[one.name].cast(one.type)
        if one.name in present
        else pa.nulls(len(table), one.type)
        for one in schema
    }
    spec, later = manifest["spec"], manifest.get("later_defaults", {})
    for grid in [spec["instance"], *spec["learner"]]:
        owner = grid["family"] if grid is spec["instance"] else grid["name"]
        for name in later.get(owner, {}).keys() & grid.keys():
            lacking = columns[name].is_null()
            if grid is not spec["instance"]:
                lacking = pc.and_(lacking, pc.equal(table["learner"], owner))
            default = pa.scalar(later[owner][name]).cast(columns[name].type)
            columns[name] = pc.if_else(lacking, default, columns[name])
    return pa.Table.from_arrays(list(columns.values()), schema=schema)


def ids_in(table: pa.Table) -> np.ndarray:
    texts = table["run_id"].unique().to_pylist()
    return np.frombuffer(bytes.fromhex("".join(texts)), ">u8").astype(np.uint64)


def id_texts(ids: np.ndarray) -> list[str]:
    return [f"{one:016x}" for one in ids.tolist()]


class IdSet:
    """Run ids, at 8 bytes each."""

    def __init__(self) -> None:
        self._sorted = np.zeros(0, np.uint64)

    def __len__(self) -> int:
        return len(self._sorted)

    def add(self, ids: np.ndarray) -> None:
        new = np.unique(ids[~self.has(ids)])
        self._sorted = np.insert(self._sorted, np.searchsorted(self._sorted, new), new)

    def has(self, ids: np.ndarray) -> np.ndarray:
        known = self._sorted  # another thread may replace it
        if len(known) == 0:
            return np.zeros(ids.shape, np.bool_)
        return known.take(np.searchsorted(known, ids), mode="clip") == ids


def survey(folder: Path) -> tuple[IdSet, list[str]]:
    """The finished runs, and what is wrong with each damaged part. Nothing is changed."""
    done, damaged = IdSet(), []
    for path in part_paths(folder):
        try:
            done.add(ids_in(read_part(path)))
        except DamagedPart as error:
            damaged.append(str(error))
    return done, damaged


def stored_parts(folder: Path, manifest: Manifest) -> Iterator[pa.Table]:
    """Each part in the manifest's schema, without runs that an earlier part holds."""
    seen = IdSet()
    for path in part_paths(folder):
        try:
            table = without_runs(conformed(read_part(path), manifest), seen)
        except DamagedPart as error:
            raise InputError(f"{error}. Run the sweep again to recompute it") from None
        seen.add(ids_in(table))
        yield table


def read_results(out: str | os.PathLike[str]) -> pa.Table:
    """One row for each run and checkpoint, sorted by learner, parameters, seed and episode."""
    manifest = read_manifest(Path(out))
    table = pa.concat_tables(
        [schema_of(manifest).empty_table(), *stored_parts(Path(out), manifest)]
    )
    keys = ["learner", *sorted(manifest["parameters"]), "seed", "run_id", "episode"]
    return table.sort_by([(key, "ascending") for key in keys])


def without_runs(table: pa.Table, known: IdSet) -> pa.Table:
    ids = ids_in(table)
    repeated = ids[known.has(ids)]
    if len(repeated) == 0:
        return table
    return table.filter(pc.invert(pc.is_in(table["run_id"], pa.array(id_texts(repeated)))))


def write_part(table: pa.Table, sink: Any) -> None:
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)


def stored_manifest(folder: Path) -> Manifest | None:
    """None for a folder that holds no results yet."""
    if (folder / MANIFEST).exists():
        return read_manifest(folder)
    if part_paths(folder):
        raise InputError(f"{folder} has parts in runs/ but no {MANIFEST}. Use another folder")
    return None
