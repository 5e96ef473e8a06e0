"""The small files beside a model: its start, its prior and its side matrix."""

import io
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..kernels.jit import Floats, Longs
from ..notes import note
from ..storage import read_bytes
from .rounding import explained_by_rounding, normalised, printing_errors, rounding_divisors
from .signatures import explained
from .text_table import read_matrix, read_table

_NPY = b"\x93NUMPY"


def parse_distribution(name: str, data: bytes, id_column: str, ids: Longs, kind: str) -> Floats:
    """From the columns `id_column` and probability. An id that is not listed gets 0."""
    table = read_table(name, data, (id_column, "probability"))
    chance, given = table.numbers("probability", id_column)
    table.refuse(id_column, ~np.isin(given, ids), f"the model has no such {kind}")
    table.refuse("probability", chance < 0, "probabilities cannot be negative")
    chances, error = (
        np.bincount(np.searchsorted(ids, given), chance, len(ids)),
        printing_errors(chance).sum(),
    )
    if not explained_by_rounding(chances.sum(), error):
        raise InputError(f"{name}: the probabilities sum to {chance.sum():.9g}, not 1")
    return chances / rounding_divisors(name, chances.sum(), error)


def read_prior(path: Path, context_ids: Longs) -> np.ndarray:
    if (data := read_bytes(path)).startswith(_NPY):
        return normalised(str(path), _array(path, data), over=(0,))
    try:
        return parse_distribution(str(path), data, "idoutcome", context_ids, "context")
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
    """Without a first row or column that only numbers the others, as data frames write them."""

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
