"""The multi-model MDP CSV of public data sets. docs/model-files.md describes it."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..kernels.jit import Floats, Longs
from ..model.checks import divisors
from ..model.lmdp import LMDP, outcomes_from_entries, outcomes_in, sparse_model
from ..storage import read_bytes, replacing
from .text_table import TextTable, read_table

INITIAL_FILE = "initial.csv"
_COLUMNS = ("idstatefrom", "idaction", "idstateto", "probability", "reward")
PRINTED_ROUNDING = 1e-5  # spreadsheets often keep six digits


@dataclass(frozen=True)
class MultiModel:
    """A file's rows, with ids renumbered from 0 in increasing order."""

    state_ids: Longs
    shape: tuple[int, int, int]  # (M, S, A)
    context: Longs
    state: Longs
    action: Longs
    target: Longs
    chance: Floats
    reward: Floats

    def start_at(self, state_id: int) -> Floats:
        if state_id not in self.state_ids:
            ids = f"{self.state_ids[0]} to {self.state_ids[-1]}"
            raise InputError(
                f"start = {state_id} is not a state of the file, whose ids run from {ids}"
            )
        return (self.state_ids == state_id).astype(float)

    def model(self, start: Floats, horizon: int) -> LMDP:
        """With a uniform prior, no side information, and each distinct reward an observation."""
        (contexts, states, actions), kept = self.shape, self.chance > 0
        rewards, observation = np.unique(self.reward[kept], return_inverse=True)
        outcomes = outcomes_from_entries(
            (states, actions, len(rewards), states),
            contexts,
            self.context[kept],
            (self.state[kept], self.action[kept], observation, self.target[kept]),
            self.chance[kept],
        )
        prior, side = np.full(contexts, 1 / contexts), np.ones((1, contexts))
        return sparse_model(prior, side, np.tile(start, (contexts, 1)), outcomes, rewards, horizon)


def _whole(table: TextTable, column: str, values: Floats) -> Longs:
    table.refuse(
        column, (values != np.round(values)) | (np.abs(values) > 2**53), "ids are whole numbers"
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
    shape = (len(context_ids), len(state_ids), len(action_ids))

    def place(triple: int) -> str:
        m, s, a = np.unravel_index(triple, shape)
        return f"(context {context_ids[m]}, state {state_ids[s]}, action {action_ids[a]})"

    triples, triple = np.unique(
        np.ravel_multi_index((context, state, action), shape), return_inverse=True
    )
    if len(triples) < np.prod(shape, dtype=float):
        missing = np.argmax(np.append(triples, -1) != np.arange(len(triples) + 1))
        raise InputError(
            f"{name} has no row for {place(int(missing))}. "
            "Every context needs every action in every "
            "state; let a terminal state lead to itself"
        )
    sums = np.bincount(triple, chance)
    if (wrong := np.abs(sums[triple] - 1) > PRINTED_ROUNDING).any():
        row = int(np.argmax(wrong))
        hint = "" if more else ". The file has no idoutcome column, so it is read as one context"
        raise InputError(
            f"{name}, line {table.lines[row]}: the probabilities of {place(triple[row])} "
            f"sum to {sums[triple[row]]:.9g}, not 1{hint}"
        )
    return MultiModel(
        state_ids,
        shape,
        context,
        state,
        action,
        target,
        chance / divisors(sums)[triple],
        reward + 0.0,
    )


def parse_initial(name: str, data: bytes, state_ids: Longs) -> Floats:
    table = read_table(name, data, ("idstate", "probability"))
    chance, ids = table.numbers("probability", "idstate")
    table.refuse("idstate", ~np.isin(ids, state_ids), "the model has no such state")
    table.refuse("probability", chance < 0, "probabilities cannot be negative")
    if abs(chance.sum() - 1) > PRINTED_ROUNDING:
        raise InputError(f"{name}: the probabilities sum to {chance.sum():.9g}, not 1")
    start = np.bincount(np.searchsorted(state_ids, ids), chance, len(state_ids))
    return start / divisors(start.sum())


def write_multi_model(model: LMDP, path: Path) -> None:
    reward, start = model.reward, model.initial[0]
    beyond = {
        "a prior that is not uniform": np.ptp(model.prior) > 0,
        "side information": np.ptp(model.side, axis=1).any(),
        "start distributions that differ by context": np.ptp(model.initial, axis=0).any(),
        "observations other than the reward": (len(set(reward)) if reward.ndim == 1 else 1)
        != model.observations,
    }
    if lost := [what for what, present in beyond.items() if present]:
        raise InputError(f"a CSV file cannot hold {' or '.join(lost)}. Save the model as .npz")
    beside = path.with_name(INITIAL_FILE)
    if beside.exists():
        present = parse_initial(str(beside), read_bytes(beside), np.arange(model.states))
        if not np.allclose(present, start, rtol=1e-12, atol=0):
            raise InputError(f"{beside} holds another start distribution. Save to another folder")
    elif np.ptp(start) > 0:
        if other := next((one for one in path.parent.glob("*.csv") if one != path), None):
            raise InputError(
                f"this model needs a {beside}, which would change how {other.name} starts. "
                "Save to another folder"
            )
        _write_columns(beside, {"idstate": np.arange(model.states), "probability": start})
    shape, indices, chances = outcomes_in(model)
    context, row = np.nonzero(chances.T)
    state, action, observation, target = np.unravel_index(indices[row], shape)
    paid = reward[observation] if reward.ndim == 1 else reward[context, state, action]
    ids = {"idstatefrom": state, "idaction": action, "idstateto": target, "idoutcome": context}
    _write_columns(path, ids | {"probability": chances[row, context], "reward": paid})


def _write_columns(path: Path, columns: dict[str, np.ndarray]) -> None:
    with replacing(path) as temporary, temporary.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
