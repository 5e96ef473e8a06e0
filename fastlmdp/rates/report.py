"""Fits as text: a printed table, a LaTeX table and JSON."""

import itertools
import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..support.storage import replacing
from .comparison import Row
from .fit import Fit
from .labels import Namer, latex

_NEW_RUNS = re.compile(r"episodes=\d|planning\.")  # settings that no folder can take on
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


def _fields(fit: Fit) -> list[str]:
    def number(key: str) -> str:
        return "-" if fit[key] is None else f"{fit[key]:z.3f}"

    return [
        Namer().curve(fit["learner"], fit["parameters"]),
        fit["metric"],
        number("exponent"),
        "-" if fit["low"] is None or not fit["seeds"] else f"{number('low')} to {number('high')}",
        number("log_corrected"),
        " to ".join(short(end, 2) for end in fit["window"]),
        str(fit["seeds"] or "-"),
        fit["verdict"],
    ]


def short(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e")


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_text(fits: Sequence[Fit]) -> str:
    lines = in_columns([_HEADER, *map(_fields, fits)])
    for fit in fits:
        lines += [
            "",
            f"{Namer().curve(fit['learner'], fit['parameters'], fit['metric'])}: {fit['reason']}.",
        ]
        axes = [
            f"{word} over {', '.join(fit[f'{word}_over'])}"
            for word in ("worst", "best")
            if fit[f"{word}_over"]
        ]
        if axes:
            lines.append(f"  The curve is the {', then the '.join(axes)}.")
        if fit["against"]:
            lines.append(f"  The slope is against {fit['against']}, at the last checkpoint.")
        if fit["against"] and fit["best_over"]:
            lines.append(
                f"  One tuning, the best at the worst {fit['against']}, is held along it."
                if fit["holds_tuning"]
                else f"  Each {fit['against']} has its own tuning, as it is not in worst_over."
            )
        if axes and fit["tune_seeds"]:
            lines.append(f"  {fit['tune_seeds']} other seeds chose those points.")
        lines += [f"  warning: {warning}" for warning in fit["warnings"]]
        if fit["advice"]:
            settings = shlex.join(word for one in fit["advice"] for word in ("--set", one))
            place = ", with another --out" if any(map(_NEW_RUNS.match, fit["advice"])) else ""
            lines.append(f"  To settle it, run the sweep again{place}, and add: {settings}")
    return "\n".join(lines)


def comparison_as_text(pairs: Sequence[Sequence[Row]], first: str, second: str) -> str:
    lines, name = [], Namer().text
    for rows in pairs:
        where = f" ({Namer().values(rows[0]['parameters'])})" if rows[0]["parameters"] else ""
        lines.append(
            f"{rows[0]['metric']} of {name(first)} minus {name(second)}{where}, "
            f"paired over {rows[0]['seeds']} seeds"
        )
        table = [["episode", "difference", "95% interval", "ratio", "ahead"]]
        for row in rows:
            interval = "-" if row["low"] is None else f"{short(row['low'])} to {short(row['high'])}"
            numbers = [short(row[key]) for key in ("episode", "difference", "ratio")]
            table.append([*numbers[:2], interval, numbers[2], name(row["ahead"] or "-")])
        lines += [*in_columns(table), *_overtakings(rows)]
        lines += [*(f"warning: {warning}" for warning in rows[0]["warnings"]), ""]
    return "\n".join(lines).rstrip()


def _overtakings(rows: Sequence[Row]) -> list[str]:
    clear = [row for row in rows if row["ahead"]]
    return [
        f"{Namer().text(row['ahead'])} overtakes between K = {short(before['episode'])} and "
        f"{short(row['episode'])}."
        for before, row in itertools.pairwise(clear)
        if row["overtakes"]
    ] or ["Neither is seen to overtake the other."]


def _latex_number(value: float | None) -> str:
    if value is None:
        return "-"
    mantissa, power = f"{value:.2e}".split("e")
    if -3 < int(power) < 3:
        return f"${value:.3g}$"
    factor = "" if float(mantissa) == 1 else rf"{float(mantissa):g} \times "
    return f"${factor}10^{{{int(power)}}}$"


def as_latex(fits: Sequence[Fit], labels: Mapping[str, str]) -> str:
    """A `tabular` that takes booktabs' rules if they exist, and else plain ones."""
    namer, rows = Namer(labels, latex), []
    for fit in fits:
        _, _, *numbers, _, seeds, verdict = _fields(fit)
        ends = zip(fit["against_values"] or fit["episodes"], fit["curve"], strict=True)
        rows.append(
            [
                namer.curve(fit["learner"], fit["parameters"]),
                namer.metric(fit["metric"]),
                *(re.sub(r"-(?=\d)", "$-$", one) for one in numbers),
                " to ".join(map(_latex_number, fit["window"])),
                _latex_number(dict(ends).get(fit["window"][1])),
                seeds,
                latex(verdict),
            ]
        )
    header = map(latex, [*_HEADER[:-2], "level at its end", *_HEADER[-2:]])
    top, middle, bottom = (
        rf"\csname\ifdefined\{rule} {rule}\else hline\fi\endcsname"
        for rule in ("toprule", "midrule", "bottomrule")
    )
    title, *lines = (" & ".join(row) + r" \\" for row in [header, *rows])
    return "\n".join(
        [r"\begin{tabular}{llrrrrrrl}", top, title, middle, *lines, bottom, r"\end{tabular}"]
    )


def as_json(fits: Sequence[Fit]) -> str:
    return json.dumps(fits, default=str, allow_nan=False)


def save_fits(fits: Sequence[Fit], labels: Mapping[str, str], stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix, text in [(".json", as_json(fits)), (".tex", as_latex(fits, labels))]:
        with replacing(Path(f"{stem}{suffix}")) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
