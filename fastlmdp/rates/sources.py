"""Where curves come from: a results folder, a file or a table."""

import os
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from ..arrow import to_numbers
from ..errors import InputError
from ..storage import read_bytes
from ..sweep.results import MANIFEST, read_manifest, stored_parts
from ..traits import Traits
from .data import METRICS, Data, coded
from .foreign import from_table, text_columns

Source: TypeAlias = str | os.PathLike[str] | pa.Table


def load(source: Source) -> Data:
    if not isinstance(source, str | os.PathLike):
        try:
            table = pa.table(source)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(f"the source is neither a path nor a table: {error}") from None
        return from_table("the table", table)
    path = Path(source)
    if path.is_dir():
        return _from_folder(
            path.parent if (path.parent / MANIFEST).exists() and path.name == "runs" else path
        )
    data = read_bytes(path)
    if not (data.startswith(b"PAR1") or path.suffix.lower() == ".parquet"):
        return from_table(str(path), text_columns(str(path), data))
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet file ({error})") from None
    return from_table(str(path), table)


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
        traits={name: Traits(**one) for name, one in manifest.get("traits", {}).items()},
    )
