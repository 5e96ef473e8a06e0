"""Regret curves as plain columns, from a results folder or from anyone's CSV or Parquet file."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrow import to_numbers
from ..errors import InputError
from ..storage import read_bytes
from ..sweep.store import FIXED_COLUMNS, MANIFEST, read_manifest, stored_parts
from ..text_table import column_key, read_table

Source: TypeAlias = str | os.PathLike[str] | pa.Table
METRICS = ("regret", "blind_regret")


class Coded(NamedTuple):
    """A column of few distinct values."""

    codes: np.ndarray
    values: list[Any]  # sorted, with None last


@dataclass
class Data:
    name: str
    episode: np.ndarray
    metrics: dict[str, np.ndarray]
    learner: Coded
    seed: Coded
    parameters: dict[str, Coded]
    fit: dict[str, Any] = field(default_factory=dict)  # the spec's [fit] table
    notes: list[str] = field(default_factory=list)
    runs_lacking: int = 0  # of a sweep


def coded(column: pa.Array | pa.ChunkedArray) -> Coded:
    if pa.types.is_dictionary(column.type) or pa.types.is_null(column.type):
        column = column.cast(getattr(column.type, "value_type", pa.string()))
    encoded = column.dictionary_encode(null_encoding="encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    values = [None if value != value else value for value in encoded.dictionary.to_pylist()]
    ordered = sorted(set(values), key=lambda value: (value is None, 0 if value is None else value))
    place = {value: i for i, value in enumerate(ordered)}
    return Coded(
        np.array([place[value] for value in values], np.int32)[to_numbers(encoded.indices)], ordered
    )


def load(source: Source) -> Data:
    if isinstance(source, pa.Table):
        return _from_table("the table", source)
    path = Path(source)
    if path.is_dir():
        return _from_folder(
            path.parent if (path.parent / MANIFEST).exists() and path.name == "runs" else path
        )
    data = read_bytes(path)
    if not (data.startswith(b"PAR1") or path.suffix.lower() == ".parquet"):
        return _from_table(str(path), _text_columns(str(path), data))
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error})") from None
    return _from_table(str(path), table)


def _from_folder(folder: Path) -> Data:
    manifest = read_manifest(folder)
    spec = manifest["spec"]
    tables = [spec["instance"], *spec["learner"]]
    swept = [
        name
        for name in manifest["parameters"]
        if len({repr(value) for table in tables for value in table.get(name, [])}) > 1
    ]
    needed = ["learner", "seed", "episode", *METRICS, *swept]
    parts = [part.select(needed) for part in stored_parts(folder, manifest)]
    if not parts:
        raise InputError(f"{folder} has no finished runs yet")
    table = pa.concat_tables(parts)
    episode = to_numbers(table["episode"])
    return Data(
        str(folder),
        episode,
        {name: to_numbers(table[name]) for name in METRICS},
        coded(table["learner"]),
        coded(table["seed"]),
        {name: coded(table[name]) for name in swept},
        spec["fit"] | {"unswept": [name for name in manifest["parameters"] if name not in swept]},
        runs_lacking=manifest["runs"] - int((episode == spec["episodes"]).sum()),
    )


def _text_columns(name: str, data: bytes) -> pa.Table:
    table = read_table(name, data, ("episode", "regret"))
    numeric = [
        key
        for key in table.cells
        if key in ("episode", *METRICS) or (key != "learner" and table.is_numeric(key))
    ]
    columns = dict(zip(numeric, table.numbers(*numeric, missing_ok=True), strict=True))
    table.refuse("episode", ~(columns["episode"] >= 0), "it must be a number from 0 up")
    if "learner" in table.cells and any(table.cells["learner"]):
        table.refuse("learner", np.array(table.cells["learner"]) == "", "other rows name one")
    return pa.table({key: columns.get(key, cells) for key, cells in table.cells.items()})


def _from_table(name: str, table: pa.Table) -> Data:
    keys = [column_key(column) for column in table.column_names]
    for key in ("episode", "regret", *keys):
        if keys.count(key) != 1:
            raise InputError(f"{name} needs one column named {key}, and has {keys.count(key)}")
    table = table.rename_columns(keys)
    if len(table) == 0:
        raise InputError(f"{name} has no rows")

    def numbers(key: str) -> np.ndarray:
        try:
            return to_numbers(table[key].cast(pa.float64(), safe=False))
        except pa.ArrowException as error:
            raise InputError(f"{name}: {key} must hold numbers ({error})") from None

    def labels(key: str, default: Any) -> Coded:
        return (
            coded(table[key]) if key in keys else Coded(np.zeros(len(table), np.int32), [default])
        )

    episode, metrics = numbers("episode"), {key: numbers(key) for key in METRICS if key in keys}
    data = Data(name, episode, metrics, labels("learner", "learner"), labels("seed", 0), {})
    if (np.isinf(episode) | (episode < 0)).any():
        raise InputError(f"{name}: episode must be a finite number from 0 up")
    if gaps := int((~np.isfinite(episode) | ~np.isfinite(metrics["regret"])).sum()):
        data.notes.append(f"{gaps:,} rows of {name} have no finite regret, and are left out")
    spellings = [
        re.sub(r"\W", "", unicodedata.normalize("NFKC", str(one))).casefold()
        for one in data.learner.values
    ]
    if alike := [
        one
        for one, key in zip(data.learner.values, spellings, strict=True)
        if spellings.count(key) > 1
    ]:
        data.notes.append(f"these learners look alike, and are fitted apart: {alike}")
    ignored = []
    for key in keys:
        if key in FIXED_COLUMNS or key.startswith("_") or pa.types.is_nested(table[key].type):
            continue
        if _is_parameter(column := coded(table[key]), data):
            data.parameters[key] = column
        else:
            ignored.append(key)
    if ignored:
        data.notes.append(
            "not read as parameters, since they change along a run or with each seed: "
            f"{', '.join(ignored)}"
        )
    return data


def combined(*codes: np.ndarray) -> np.ndarray:
    """One code for each distinct row of these columns, in their order."""
    key = np.zeros(len(codes[0]), np.int64)
    for column in codes:
        size = int(column.max(initial=0)) + 1
        if (int(key.max(initial=0)) + 1) * size >= 2**62:
            key = np.unique(key, return_inverse=True)[1]
        key = key * size + column
    if key.max(initial=0) < 4 * len(key):
        return (np.cumsum(np.bincount(key) > 0) - 1)[key]
    return np.unique(key, return_inverse=True)[1]


def _is_parameter(column: Coded, data: Data) -> bool:
    """Each value of a parameter is there from the start of a run, and some is shared by seeds."""
    seed = combined(data.learner.codes, data.seed.codes)
    start = np.full(seed.max() + 1, np.inf)
    np.fmin.at(start, seed, data.episode)
    pair = combined(seed, column.codes)
    rows = np.bincount(pair)
    from_start = np.bincount(pair, data.episode == start[seed]) > 0
    if not from_start.all() and not (rows.min() > 2 and _repeats(seed, data.episode)):
        return False
    own = combined(data.learner.codes, column.codes).max()
    return len(data.seed.values) == 1 or not own == pair.max() == seed.max()


def _repeats(run: np.ndarray, episode: np.ndarray) -> bool:
    return combined(run, np.unique(episode, return_inverse=True)[1]).max() + 1 < len(run)
