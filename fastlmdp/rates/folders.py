"""A results folder as curves: a row for each run, over checkpoints that all runs share.

Its *manifest* describes the sweep, and its *parts* are tables with a row for each checkpoint of a
run. If the spec lists several K (*totals*), each has its own runs, and `total_column` holds that K.
A column holds `values[codes[row]]`, and `combined` numbers the distinct rows of several from 0.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..formats.columns import Coded, coded, coded_values, combined
from ..result_folder.columns import SIZES, checkpoint_columns, free_name
from ..result_folder.parts import Manifest, run_starts
from ..result_folder.points import Labels, instance_key, points_of
from ..result_folder.reading import mixed_versions, open_results, sweeps_truth
from ..result_folder.traits import Traits
from ..support.arrow import from_numbers, to_numbers
from ..support.errors import InputError, unknown
from ..support.notes import note
from .data import METRICS, Data
from .question import Question, is_among, over_in, require_present
from .sizes import with_sizes


def from_folder(folder: Path, question: Question, with_ids: bool = False) -> Data:
    manifest = (results := open_results(folder)).manifest
    if mixed := mixed_versions(folder, manifest):
        note(mixed)
    spec, total = manifest["spec"], manifest["total_column"]
    names = _metric_columns(folder, manifest, question.metric)
    totals = _wanted_totals(manifest, question)
    own_runs = len(totals) > 1  # then only each run's end is read, as the checkpoint at its K
    parameters = _parameters(manifest, question) + ([total] if total else [])
    gap = free_name("optimum_gap", manifest["parameters"])  # it gives way to a parameter's name
    labels, metrics, stored = [], {name: list[np.ndarray]() for name in names}, 0
    for part in results.tables():
        stored += len(run_starts(part))
        if total:
            part = part.filter(pc.is_in(part[total], from_numbers(np.array(totals))))
        if own_runs:
            part = part.filter(pc.equal(part["episode"], part[total]))
        if len(part) == 0:
            continue
        starts = np.arange(len(part)) if own_runs else run_starts(part)
        labels.append(
            part.select(
                ["learner", "seed", gap, *parameters, *(["run_id"] if with_ids else [])]
            ).take(from_numbers(starts))
        )
        # A run's rows lie together, and all runs that are left have the same checkpoints.
        checkpoints = to_numbers(part["episode"])[: len(part) // len(starts)]
        for name, chunks in metrics.items():
            numbers = to_numbers(part[name].cast(pa.float64(), safe=False))
            chunks.append(numbers.reshape(len(starts), -1).copy())
    if not labels:
        raise InputError(f"{folder} has no finished runs yet")
    table = pa.concat_tables(labels)
    data = Data(
        str(folder),
        checkpoints,
        {name: np.concatenate(metrics.pop(name)) for name in names},
        coded(table["learner"]),
        coded(table["seed"]),
        {name: coded(table[name]) for name in parameters},
        spec["fit"] | {"unswept": [one for one in manifest["parameters"] if one not in parameters]},
        optimum_gaps=None if table[gap].null_count == len(table) else to_numbers(table[gap]),
        runs_lacking=manifest["runs"] - stored,
        traits={name: Traits(**one) for name, one in manifest["traits"].items()},
        labels=spec["labels"],
        plot=spec["plot"],
        learner_order=[one["name"] for one in spec["learner"]],
        metric=question.metric,
        spec=spec,
        instances=instances_of(manifest),
        bounds=manifest["bounds"],
        run_ids=np.array(table["run_id"].to_pylist())[:, None] if with_ids else None,
    )
    if own_runs:
        _join_own_runs(data, str(total))
    return with_sizes(data, question.axes + over_in(spec["fit"]), question.along)


def instances_of(manifest: Manifest) -> list[tuple[dict[str, Any], list[Any]]]:
    """Each instance's parameters as the columns show them, and its SIZES, if those are stored."""
    labels, sizes = Labels(manifest), manifest.get("sizes", {})
    return [
        ({name: labels.shown(value, name) for name, value in point.items()}, sizes[key])
        for point in points_of(labels.tables[labels.family][0])  # the family has one table
        if (key := instance_key(point)) in sizes
    ]


def _metric_columns(folder: Path, manifest: Manifest, metric: str | None) -> list[str]:
    if metric is None:
        return list(METRICS)
    # The first of these columns is the episode.
    known = list(checkpoint_columns(manifest["parameters"], manifest["logs"]))[1:]
    if metric not in known:
        raise InputError(f"{folder}: {unknown('column for the metric', metric, known)}")
    return [metric]


def _parameters(manifest: Manifest, question: Question) -> list[Any]:
    """The parameters to read: the swept ones, those in `only`, and any size that is named."""
    tables = [manifest["spec"]["instance"], *manifest["spec"]["learner"]]
    return (["truth"] if sweeps_truth(manifest) or "truth" in question.wanted else []) + [
        name
        for name in manifest["parameters"]
        if name != manifest["total_column"]
        and (
            name in question.wanted
            or (name in SIZES and name in question.axes)
            or len({repr(value) for table in tables for value in table.get(name, [])}) > 1
        )
    ]


def _wanted_totals(manifest: Manifest, question: Question) -> list[int]:
    totals, column = np.ravel(manifest["spec"]["episodes"]).tolist(), manifest["total_column"]
    if column not in question.wanted:
        return totals
    require_present(column, question.wanted[column], coded_values(totals))
    return [one for one in totals if is_among(one, question.wanted[column])]


def _join_own_runs(data: Data, total: str) -> None:
    """The ends of runs that differ only in K become one row, with a checkpoint for each K."""
    place, totals = data.parameters.pop(total)
    row = combined(*(one.codes for one in [data.learner, data.seed, *data.parameters.values()]))
    first = np.unique(row, return_index=True)[1]
    for name, ends in data.metrics.items():
        data.metrics[name] = np.full((len(first), len(totals)), np.nan)
        data.metrics[name][row, place] = ends[:, 0]

    if (ids := data.run_ids) is not None:
        data.run_ids = np.empty((len(first), len(totals)), ids.dtype)
        data.run_ids[row, place] = ids[:, 0]

    def shortened(column: Coded) -> Coded:
        return Coded(column.codes[first], column.values)

    data.episode = np.array(totals)
    data.learner, data.seed = shortened(data.learner), shortened(data.seed)
    data.parameters = {name: shortened(column) for name, column in data.parameters.items()}
    data.optimum_gaps = None if data.optimum_gaps is None else data.optimum_gaps[first]
    data.total = total
