"""From tasks' outcomes to the rows of a part."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.account import checkpoints
from ..engine.table import runs_table
from ..result_folder.parts import Manifest, conformed, stream_column
from ..result_folder.points import GridPoint, Labels
from ..result_folder.reading import id_texts
from ..support.arrow import from_numbers
from .tasks import Outcome


def table_of(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    alike: dict[tuple[Any, ...], list[Outcome]] = {}
    for one in outcomes:
        alike.setdefault((one.case.episodes, *one.case.learner.traits.logs), []).append(one)
    return pa.concat_tables(conformed(_table(own, manifest), manifest) for own in alike.values())


def _table(outcomes: Sequence[Outcome], manifest: Manifest) -> pa.Table:
    """The rows of outcomes whose runs have the same checkpoints and logs."""
    points, first_of = list[GridPoint](), dict[bytes, int]()  # where each case's points begin
    ids, runs = [], []
    for outcome in outcomes:
        # A run's place is its index in `case.points`. Its truth is -1 on a box, stored as null.
        case, (seeds, places, truths) = outcome.case, np.array(outcome.runs).T
        if (key := case.point_keys.tobytes()) not in first_of:
            first_of[key] = len(points)
            points += case.points
        ids.append(case.run_ids(seeds)[np.arange(len(seeds)), places])  # from (seeds, places)
        runs.append([seeds, truths, np.full(len(seeds), case.stream), first_of[key] + places])
    numbers = np.concatenate(runs, axis=1)
    seeds, _, streams, point_of = map(from_numbers, numbers)
    truths = from_numbers(np.where(numbers[1] < 0, np.nan, numbers[1])).cast(pa.int64())
    labels = {"run_id": id_texts(np.concatenate(ids)), "seed": seeds, "truth": truths}
    labels |= {name: one.take(point_of) for name, one in Labels(manifest).arrays(points).items()}
    labels[stream_column(manifest)] = streams
    measures = np.concatenate([outcome.measures for outcome in outcomes])
    marks = checkpoints(case.episodes, case.checkpoints)
    return runs_table(labels, marks, measures, case.learner.traits.logs)
