"""What the scripts share. Each is run as `python analysis/NAME.py RESULTS FIGURES`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fastlmdp as fl

RESULTS, FIGURES = map(Path, sys.argv[1:] or ["results", "docs/figures"])
FIGURES.mkdir(parents=True, exist_ok=True)
GREY = {"color": "0.55", "marker": "", "linestyle": "-"}
BOUND = "lower bound"


def rows(sweep: str) -> pd.DataFrame:
    return fl.read_results(RESULTS / sweep).to_pandas()


def fits(sweep: str, **options: object) -> list[dict]:
    """`fit_rates` as dicts, with curves as arrays."""
    found = fl.fit_rates(RESULTS / sweep, **options).to_pylist()
    return _with_arrays(
        [row | {key: json.loads(row[key]) for key in ("parameters", "chosen")} for row in found]
    )


def drawn(sweep: str) -> list[dict]:
    """The fits of a sweep and of its bound, as `run` has saved them."""
    return _with_arrays(json.loads((RESULTS / sweep / "figures/fits.json").read_text()))


def _with_arrays(found: list[dict]) -> list[dict]:
    keys = ("episodes", "curve", "curve_low", "curve_high")
    return [fit | {key: np.array(fit[key], float) for key in keys} for fit in found]


def banded(fit: dict, start: float = 0) -> list[np.ndarray]:
    """What `curve` takes to draw a fit with its band, from K = `start`."""
    shown = fit["episodes"] >= start
    return [fit[key][shown] for key in ("episodes", "curve", "curve_low", "curve_high")]


def in_window(fit: dict) -> np.ndarray:
    return (fit["episodes"] >= fit["window"][0]) & (fit["episodes"] <= fit["window"][1])


def exponent(fit: dict, digits: int = 3) -> str:
    """Of a fit, or of one term of a law."""
    value, low, high = (
        "-" if fit[key] is None else f"{fit[key]:z.{digits}f}"
        for key in ("exponent", "low", "high")
    )
    return value if fit["low"] is None else f"{value} ({low} to {high})"


def summary(fit: dict) -> str:
    return f"{exponent(fit)}, {fit['seeds']} seeds, {fit['verdict']}: {fit['reason']}"


def slope(x: np.ndarray, y: np.ndarray) -> float:
    x, y = np.asarray(x, float), np.asarray(y, float)
    known = np.isfinite(y) & (y > 0)
    return np.polyfit(np.log(x[known]), np.log(y[known]), 1)[0] if known.sum() > 1 else np.nan
