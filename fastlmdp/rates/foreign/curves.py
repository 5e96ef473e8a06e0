"""From the sheets of one or more files to cumulative regret, with episodes counted from 1."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...columns import TOTAL
from ...errors import InputError
from ..data import METRICS, Coded, Data, coded_values, combined, constant, joined, ranks
from .names import FILE, SEED_WITH_NUMBER, Options
from .runs import find_parameters
from .sheets import Sheet, read_sheet

_SEPARATORS = "-_ ./"


def from_files(paths: Sequence[Path], options: Options) -> Data:
    sheets = [read_sheet(path, options) for path in paths]
    if len(sheets) == 1:
        return from_sheet(str(paths[0]), sheets[0], options)
    for sheet, name in zip(sheets, _distinct_names(paths), strict=True):
        _label_by_name(sheet, name, options)
    return from_sheet(f"{paths[0]} and {len(paths) - 1} more", _stacked(sheets), options)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that they share, without its suffixes."""
    whole = [path.absolute() for path in paths]
    if len(set(whole)) < len(whole):
        raise InputError("a file is given twice")
    shared, alike = os.path.commonpath(whole), len({path.name for path in whole}) == 1
    names = [(path.parent if alike else path).relative_to(shared).as_posix() for path in whole]
    short = [re.sub(r"(\.[a-zA-Z]+)+$", "", name) for name in names]
    return short if len(set(short)) == len(short) else names


def _label_by_name(sheet: Sheet, name: str, options: Options) -> None:
    """A name such as ucb-seed3 gives the learner and the seed that the file itself lacks."""
    rows, numbered = len(sheet.episode), re.search(SEED_WITH_NUMBER, name, re.I)
    for role in ("seed", "learner"):
        if options.columns.get(role) == FILE:
            sheet.labels[role] = constant(name, rows)
    if options.columns.get("seed") == FILE:
        name = name[: numbered.start()] if numbered else ""
    elif numbered:
        name = name.replace(numbered[0], "").strip(_SEPARATORS)
        sheet.labels.setdefault("seed", constant(int(numbered[1]), rows))
        sheet.roles.setdefault("seed", "the files' names")
    if "learner" not in sheet.labels:
        stem = _without_numbers(name)
        sheet.labels["learner"] = constant(stem or "learner", rows)
        sheet.roles["learner"] = "the files' names"
    sheet.others.setdefault(FILE, constant(name, rows))


def _without_numbers(name: str) -> str:
    return re.sub(r"(^|[-_ /=]+|part|shard)\d[\d.e-]*", "", name).strip(_SEPARATORS)


def _split_run_names(sheet: Sheet) -> None:
    """Runs named ucb-seed0 and greedy-seed0 are seeds of two curves."""
    codes, names = sheet.labels.get("seed") or constant(0, 0)
    if all(re.search(SEED_WITH_NUMBER, str(name), re.I) for name in names):
        rest = [re.sub(SEED_WITH_NUMBER, "", name, flags=re.I).strip(_SEPARATORS) for name in names]
        places, curves = coded_values(rest)
        # A column that already tells them apart is left to do so.
        told = any(
            combined(one.codes).max() == combined(one.codes, places[codes]).max() == len(curves) - 1
            for one in sheet.others.values()
        )
        if 1 < len(curves) < len(names) and "learner" not in sheet.labels and not told:
            sheet.labels["learner"] = Coded(places[codes], curves)
            sheet.roles["learner"] = sheet.roles["seed"]


def _stacked(sheets: list[Sheet]) -> Sheet:
    def stack(part: str) -> dict[str, Coded]:
        keys = dict.fromkeys(key for sheet in sheets for key in getattr(sheet, part))
        return {
            key: joined(
                [getattr(one, part).get(key) or constant(None, len(one.episode)) for one in sheets]
            )
            for key in keys
        }

    metrics = {
        key: np.concatenate([one.metrics.get(key, one.episode * np.nan) for one in sheets])
        for key in METRICS
        if any(key in one.metrics for one in sheets)
    }
    roles = {
        role: " or ".join(dict.fromkeys(one.roles[role] for one in sheets if role in one.roles))
        for sheet in sheets
        for role in sheet.roles
    }
    episode, notes = (
        np.concatenate([one.episode for one in sheets]),
        [note for one in sheets for note in one.notes],
    )
    return Sheet(episode, metrics, stack("labels"), stack("others"), roles, notes)


def from_sheet(name: str, sheet: Sheet, options: Options) -> Data:
    rows, regret = len(sheet.episode), sheet.metrics["regret"]
    _split_run_names(sheet)
    learner = sheet.labels.get("learner") or constant("learner", rows)
    seed = sheet.labels.get("seed") or constant(0, rows)
    data = Data(name, sheet.episode, sheet.metrics, learner, seed, {}, notes=sheet.notes)
    if gaps := int((~np.isfinite(sheet.episode) | ~np.isfinite(regret)).sum()):
        what = "regret" if options.is_regret else options.columns["regret"]
        data.notes.append(f"{gaps:,} rows of {name} have no finite {what}, and are left out")
    _note_look_alikes(data)
    if "seed" not in sheet.labels:
        hint = ". If each file is one, pass --column seed=file" * (FILE in sheet.others)
        data.notes.append(f"there is no column named seed{hint}")
    data.parameters = find_parameters(
        sheet.others, learner, seed, sheet.episode, regret, options.axes
    )
    if "optimum_gap" in sheet.others and "optimum_gap" not in data.parameters:
        codes, values = sheet.others["optimum_gap"]
        data.optimum_gaps = np.array(
            [one if isinstance(one, float | int) else 0 for one in values]
        )[codes]
    if TOTAL in data.parameters:
        data.notes.append(f"each K is fitted apart. To fit their ends, pass --against {TOTAL}")
    unread = [key for key in sheet.others if key not in [*data.parameters, FILE] and key[:1] != "_"]
    if unread:
        data.notes.append(
            "not read as parameters, since they change along a run or with each seed: "
            + ", ".join(unread)
            + ". If one tells curves apart, pass --column learner=NAME"
        )
    shown = (
        f"{role}: {sheet.roles.get(role, 'none')}"
        for role in ("episode", "regret", "seed", "learner")
    )
    data.reading = (
        f"Read {name}. {'; '.join(shown)}; parameters: {', '.join(data.parameters) or 'none'}"
    )
    curve = combined(learner.codes, *(column.codes for column in data.parameters.values()))
    _note_pooled_files(data, sheet, curve)
    if options.is_regret or options.per_episode:
        _count_from_one(data, options.per_episode)
    if options.per_episode:
        _add_up(data, combined(curve, seed.codes))
    _join_runs_of_one_length(data, curve)
    return data


def _note_look_alikes(data: Data) -> None:
    names = data.learner.values
    keys = [re.sub(r"\W", "", unicodedata.normalize("NFKC", str(one))).casefold() for one in names]
    if alike := [one for one, key in zip(names, keys, strict=True) if keys.count(key) > 1]:
        data.notes.append(f"these learners look alike, and are fitted apart: {alike}")


def _note_pooled_files(data: Data, sheet: Sheet, curve: np.ndarray) -> None:
    if FILE in sheet.others:
        codes, names = sheet.others[FILE]
        stems = coded_values([_without_numbers(str(name)) for name in names]).codes[codes]
        if combined(curve, stems).max() > curve.max():
            data.notes.append(
                "files with other names are pooled as seeds of one curve. To fit them apart, pass "
                "--column learner=file"
            )


def _count_from_one(data: Data, per_episode: bool) -> None:
    """No regret is paid before the first episode, so an episode 0 with regret is the first."""
    regret = np.nan_to_num(data.metrics["regret"])
    first = (data.episode == 0) & ((regret != 0) | per_episode)
    if first.any():
        data.episode = data.episode + np.isin(data.learner.codes, data.learner.codes[first])
        data.notes.append("episodes are counted from 0, so 1 is added to them")


def _add_up(data: Data, run: np.ndarray) -> None:
    """A row stands for all the episodes since the row before."""
    known = np.flatnonzero(np.isfinite(data.episode) & np.isfinite(data.metrics["regret"]))
    order, skips = known[np.lexsort((data.episode[known], run[known]))], False
    data.metrics = {key: values.copy() for key, values in data.metrics.items()}
    for rows in np.split(order, np.flatnonzero(np.diff(run[order])) + 1):
        lengths = np.diff(data.episode[rows], prepend=0)
        if (lengths == 0).any():
            raise InputError(
                f"{data.name}: one run has two rows for episode "
                f"{data.episode[rows][lengths == 0][0]:.0f}. Tell the runs apart with a seed column"
            )
        skips |= bool((lengths > 1).any())
        for values in data.metrics.values():
            values[rows] = np.cumsum(values[rows] * lengths)
    if skips:
        data.notes.append("some episodes have no row, so each is given the regret of the next row")


def _join_runs_of_one_length(data: Data, curve: np.ndarray) -> None:
    """Where each K has runs of its own, the n-th run of each K gives its end to the n-th seed."""
    known = np.flatnonzero(np.isfinite(data.metrics["regret"]) & (data.episode > 0))
    if len(known) == 0:
        return
    run = combined(curve, data.seed.codes)
    order = known[np.lexsort((data.episode[known], run[known]))]
    lasts = order[np.append(np.diff(run[order]) != 0, True)]
    lengths, seeds = np.bincount(run[known]), data.seed.codes.copy()
    dropped, joined_curves = np.zeros(len(run), np.bool_), []
    for rows in np.split(lasts, np.flatnonzero(np.diff(curve[lasts])) + 1):
        end = ranks(data.episode[rows])
        counts = np.bincount(end)
        planned = counts.min() > 1 and counts.max() <= len(rows) / 2
        planned &= data.episode[rows].max() >= 4 * data.episode[rows].min()
        if len(counts) >= 3 and (planned or lengths[run[rows]].max() == 1):
            joined_curves.append(curve[rows[0]])
            rows = rows[np.argsort(end, kind="stable")]
            seeds[rows] = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
            dropped[rows] = seeds[rows] >= counts.min()
    if not joined_curves:
        return
    unused, is_last = int(dropped.sum()), np.isin(np.arange(len(run)), lasts)
    dropped |= np.isin(curve, joined_curves) & ~is_last
    data.episode = np.where(dropped, np.nan, data.episode)
    data.seed = Coded(seeds, list(range(seeds.max() + 1)))
    data.notes.append(
        "each K has runs of its own, so their final regrets are fitted"
        + f". {unused} runs are left out, so that every K has as many" * bool(unused)
    )
