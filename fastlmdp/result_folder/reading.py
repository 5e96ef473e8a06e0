"""The format of a results folder, and reading one. docs/results.md describes it."""

import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..support.arrow import from_numbers, to_numbers
from ..support.errors import InputError
from .parts import DamagedPart, Manifest, conformed, only_runs, read_part, run_starts, schema_of
from .upgrade import upgrade

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SETTLED = "settled.toml"


class Results(NamedTuple):
    """A results folder, as today's format has it. Opening and reading one never writes to it."""

    folder: Path
    manifest: Manifest
    read_part: Callable[[Path], pa.Table] = read_part
    is_outdated: bool = False  # its files have an earlier format

    def parts(self, damaged: list[str] | None = None) -> Iterator[tuple[Path, pa.Table]]:
        """Each in the manifest's schema. A damaged one is an error, or is noted in `damaged`."""
        for path in part_paths(self.folder):
            try:
                yield path, conformed(self.read_part(path), self.manifest)
            except DamagedPart as error:
                if damaged is None:
                    raise InputError(f"{error}. Run the sweep again to recompute it") from None
                damaged.append(str(error))

    def tables(self, damaged: list[str] | None = None) -> Iterator[pa.Table]:
        """The parts' tables, each without the runs that an earlier part holds."""
        seen = IdSet()
        for _, part in self.parts(damaged):
            ids = ids_in(part)
            yield only_runs(part, ~seen.has(ids))
            seen.add(ids)


def open_results(folder: Path) -> Results:
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, newer than ours ({FORMAT_VERSION}). "
                "Upgrade fastlmdp"
            )
        results = Results(folder, manifest)
        if version < FORMAT_VERSION:
            results = Results(folder, *upgrade(folder, manifest), is_outdated=True)
        schema_of(results.manifest)
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{folder} is not a results folder: it has no {MANIFEST}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error!r}). Restore it, or use another folder"
        ) from None
    return results


def sweeps_truth(manifest: Manifest) -> bool:
    return isinstance(manifest["spec"]["truth"], list | str)


def episode_counts(manifest: Manifest) -> str:
    """K as text, or the first and last of several. A manifest has them sorted."""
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
    """Each id as 16 hexadecimal digits. The two buffers are Arrow's offsets and characters."""
    parts = np.arange(len(ids) + 1, dtype=np.int32) * 16, ids.astype(">u8").tobytes().hex().encode()
    return pa.Array.from_buffers(pa.string(), len(ids), [None, *map(pa.py_buffer, parts)])


class IdSet:
    """A set of run ids or keys, kept as a sorted array so that each takes 8 bytes."""

    def __init__(self) -> None:
        self._sorted = np.zeros(0, np.uint64)

    def __len__(self) -> int:
        return len(self._sorted)

    def clear(self) -> None:
        self._sorted = self._sorted[:0]

    def add(self, ids: np.ndarray) -> None:
        new = np.unique(ids[~self.has(ids)])
        self._sorted = np.insert(self._sorted, np.searchsorted(self._sorted, new), new)

    def has(self, ids: np.ndarray) -> np.ndarray:
        known = self._sorted  # another thread may replace it
        if len(known) == 0:
            return np.zeros(ids.shape, np.bool_)
        return known.take(np.searchsorted(known, ids), mode="clip") == ids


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
    manifest = (results := open_results(Path(out))).manifest
    schema = schema_of(manifest)
    chunks: dict[str, list[pa.Array]] = {name: [] for name in schema.names}
    truth = ["truth"] if sweeps_truth(manifest) else []
    keys = ["learner", *sorted(manifest["parameters"]), *truth, "seed", "run_id"]
    heads, starts, rows = [], [], 0  # each run's sort keys and first row, and the rows so far
    for part in filter(len, results.tables()):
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


def stored_results(folder: Path) -> Results | None:
    """None if the folder holds no results yet."""
    if (folder / MANIFEST).exists():
        return open_results(folder)
    if part_paths(folder):
        raise InputError(f"{folder} has parts in runs/ but no {MANIFEST}. Use another folder")
    return None
