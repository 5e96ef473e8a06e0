"""Users' labels and rates: their order, and the checks on those from a spec, flags or keywords."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from typing import Any, Literal

from .errors import InputError, unknown
from .parameters import Text, typed

LOG = "log"  # the rate of a + c · log K
TableColumns = list[
    Literal[
        "learner", "metric", "exponent", "level", "log_corrected", "misfit", "window", "seeds",
        "verdict",
    ]
]  # fmt: skip
MATHEMATICS = re.compile(r"(?<!\\)(\$(?:\\.|[^\\$])+\$)")  # $...$, where \$ is a plain sign


def in_order(labels: Iterable[Any]) -> list[Any]:
    """The distinct labels: numbers, then texts, then None."""
    distinct = dict.fromkeys(labels)  # a set would lose any order that they have already
    texts = sorted(one for one in distinct if isinstance(one, str))
    numbers = sorted(one for one in distinct if not isinstance(one, str | None))
    return [*numbers, *texts, *([None] if None in distinct else [])]


def checked_rates(key: str, rates: Any) -> dict[str, float]:
    """Each rate, such as "-1/2" or 0.5, as a number under its text. "log" gives NaN."""
    values = {}
    for rate in rates if isinstance(rates, list | tuple) else [rates]:
        if str(rate).strip() == LOG:
            values[LOG] = math.nan
            continue
        try:
            values[str(rate).strip()] = float(Fraction(str(rate).replace("−", "-")))
        except (ValueError, ArithmeticError):
            raise InputError(
                f'{key} must hold rates such as "2/3" or -0.5, or "log", not {rate!r}'
            ) from None
    return values


def checked_labels(table: Any, known: Collection[str]) -> dict[str, str]:
    """A spec's [labels]: the text to show for each name, which must be among the `known`."""
    if not isinstance(table, Mapping):
        raise InputError(f"labels must be a table, not {table!r}")
    for name, label in table.items():
        if name not in known:
            raise unknown("learner, parameter or metric in labels", name, known)
        if not typed(f"labels.{name}", label, Text).strip() or not label.isprintable():
            raise InputError(
                f"labels.{name} = {label!r} is empty or has a control character. "
                "Put a label with backslashes in single quotes"
            )
        if re.search(r"(?<!\\)\$", MATHEMATICS.sub("", label)):
            raise InputError(f"labels.{name} has a $ that is not closed. Write \\$ for the sign")
        if MATHEMATICS.search(label):
            _require_drawable(f"labels.{name}", label)
    return dict(table)


def _require_drawable(key: str, label: str) -> None:
    from matplotlib.mathtext import MathTextParser

    try:
        MathTextParser("path").parse(label)
    except ValueError as error:
        cause = str(error).strip().splitlines()[-1]
        raise InputError(f"{key} is not mathematics that a figure can draw: {cause}") from None
