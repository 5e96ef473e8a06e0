"""One file or table of curves as plain columns, whatever its format and however it is laid out."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...arrow import to_numbers
from ...errors import InputError
from ...formats.signatures import explained
from ...formats.text_table import TextTable, column_keys, find_table
from ...storage import read_bytes
from ..data import METRICS, Coded, coded, coded_values, constant
from .names import BESIDE_CURVES, FILE, SEED_WITH_NUMBER, SUMMARY, Options, find_roles, named_like
from .runs import marks_whole_runs

_ADVICE = "Save it as CSV or Parquet, with the columns episode, regret and seed"


@dataclass
class Sheet:
    """Every column has an entry for each row."""

    episode: np.ndarray
    metrics: dict[str, np.ndarray]
    labels: dict[str, Coded]  # the seed and the learner, if the file has them
    others: dict[str, Coded]
    roles: dict[str, str]  # where the episode, the regret and the labels came from
    notes: list[str] = field(default_factory=list)


def read_sheet(path: Path, options: Options) -> Sheet:
    name, data = str(path), read_bytes(path)
    try:
        if data.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
            return from_table(name, pq.ParquetFile(pa.BufferReader(data)).read(), options)
        if data.startswith(b"ARROW1"):
            return from_table(name, pa.ipc.open_file(data).read_all(), options)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is not a readable Parquet or Arrow file ({error})") from None
    try:
        return _from_text(
            find_table(name, data, lambda keys: _header_score(keys, options)), options
        )
    except InputError as error:
        raise explained(error, name, data, _ADVICE) from None


def _header_score(keys: list[str], options: Options) -> float:
    """How much a row looks like the header. A title may mention regret or episodes too."""
    if {"episode", "regret"} <= set(keys) and not options.columns:
        return math.inf
    if sum(map(bool, keys)) < 2:
        return 0.0
    known = sum(bool(named_like(role, keys)) for role in ("episode", "regret", "seed", "learner"))
    return 0.5 + known + sum(key in keys for key in options.columns.values())


def _from_text(table: TextTable, options: Options) -> Sheet:
    roles = find_roles(table.name, list(table.columns), options)
    table, notes = _without_summaries(table, roles)
    needed = [roles[role] for role in ("episode", *METRICS) if role in roles]
    labelling = [roles.get("seed"), roles.get("learner")]
    enough = 1.0 if "regret" in roles else 0.5  # a curve with a wrong field must be refused
    numeric = [
        key
        for key in table.columns
        if key in needed or (key not in labelling and table.numeric_share(key) >= enough)
    ]
    numbers = dict(zip(numeric, table.numbers(*numeric, missing_ok=True), strict=True))
    table.refuse(
        roles["episode"], ~(numbers[roles["episode"]] >= 0), "it must be a number from 0 up"
    )
    if any(learners := table.columns.get(roles.get("learner", ""), [])):
        table.refuse(roles["learner"], np.array(learners) == "", "other rows name one")
    labels = {
        key: _labels(texts, numbers.get(key), key == roles.get("seed"), key == roles.get("learner"))
        for key, texts in table.columns.items()
        if key not in needed
    }
    return _arranged(table.name, roles, numbers, labels, options, notes)


def _without_summaries(table: TextTable, roles: dict[str, str]) -> tuple[TextTable, list[str]]:
    """Without rows such as "Total". A learner of such a name has more rows than a few."""
    summary = np.zeros(len(table.lines), np.bool_)
    for key, texts in table.columns.items():
        for word in filter(SUMMARY.fullmatch, set(texts)):
            rows = np.array(texts) == word
            counted = key in (roles["episode"], roles.get("seed"))
            summary |= rows & (counted or rows.sum() < 3 or "total" in word.lower())
    if not summary.any() or summary.all():
        return table, []
    line = table.lines[int(np.argmax(summary))]
    note = (
        f"rows of totals or means are left out: {summary.sum()}, from line {line} of {table.name}"
    )
    return table.without(summary), [note]


def _labels(texts: list[str], numbers: np.ndarray | None, is_seed: bool, is_name: bool) -> Coded:
    """Whole numbers are read exactly, since an id may be too long for a float."""
    codes, values = coded_values(texts)
    if not is_name and all(re.fullmatch(r"[+-]?\d{1,40}(\.0+)?", text) for text in values):
        whole = coded_values([int(text.partition(".")[0]) for text in values])
        if numbers is None or (np.array(whole.values, float)[whole.codes[codes]] == numbers).all():
            return Coded(whole.codes[codes], whole.values)
    if numbers is None or is_seed:
        return Coded(codes, values)
    return coded(pa.array(numbers))


def from_table(name: str, table: pa.Table, options: Options) -> Sheet:
    keys = column_keys(table.column_names)
    for key in keys:
        if keys.count(key) > 1:
            raise InputError(f"{name} needs one column named {key}, and has {keys.count(key)}")
    if len(table) == 0:
        raise InputError(f"{name} has no rows")
    table, roles, numbers = table.rename_columns(keys), find_roles(name, keys, options), {}
    needed = [roles[role] for role in ("episode", *METRICS) if role in roles]
    for key, kind in zip(keys, table.schema.types, strict=True):
        is_number = pa.types.is_floating(kind) or pa.types.is_integer(kind)
        if key in needed or (is_number and "regret" not in roles):
            try:
                numbers[key] = to_numbers(table[key].cast(pa.float64(), safe=False))
            except pa.ArrowException as error:
                raise InputError(f"{name}: {key} must hold numbers ({error})") from None
    episode = numbers[roles["episode"]]
    if (np.isinf(episode) | (episode < 0)).any():
        raise InputError(f"{name}: {roles['episode']} must be a finite number from 0 up")
    labels = {key: coded(table[key]) for key in keys if key not in needed}
    return _arranged(name, roles, numbers, labels, options, [])


def _arranged(
    name: str, roles: dict[str, str], numbers: dict[str, np.ndarray], columns: dict[str, Coded],
    options: Options, notes: list[str],
) -> Sheet:  # fmt: skip
    episode = numbers[roles["episode"]]
    if FILE in roles.values():
        columns.setdefault(FILE, constant(Path(name).name, len(episode)))
    labels: dict[str, Coded] = {
        role: columns[roles[role]] for role in ("seed", "learner") if role in roles
    }
    others = {key: column for key, column in columns.items() if key not in roles.values()}
    metrics = {role: numbers[roles[role]] for role in METRICS if role in roles}
    sheet = Sheet(episode, metrics, labels, others, roles, notes)
    return sheet if "regret" in roles else _lengthened(name, sheet, numbers, options.wide)


def _lengthened(name: str, wide: Sheet, numbers: dict[str, np.ndarray], role: str | None) -> Sheet:
    """From a column for each seed or learner to a row for each."""
    start = [column.codes for column in wide.labels.values()]
    curves = [
        key
        for key, column in wide.others.items()
        if key in numbers
        and not key.startswith(("unnamed", "_"))
        and not marks_whole_runs(column.codes, start, wide.episode)
    ]
    seeds = [key for key in wide.others if key in numbers and re.search(SEED_WITH_NUMBER, key)]
    summaries = [
        key
        for key in dict.fromkeys(curves + seeds)
        if BESIDE_CURVES.search(key) or (SUMMARY.fullmatch(key) and role != "learner")
    ]
    curves, seeds = ([key for key in keys if key not in summaries] for keys in (curves, seeds))
    if (
        role != "learner"
        and seeds
        and (role or len({re.sub(r"\d", "", key) for key in seeds}) == 1)
    ):
        role, curves = "seed", seeds
    if not role or not curves:
        raise InputError(
            f"{name} has no column named regret. Name one with --column regret=NAME, or pass "
            "--wide seed or --wide learner if each column is a curve. "
            f"It has: {', '.join([*wide.roles.values(), *wide.others][:12])}"
        )
    if role in wide.labels:
        raise InputError(
            f"{name} has the {role} in {wide.roles[role]}, so --wide {role} cannot apply"
        )
    if summaries:
        wide.notes.append(f"these columns of {name} are not read as curves: {', '.join(summaries)}")

    def repeated(columns: dict[str, Coded]) -> dict[str, Any]:
        kept = {key: column for key, column in columns.items() if key not in curves + summaries}
        return {
            key: Coded(np.tile(codes, len(curves)), values) for key, (codes, values) in kept.items()
        }

    own = Coded(np.repeat(np.arange(len(curves), dtype=np.int32), len(wide.episode)), curves)
    shown = f"{len(curves)} columns from {curves[0]} on"
    return Sheet(
        np.tile(wide.episode, len(curves)),
        {"regret": np.concatenate([numbers[key] for key in curves])},
        repeated(wide.labels) | {role: own},
        repeated(wide.others),
        wide.roles | {"regret": shown, role: "their names"},
        wide.notes,
    )
