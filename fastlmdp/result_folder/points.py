"""Grid points, and how they stand in a folder's columns. Nothing here needs a spec or Numba.

An *owner* is the family or a learner. Each of its *tables* in a spec has an *axis*, a list of
values, for each parameter. The axis names the column, and gains underscores if its name is taken.
"""

import hashlib
import itertools
import json
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..formats.columns import coded, combined
from ..support.arrow import from_numbers, from_values, to_numbers
from .parts import Manifest, run_starts

Values = dict[str, Any]  # by parameter; a value of None is the same as no entry
Axes = dict[str, list[Any]]  # the values of each parameter
_COLUMN_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}


def digest(*content: Any) -> int:
    """A 64-bit hash of plain data. A model file counts by its content."""
    text = json.dumps(content, sort_keys=True, default=lambda file: {"sha256": file.digest})
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big")


def _given(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None}


def instance_key(instance: Values) -> str:
    return f"{digest(_given(instance)):016x}"


class GridPoint(NamedTuple):
    """All that a spec chooses for a run, but for its seed."""

    episodes: int
    truth: int | None  # None if each seed draws one
    instance: Values
    learner: str
    parameters: Values  # the learner's

    @property
    def key(self) -> int:
        problem = self.episodes, self.truth, _given(self.instance)
        return digest(problem, self.learner, _given(self.parameters))


def with_seeds(keys: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The key of each run, from its grid point's key and its seed. The arrays broadcast."""
    mixed = keys + seeds.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(31))


def is_file(value: Any) -> bool:
    """Whether a manifest's value is a model file, stored as {"sha256": ...}, or a list of them."""
    return isinstance(value, dict | list)


def hashable(value: Any) -> Hashable:
    return json.dumps(value) if is_file(value) else value


def points_of(table: Axes) -> Iterator[Values]:
    return (dict(zip(table, one, strict=True)) for one in itertools.product(*table.values()))


def stored_tables(spec: dict[str, Any]) -> Iterator[tuple[str, Axes]]:
    """The name and the axes of a manifest's family, and then of each learner's table."""
    for table, title in [(spec["instance"], "family"), *((one, "name") for one in spec["learner"])]:
        yield table[title], {axis: values for axis, values in table.items() if axis != title}


def column_types(spec: dict[str, Any]) -> dict[str, str]:
    """For each axis of a manifest's spec, the type that holds all its values."""
    kinds: dict[str, set[type]] = {}
    for _, axes in stored_tables(spec):
        for name, values in axes.items():
            kinds.setdefault(name, set()).update(_kind(one) for one in values if one is not None)
    return {
        name: _COLUMN_TYPES[one.pop() if len(one) == 1 else float if one <= {int, float} else str]
        for name, one in kinds.items()
    }


def _kind(value: Any) -> type:
    if type(value) is int and abs(value) >= 2**63:
        return float
    return str if is_file(value) else type(value)


class Labels:
    """Translates between grid points and the columns of one manifest."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest, self.family = manifest, manifest["spec"]["instance"]["family"]
        # These are by owner, and then by the parameter's own name.
        self.tables: dict[str, list[Axes]] = {}
        self.columns: dict[str, dict[str, str]] = {}
        self.values: dict[str, dict[str, dict[Any, Any]]] = {}  # from `shown` back to the value
        for owner, axes in stored_tables(manifest["spec"]):
            renamed = manifest["owners"][owner]["renamed"]  # from axis to parameter
            self.tables.setdefault(owner, []).append(table := {})
            self.columns.setdefault(owner, {})
            for axis, values in axes.items():
                table[name := renamed.get(axis, axis)] = values
                self.columns[owner][name] = axis
                known = self.values.setdefault(owner, {}).setdefault(name, {})
                known |= {self.shown(value, axis): value for value in values}

    def shown(self, value: Any, column: str) -> Any:
        """A value as its column holds it. A file keeps its first name, wherever it has moved."""
        kind = self.manifest["parameters"][column]
        if value is None:
            return None
        if not isinstance(value, int | float | str):
            content = json.dumps(value, default=lambda file: {"sha256": file.digest})
            return self.manifest["file_names"][content]
        return str(value) if kind == "string" else float(value) if kind == "double" else value

    def arrays(self, points: Sequence[GridPoint]) -> dict[str, pa.Array]:
        """The learner's and all parameters' columns, with an entry for each point."""
        rows = []
        for point in points:
            # With one K, `total_column` is None, and that entry is never read.
            rows.append({"learner": point.learner, self.manifest["total_column"]: point.episodes})
            for owner, values in [(self.family, point.instance), (point.learner, point.parameters)]:
                for name, column in self.columns.get(owner, {}).items():
                    rows[-1][column] = self.shown(values.get(name), column)
        return {
            name: from_values([row.get(name) for row in rows], pa.type_for_alias(kind))
            for name, kind in ({"learner": "string"} | self.manifest["parameters"]).items()
        }

    def points_in(self, part: pa.Table) -> tuple[list[GridPoint], np.ndarray, np.ndarray]:
        """A part's distinct grid points, then each run's index among them, and each run's seed."""
        # The episode of a run's last row is its K. A truth that the seed drew is not in the point.
        ends = part.take(from_numbers(np.append(run_starts(part)[1:], len(part)) - 1))
        names = ["learner", "episode", *self.manifest["parameters"]]
        names += [] if self.manifest["spec"]["truth"] is None else ["truth"]
        # `coded` numbers a column's distinct values, and `combined` the distinct rows, from 0.
        places = combined(*(coded(ends[name]).codes for name in names))
        first = np.unique(places, return_index=True)[1]
        points = [
            GridPoint(
                row["episode"],
                row.get("truth"),
                self._values_in(row, self.family),
                row["learner"],
                self._values_in(row, row["learner"]),
            )
            for row in ends.select(names).take(from_numbers(first)).to_pylist()
        ]
        return points, places, to_numbers(ends["seed"])

    def _values_in(self, row: Values, owner: str) -> Values:
        columns = self.columns.get(owner, {}).items()
        return {name: self.values[owner][name].get(row[one], row[one]) for name, one in columns}

    def keys_in(self, part: pa.Table) -> np.ndarray:
        """The key of each run of a part."""
        points, places, seeds = self.points_in(part)
        return with_seeds(np.array([point.key for point in points], np.uint64)[places], seeds)
