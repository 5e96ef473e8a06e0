"""What the scripts share. Each is run as `python analysis/NAME.py RESULTS FIGURES`."""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

import fastlmdp as fl

RESULTS, FIGURES = map(Path, sys.argv[1:] or ["results", "docs/figures"])
GREY = {"color": "0.55", "marker": "", "linestyle": "-"}


def fits(sweep: str, **options: object) -> list[dict]:
    """`fit_rates` as dicts, with curves as arrays."""
    rows = fl.fit_rates(RESULTS / sweep, **options).to_pylist()
    return as_arrays(
        [row | {key: json.loads(row[key]) for key in ("parameters", "chosen")} for row in rows]
    )


def as_arrays(rows: list[dict]) -> list[dict]:
    keys = ("episodes", "curve", "curve_low", "curve_high")
    return [row | {key: np.array(row[key], float) for key in keys} for row in rows]


def banded(fit: dict, scale: np.ndarray | float = 1.0) -> list[np.ndarray]:
    return [fit["episodes"], *(fit[key] / scale for key in ("curve", "curve_low", "curve_high"))]


def columns(table: pa.Table, **equal: object) -> dict[str, np.ndarray]:
    """The rows with these values, as arrays by column."""
    keep = np.ones(len(table), bool)
    for name, value in equal.items():
        keep &= table[name].to_numpy() == value
    return {name: table[name].to_numpy()[keep] for name in table.column_names}


def means(table: pa.Table, value: str, *keys: str) -> pa.Table:
    """The mean of `value` over seeds, sorted by `keys`."""
    grouped = table.group_by(keys).aggregate([(value, "mean")]).rename_columns([*keys, value])
    return grouped.sort_by([(key, "ascending") for key in keys])


def slope(x: np.ndarray, y: np.ndarray) -> float:
    known = np.isfinite(y) & (y > 0)
    return np.polyfit(np.log(x[known]), np.log(y[known]), 1)[0] if known.sum() > 1 else np.nan


def worst_bound(
    episodes: np.ndarray, control_actions: int, largest: float = 0.999, alpha: float = 0.5
) -> np.ndarray:
    """The lower bound for the shipped sweeps' family, at its worst epsilon up to `largest`."""
    grid = np.geomspace(1e-9, largest, 300)
    return np.max(
        [
            [fl.hard_lower_bound(16, 2, control_actions, epsilon, alpha, k) for k in episodes]
            for epsilon in grid
        ],
        axis=0,
    )
