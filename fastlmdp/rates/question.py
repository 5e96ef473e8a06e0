"""What a user asks of the curves: the keywords of `fit_rates`, or the flags of `fit`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from ..formats.columns import Coded
from ..support.choices import LOG, checked_rates
from ..support.errors import InputError, unknown
from ..support.parameters import Text, checked_window, name_list, typed, whole_number
from .data import Data

Names = str | Sequence[str] | None
Only = Mapping[str, Any] | Sequence[str] | str | None
TOLERANCE = 0.03  # a verdict names a rate if the whole interval is this near to it
AMPLE_DECADES = 3
_REGRET_RATES = ("1/2", "2/3")
_PRINTED = 1e-5  # relative: a value may be typed as it is printed, with six digits
_SINGLE = 2.0**-24  # relative: the rounding of single precision


@dataclass(frozen=True)
class Question:
    """A field that is None is taken from the spec's [fit], or else has its default."""

    worst_over: Names = None
    best_over: Names = None
    window: Any = None
    metric: str | None = None
    against: str | None = None
    only: Only = None
    tune_seeds: int | None = None
    rates: Any = None

    def __post_init__(self) -> None:
        for key in ("metric", "against"):
            typed(key, getattr(self, key), Text | None)

    @property
    def wanted(self) -> dict[str, list[Any]]:
        """`only`, as the values to keep of each column."""
        if isinstance(self.only, Mapping):
            return {
                key: list(values) if isinstance(values, list | tuple | np.ndarray) else [values]
                for key, values in self.only.items()
            }
        wanted: dict[str, list[Any]] = {}
        for pair in name_list("only", self.only or []):
            key, equals, value = (part.strip() for part in pair.partition("="))
            if not (key and equals):
                raise InputError(f"only takes KEY=VALUE, as in alpha=0.5, not {pair!r}")
            wanted.setdefault(key, []).append(value)
        return wanted

    @property
    def axes(self) -> list[str]:
        """The columns that must be read as parameters."""
        lists = (
            name_list(key, getattr(self, key) or [])
            for key in ("worst_over", "best_over", "against")
        )
        named = [name for names in lists for name in names]
        return named + [key for key in self.wanted if key not in ("learner", "seed", "metric")]

    def settled(self, data: Data) -> Self:
        """The question checked against the data, with [fit] and the defaults filled in."""
        worst, best = (self._over(data, key) for key in ("worst_over", "best_over"))
        if self.worst_over is None:
            worst = [name for name in worst if name not in best]
        if self.against is not None and self.against == data.total:
            return replace(self, against=None).settled(data)
        if self.against is not None and self.against not in data.parameters:
            raise unknown("swept parameter", self.against, data.parameters)
        window = None if self.against else data.fit.get("window")
        rates = () if self.against else data.fit.get("rates", _REGRET_RATES)
        seeds = data.fit.get("tune_seeds", 0) if self.tune_seeds is None else self.tune_seeds
        return replace(
            self,
            worst_over=worst,
            best_over=best,
            window=window if self.window is None else checked_window("window", self.window),
            tune_seeds=whole_number("tune_seeds", seeds, 0),
            rates=checked_rates("rates", rates if self.rates is None else self.rates),
        )

    def _over(self, data: Data, key: str) -> list[str]:
        if (given := getattr(self, key)) is None:
            return list(data.fit.get(key, []))
        names, known = name_list(key, given), [*data.parameters, *data.fit.get("unswept", [])]
        for name in names:
            if name not in known:
                raise unknown(f"parameter for {key}", name, known)
        return names


def default_window(episodes: np.ndarray) -> tuple[float, float]:
    """The upper half of the range of log K, and at least three decades where there are as many."""
    first, last = float(episodes[0]), float(episodes[-1])
    return max(first, min(math.sqrt(first * last), last / 10**AMPLE_DECADES)), last


def powers_among(rates: Mapping[str, float]) -> dict[str, float]:
    return {name: rate for name, rate in rates.items() if name != LOG}


def is_among(value: Any, wanted: Sequence[Any]) -> bool:
    """Whether `value` equals one of `wanted` exactly. Those may be values or their texts."""

    def matches(one: Any) -> bool:
        if isinstance(value, bool):
            return str(value).lower() == str(one).lower()
        if isinstance(value, str):
            return value == str(one)
        try:
            # An id may be too long for a float.
            exact = isinstance(value, int) and isinstance(one, str | int)
            return bool(value == (Decimal(one) if exact else float(one)))
        except (TypeError, ValueError, ArithmeticError):
            return False

    return any(map(matches, wanted))


def _printed(value: float) -> float:
    return float(f"{value:.6g}")


def _near(wanted: Any, known: Sequence[Any]) -> list[float]:
    """The `known` floats that `wanted` may be a rounding of.

    A value that six digits print in full matches only to within single precision.
    """
    try:
        number, floats = float(wanted), [one for one in known if isinstance(one, float)]
    except (TypeError, ValueError, OverflowError):
        return []
    return [one for one in floats if _printed(one) == number] or [
        one
        for one in floats
        if math.isclose(one, number, rel_tol=_SINGLE if _printed(one) == one else _PRINTED)
    ]


def kept_rows(data: Data, wanted: Mapping[str, list[Any]]) -> np.ndarray:
    """A mask of the rows that `only` keeps. A learner that lacks a parameter keeps its rows."""
    columns = {"learner": data.learner, "seed": data.seed, **data.parameters}
    kept = np.ones(len(data.seed.codes), np.bool_)
    for key, values in wanted.items():
        if key == data.total:  # chosen as the folder was read
            continue
        if key == "metric" and key not in columns:
            raise InputError(
                "only takes learner, seed or a parameter. Choose a metric with --metric"
            )
        if key not in columns:
            raise unknown("key in only", key, [*columns, *data.fit.get("unswept", [])])
        chosen, (codes, known) = require_present(key, values, columns[key]), columns[key]
        kept &= np.array([one is None or one in chosen for one in known])[codes]
    if not kept.any():
        raise InputError(f"{data.name} has no run with all of {dict(wanted)}")
    return kept


def require_present(key: str, wanted: Sequence[Any], column: Coded) -> list[Any]:
    """The values of the column that `wanted` names."""
    known, chosen = [one for one in column.values if one is not None], []
    for value in wanted:
        exact = [one for one in known if is_among(one, [value])]
        near = [] if exact else _near(value, known)
        if len(near) > 1:
            raise InputError(
                f"{key} = {value} could be {' or '.join(map(str, near))}. Give --only every digit"
            )
        if not exact + near:
            shown = [f"{one:.6g}" if type(one) is float else str(one) for one in known[:40]]
            if len(set(shown)) < len(shown):
                shown = list(map(str, known[:40]))
            raise InputError(f"no run has {key} = {value}. There are: {', '.join(shown)}")
        chosen += exact + near
    return chosen
