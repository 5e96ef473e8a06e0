"""The format of a results folder, and reading one. docs/results.md describes it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow import from_numbers, to_numbers
from ..errors import InputError
from .parts import DamagedPart, Manifest, conformed, read_part, run_starts, schema_of

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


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


def sweeps_truth(manifest: Manifest) -> bool:
    return isinstance(manifest["spec"]["truth"], list | str)


def episode_counts(manifest: Manifest) -> str:
    totals = np.ravel(manifest["spec"]["episodes"])
    return " to ".join(dict.fromkeys(f"{one:,}" for one in totals[[0, -1]]))


def mixed_versions(folder: Path, manifest: Manifest) -> str | None:
    """What to say if several versions have stored rows here."""
    versions = list(dict.fromkeys(software["fastlmdp"] for software in manifest["software"]))
    if len(versions) < 2:
        return None
    return (
        f"{folder} mixes rows of fastlmdp {' and '.join(versions)}. A seed's rows hold for one "
        "version, so a rerun may differ by the noise of the seeds."
    )


def part_paths(folder: Path) -> list[Path]:
    return sorted(path for path in (folder / "runs").glob("*.parquet") if path.name[0] != ".")


def ids_in(table: pa.Table) -> np.ndarray:
    texts = table["run_id"].take(from_numbers(run_starts(table))).to_pylist()
    return np.frombuffer(bytes.fromhex("".join(texts)), ">u8").astype(np.uint64)


def id_texts(ids: np.ndarray) -> pa.Array:
    parts = np.arange(len(ids) + 1, dtype=np.int32) * 16, ids.astype(">u8").tobytes().hex().encode()
    return pa.Array.from_buffers(pa.string(), len(ids), [None, *map(pa.py_buffer, parts)])


class IdSet:
    """A set of run ids, kept as a sorted array so that each takes 8 bytes."""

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


def survey(folder: Path, manifest: Manifest) -> tuple[IdSet, list[str]]:
    """The finished runs, and what is wrong with each damaged part. Nothing is changed."""
    done, damaged = IdSet(), []
    for path in part_paths(folder):
        try:
            done.add(ids_in(read_part(path, manifest)))
        except DamagedPart as error:
            damaged.append(str(error))
    return done, damaged


def stored_parts(folder: Path, manifest: Manifest) -> Iterator[pa.Table]:
    """Each part in the manifest's schema, without runs that an earlier part holds."""
    seen = IdSet()
    for path in part_paths(folder):
        try:
            table = without_runs(conformed(read_part(path, manifest), manifest), seen)
        except DamagedPart as error:
            raise InputError(f"{error}. Run the sweep again to recompute it") from None
        seen.add(ids_in(table))
        yield table


def read_results(out: str | os.PathLike[str]) -> pa.Table:
    """Read all rows of a results folder.

    Parameters
    ----------
    out : str or path
        A folder that `run_sweep` or `fastlmdp run` has written.

    Returns
    -------
    pyarrow.Table
        A row for each run and checkpoint, sorted by learner, parameters, seed and episode. It has a
        column for each parameter, and measures such as the cumulative regret.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> spec = {
    ...     "episodes": 100,
    ...     "seeds": 2,
    ...     "instance": {"family": "random", "models": 4},
    ...     "learner": [{"name": "greedy"}],
    ... }
    >>> rows = fl.read_results(fl.run_sweep(spec, "results", jobs=1, progress=False))
    >>> rows.select(["seed", "episode"]).to_pylist()[-1]
    {'seed': 1, 'episode': 100}
    """
    manifest = read_manifest(Path(out))
    schema = schema_of(manifest)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in schema.names}
    truth = ["truth"] * sweeps_truth(manifest)
    keys = ["learner", *sorted(manifest["parameters"]), *truth, "seed", "run_id"]
    heads, starts, rows = [], [], 0
    for part in filter(len, stored_parts(Path(out), manifest)):
        own = run_starts(part)
        heads.append(part.select(keys).take(from_numbers(own)))
        starts.append(rows + own)
        rows += len(part)
        for name, column in chunks.items():
            column += part[name].chunks
    if not rows:
        return schema.empty_table()
    # Runs are sorted, not rows, and each old column is freed as its new one is made.
    runs = pc.sort_indices(pa.concat_tables(heads), [(key, "ascending") for key in keys])
    first = np.concatenate(starts)
    first, lengths = first[to_numbers(runs)], np.diff(first, append=rows)[to_numbers(runs)]
    order = from_numbers(np.repeat(first - np.cumsum(lengths) + lengths, lengths) + np.arange(rows))
    columns = [pa.chunked_array(chunks.pop(name)).take(order) for name in schema.names]
    return pa.Table.from_arrays(columns, schema=schema)


def without_runs(table: pa.Table, known: IdSet) -> pa.Table:
    ids = ids_in(table)
    repeated = ids[known.has(ids)]
    if len(repeated) == 0:
        return table
    return table.filter(pc.invert(pc.is_in(table["run_id"], id_texts(repeated))))


def stored_manifest(folder: Path) -> Manifest | None:
    """A folder's manifest, or None if it holds no results yet."""
    if (folder / MANIFEST).exists():
        return read_manifest(folder)
    if part_paths(folder):
        raise InputError(f"{folder} has parts in runs/ but no {MANIFEST}. Use another folder")
    return None
