"""From tasks' outcomes to the rows of a part."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrow import from_numbers, from_values
from ..engine.account import checkpoints
from ..engine.table import runs_table
from .parts import Manifest, conformed, schema_of
from .results import id_texts
from .runs import Case, identity, label
from .tasks import Outcome

_OWN = ("run_id", "seed", "truth")  # the labels that differ among a case's seeds


def table_of(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    alike: dict[tuple[Any, ...], list[Outcome]] = {}
    for one in outcomes:
        alike.setdefault((one.case.episodes, *one.case.learner.traits.logs), []).append(one)
    return pa.concat_tables(conformed(_table(own, manifest), manifest) for own in alike.values())


def _table(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    """The rows of outcomes whose runs have the same checkpoints and logs."""
    schema = schema_of(manifest)
    names = [name for name in schema.names[: schema.names.index("episode")] if name not in _OWN]
    settings, first_of = list[list[Any]](), dict[tuple[Any, ...], int]()  # by case and prefix
    ids, runs = [], []
    for outcome in outcomes:
        case, (seeds, places, truths) = outcome.case, np.array(outcome.runs).T
        if (key := (case.stream_key, case.prefixes)) not in first_of:
            first_of[key] = len(settings)
            settings += _settings(case, names, manifest)
        ids.append(case.run_ids(seeds)[np.arange(len(seeds)), places])
        runs.append([seeds, truths, first_of[key] + places])
    seeds, truths, setting_of = map(from_numbers, np.concatenate(runs, axis=1))
    labels = {"run_id": id_texts(np.concatenate(ids)), "seed": seeds, "truth": truths}
    for name, values in zip(names, zip(*settings, strict=True), strict=True):
        labels[name] = from_values(values, schema.field(name).type).take(setting_of)
    measures = np.concatenate([outcome.measures for outcome in outcomes])
    marks = checkpoints(case.episodes, case.checkpoints)
    return runs_table(labels, marks, measures, case.learner.traits.logs)


def _settings(case: Case, names: Sequence[str], manifest: Manifest) -> list[list[Any]]:
    """The values in these columns, for each of the case's prefixes."""
    common = {"learner": case.learner.name, manifest["total_column"]: case.episodes}
    common |= case.instance | case.settings
    row = [_shown(common.get(name), name, manifest) for name in names]
    if (axis := case.learner.traits.prefix_axis or "") not in names or case.prefixes == (None,):
        return [row] * len(case.prefixes)
    place = names.index(axis)
    return [[*row[:place], _shown(one, axis, manifest), *row[place + 1 :]] for one in case.prefixes]


def _shown(value: Any, name: str, manifest: Manifest) -> Any:
    """A parameter's value as its column holds it."""
    if label(value) is not value:  # a file keeps its first name, wherever it has moved
        return manifest["file_names"][json.dumps(identity(value))]
    return (
        str(value) if value is not None and manifest["parameters"].get(name) == "string" else value
    )
