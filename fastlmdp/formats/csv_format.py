"""The multi-model MDP CSV of public data sets. docs/model-files.md describes it."""

import csv
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..kernels.jit import Floats, Longs
from ..model.layout import require_room
from ..model.lmdp import LMDP, outcomes_from_entries, outcomes_in, sparse_model
from ..model.payoffs import distinct_rewards
from ..support.errors import InputError
from ..support.notes import note
from ..support.parameters import whole_number
from ..support.storage import read_bytes, replacing, unpacked_name
from .distributions import parse_initial
from .rounding import explained_by_rounding, printing_errors, rounding_divisors
from .text_table import INDEX, TextTable, read_table

INITIAL_FILE = "initial.csv"
_LARGEST_ID = 2**53  # past it, a float cannot hold every whole number
_COLUMNS = ("idstatefrom", "idaction", "idstateto", "probability", "reward")


@dataclass(frozen=True)
class MultiModel:
    """A file's rows. Each `_ids` has its sorted ids, and the rows hold indices into those."""

    context_ids: Longs
    state_ids: Longs
    action_ids: Longs
    context: Longs
    state: Longs
    action: Longs
    target: Longs
    chance: Floats
    reward: Floats

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.context_ids), len(self.state_ids), len(self.action_ids)

    def place(self, triple: int) -> str:
        """Name a flat index of (context, state, action) by the file's own ids."""
        m, s, a = np.unravel_index(triple, self.shape)
        ids = self.context_ids[m], self.state_ids[s], self.action_ids[a]
        return "(context {}, state {}, action {})".format(*ids)

    def model(self, start: Floats, horizon: int) -> LMDP:
        """The LMDP, with a uniform prior, no hint, and an observation for each distinct reward.

        `start` is one distribution, or one for each context.
        """
        (contexts, states, actions), kept = self.shape, self.chance > 0
        rewards, observation = distinct_rewards(self.reward[kept])  # sorted, and each row's place
        outcomes = outcomes_from_entries(
            (states, actions, len(rewards), states),
            contexts,
            self.context[kept],
            (self.state[kept], self.action[kept], observation, self.target[kept]),
            self.chance[kept],
        )
        prior, side = np.full(contexts, 1 / contexts), np.ones((1, contexts))
        initial = np.broadcast_to(start, (contexts, states)).copy()
        names = {
            "state": self.state_ids.tolist(),
            "action": self.action_ids.tolist(),
            "symbol": [0],
        }
        # True has other models match these observations by what they pay, and not by index.
        return sparse_model(prior, side, initial, outcomes, rewards, horizon, True, names)


def ids_of(model: LMDP, role: str) -> Longs:
    """The names of the states or actions, if they are rising whole numbers. Else 0, 1, 2, …"""
    names = model.names[role]
    are_ids = all(type(name) is int and abs(name) <= _LARGEST_ID for name in names)
    return np.array(names if are_ids and names == sorted(names) else range(len(names)))


def start_at(state_ids: Longs, start: int) -> Floats:
    if whole_number("start", start, -_LARGEST_ID) not in state_ids:
        ids = f"{state_ids[0]} to {state_ids[-1]}"
        raise InputError(f"start = {start} is not a state of the file, whose ids run from {ids}")
    return (state_ids == start).astype(float)


def _whole(table: TextTable, column: str, values: Floats) -> Longs:
    table.refuse(
        column,
        (values != np.round(values)) | (np.abs(values) > _LARGEST_ID),
        "ids are whole numbers",
    )
    return values.astype(np.int64)


def parse_multi_model(name: str, data: bytes) -> MultiModel:
    table = read_table(name, data, _COLUMNS)
    context_column = next(
        (key for key in table.columns if key.replace("_", "") == "idoutcome"), None
    )
    id_columns = [*_COLUMNS[:3], *filter(None, [context_column])]
    chance, reward, *ids = table.numbers(*_COLUMNS[3:], *id_columns)
    origins, action_ids, targets, *more = map(_whole, [table] * 4, id_columns, ids)
    table.refuse("probability", chance < 0, "probabilities cannot be negative")
    state_ids, (state, target) = np.unique(np.stack([origins, targets]), return_inverse=True)
    action_ids, action = np.unique(action_ids, return_inverse=True)
    context_ids, context = np.unique(more[0] if more else 0 * origins, return_inverse=True)
    rows = MultiModel(
        context_ids, state_ids, action_ids, context, state, action, target, chance, reward
    )
    require_room(name, math.prod(rows.shape), "Are its ids in the right columns?")
    triple = np.ravel_multi_index((context, state, action), rows.shape)
    sums, errors = (np.bincount(triple, part) for part in (chance, printing_errors(chance)))
    # An action whose probabilities are all 0 is as good as one without rows.
    if (wrong := (~explained_by_rounding(sums, errors) & (sums > 0))[triple]).any():
        row = int(np.argmax(wrong))
        several = not more and bool(sums[triple[row]] > 1.5)
        hint = ". The file has no idoutcome column, so it is read as one context" if several else ""
        raise InputError(
            f"{name}, line {table.lines[row]}: the probabilities of {rows.place(triple[row])} "
            f"sum to {sums[triple[row]]:.9g}, not 1{hint}"
        )
    rows = replace(rows, chance=chance / rounding_divisors(name, sums, errors)[triple])
    if unread := [key for key in table.columns if key not in [*_COLUMNS, context_column, INDEX]]:
        note(
            f"{name}: these columns are not read: {', '.join(unread)}. Weights of contexts go in a "
            "file of their own, for --prior"
        )
    return _completed(name, rows)


def _completed(name: str, rows: MultiModel) -> MultiModel:
    """The rows, plus those of terminal states and of actions that a state does not offer."""
    listed: Any = np.zeros(rows.shape, np.bool_)
    possible = rows.chance > 0
    listed[rows.context[possible], rows.state[possible], rows.action[possible]] = True
    terminal, offered = ~listed.any(axis=2), listed.any(axis=0)  # (M, S) and (S, A)
    if (missing := ~listed & offered & ~terminal[..., None]).any():
        raise InputError(
            f"{name} has no row for {rows.place(int(np.argmax(missing)))}, though another context "
            "has that action there"
        )
    parts = [[rows.context, rows.state, rows.action, rows.target, rows.chance, rows.reward]]
    absent = ~offered & offered.any(axis=1, keepdims=True)
    if absent.any():  # each absent action copies the rows of its state's first offered one
        state, action = np.argwhere(absent)[0]
        note(
            f"{name}: an action without rows is not offered, as action {rows.action_ids[action]} "
            f"in state {rows.state_ids[state]}. If named, the first one is played"
        )
        first = np.flatnonzero(rows.action == offered.argmax(axis=1)[rows.state])
        copied, action = np.nonzero(absent[rows.state[first]])
        parts.append([column[first[copied]] for column in parts[0]])
        parts[-1][2] = action
    if terminal.any():
        context, state, action = np.nonzero(np.broadcast_to(terminal[..., None], rows.shape))
        where = "" if terminal[:, state[0]].all() else f" in context {rows.context_ids[context[0]]}"
        note(
            f"{name}: a state without rows absorbs and pays 0, as state "
            f"{rows.state_ids[state[0]]}{where}"
        )
        parts.append([context, state, action, state, np.ones(len(state)), np.zeros(len(state))])
    ids = rows.context_ids, rows.state_ids, rows.action_ids
    return MultiModel(*ids, *map(np.concatenate, zip(*parts, strict=True)))


def _csv_files(folder: Path) -> list[Path]:
    return sorted(one for one in folder.glob("*") if _plain_name(one).endswith(".csv"))


def _plain_name(path: Path) -> str:
    return unpacked_name(path.name).lower()


def initial_files(model: Path) -> list[Path]:
    """The files of start distributions beside a model's file, compressed or not."""
    return [one for one in _csv_files(model.parent) if _plain_name(one) == INITIAL_FILE]


def only_initial(files: Sequence[Path]) -> Path:
    if len(files) > 1:
        raise InputError(
            f"the start could come from {' or '.join(map(str, files))}. Keep only one of them"
        )
    return files[0]


def write_multi_model(model: LMDP, path: Path) -> None:
    """A reward is (O,), of each observation, or (M, S, A) if it is hidden."""
    reward = model.reward
    beyond = {
        "a prior that is not uniform": np.ptp(model.prior) > 0,
        "a hint": np.ptp(model.side, axis=1).any(),
        "observations other than the reward": (len(set(reward)) if reward.ndim == 1 else 1)
        != model.observations,
    }
    if lost := [what for what, present in beyond.items() if present]:
        raise InputError(f"a CSV file cannot hold {' or '.join(lost)}. Save the model as .npz")
    _write_initial(model, path)
    shape, indices, chances = outcomes_in(model)  # (S, A, O, S), flat indices, (outcomes, M)
    context, row = np.nonzero(chances.T)
    state, action, observation, target = np.unravel_index(indices[row], shape)
    paid = reward[observation] if reward.ndim == 1 else reward[context, state, action]
    states, actions = ids_of(model, "state"), ids_of(model, "action")
    ids = {"idstatefrom": states[state], "idaction": actions[action]}
    ids |= {"idstateto": states[target], "idoutcome": context}
    _write_columns(path, ids | {"probability": chances[row, context], "reward": paid})


def _write_initial(model: LMDP, path: Path) -> None:
    """Write initial.csv beside `path`, unless the model would load with the right start anyway."""
    contexts, states, starts = np.arange(model.contexts), ids_of(model, "state"), model.initial
    if present := initial_files(path):
        beside = only_initial(present)
        held = parse_initial(str(beside), read_bytes(beside), contexts, states)
        if not np.allclose(held, starts, rtol=1e-12, atol=0):
            raise InputError(f"{beside} holds another start distribution. Save to another folder")
    elif np.ptp(starts) > 0:
        beside = path.with_name(INITIAL_FILE)
        if other := next((one for one in _csv_files(path.parent) if one != path), None):
            raise InputError(
                f"this model needs a {beside}, which would change how {other.name} starts. "
                "Save to another folder"
            )
        columns = {"idstate": states, "probability": starts[0]}
        if np.ptp(starts, axis=0).any():
            context, state = np.nonzero(starts)
            columns = {"idoutcome": context, "idstate": states[state]}
            columns["probability"] = starts[context, state]
        _write_columns(beside, columns)


def _write_columns(path: Path, columns: dict[str, np.ndarray]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
