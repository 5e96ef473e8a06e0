"""Reading anyone's table of curves, and telling its parameters from its measurements."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrow import to_numbers
from ..columns import RESERVED
from ..errors import InputError
from ..formats.text_table import column_key, read_table
from .data import METRICS, Coded, Data, coded, combined


def text_columns(name: str, data: bytes) -> pa.Table:
    table = read_table(name, data, ("episode", "regret"))
    numeric = [
        key
        for key in table.columns
        if key in ("episode", *METRICS) or (key != "learner" and table.is_numeric(key))
    ]
    columns = dict(zip(numeric, table.numbers(*numeric, missing_ok=True), strict=True))
    table.refuse("episode", ~(columns["episode"] >= 0), "it must be a number from 0 up")
    if "learner" in table.columns and any(table.columns["learner"]):
        table.refuse("learner", np.array(table.columns["learner"]) == "", "other rows name one")
    return pa.table({key: columns.get(key, texts) for key, texts in table.columns.items()})


def from_table(name: str, table: pa.Table) -> Data:
    keys = [column_key(column) for column in table.column_names]
    for key in ("episode", "regret", *keys):
        if keys.count(key) != 1:
            raise InputError(f"{name} needs one column named {key}, and has {keys.count(key)}")
    table = table.rename_columns(keys)
    if len(table) == 0:
        raise InputError(f"{name} has no rows")

    def numbers(key: str) -> np.ndarray:
        try:
            return to_numbers(table[key].cast(pa.float64(), safe=False))
        except pa.ArrowException as error:
            raise InputError(f"{name}: {key} must hold numbers ({error})") from None

    def labels(key: str, default: Any) -> Coded:
        return (
            coded(table[key]) if key in keys else Coded(np.zeros(len(table), np.int32), [default])
        )

    episode, metrics = numbers("episode"), {key: numbers(key) for key in METRICS if key in keys}
    data = Data(name, episode, metrics, labels("learner", "learner"), labels("seed", 0), {})
    if (np.isinf(episode) | (episode < 0)).any():
        raise InputError(f"{name}: episode must be a finite number from 0 up")
    if gaps := int((~np.isfinite(episode) | ~np.isfinite(metrics["regret"])).sum()):
        data.notes.append(f"{gaps:,} rows of {name} have no finite regret, and are left out")
    spellings = [
        re.sub(r"\W", "", unicodedata.normalize("NFKC", str(one))).casefold()
        for one in data.learner.values
    ]
    if alike := [
        one
        for one, key in zip(data.learner.values, spellings, strict=True)
        if spellings.count(key) > 1
    ]:
        data.notes.append(f"these learners look alike, and are fitted apart: {alike}")
    if (metrics["regret"][episode == 0] > 0).any():
        data.notes.append("episode 0 has regret. If episodes are counted from 0, add 1 to them")
    if "seed" not in keys:
        data.notes.append("there is no column named seed")
    extras = {
        key: coded(table[key])
        for key in keys
        if key not in RESERVED and key[:1] != "_" and not pa.types.is_nested(table[key].type)
    }
    data.parameters = _parameters(extras, data)
    if ignored := [key for key in extras if key not in data.parameters]:
        data.notes.append(
            "not read as parameters, since they change along a run or with each seed: "
            + ", ".join(ignored)
        )
    return data


def _parameters(columns: dict[str, Coded], data: Data) -> dict[str, Coded]:
    """Not what changes along a run, nor what only names a run, such as its wall time."""
    seed = combined(data.learner.codes, data.seed.codes)
    kept = {key: column for key, column in columns.items() if _is_fixed(column, seed, data.episode)}
    for key in sorted(kept, key=lambda key: -len(kept[key].values)):
        value = combined(data.learner.codes, kept[key].codes)
        run = combined(seed, *(kept[other].codes for other in kept if other != key))
        needed = combined(run, value).max() > run.max()
        shared_by_seeds = combined(value, seed).max() > value.max()
        if not (needed or shared_by_seeds or len(data.seed.values) == 1):
            del kept[key]
    return kept


def _is_fixed(column: Coded, seed: np.ndarray, episode: np.ndarray) -> bool:
    """Each value is there from its seed's first episode, or marks a whole run of its own."""
    start = np.full(seed.max() + 1, np.inf)
    np.fmin.at(start, seed, episode)
    pair = combined(seed, column.codes)
    from_start = np.bincount(pair, episode == start[seed]) > 0
    return bool(from_start.all() or (np.bincount(pair).min() > 2 and _repeats(seed, episode)))


def _repeats(run: np.ndarray, episode: np.ndarray) -> bool:
    return combined(run, np.unique(episode, return_inverse=True)[1]).max() + 1 < len(run)
