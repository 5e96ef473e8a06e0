"""Logs of episodes, with a row for each step. docs/logs.md has the rules."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import InputError, unknown
from ..model.episodes import Episodes, labelled
from ..model.labels import Labels
from ..model.layout import require_room
from ..model.payoffs import NO_PAYOFFS, distinct_rewards
from ..notes import note
from ..parameters import Text, typed
from ..storage import read_bytes
from .columns import Coded, arrow_table, coded, coded_values, constant
from .signatures import explained
from .text_table import MISSING, TextTable, column_key, find_table

TERMINAL = "terminal"  # the state that a log gains for the end of its episodes
_MOST_REWARDS = 1000
_ISO_TIME = re.compile(r"(\d{4}-\d\d-\d\d)?[ T]?(\d\d:\d\d[\d:.]*Z?)?([+-][\d:]+)?")
_TRUTHS = {"true": 1, "t": 1, "yes": 1, "1": 1, "false": 0, "f": 0, "no": 0, "0": 0, "none": 0}


def read_episodes(
    source: Any, episode: str = "id", order: str | None = None, state: str | None = None,
    action: str | None = None, reward: str | None = None, symbol: str | None = None,
    terminal: str | None = None, count: str | None = None,
) -> Episodes:  # fmt: skip
    """Read a log with a row for each step: a state, the action there, and the reward that followed.

    An episode is cut after its last row, or at a missing value. The last row's action and reward
    are dropped, since their next state is unknown, unless it is terminal or there is one state.

    Parameters
    ----------
    source : data frame, Arrow table, dict of columns, or path
        A file is CSV or Parquet.
    episode : str
        The column that says which episode a row belongs to.
    order : str, optional
        The column of numbers or dates that orders its rows. By default they are in order.
    state, action, symbol : str, optional
        Columns of labels. Without one, that role has one value. The symbol is the first row's.
    reward : str, optional
        A column of numbers, with up to 1,000 distinct values.
    terminal : str, optional
        A column that is true where a step ends its episode for good.
    count : str, optional
        The column of how many equal episodes one stands for.

    Returns
    -------
    Episodes
        One row for each episode, in the order of their ids. `names` lists the labels, sorted.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> log = {"id": [1, 1, 1, 2, 2], "stage": ["mild", "mild", "bad", "mild", "bad"]}
    >>> episodes = fl.read_episodes(log, state="stage")
    >>> episodes.names["state"], episodes.lengths.tolist()
    (['bad', 'mild'], [2, 1])
    """
    given = {"episode": episode, "order": order, "state": state, "action": action}
    given |= {"reward": reward, "symbol": symbol, "terminal": terminal, "count": count}
    wanted = {
        role: typed(role, name, Text)
        for role, name in given.items()
        if name is not None or role == "episode"
    }
    return _Log(wanted, _read_columns(source, wanted)).episodes()


def _read_columns(source: Any, wanted: dict[str, str]) -> dict[str, Coded]:
    """By role. A missing value is None, and a whole number is an int."""
    if isinstance(source, str | os.PathLike):
        path, data = Path(source), read_bytes(Path(source))
        if (source := arrow_table(path, data)) is None:
            return _text_columns(str(path), data, wanted)
    try:
        names = list(getattr(source, "column_names", None) or getattr(source, "columns", source))
        picked = {role: source[_column(role, name, names)] for role, name in wanted.items()}
        table = pa.table(picked)
    except (TypeError, KeyError, IndexError, OverflowError, pa.ArrowException) as error:
        raise InputError(
            f"the source is not a path, or a table of plain columns: {error}"
        ) from None
    if "order" in wanted and getattr(table["order"].type, "ordered", False):
        ranks = table["order"].combine_chunks().indices  # an ordered categorical
        table = table.set_column(table.column_names.index("order"), "order", ranks)
    return {role: _whole_where_possible(coded(table[role])) for role in wanted}


def _column(role: str, name: str, known: list[Any]) -> Any:
    alike = [one for one in known if one == name]
    alike = alike or [one for one in known if column_key(str(one)) == column_key(name)]
    if len(alike) > 1:
        raise InputError(f"the log has two columns named {name}")
    if not alike:
        raise unknown(f"column for the {role}", name, map(str, known))
    return alike[0]


def _text_columns(name: str, data: bytes, wanted: dict[str, str]) -> dict[str, Coded]:
    keys = {column_key(one) for one in wanted.values()}
    try:
        table = find_table(
            name,
            data,
            lambda header: len(keys & {*map(column_key, header)}) + min(len(header) - 1, 1) / 2,
        )
        own = {role: _column(role, one, list(table.columns)) for role, one in wanted.items()}
    except InputError as error:
        raise explained(error, name, data, "Save it as CSV or Parquet") from None
    return {
        role: _text_labels(table, key, role in ("reward", "count")) for role, key in own.items()
    }


def _text_labels(table: TextTable, key: str, must_be_numbers: bool) -> Coded:
    """Numbers if all are, but an id such as 007 stays text. "none" is a label like any other."""
    codes, texts = coded_values(table.columns[key])
    labels: list[Any] = [None if one.lower() in MISSING - {"none"} else one for one in texts]
    present = [one for one in labels if one is not None]
    if all(re.fullmatch(r"-?(0|[1-9]\d{0,39})", one) for one in present):
        labels = [one and int(one) for one in labels]
    elif must_be_numbers or (
        table.numeric_share(key) == 1
        and not any(re.match(r"0\d|none|\d+\.\d+\.", one, re.I) for one in present)
    ):
        return _whole_where_possible(coded(pa.array(*table.numbers(key, missing_ok=True))))
    return _recoded(codes, labels)


def _whole_where_possible(column: Coded) -> Coded:
    """A data frame turns whole numbers into floats where some are missing."""
    is_whole = [type(one) is float and one.is_integer() for one in column.values]
    labels = [
        int(one) if whole else one for one, whole in zip(column.values, is_whole, strict=True)
    ]
    return _recoded(column.codes, [None if one == "" else one for one in labels])


def _recoded(codes: np.ndarray, labels: list[Any]) -> Coded:
    places, values = coded_values(labels)
    return Coded(places[codes], values)


def _note_lookalikes(role: str, labels: list[Any]) -> None:
    """Labels are never merged, but a slip of the hand should not add a state unnoticed."""
    seen: dict[str, str] = {}
    for label in (one for one in labels if isinstance(one, str)):
        key = unicodedata.normalize("NFKC", label).casefold().strip(" .")
        if seen.setdefault(key, label) != label:
            note(f"{seen[key]!r} and {label!r} look alike, but are two {role}s")
            return


class _Log:
    """The columns by role, with the rows sorted by episode and then by order."""

    def __init__(self, wanted: dict[str, str], columns: dict[str, Coded]) -> None:
        self._wanted, self._columns = wanted, columns
        if len(columns["episode"].codes) == 0:
            raise InputError("the log has no rows")
        for role in {"episode", "order", "count"} & wanted.keys():
            if (missing := self._is_missing(role)).any():
                raise InputError(
                    f"{wanted[role]} is missing in row {missing.argmax() + 1} of the log"
                )
        keys = [self._ranks(), columns["episode"].codes]
        rows = np.lexsort(keys)
        self._columns = {role: Coded(one.codes[rows], one.values) for role, one in columns.items()}
        self._owner = self._columns["episode"].codes
        self._first = np.flatnonzero(np.diff(self._owner, prepend=-1))
        self._step = np.arange(len(rows)) - self._first[self._owner]
        self._is_last = np.append(self._step[1:] == 0, True)
        if (again := (np.diff(keys[0][rows], prepend=-1) == 0) & (self._step > 0)).any():
            self._refuse(
                again, f"two rows with {wanted['order']} = {self._value('order', again)!r}"
            )

    def _ranks(self) -> np.ndarray:
        if "order" not in self._columns:
            return np.arange(len(self._columns["episode"].codes))
        codes, values = self._columns["order"]
        # Texts sort by their letters, which puts "10" before "2". Only ISO dates sort rightly so.
        for one in values:
            if isinstance(one, str) and not _ISO_TIME.fullmatch(one):
                raise InputError(
                    f"{self._wanted['order']} holds {one!r}, but order takes numbers, or dates "
                    "such as 2020-01-31. Leave it out if the rows are in order"
                )
        return codes

    def _is_missing(self, role: str) -> np.ndarray:
        if role not in self._columns:
            return np.zeros(len(self._columns["episode"].codes), np.bool_)
        codes, values = self._columns[role]
        return np.array([one is None for one in values])[codes]

    def _value(self, role: str, rows: np.ndarray) -> Any:
        """In the first of these rows."""
        codes, values = self._columns[role]
        return values[codes[rows.argmax()]]

    def _refuse(self, rows: np.ndarray, what: str) -> None:
        if rows.any():
            raise InputError(f"the episode {self._value('episode', rows)!r} has {what}")

    def _labels(self, role: str, rows: Any = slice(None)) -> Coded:
        """Those of these rows. A missing one gets the number 0, and is never used."""
        if role not in self._columns:
            return constant(None, len(self._owner[rows]))
        codes, values = self._columns[role]
        used, codes = np.unique(codes[rows], return_inverse=True)
        if not (labels := [values[one] for one in used if values[one] is not None]):
            raise InputError(f"{self._wanted[role]} has no values")
        return Coded(np.where(codes < len(labels), codes, 0), labels)

    def _numbers(self, role: str, default: float) -> np.ndarray:
        codes, values = self._columns.get(role) or constant(default, len(self._owner))
        if role == "terminal":
            values = [_TRUTHS.get(str(one).lower(), repr(one)) for one in values]
        if (text := next((one for one in values if isinstance(one, str)), None)) is not None:
            kind = "true or false" if role == "terminal" else "finite numbers"
            raise InputError(f"{self._wanted[role]} must hold {kind}, not {text}")
        return np.array(values, float)[codes]

    def _lengths(self, ends: np.ndarray, has_one_state: bool) -> np.ndarray:
        """The steps of each episode before its first missing value; -1 if it lacks its start."""
        no_state = self._is_missing("state")
        no_state[self._first] |= self._is_missing("symbol")[self._first]
        no_step = self._is_missing("action") | self._is_missing("reward")
        goes_on = ~no_step & (~self._is_last | ends | has_one_state)
        limits = np.where(no_state, self._step - 1, np.where(goes_on, len(self._step), self._step))
        limits = np.minimum(limits, np.where(self._is_last, self._step + 1, len(self._step)))
        lengths = np.minimum.reduceat(limits, self._first)
        roles = {"state", "action", "reward"} & self._columns.keys()
        has_value = np.any([~self._is_missing(role) for role in roles] or [no_step], axis=0)
        lost = has_value & (self._step > lengths[self._owner])
        if cut := len(np.unique(self._owner[lost])):
            note(
                f"{cut:,} episodes are cut at a missing value, and lose {lost.sum():,} rows. The "
                f"first is {self._value('episode', lost)!r}"
            )
        return lengths

    def episodes(self) -> Episodes:
        owner, step, states = self._owner, self._step, self._labels("state")
        ends, counts = self._numbers("terminal", 0) == 1, self._numbers("count", 1)
        present = np.cumsum(~self._is_missing("state") & ~self._is_missing("reward"))
        later = present[np.append(self._first[1:], len(owner)) - 1][owner] - present
        self._refuse(ends & (later > 0), "rows after a terminal one")
        self._refuse(counts != counts[self._first][owner], "rows with different counts")
        self._refuse(
            (counts < 0) | (counts % 1 > 0), "a count that is not a whole number from 0 up"
        )
        self._is_last = self._is_last | ends
        lengths = self._lengths(ends, len(states.values) == 1)
        shape = (len(lengths), max(int(lengths.max()), 1))
        size = 1.5 * np.prod(shape, dtype=float)
        require_room("The episodes, padded to the longest,", size, "Cut the longest ones.")
        steps, visits = step < lengths[owner], step <= lengths[owner]
        table, actions, observations = (
            np.zeros((shape[0], shape[1] + i), np.int32) for i in (1, 0, 0)
        )
        table[owner[visits], step[visits]] = states.codes[visits]
        names = {"state": states.values, "action": self._labels("action").values}
        actions[owner[steps], step[steps]] = self._labels("action").codes[steps]
        if ends.any():
            table[owner[ends & steps], step[ends & steps] + 1] = len(states.values)
            names["state"] = [*states.values, TERMINAL + "_" * (TERMINAL in states.values)]
        payoffs = NO_PAYOFFS
        if "reward" in self._columns and steps.any():
            payoffs, observations[owner[steps], step[steps]] = distinct_rewards(
                self._numbers("reward", 0)[steps]
            )
        if len(payoffs) > _MOST_REWARDS:
            raise InputError(
                f"{self._wanted['reward']} has {len(payoffs):,} distinct values, past the limit of "
                f"{_MOST_REWARDS:,}. Each is an observation, so round them to a few levels"
            )
        side, names["symbol"] = self._labels("symbol", self._first)
        for role, own in names.items():
            _note_lookalikes(role, own)
        labels = Labels(payoffs, payoffs if len(payoffs) else None, names, is_log=True)
        counts = counts[self._first] * (lengths >= 0)  # an episode without a start says nothing
        return labelled(labels, side, table, actions, observations, counts, lengths=lengths.clip(0))
