"""Fits as a printed table, LaTeX and JSON. A *term* is one parameter's factor in a fitted law."""

import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..support.storage import replacing
from .comparison import Row
from .data import Data
from .fit import Fit
from .labels import Namer
from .latex import as_latex
from .remarks import remarks
from .wording import decimals, is_exact, verdict


def _interval(term: Mapping[str, Any]) -> str:
    if term["low"] is None:
        return "-"
    ends = term["low"], term["high"]
    return "exact" if is_exact(*ends) else " to ".join(map(decimals, ends))


def _fields(fit: Fit) -> list[tuple[str, str]]:
    """A fit's row of the table, as pairs (column's title, text)."""
    numbers = [(_term_title(term), _term(term)) for term in fit.get("law", [])]
    if numbers:
        numbers += [("constant", short(fit["level"])), ("misfit", short(fit["misfit"]))]
    else:
        numbers = [("exponent", decimals(fit["exponent"])), ("95% interval", _interval(fit))]
    return [
        ("learner", Namer().curve(fit["learner"], fit["parameters"])),
        ("metric", fit["metric"]),
        *numbers,
        ("window", " to ".join(short(end, 2) for end in fit["window"] or [None])),
        ("seeds", str(fit["seeds"] or "-")),
        ("verdict", verdict(fit)),
    ]


def _term_title(term: Mapping[str, Any]) -> str:
    name = Namer().text(term["name"])
    return f"{name}^p" if term["form"] == "power" else f"exp(p·{name})"


def _term(term: Mapping[str, Any]) -> str:
    return decimals(term["exponent"]) + ("" if term["low"] is None else f" ({_interval(term)})")


def short(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e")


def in_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def as_text(fits: Sequence[Fit]) -> str:
    rows = [[text for _, text in _fields(fit)] for fit in fits]
    header = [title for title, _ in _fields(fits[0])]
    return "\n".join([*in_columns([header, *rows]), "", *remarks(fits)])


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
        lines += [*in_columns(table), *_leads(rows)]
        lines += [*(f"warning: {warning}" for warning in rows[0]["warnings"]), ""]
    return "\n".join(lines).rstrip()


def _leads(rows: Sequence[Row]) -> list[str]:
    """Each stretch in which only one learner is ever surely lower, and how the comparison ends."""
    clear, lines = [row for row in rows if row["ahead"]], list[str]()
    for learner, stretch in itertools.groupby(clear, lambda row: row["ahead"]):
        episodes = [short(row["episode"]) for row in stretch]
        verb = "overtakes, and is" if lines else "is"
        lines.append(
            f"{Namer().text(learner)} {verb} ahead at {len(episodes)} checkpoints, "
            f"from K = {episodes[0]} to {episodes[-1]}."
        )
    if not rows[-1]["ahead"]:
        lines.append(f"At K = {short(rows[-1]['episode'])} the two cannot be told apart.")
    return lines


def as_json(fits: Sequence[Fit]) -> str:
    return json.dumps(fits, default=str, allow_nan=False)


def save_fits(fits: Sequence[Fit], data: Data, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    table = as_latex(fits, data.labels, data.plot.get("table"))
    for suffix, text in [(".json", as_json(fits)), (".tex", table)]:
        with replacing(Path(f"{stem}{suffix}")) as temporary:
            temporary.write_text(text + "\n", encoding="utf-8")
