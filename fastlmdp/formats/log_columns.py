"""The named columns of a log, from a file or a table, as labels with None for what is missing.

Row i of a `Coded` column is values[codes[i]]. `recoded` merges equal values and sorts them.
"""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..support.errors import InputError, unknown
from ..support.notes import note
from ..support.storage import read_bytes
from .columns import Coded, arrow_table, coded, coded_values, recoded
from .signatures import explained
from .text_table import MISSING, TextTable, column_key, find_table
from .times import times_of

Wanted = list[tuple[str, str]]  # (role, such as state; column name). The first role is episode.

# How programs write a missing value. In other letter cases these are labels, such as Na for sodium.
_MISSING_LABELS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"}
_SUMMARY = re.compile(r"(.* )?(sub)?totals?\b.*|all|sum|mean|average|median", re.IGNORECASE)
_DAY = 86_400 * 10**9  # nanoseconds
_WHOLE = re.compile(r"0|-?[1-9]\d{0,39}")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?")


def read_columns(source: Any, wanted: Wanted, missing: Collection[str] | None) -> list[Coded]:
    """A column for each wanted pair. A whole number is an int, and an order column is numbers.

    `missing` has the texts besides "" that mean no value. None means _MISSING_LABELS, in CSV only.
    """
    if isinstance(source, str | os.PathLike):
        data = read_bytes(path := Path(source).expanduser())
        if (source := arrow_table(path, data)) is None:
            return _text_columns(str(path), data, wanted, missing)
    try:
        arrays = _arrays(source, wanted)
    except (TypeError, KeyError, OverflowError, pa.ArrowException) as error:
        raise InputError(
            f"the source is not a path, or a table of plain columns: {error}"
        ) from None
    return [
        _from_arrow(*one, array, missing or ()) for one, array in zip(wanted, arrays, strict=True)
    ]


def number_in(label: Any) -> Decimal | None:
    """The value that a label spells, if it is a number."""
    return Decimal(text) if _NUMBER.fullmatch(text := str(label).replace(",", ".")) else None


def _among(labels: list[Any], words: Collection[str]) -> list[Any]:
    """The labels that are one of these words. A number such as -999 counts in any spelling."""
    known = {*words, *map(number_in, words)} - {None}
    return [one for one in labels if known and (str(one) in known or number_in(one) in known)]


def _column(role: str, name: str, known: list[Any]) -> Any:
    """The exact name, or else one that differs only in letter case, spaces, _ or -."""
    alike = [one for one in known if one == name]
    alike = alike or [one for one in known if column_key(str(one)) == column_key(name)]
    if len(alike) > 1:
        raise InputError(f"the log has two columns named {name}")
    if not alike:
        raise unknown(f"column for the {role}", name, map(str, known))
    return alike[0]


def _arrays(source: Any, wanted: Wanted) -> list[pa.ChunkedArray]:
    import pandas as pd

    if not isinstance(source, Mapping | pd.DataFrame):
        source = pa.RecordBatchReader.from_stream(source).read_all()
        return [source[_column(*one, source.column_names)] for one in wanted]
    # Only the named columns are converted, since another one may hold anything.
    picked = [pd.Series(source[_column(*one, list(source))]) for one in wanted]
    return pa.table({str(place): one for place, one in enumerate(picked)}).columns


def _from_arrow(role: str, name: str, array: pa.ChunkedArray, missing: Collection[str]) -> Coded:
    if role == "order" and getattr(array.type, "ordered", False):
        array = pa.chunked_array([array.combine_chunks().indices])  # an ordered categorical
    elif role == "order" and pa.types.is_interval(array.type):  # as in SQL, a month has 30 days
        spans = array.to_pylist()
        return coded_values(
            [one and (30 * one.months + one.days) * _DAY + one.nanoseconds for one in spans]
        )
    elif role == "order" and pa.types.is_temporal(array.type):
        array = array.cast(f"int{array.type.bit_width}")  # as text, it would show local time
    if role == "order" and pa.types.is_primitive(array.type) and not (array.null_count or missing):
        numbers, codes = np.unique(array.to_numpy(), return_inverse=True)  # quick for a million
        return Coded(codes, [one if one == one else None for one in numbers.tolist()])
    codes, values = coded(array)
    # A data frame turns whole numbers into floats where some are missing.
    labels = [int(one) if type(one) is float and one.is_integer() else one for one in values]
    absent = {"", *_among(labels, missing)}
    column = recoded(codes, [None if one in absent else one for one in labels])
    return _as_order(name, column) if role == "order" else column


def _as_order(name: str, column: Coded) -> Coded:
    """Text would sort by its letters, which puts 10 before 2. So it must be numbers or times."""
    codes, values = column
    if None in values or not any(isinstance(one, str) for one in values):
        return column
    if all(_NUMBER.fullmatch(str(one)) for one in values):
        return recoded(codes, [Decimal(one) for one in values])
    moments, places = np.unique(times_of(name, list(map(str, values))), return_inverse=True)
    return Coded(places[codes], moments.tolist())


def _text_columns(
    name: str, data: bytes, wanted: Wanted, missing: Collection[str] | None
) -> list[Coded]:
    keys = {column_key(one) for _, one in wanted}
    try:
        # A header scores 1 for each wanted column, and a half for having two or more fields.
        table = find_table(
            name,
            data,
            lambda header: len(keys & {*map(column_key, header)}) + min(len(header) - 1, 1) / 2,
        )
        wanted = [(role, _column(role, one, list(table.columns))) for role, one in wanted]
    except InputError as error:
        raise explained(error, name, data, "Save it as CSV or Parquet") from None
    table = _without_summaries(table, wanted[0][1])
    return [_from_text(role, key, table, missing) for role, key in wanted]


def _without_summaries(table: TextTable, id_key: str) -> TextTable:
    """Drop rows like "Total". Their id is such a word or empty, and no adjacent row shares it."""
    ids = table.columns[id_key]
    words = {one for one in set(ids) if not one or _SUMMARY.fullmatch(one)}
    rows = [
        row
        for row, one in enumerate(ids if words else ())
        if one in words
        and one not in ids[max(row - 1, 0) : row] + ids[row + 1 : row + 2]
        and any(_SUMMARY.fullmatch(texts[row]) for texts in table.columns.values())
    ]
    if not rows or len(rows) == len(ids):
        return table
    table, said = table.without_rows(np.isin(np.arange(len(ids)), rows))
    note(said)
    return table


def _from_text(role: str, key: str, table: TextTable, missing: Collection[str] | None) -> Coded:
    codes, texts = coded_values(table.columns[key])
    absent = {"", *(_MISSING_LABELS if missing is None else _among(texts, missing))}
    if role in ("reward", "count"):  # where only numbers belong, any such word is missing
        absent |= {one for one in texts if one.lower() in MISSING}
    elif missing is None and (words := sorted(_MISSING_LABELS.intersection(texts))):
        note(
            f"{words[0]} in the column {key} is taken as a missing value. If it is a label, pass "
            'missing=[""]'
        )
    labels: list[Any] = [None if one in absent else one for one in texts]
    if all(_WHOLE.fullmatch(one) for one in labels if one):
        return recoded(codes, [one and int(one) for one in labels])
    is_numeric = role == "order" and all(table.is_number(one) for one in labels if one)
    if role in ("reward", "count") or is_numeric:
        fields = ["nan" if one in absent else one for one in table.columns[key]]
        (numbers,) = replace(table, columns={key: fields}).numbers(key, missing_ok=True)
        return _from_arrow(role, key, pa.chunked_array([numbers]), ())
    return _as_order(key, recoded(codes, labels)) if role == "order" else _labels(codes, labels)


def _labels(codes: np.ndarray, texts: list[Any]) -> Coded:
    """Texts become numbers only if all read back as written. Others like 01 still sort by value."""
    present = [one for one in texts if one is not None]
    if any(number_in(one) is None for one in present):
        return recoded(codes, texts)
    values: dict[Any, Any] = {one: number_in(one) for one in present}
    is_plain = (
        one.replace(",", ".") in (repr(float(own)), str(int(own))) for one, own in values.items()
    )
    if all(is_plain) and len({*values.values()}) == len(values):
        numbers = {one: int(own) if own == int(own) else float(own) for one, own in values.items()}
        return recoded(codes, [numbers.get(one) for one in texts])
    ordered = [*sorted(present, key=values.__getitem__), *([None] if None in texts else [])]
    place = {one: i for i, one in enumerate(ordered)}
    return Coded(np.array([place[one] for one in texts], np.int32)[codes], ordered)
