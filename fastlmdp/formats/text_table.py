"""CSV files as people save them: any separator, decimal commas, titles, blank rows, any case."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..support.errors import InputError
from ..support.storage import decode

_SEPARATORS = ";\t,| "
_HEADER_WITHIN = 100  # rows
_SPACES = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3})")  # between thousands: 1 000
_WITH_THOUSANDS = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:\{mark}\d{{3}})+(?:[^\d{mark}]\d*)?") for mark in ",."
}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234: decimals or thousands
_NUMBER = re.compile(r"[+\-\u2212]?[\d.,]*\d[\d.,]*(?:[eE][+-]?\d+)?")
_HUGE = re.compile(r"[eE]\+?([3-9]\d\d|\d{4})")
_DATE = re.compile(r"\d+\.\d\d?\.\d+")
MISSING = {"", "na", "n/a", "nan", "null", "none", "#n/a"}
SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average|avg|median|std|sd|sem|min|max", re.I)

INDEX = "_index"  # the key of a first column without a name

Row = tuple[int, list[str]]  # a line number and its fields


class NoHeader(InputError):
    pass


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


@dataclass
class TextTable:
    name: str
    separator: str
    lines: list[int]  # each row's line number in the file
    columns: dict[str, list[str]]  # by *key*: the column's name as `column_keys` spells it

    def numbers(self, *columns: str, missing_ok: bool = False) -> list[NDArray[np.float64]]:
        """These columns, which share one decimal mark. Missing values are NaN, if allowed."""
        try:
            arrays = [np.array(self.columns[column], dtype=float) for column in columns]
        except ValueError:
            mark = self._decimal_mark(columns)
            arrays = [self._parse(column, mark) for column in columns]
        for column, array in zip(columns, arrays, strict=True):
            wrong = np.isinf(array) if missing_ok else ~np.isfinite(array)
            self.refuse(column, wrong, "it must be a finite number")
        return arrays

    @staticmethod
    def is_number(field: str) -> bool:
        """Whether a field is a number. Ids such as 12e345 and dates such as 31.01.2020 are not."""
        field = _SPACES.sub("", field)
        return bool(_NUMBER.fullmatch(field)) and not (
            _HUGE.search(field) or _DATE.fullmatch(field)
        )

    def numeric_share(self, column: str) -> float:
        """The share of a column's distinct values that are numbers."""
        fields = [one for one in set(self.columns[column]) if one.lower() not in MISSING]
        return sum(map(self.is_number, fields)) / len(fields) if fields else 1.0

    def without_summaries(self, counting: Collection[str | None]) -> tuple["TextTable", list[str]]:
        """The table without rows such as "Total", and a note on them.

        A word like "mean" in 3 or more rows is a label, but not in `counting` columns, like seeds.
        """
        summary = np.zeros(len(self.lines), np.bool_)
        for key, texts in self.columns.items():
            for word in filter(SUMMARY.fullmatch, set(texts)):
                rows = np.array(texts) == word
                summary |= rows & (key in counting or rows.sum() < 3 or "total" in word.lower())
        if not summary.any() or summary.all():
            return self, []
        kept, said = self.without_rows(summary)
        return kept, [said]

    def without_rows(self, summary: NDArray[np.bool_]) -> tuple["TextTable", str]:
        """The table without these rows of totals, and a note on them."""
        columns = {
            key: list(itertools.compress(texts, ~summary)) for key, texts in self.columns.items()
        }
        kept = replace(self, lines=list(itertools.compress(self.lines, ~summary)), columns=columns)
        where = f"line {self.lines[int(np.argmax(summary))]} of {self.name}"
        return kept, f"rows of totals or means are left out: {summary.sum()}, from {where}"

    def refuse(self, column: str, wrong: NDArray[np.bool_], rule: str) -> None:
        if wrong.any():
            raise self._error(column, int(np.argmax(wrong)), rule)

    def _error(self, column: str, row: int, rule: str) -> InputError:
        field = self.columns[column][row]
        return InputError(f"{self.name}, line {self.lines[row]}: {column} is {field!r}, but {rule}")

    def _decimal_mark(self, columns: Sequence[str]) -> str:
        """The first clear field decides. Else 1,234 is 1.234 if ; separates, or is refused."""
        doubtful = None
        for column in columns:
            for row, field in enumerate(self.columns[column]):
                marks = re.findall("[.,]", field)
                if _EITHER_WAY.fullmatch(field):
                    doubtful = doubtful or (marks == [","] and (column, row))
                elif marks:
                    repeated = marks.count(marks[-1]) > 1
                    return ",.".replace(marks[-1], "") if repeated else marks[-1]
        if doubtful and self.separator != ";":
            raise self._error(*doubtful, "its comma could mark decimals or thousands. Use points")
        return "," if doubtful else "."

    def _parse(self, column: str, mark: str) -> NDArray[np.float64]:
        thousands, values = ",.".replace(mark, ""), np.empty(len(self.lines))
        for row, field in enumerate(self.columns[column]):
            field = _SPACES.sub("", field.replace("\u2212", "-"))
            if thousands in field and not _WITH_THOUSANDS[thousands].fullmatch(field):
                raise self._error(column, row, f"other numbers use {mark!r} as the decimal mark")
            try:
                missing = field.lower() in MISSING
                values[row] = (
                    np.nan if missing else float(field.replace(thousands, "").replace(mark, "."))
                )
            except ValueError:
                raise self._error(column, row, "it must be a number") from None
        return values


def _rows(name: str, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(unicodedata.normalize("NFC", text)), delimiter=separator, skipinitialspace=True
    )
    try:
        for row in reader:
            if any(fields := list(map(str.strip, row))):
                yield reader.line_num, fields
    except csv.Error as error:
        raise InputError(f"{name}, line {reader.line_num}: {error}") from None


def find_table(name: str, data: bytes, score: Callable[[list[str]], float]) -> TextTable:
    """The table under the first row whose keys score highest, above 0, under any separator."""
    text, best = decode(name, data), (0.0, 0, "")
    for separator in _SEPARATORS:
        for place, (_, header) in enumerate(
            itertools.islice(_rows(name, text, separator), _HEADER_WITHIN)
        ):
            if (merit := score(_keys(header))) > best[0]:
                best = merit, place, separator
        if best[0] == math.inf:
            break
    if not best[0]:
        raise NoHeader(f"{name} has no header with two or more column names")
    rows = itertools.islice(_rows(name, text, best[2]), best[1], None)
    line, header = next(rows)
    body = [row for row in rows if row[1] != header and not _is_comment(row[1], len(header))]
    if _holds_data(header, body[0][1] if body else []):
        raise NoHeader(f"{name} has no header: line {line} holds data, and no column names")
    keys = _keys(header)
    keys[0] = keys[0] or INDEX
    return _table(name, best[2], keys, _without_row_names(body, len(header), best[2]))


def _holds_data(fields: list[str], below: list[str]) -> bool:
    """Whether a would-be header is a row of numbers, or has them just where the row below does.

    A data frame's column numbers are a header: they count from 0, or follow an empty corner.
    """

    def numbers_in(row: list[str]) -> list[bool]:
        return [bool(_NUMBER.fullmatch(one)) or one.lower() in MISSING for one in row]

    is_like_below = any(map(_NUMBER.fullmatch, fields)) and numbers_in(fields) == numbers_in(below)
    counts = fields == [str(place) for place in range(len(fields))]
    return (all(numbers_in(fields)) or is_like_below) and bool(fields[0]) and not counts


def read_table(
    name: str, data: bytes, required: Sequence[str], optional: Sequence[str] = ()
) -> TextTable:
    """The table under the first row that names all `required` columns: id_state is idstate too."""
    nearest = set[str]()  # the most required columns that any row has, for the error

    def score(keys: list[str]) -> float:
        nonlocal nearest
        present = set(required) & {key.replace("_", "") for key in keys}
        nearest = max(nearest, present, key=len)
        return math.inf if len(present) == len(required) else 0.0

    try:
        table = find_table(name, data, score)
    except NoHeader:
        lacking = ", ".join(column for column in required if column not in nearest)
        raise InputError(
            f"{name} has no column named {lacking}. Its header needs: {', '.join(required)}"
        ) from None
    for key in list(table.columns):
        if key != (plain := key.replace("_", "")) and plain in (*required, *optional):
            if plain in table.columns:
                raise InputError(f"{name} has two columns named {plain}")
            table.columns[plain] = table.columns.pop(key)
    return table


def column_keys(names: Sequence[str]) -> list[str]:
    """The key of each name. Single letters such as t and T keep their case where both occur."""
    both = {name for name in names if len(name) == 1 and name.isupper() and name.lower() in names}
    return [name if name in both else column_key(name) for name in names]


def _keys(header: list[str]) -> list[str]:
    return column_keys([field.lstrip("#") for field in header])


def _without_row_names(rows: list[Row], width: int, separator: str) -> list[Row]:
    """Drop the row names that R writes, which have no column in the header.

    Between commas, one field too many is more likely a decimal comma, so it stays an error.
    """
    named = separator != "," and all(len(fields) == width + 1 and fields[-1] for _, fields in rows)
    if named and len({fields[0] for _, fields in rows}) == len(rows):
        return [(line, fields[1:]) for line, fields in rows]
    return rows


def _is_comment(fields: list[str], width: int) -> bool:
    if not fields[0].startswith("#"):
        return False
    is_id = re.fullmatch(r"#\S+", fields[0]) and len(fields) == width and any(fields[1:])  # #a12
    return not is_id and sum(map(bool, fields)) < width


def _table(name: str, separator: str, keys: list[str], rows: Iterable[Row]) -> TextTable:
    """Columns with an empty key are left out, and short rows are filled with empty fields."""
    for key in filter(None, keys):
        if keys.count(key) > 1:
            raise InputError(f"{name} has two columns named {key}")
    width = max(i for i, key in enumerate(keys) if key) + 1
    lines, body = [], []
    for line, fields in rows:
        if len(fields) != width and any(fields[width:]):
            raise InputError(
                f"{name}, line {line}: {len(fields)} values under {width} column names"
            )
        lines.append(line)
        body.append(fields if len(fields) >= width else fields + [""] * (width - len(fields)))
    if not body:
        raise InputError(f"{name} has no rows under its header")
    columns = {key: [row[i] for row in body] for i, key in enumerate(keys) if key}
    return TextTable(name, separator, lines, columns)


def read_matrix(name: str, data: bytes) -> NDArray[np.float64]:
    """A grid of numbers. Titles, a header of words and columns of words are left out."""
    text = decode(name, data)
    for separator in _SEPARATORS:
        rows = [row for row in _rows(name, text, separator) if row[1][0].lower() != "total"]
        numeric = [
            [i for i, field in enumerate(fields) if _NUMBER.fullmatch(field)] for _, fields in rows
        ]
        grid = max(reversed(numeric), key=len, default=[])  # the places of the columns of numbers
        if len(grid) > 1:
            width = len(rows[numeric.index(grid)][1])
            first = next(i for i, own in enumerate(numeric) if own and len(rows[i][1]) == width)
            # A data frame's header has an empty corner, above the labels of its rows.
            header = first if not rows[first][1][0] and first + 1 < len(rows) else first - 1
            if header >= 0 and grid[0] == 0 and not rows[header][1][0]:
                first, grid = header + 1, grid[1:]
            table = _table(name, separator, [f"column {i + 1}" for i in range(width)], rows[first:])
            return np.column_stack(table.numbers(*(f"column {i + 1}" for i in grid)))
    raise InputError(f"{name} has no row of two or more numbers")
