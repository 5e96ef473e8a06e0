"""Regret curves as plain columns. Row i of a `Coded` column holds `values[codes[i]]`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..formats.columns import Coded, coded_values
from ..result_folder.traits import Traits

METRICS = ("regret", "blind_regret")


@dataclass
class Data:
    """A row is one checkpoint of a run. From a sweep it is a whole run instead: then `episode`
    lists the checkpoints that all runs share, and each metric has a column for each."""

    name: str  # a folder's path, or what messages call the files or the table
    episode: np.ndarray
    metrics: dict[str, np.ndarray]
    learner: Coded
    seed: Coded
    parameters: dict[str, Coded]
    fit: dict[str, Any] = field(default_factory=dict)  # [fit], and the `unswept` parameters
    notes: list[str] = field(default_factory=list)
    runs_lacking: int = 0  # how many runs of a sweep are not stored yet
    traits: dict[str, Traits] = field(default_factory=dict)  # of the learners that declare any
    optimum_gaps: np.ndarray | None = None  # by row, the optimum's error bound; NaN if exact
    labels: dict[str, str] = field(default_factory=dict)  # the spec's [labels] and [plot]
    plot: dict[str, Any] = field(default_factory=dict)
    learner_order: list[str] = field(default_factory=list)  # as in the spec
    metric: str | None = None  # the one that was asked for
    total: str | None = None  # the column of K, if each checkpoint is the end of a run of its own
    spec: dict[str, Any] = field(default_factory=dict)  # of a folder, as its manifest has it
    # Each instance's parameters as the columns show them, and its SIZES.
    instances: list[tuple[dict[str, Any], list[Any]]] = field(default_factory=list)
    bounds: dict[str, str] = field(default_factory=dict)  # by metric, its bounds' index file
    spec_option: list[str] = field(default_factory=list)  # words to add to `fastlmdp explain`
    run_ids: Any = None  # if they were asked for: shaped like a metric, or with one column
    is_computed: bool = False  # the curves have no noise
    reading: str | None = None  # which column of a user's file is what

    @property
    def is_sweep(self) -> bool:
        return next(iter(self.metrics.values())).ndim == 2


def joined(columns: Sequence[Coded]) -> Coded:
    """The columns end to end, with common codes."""
    codes, values = coded_values([value for column in columns for value in column.values])
    own = np.split(codes, np.cumsum([len(column.values) for column in columns[:-1]], dtype=int))
    recoded = [new[column.codes] for new, column in zip(own, columns, strict=True)]
    return Coded(np.concatenate(recoded), values)


def ranks(numbers: np.ndarray) -> np.ndarray:
    """The rank of each number among the distinct ones."""
    return np.unique(numbers, return_inverse=True)[1]
