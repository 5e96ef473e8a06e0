"""From tasks' outcomes to the rows of a part."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrow import from_values
from ..engine.account import checkpoints
from ..engine.table import runs_table
from .parts import Manifest, conformed, schema_of
from .results import id_texts
from .runs import identity, label
from .tasks import Outcome


def table_of(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    alike: dict[tuple[Any, ...], list[Outcome]] = {}
    for one in outcomes:
        alike.setdefault((one.case.episodes, *one.case.learner.traits.logs), []).append(one)
    return pa.concat_tables(conformed(_table(own, manifest), manifest) for own in alike.values())


def _table(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    """The rows of outcomes whose runs have the same checkpoints and logs."""
    schema = schema_of(manifest)
    values: dict[str, list[Any]] = {
        name: [] for name in schema.names[: schema.names.index("episode")]
    }
    for outcome in outcomes:
        case, (seeds, places, truths) = outcome.case, np.array(outcome.runs).T
        own = {
            "run_id": id_texts(case.run_ids(seeds)[np.arange(len(seeds)), places]),
            "seed": seeds.tolist(),
            "truth": truths.tolist(),
        }
        if (axis := case.learner.traits.prefix_axis) and case.prefixes != (None,):
            own[axis] = [_shown(case.prefixes[place], axis, manifest) for place in places]
        common = {"learner": case.learner.name, manifest["total_column"]: case.episodes}
        common |= case.instance | case.settings
        for name, column in values.items():
            column += own.get(name) or [_shown(common.get(name), name, manifest)] * len(seeds)
    labels = {name: from_values(column, schema.field(name).type) for name, column in values.items()}
    measures = np.array([one for outcome in outcomes for one in outcome.measures])
    marks = checkpoints(case.episodes, case.checkpoints)
    return runs_table(labels, marks, measures, case.learner.traits.logs)


def _shown(value: Any, name: str, manifest: Manifest) -> Any:
    """A parameter's value as its column holds it."""
    if label(value) is not value:  # a file keeps its first name, wherever it has moved
        return manifest["file_names"][json.dumps(identity(value))]
    return (
        str(value) if value is not None and manifest["parameters"].get(name) == "string" else value
    )
