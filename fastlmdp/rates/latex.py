"""Fits as a LaTeX table for a paper. A *term* is one parameter's factor in a fitted law."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .fit import Fit
from .labels import Namer, latex
from .laws import NO_LAW
from .wording import decimals, is_exact, verdict

_DEFAULT = ("learner", "exponent", "level")
_MARKS = {"inconclusive": r"$^\dagger$", NO_LAW: r"$^\ddagger$"}  # so that no doubt goes unseen


def as_latex(fits: Sequence[Fit], labels: Mapping[str, str], columns: Sequence[str] | None) -> str:
    """A `tabular` that takes booktabs' rules if they exist, and else plain ones."""
    namer, columns = Namer(labels, latex), columns or _DEFAULT
    rows = [
        [
            pair
            for column in columns
            for pair in _cells(fit, fits, column, namer, "metric" in columns)
        ]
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
    begin = rf"\begin{{tabular}}{{@{{}}{'l' * len(header)}@{{}}}}"
    legend = rf"\multicolumn{{{len(header)}}}{{@{{}}l}}{{\footnotesize {_legend(fits)}}} \\"
    return "\n".join([begin, top, title, middle, *lines, bottom, legend, r"\end{tabular}"])


def _legend(fits: Sequence[Fit]) -> str:
    verdicts = {fit["verdict"] for fit in fits}
    marks = (f"{mark}{name.capitalize()}." for name, mark in _MARKS.items() if name in verdicts)
    return " ".join([r"Brackets hold 95\% intervals.", *marks])


def _cells(
    fit: Fit, fits: Sequence[Fit], column: str, namer: Namer, has_metric: bool
) -> list[tuple[str, str]]:
    """Pairs (title, text) for a fit in `column`: one, or one for each exponent of a law."""
    match column:
        case "learner":
            metric = None if has_metric else fit["metric"]  # it may have its own column
            name = namer.curve(fit["learner"], fit["parameters"], metric)
            return [(column, name + _MARKS.get(fit["verdict"], ""))]
        case "metric":
            return [(column, namer.metric(fit["metric"]))]
        case "exponent" if "law" in fit:
            return [(_term_title(term, namer), _exponent(term)) for term in fit["law"]]
        case "exponent":
            return [("exponent", _exponent(fit))]
        case "level" if "law" in fit:
            return [("constant", _number(fit["level"]))]
        case "level":
            return [(_level_title(fits, namer), _level(fit))]
        case "verdict":
            return [(column, latex(verdict(fit)))]
        case "window":
            return [(column, " to ".join(map(_number, fit["window"] or [None])))]
        case "log_corrected":
            return [(r"$a$ in $K^a \log^b K$", _decimals(fit.get(column)))]
        case "misfit":
            return [(column, _decimals(fit.get(column)))]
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
        "(exact)" if is_exact(low, high) else f"[{shown(low)}, {shown(high)}]"
    )


def _exponent(term: Mapping[str, Any]) -> str:
    return _interval(term["exponent"], term["low"], term["high"], _decimals)


def _level_title(fits: Sequence[Fit], namer: Namer) -> str:
    end, *others = {fit["window"][1] for fit in fits}
    if others:
        return "level at the window's end"
    name = fits[0]["against"] or "episode"
    return f"level at {namer.name(name, 'K' if name == 'episode' else None)} = {_number(end)}"


def _level(fit: Fit) -> str:
    """The curve and its interval at the window's end. They share a power of ten, to save room."""
    places = fit["against_values"] or fit["episodes"]
    if (end := fit["window"][1]) not in places:
        return "-"
    value, low, high = (fit[key][places.index(end)] for key in ("curve", "curve_low", "curve_high"))
    if not value or 0.01 <= abs(value) < 1000:
        return _interval(value, low, high, _number)
    power = math.floor(math.log10(abs(value)))
    value, low, high = (one and one / 10**power for one in (value, low, high))
    text = _interval(value, low, high, lambda one: f"${one:.2f}$")
    return rf"{text} $\times 10^{{{power}}}$"


def _decimals(value: float | None) -> str:
    return re.sub(r"^-(?=\d)", "$-$", decimals(value))


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    mantissa, power = f"{value:.2e}".split("e")
    if -3 < int(power) < 3:
        return f"${value:.3g}$"
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g} \times "
    return f"${factor}10^{{{int(power)}}}$"
