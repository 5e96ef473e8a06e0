"""Fits as a LaTeX table for a paper."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .fit import Fit
from .labels import Namer, latex

_DEFAULT = ("learner", "exponent", "level")


def as_latex(fits: Sequence[Fit], labels: Mapping[str, str], columns: Sequence[str] | None) -> str:
    """A `tabular` that takes booktabs' rules if they exist, and else plain ones."""
    namer, columns = Namer(labels, latex), columns or _DEFAULT
    rows = [
        [pair for column in columns for pair in _cells(fit, column, namer, "metric" in columns)]
        for fit in fits
    ]
    header = [title for title, _ in rows[0]]
    top, middle, bottom = (
        rf"\csname\ifdefined\{rule} {rule}\else hline\fi\endcsname"
        for rule in ("toprule", "midrule", "bottomrule")
    )
    title, *lines = (
        " & ".join(row) + r" \\" for row in [header, *([text for _, text in row] for row in rows)]
    )
    begin = rf"\begin{{tabular}}{{{'l' * len(header)}}}"
    return "\n".join([begin, top, title, middle, *lines, bottom, r"\end{tabular}"])


def _cells(fit: Fit, column: str, namer: Namer, has_metric: bool) -> list[tuple[str, str]]:
    """Each with its column's title. A law has an exponent for each of its parameters."""
    match column:
        case "learner":
            metric = None if has_metric else fit["metric"]
            return [(column, namer.curve(fit["learner"], fit["parameters"], metric))]
        case "metric":
            return [(column, namer.metric(fit["metric"]))]
        case "exponent" if "law" in fit:
            return [(_term_title(term, namer), _exponent(term)) for term in fit["law"]]
        case "exponent":
            return [(r"exponent (95\% interval)", _exponent(fit))]
        case "level" if "law" in fit:
            return [("level", _number(fit["level"]))]
        case "level":
            return [(r"level (95\% interval)", _level(fit))]
        case "window":
            return [(column, " to ".join(map(_number, fit["window"] or [None])))]
        case "log_corrected" | "misfit":
            return [(column.replace("_", "-"), _decimals(fit.get(column)))]
    return [(column, latex(str(fit[column] or "-")))]


def _term_title(term: Mapping[str, Any], namer: Namer) -> str:
    name = namer.name(term["name"], "K" if term["name"] == "episode" else None)
    return (
        f"exponent of {name}" if term["form"] == "power" else f"log growth for each unit of {name}"
    )


def _interval(value: float | None, low: float | None, high: float | None, shown: Any) -> str:
    if value is None or low is None or high is None:
        return shown(value)
    return f"{shown(value)} " + (
        "(exact)" if is_exact(low, high) else f"({shown(low)} to {shown(high)})"
    )


def is_exact(low: float, high: float) -> bool:
    """Whether an interval holds nothing but rounding."""
    return high - low <= 1e-9 * max(abs(low), 1)


def _exponent(term: Mapping[str, Any]) -> str:
    return _interval(term["exponent"], term["low"], term["high"], _decimals)


def _level(fit: Fit) -> str:
    places = fit["against_values"] or fit["episodes"]
    if (end := fit["window"][1]) not in places:
        return "-"
    value, low, high = (fit[key][places.index(end)] for key in ("curve", "curve_low", "curve_high"))
    return _interval(value, low, high, _number)


def _decimals(value: float | None) -> str:
    return "-" if value is None else re.sub("^-", "$-$", f"{value:z.3f}")


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    mantissa, power = f"{value:.2e}".split("e")
    if -3 < int(power) < 3:
        return f"${value:.3g}$"
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g} \times "
    return f"${factor}10^{{{int(power)}}}$"
