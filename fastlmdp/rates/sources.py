"""Where curves come from: a results folder, files or a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from ..formats.text_table import column_key
from ..result_folder.reading import MANIFEST
from ..support.errors import InputError
from .data import METRICS, Data
from .folders import from_folder
from .foreign.curves import from_files, from_sheet
from .foreign.names import Options
from .foreign.sheets import from_table
from .question import Question

FilePath: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = FilePath | Sequence[FilePath] | pa.Table


def load(source: Source, options: Options | None = None, question: Question | None = None) -> Data:
    options, question = options or Options(), question or Question()
    if folder := _folder_of(source, options):
        return from_folder(folder, question)
    options = replace(options, axes=[*options.axes, *question.axes])
    if (metric := question.metric) not in (None, *METRICS):  # it is read in regret's place
        columns = {**options.columns, "regret": column_key(str(metric))}
        options = replace(options, columns=columns, is_regret=False)
    data = _from_users_curves(source, options)
    if metric == "blind_regret" and metric not in data.metrics:
        raise InputError(f"{data.name} has no column {metric}")
    if metric is not None:
        data.metric = metric
        data.metrics = {metric: data.metrics.get(metric, data.metrics["regret"])}
    return data


def _paths(source: Source) -> list[Path]:
    """The paths that `source` lists, or none if it is a table."""
    listed: Any = source if isinstance(source, list | tuple) else [source]
    are_paths = all(isinstance(one, str | os.PathLike) for one in listed)
    return [Path(one) for one in listed] if are_paths else []


def _from_users_curves(source: Source, options: Options) -> Data:
    if paths := _paths(source):
        return from_files(paths, options)
    try:
        table = pa.table(source)
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise InputError(f"the source is neither a path nor a table: {error}") from None
    return from_sheet("the table", from_table("the table", table, options), options)


def _folder_of(source: Source, options: Options) -> Path | None:
    """The results folder, or None if `source` is not one. Its subfolder runs/ stands for it."""
    paths = _paths(source)
    if not (folder := next((path for path in paths if path.is_dir()), None)):
        return None
    if len(paths) > 1 or options.columns or options.wide or options.per_episode:
        raise InputError(
            f"{folder} is a folder, so it goes alone, and without --column, --wide or --per-episode"
        )
    return (
        folder.parent if folder.name == "runs" and (folder.parent / MANIFEST).exists() else folder
    )
