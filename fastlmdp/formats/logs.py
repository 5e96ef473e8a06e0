"""Logs of episodes, with a row for each step. docs/logs.md has the rules."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model.episodes import Episodes, labelled
from ..model.labels import Labels, listing
from ..model.layout import require_room
from ..model.payoffs import NO_PAYOFFS, distinct_rewards
from ..support.errors import InputError
from ..support.notes import note
from ..support.parameters import Text, name_list, typed
from .columns import Coded, combined, constant
from .log_columns import number_in, read_columns

TERMINAL = "terminal"  # the state that a log gains for the end of its episodes
_MOST_REWARDS = 1000
_TRUTHS = {"true": 1, "t": 1, "yes": 1, "1": 1, "false": 0, "f": 0, "no": 0, "0": 0, "none": 0}


def read_episodes(
    source: Any, episode: str | Sequence[str] = "id", order: str | Sequence[str] | None = None,
    state: str | None = None, action: str | None = None, reward: str | None = None,
    symbol: str | None = None, terminal: str | bool | None = None, count: str | None = None,
    missing: Sequence[str] | None = None,
) -> Episodes:  # fmt: skip
    """Read a log with a row for each step: a state, the action there, and the reward that followed.

    An episode is cut after its last row, or at a missing value. The last row's action and reward
    are dropped, since their next state is unknown, unless it is terminal or there is one state.

    Parameters
    ----------
    source : data frame, Arrow table or stream, dict of columns, or path
        A file is CSV or Parquet.
    episode : str or list of str
        The columns that say which episode a row belongs to.
    order : str or list of str, optional
        The columns of numbers, times or durations that order its rows. By default they are in
        order.
    state, action, symbol : str, optional
        Columns of labels. Without one, that role has one value. The symbol is the first row's.
    reward : str, optional
        A column of numbers, with up to 1,000 distinct values.
    terminal : str or bool, optional
        A column that is true where a step ends its episode for good. True says so of every last
        row, and False of none.
    count : str, optional
        The column of how many equal episodes one stands for.
    missing : list of str, optional
        The texts that mean no value. By default those that programs write in a CSV file, like NA.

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
    wanted = [("episode", name) for name in name_list("episode", episode)]
    if not wanted:
        raise InputError("episode is an empty list")
    wanted += [("order", name) for name in name_list("order", [] if order is None else order)]
    given = {"state": state, "action": action, "reward": reward, "symbol": symbol, "count": count}
    if state is action is reward is symbol is None:
        note("no column is named as the state, action, reward or symbol, so all steps are alike")
    terminal = bool(terminal) if isinstance(terminal, np.bool_) else terminal
    given["terminal"] = None if isinstance(terminal, bool) else terminal
    wanted += [(role, typed(role, name, Text)) for role, name in given.items() if name is not None]
    words = None if missing is None else name_list("missing", missing)
    parts: dict[str, dict[str, Coded]] = {}
    for (role, name), column in zip(wanted, read_columns(source, wanted, words), strict=True):
        if role in ("episode", "order", "count") and column.values[-1:] == [None]:
            row = (column.codes == len(column.values) - 1).argmax() + 1
            raise InputError(f"{name} is missing in row {row} of the log")
        if role == "episode":
            _note_lookalikes(role, column.values)
        parts.setdefault(role, {})[name] = column
    names = {role: " and ".join(own) for role, own in parts.items()}
    columns = {role: _as_one([*own.values()]) for role, own in parts.items()}
    return _Log(names, columns).episodes(terminal)


def _as_one(columns: list[Coded]) -> Coded:
    """Several columns as one of tuples, sorted by the first of them, then by the next."""
    if len(columns) == 1:
        return columns[0]
    codes = combined(*(one.codes for one in columns))
    examples = np.unique(codes, return_index=True)[1]
    values = ([one.values[code] for code in one.codes[examples].tolist()] for one in columns)
    return Coded(codes, list(zip(*values, strict=True)))


def _note_lookalikes(role: str, labels: list[Any]) -> None:
    """Labels are never merged, but a slip of the hand should not add a state unnoticed."""
    seen: dict[Any, str] = {}
    for label in (one for one in labels if isinstance(one, str)):
        plain = unicodedata.normalize("NFKC", label).casefold()
        key = plain.strip(" .") if (number := number_in(plain)) is None else number
        if seen.setdefault(key, label) != label:
            note(f"{seen[key]!r} and {label!r} look alike, but are two {role}s")
            return


class _Log:
    """The columns by role (state, reward, ...), with the rows sorted by episode and order."""

    def __init__(self, wanted: dict[str, str], columns: dict[str, Coded]) -> None:
        # Row i of a column is values[codes[i]]. The values are sorted, with None (missing) last.
        self._wanted = wanted  # `wanted` has each role's name in the log
        if len(columns["episode"].codes) == 0:
            raise InputError("the log has no rows")
        order = (
            columns["order"].codes
            if "order" in columns
            else np.arange(len(columns["episode"].codes))
        )
        rows = np.lexsort([order, columns["episode"].codes])  # ties stay as they are
        self._columns = {role: Coded(one.codes[rows], one.values) for role, one in columns.items()}
        self._owner = self._columns["episode"].codes  # each row's episode, from 0 with no gaps
        self._first = np.flatnonzero(np.diff(self._owner, prepend=-1))  # each episode's first row
        self._step = np.arange(len(rows)) - self._first[self._owner]
        self._is_last = np.append(self._step[1:] == 0, True)
        if (tied := (np.diff(order[rows], prepend=-1) == 0) & (self._step > 0)).any():
            note(
                f"{tied.sum():,} rows have the same {wanted['order']} as the one before, and keep "
                f"the log's order. The first is in the episode {self._value('episode', tied)!r}"
            )

    def _is_missing(self, role: str) -> np.ndarray:
        if role not in self._columns:
            return np.zeros(len(self._columns["episode"].codes), np.bool_)
        codes, values = self._columns[role]
        return np.array([one is None for one in values])[codes]

    def _value(self, role: str, rows: np.ndarray) -> Any:
        """The role's value in the first row that the mask `rows` marks."""
        codes, values = self._columns[role]
        return values[codes[rows.argmax()]]

    def _refuse(self, rows: np.ndarray, what: str) -> None:
        if rows.any():
            raise InputError(f"the episode {self._value('episode', rows)!r} has {what}")

    def _labels(self, role: str, rows: Any = slice(None)) -> Coded:
        """These rows, coded by their own labels. A missing one gets 0, and is never used."""
        if role not in self._columns:
            return constant(None, len(self._owner[rows]))
        codes, values = self._columns[role]
        used, codes = np.unique(codes[rows], return_inverse=True)
        if not (labels := [values[one] for one in used if values[one] is not None]):
            raise InputError(f"{self._wanted[role]} has no values")
        return Coded(np.where(codes < len(labels), codes, 0), labels)

    def _numbers(self, role: str, default: float) -> np.ndarray:
        """A float for each row. A missing one is NaN, but 0 for terminal. Infinities are texts."""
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
        # Each row limits its episode's length, since a step needs the next row's state too.
        limits = np.where(no_state, self._step - 1, np.where(goes_on, len(self._step), self._step))
        limits = np.minimum(limits, np.where(self._is_last, self._step + 1, len(self._step)))
        # A terminal step needs no next row, so an empty one after it cuts nothing.
        limits[1:][ends[:-1] & (self._step[1:] > 0)] = len(self._step)
        lengths = np.minimum.reduceat(limits, self._first)
        lost = self._has_value() & (self._step > lengths[self._owner])
        if cut := len(np.unique(self._owner[lost])):
            note(
                f"{cut:,} episodes are cut at a missing value, and lose {lost.sum():,} rows. The "
                f"first is {self._value('episode', lost)!r}"
            )
        return lengths

    def _last_rows(self) -> np.ndarray:
        """Mark each episode's last row with a value. A wide table may leave empty ones after it."""
        filled = np.where(self._has_value(), self._step, -1)
        return self._step == np.maximum.reduceat(filled, self._first)[self._owner]

    def _has_value(self) -> np.ndarray:
        roles = {"state", "action", "reward"} & self._columns.keys()
        return np.any([~self._is_missing(role) for role in roles or ["episode"]], axis=0)

    def _require_no_lost_reward(self, last_rows: np.ndarray, steps: np.ndarray) -> None:
        """Dropping the last rows is harmless, unless they are where the outcome is."""
        if "reward" in self._columns:
            codes, values = self._columns["reward"]
            paid = np.setdiff1d(codes[last_rows & ~self._is_missing("reward")], codes[steps])
            if len(paid):
                raise InputError(
                    f"{self._wanted['reward']} is {listing([values[one] for one in paid])} only on "
                    "last rows, whose steps are dropped unless they end the episode. Pass "
                    "terminal=True if every last row ends its episode, terminal=False if all "
                    "episodes were cut, or the column that says which"
                )

    def episodes(self, terminal: str | bool | None) -> Episodes:
        """`terminal` is as in `read_episodes`. The rows in `ends` step to the state TERMINAL."""
        owner, step, states = self._owner, self._step, self._labels("state")
        ends, counts = self._numbers("terminal", 0) == 1, self._numbers("count", 1)
        # `later` counts the rows with a state and a reward that follow each row in its episode.
        present = np.cumsum(~self._is_missing("state") & ~self._is_missing("reward"))
        later = present[np.append(self._first[1:], len(owner)) - 1][owner] - present
        if terminal is True:
            ends = self._last_rows()
        self._refuse(ends & (later > 0), "rows after a terminal one")
        self._refuse(
            ends & self._is_missing("action") & (np.abs(self._numbers("reward", 0)) > 0),
            "a reward but no action in its terminal row. A reward belongs in the row of the action "
            "that it followed, so move it there, or give that row an action such as 'stop'",
        )
        self._refuse(counts != counts[self._first][owner], "rows with different counts")
        self._refuse(
            (counts < 0) | (counts % 1 > 0), "a count that is not a whole number from 0 up"
        )
        self._is_last = self._is_last | ends
        lengths = self._lengths(ends, len(states.values) == 1)
        shape = (len(lengths), max(int(lengths.max()), 1))
        size = 1.5 * np.prod(shape, dtype=float)  # three int32 tables, counted in 8-byte numbers
        require_room("The episodes, padded to the longest,", size, "Cut the longest ones.")
        steps, visits = step < lengths[owner], step <= lengths[owner]
        if terminal is None:
            self._require_no_lost_reward(self._last_rows() & (step == lengths[owner]), steps)
        table, actions, observations = (
            np.zeros((shape[0], shape[1] + i), np.int32) for i in (1, 0, 0)
        )
        table[owner[visits], step[visits]] = states.codes[visits]
        names = {"state": states.values, "action": self._labels("action").values}
        actions[owner[steps], step[steps]] = self._labels("action").codes[steps]
        if ends.any():
            table[owner[ends & steps], step[ends & steps] + 1] = len(states.values)
            names["state"] = [*states.values, TERMINAL + ("_" if TERMINAL in states.values else "")]
        # `payoffs` lists the distinct rewards, sorted. A step's observation is its place there.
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
