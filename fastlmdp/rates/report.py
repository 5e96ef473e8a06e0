"""Fits as text: a printed table, a LaTeX table and JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..storage import replacing
from .fit import Fit

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
}  # fmt: skip
_HEADER = [
    "learner",
    "metric",
    "exponent",
    "95% interval",
    "log-corrected",
    "window",
    "seeds",
    "verdict",
]


def _with_parameters(learner: str, parameters: dict[str, Any]) -> str:
    shown = (
        f"{key}={value:.6g}" if type(value) is float else f"{key}={value}"
        for key, value in parameters.items()
    )
    name = f"{learner} ({', '.join(shown)})" if parameters else learner
    return "".join(character if character.isprintable() else " " for character in name)


def series_name(learner: str, metric: str, parameters: dict[str, Any]) -> str:
    name = _with_parameters(learner, parameters)
    return name if metric == "regret" else f"{name}, blind regret"


def _fields(fit: Fit) -> list[str]:
    def number(key: str) -> str:
        return "-" if fit[key] is None else f"{fit[key]:.3f}"

    return [
        _with_parameters(fit["learner"], fit["parameters"]),
        fit["metric"],
        number("exponent"),
        "-" if fit["low"] is None else f"{number('low')} to {number('high')}",
        number("log_corrected"),
        " to ".join(f"{end:.2g}".replace("e+0", "e").replace("e+", "e") for end in fit["window"]),
        str(fit["seeds"]),
        fit["verdict"],
    ]


def as_text(fits: Sequence[Fit]) -> str:
    rows = [_HEADER, *map(_fields, fits)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    for fit in fits:
        lines += [
            "",
            f"{series_name(fit['learner'], fit['metric'], fit['parameters'])}: {fit['reason']}.",
        ]
        axes = [
            f"{word} over {', '.join(fit[f'{word}_over'])}"
            for word in ("worst", "best")
            if fit[f"{word}_over"]
        ]
        if axes:
            lines.append(f"  The curve is the {', then the '.join(axes)}.")
        lines += [f"  warning: {warning}" for warning in fit["warnings"]]
    return "\n".join(lines)


def as_latex(fits: Sequence[Fit]) -> str:
    """A plain `tabular`, which needs no package."""
    header, *rows = (
        " & ".join(field.translate(str.maketrans(_LATEX)) for field in row) + r" \\"
        for row in [_HEADER, *map(_fields, fits)]
    )
    return "\n".join(
        [
            r"\begin{tabular}{llrrrrrl}",
            r"\hline",
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
        ]
    )


def as_json(fits: Sequence[Fit]) -> str:
    return json.dumps(fits, default=str, allow_nan=False)


def save_fits(fits: Sequence[Fit], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in [("fits.json", as_json(fits)), ("fits.tex", as_latex(fits))]:
        with replacing(folder / name) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
