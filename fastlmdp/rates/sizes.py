"""The sizes of a folder's instances, such as `models`, as parameters of its curves.

`data.instances` pairs each instance's parameters with its SIZES. A column holds
`values[codes[row]]`, and `combined` numbers the distinct rows of several columns' codes from 0.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..formats.columns import Coded, coded_values, combined
from ..result_folder.columns import SIZES
from ..support.errors import InputError
from .data import Data


def with_sizes(data: Data, named: Sequence[str], against: Sequence[str]) -> Data:
    """Add each `named` size as a column, in place of swept parameters that the named ones fix.

    `against` is what the fit runs along. If a size is in it, a note says what else moved with it.
    """
    if not (wanted := [name for name in named if name in SIZES]):
        return data
    added = [name for name in wanted if name not in data.parameters]
    if not data.instances:
        if added:
            raise InputError(
                f"{data.name} does not know its sizes yet, such as {added[0]}. Run its spec once "
                "more: that adds them, and does no finished run again"
            )
        return data
    swept = [name for name in data.parameters if name in data.instances[0][0]]
    sizes = _by_row(data, swept) | {name: data.parameters[name] for name in swept if name in SIZES}
    columns = data.parameters | {name: sizes[name] for name in added}
    setting = [columns[name] for name in named if name in (*added, *swept)]
    replaced = [
        name for name in swept if added and name not in named and _follows(columns[name], setting)
    ]
    notes = list(data.notes)
    if along := [name for name in against if name in SIZES]:
        held = [columns[name] for name in swept if name not in (*replaced, *along)]
        moved = [name for name in sizes if name not in along and not _follows(sizes[name], held)]
        varied = [name for name in replaced if len(columns[name].values) > 1]
        if moved := list(dict.fromkeys(varied + moved)):
            notes.append(f"{', '.join(moved)} moved with {' and '.join(along)}")
    kept = {name: column for name, column in columns.items() if name not in replaced}
    return replace(data, parameters=kept, notes=notes)


def _by_row(data: Data, swept: Sequence[str]) -> dict[str, Coded]:
    """Each size as a column, found by looking up a row's `swept` values in `data.instances`."""
    columns = [data.parameters[name] for name in swept]
    instance = combined(np.zeros(len(data.seed.codes), np.int32), *(one.codes for one in columns))
    by_values = {tuple(point[name] for name in swept): own for point, own in data.instances}
    found = [
        by_values[tuple(values[codes[row]] for codes, values in columns)]
        for row in np.unique(instance, return_index=True)[1]
    ]
    coded = (coded_values([own[place] for own in found]) for place in range(len(SIZES)))
    return {
        name: Coded(codes[instance], values)
        for name, (codes, values) in zip(SIZES, coded, strict=True)
    }


def _follows(column: Coded, others: Sequence[Coded]) -> bool:
    """Whether the column is a function of the others."""
    given = combined(np.zeros_like(column.codes), *(one.codes for one in others))
    return bool(combined(given, column.codes).max() == given.max())
