"""What a user asks of the curves: the keywords of `fit_rates`, or the flags of `fit`.

`data.fit` is the spec's [fit], and its "unswept" lists the parameters that have no column here.
`data.total` names the column of K if each K has its own runs. A column holds `values[codes[row]]`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from ..formats.columns import Coded
from ..result_folder.columns import SIZES
from ..support.choices import LOG, checked_rates
from ..support.errors import InputError, unknown
from ..support.parameters import Text, checked_window, name_list, typed, whole_number
from .data import Data

Names = str | Sequence[str] | None
Only = Mapping[str, Any] | Sequence[str] | str | None
TOLERANCE = 0.03  # a verdict names a rate if the whole interval is this near to it
AMPLE_DECADES = 3  # of K; the default window has this many, if the data do
SLACK = 1e-3  # decades
EPISODE = "episode"  # stands for K among the names in `against`
_REGRET_RATES = ("1/2", "2/3")
_PRINTED = 1e-5  # relative: a value may be typed as it is printed, with six digits
_SINGLE = 2.0**-24  # relative: the rounding of single precision


@dataclass(frozen=True)
class Question:
    """`fit_rates` explains the fields. One that is None takes the spec's [fit], or a default."""

    worst_over: Names = None
    best_over: Names = None
    window: Any = None
    metric: str | None = None
    against: Any = None  # it becomes one name, or None for a curve along K or for a law
    only: Only = None
    tune_seeds: int | None = None
    rates: Any = None  # `settled` makes it a dict from each rate's text to its number
    exponential: Any = None
    law: Sequence[str] = ()  # several names for `against` move here

    def __post_init__(self) -> None:
        typed("metric", self.metric, Text | None)
        exponential = name_list("exponential", self.exponential or [])
        names = name_list("against", [*name_list("against", self.against or []), *exponential])
        is_law = len(names) > 1 or exponential
        against = None if is_law or names in ([], [EPISODE]) else names[0]
        vars(self).update(against=against, exponential=exponential)
        vars(self).update(law=self.law or (names if is_law else ()))

    @property
    def along(self) -> list[str]:
        """The parameters that a curve or a law runs along."""
        return [name for name in [*self.law, self.against] if name not in (None, EPISODE)]

    def to_draw(self) -> Self:
        if self.law:
            raise InputError("a figure runs along one parameter. For K and another, draw a map")
        return self

    def apart_by(self, names: Sequence[str]) -> Self:
        """A copy with separate curves for each value of `names`. `self` must be `settled`."""
        worst, best = (
            [name for name in over or () if name not in names]
            for over in (self.worst_over, self.best_over)
        )
        return replace(self, worst_over=worst, best_over=best)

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
        named = over_in(vars(self)) + self.along
        return named + [key for key in self.wanted if key not in ("learner", "seed", "metric")]

    def settled(self, data: Data) -> Self:
        """The question checked against the data, with [fit] and the defaults filled in."""
        worst, best = (self._over(data, key) for key in ("worst_over", "best_over"))
        if self.worst_over is None:
            worst = [name for name in worst if name not in best]
        if self.against is not None and self.against == data.total:  # that column is K itself
            return replace(self, against=None).settled(data)
        if data.total in self.law:
            law = [EPISODE if name == data.total else name for name in self.law]
            return replace(self, law=law).settled(data)
        for name in self.along:
            if name not in data.parameters:
                sizes = SIZES if data.instances else ()
                raise unknown("swept parameter", name, [EPISODE, *data.parameters, *sizes])
        if self.law and self.window is not None and EPISODE not in self.law:
            raise InputError("a law's window is about K, so name episode among its parameters")
        is_along_k = EPISODE in self.law if self.law else not self.against
        window = data.fit.get("window") if is_along_k else None
        rates = () if self.against else data.fit.get("rates", _REGRET_RATES)
        seeds = data.fit.get("tune_seeds", 0) if self.tune_seeds is None else self.tune_seeds
        return replace(
            self,
            worst_over=worst,
            best_over=best,
            window=window if self.window is None else checked_window("window", self.window),
            tune_seeds=whole_number("tune_seeds", seeds, 0),
            rates=checked_rates("rates", rates if self.rates is None else self.rates),
        ).apart_by(self.law)

    def _over(self, data: Data, key: str) -> list[str]:
        if (given := getattr(self, key)) is None:
            return list(data.fit.get(key, []))
        names, known = name_list(key, given), [*data.parameters, *data.fit.get("unswept", [])]
        for name in names:
            if name not in known:
                raise unknown(f"parameter for {key}", name, known)
        return names


def over_in(table: Mapping[str, Any]) -> list[str]:
    """The names in the worst_over and best_over of a [fit] table, or of a question's fields."""
    return [
        name for key in ("worst_over", "best_over") for name in name_list(key, table[key] or [])
    ]


def within(places: np.ndarray, window: Any) -> np.ndarray:
    """Which `places` lie in the window, with some slack for checkpoints that were rounded."""
    return (places >= window[0] / 10**SLACK) & (places <= window[1] * 10**SLACK)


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
    """A mask of the rows that `only` keeps. A learner that lacks a key keeps all its rows."""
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
        is_set = np.array([one is not None for one in known])[codes]
        has_key = np.isin(data.learner.codes, data.learner.codes[is_set])
        kept &= ~has_key | np.array([one in chosen for one in known])[codes]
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
