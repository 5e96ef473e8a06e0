"""Where curves come from: a results folder, files or a table."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from ..arrow import from_numbers, to_numbers
from ..columns import measure_column
from ..errors import InputError
from ..sweep.parts import run_starts
from ..sweep.results import MANIFEST, read_manifest, stored_parts
from ..traits import Traits
from .data import METRICS, Data, coded
from .foreign.curves import from_files, from_sheet
from .foreign.names import Options
from .foreign.sheets import from_table

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | Sequence[FilePath] | pa.Table


def load(source: Source, options: Options | None = None) -> Data:
    options = options or Options()
    listed: Any = source if isinstance(source, list | tuple) else [source]
    if not (listed and all(isinstance(one, str | os.PathLike) for one in listed)):
        try:
            table = pa.table(source)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(f"the source is neither a path nor a table: {error}") from None
        return from_sheet("the table", from_table("the table", table, options), options)
    paths = [Path(one) for one in listed]
    if not (folder := next((path for path in paths if path.is_dir()), None)):
        return from_files(paths, options)
    if len(paths) > 1 or options.columns or options.wide or options.per_episode:
        raise InputError(
            f"{folder} is a folder, so it goes alone, and without --column, --wide or --per-episode"
        )
    inside = folder.name == "runs" and (folder.parent / MANIFEST).exists()
    return _from_folder(folder.parent if inside else folder)


def _from_folder(folder: Path) -> Data:
    """With a row for each run, since all share their checkpoints."""
    manifest = read_manifest(folder)
    spec = manifest["spec"]
    tables = [spec["instance"], *spec["learner"]]
    swept = [
        name
        for name in manifest["parameters"]
        if len({repr(value) for table in tables for value in table.get(name, [])}) > 1
    ]
    gap = measure_column("optimum_gap", manifest["parameters"])
    labels, metrics = [], {name: list[np.ndarray]() for name in METRICS}
    for part in filter(len, stored_parts(folder, manifest)):
        starts = run_starts(part)
        labels.append(part.select(["learner", "seed", gap, *swept]).take(from_numbers(starts)))
        checkpoints = to_numbers(part["episode"])[: len(part) // len(starts)]
        for name, blocks in metrics.items():
            blocks.append(to_numbers(part[name]).reshape(len(starts), -1).copy())
    if not labels:
        raise InputError(f"{folder} has no finished runs yet")
    table = pa.concat_tables(labels)
    return Data(
        str(folder),
        checkpoints,
        {name: np.concatenate(metrics.pop(name)) for name in METRICS},
        coded(table["learner"]),
        coded(table["seed"]),
        {name: coded(table[name]) for name in swept},
        spec["fit"] | {"unswept": [name for name in manifest["parameters"] if name not in swept]},
        optimum_gaps=None if table[gap].null_count == len(table) else to_numbers(table[gap]),
        runs_lacking=manifest["runs"] - len(table),
        traits={name: Traits(**one) for name, one in manifest.get("traits", {}).items()},
    )
