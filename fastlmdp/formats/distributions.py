"""The small files beside a model: its start, prior and side matrix. idoutcome is the context.

`normalised` and `rounding_divisors` mend only sums that rounding explains, and refuse nothing.
"""

import io
from pathlib import Path

import numpy as np

from ..kernels.jit import Floats, Longs
from ..support.errors import InputError
from ..support.notes import note
from ..support.storage import read_bytes
from .rounding import explained_by_rounding, normalised, printing_errors, rounding_divisors
from .signatures import explained
from .text_table import TextTable, read_matrix, read_table

_NPY = b"\x93NUMPY"


def parse_initial(name: str, data: bytes, context_ids: Longs, state_ids: Longs) -> Floats:
    """The start distribution of each context. Without the column idoutcome all start alike."""
    table = read_table(name, data, ("idstate", "probability"), optional=("idoutcome",))
    if "idoutcome" not in table.columns:
        return np.tile(_distribution(table, "idstate", state_ids, "state"), (len(context_ids), 1))
    chance, state, context = table.numbers("probability", "idstate", "idoutcome")
    row = _places(table, "idoutcome", context, context_ids, "context")
    if len(missing := np.setdiff1d(context_ids, context)):
        raise InputError(
            f"{name} has no row for context {missing[0]}. Give every context a start, or leave "
            "out the column idoutcome"
        )
    table.refuse("probability", chance < 0, "probabilities cannot be negative")
    starts = np.zeros((len(context_ids), len(state_ids)))
    np.add.at(starts, (row, _places(table, "idstate", state, state_ids, "state")), chance)
    sums, errors = starts.sum(axis=1), np.bincount(row, printing_errors(chance))
    if len(wrong := np.flatnonzero(~explained_by_rounding(sums, errors))):
        raise InputError(
            f"{name}: the probabilities of context {context_ids[wrong[0]]} sum to "
            f"{sums[wrong[0]]:.9g}, not 1"
        )
    return starts / rounding_divisors(name, sums, errors)[:, None]


def _distribution(table: TextTable, id_column: str, ids: Longs, kind: str) -> Floats:
    """A distribution from the columns `id_column` and probability. An unlisted id gets 0."""
    chance, given = table.numbers("probability", id_column)
    chances = np.bincount(_places(table, id_column, given, ids, kind), chance, len(ids))
    table.refuse("probability", chance < 0, "probabilities cannot be negative")
    error = printing_errors(chance).sum()
    if not explained_by_rounding(chances.sum(), error):
        raise InputError(f"{table.name}: the probabilities sum to {chance.sum():.9g}, not 1")
    return chances / rounding_divisors(table.name, chances.sum(), error)


def _places(table: TextTable, column: str, given: Floats, ids: Longs, kind: str) -> Longs:
    """The index of each `given` id in `ids`, which must be sorted."""
    table.refuse(column, ~np.isin(given, ids), f"the model has no such {kind}")
    return np.searchsorted(ids, given)


def read_prior(path: Path, context_ids: Longs) -> np.ndarray:
    """The caller checks the shape and sum of an .npy file, as it does after `read_side`."""
    if (data := read_bytes(path)).startswith(_NPY):
        return normalised(str(path), _array(path, data), over=(0,))
    try:
        table = read_table(str(path), data, ("idoutcome", "probability"))
        return _distribution(table, "idoutcome", context_ids, "context")
    except InputError as error:
        raise explained(
            error, str(path), data, "Save it as CSV, with the columns idoutcome and probability"
        ) from None


def read_side(path: Path, contexts: int) -> np.ndarray:
    if (data := read_bytes(path)).startswith(_NPY):
        return normalised(str(path), _array(path, data), over=(0,))
    try:
        side = read_matrix(str(path), data)
    except InputError as error:
        raise explained(error, str(path), data, "Save it as CSV or .npy") from None
    return normalised(str(path), _without_counters(path, side, contexts), over=(0,))


def _without_counters(path: Path, grid: Floats, contexts: int) -> Floats:
    """The grid without a first row or column that only numbers the others, as in data frames."""

    def counts(line: Floats) -> bool:
        return len(line) > 1 and line[0] in (0, 1) and bool((np.diff(line) == 1).all())

    if grid.shape[1] == contexts + 1 and counts(grid[:, 0]):
        note(f"{path}: its first column is read as the numbers of the symbols")
        grid = grid[:, 1:]
    if counts(grid[0]) and np.allclose(grid[1:].sum(axis=0), 1, atol=0.02):
        return grid[1:]
    return grid


def _array(path: Path, data: bytes) -> np.ndarray:
    try:
        return np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is not a readable .npy of numbers ({error})") from None
