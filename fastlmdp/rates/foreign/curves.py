"""From the sheets of one or more files to cumulative regret, with episodes counted from 1.

A `Sheet` has `labels` (seed and learner), `others` (columns with no role) and `stems` (names of
files or runs, less the seed). `combined` numbers the distinct rows of several columns from 0,
in sorted order. A column holds `values[codes[row]]`. A fit leaves out rows whose episode is NaN.
`stem_and_seed` refuses a name with two possible seeds, unless the flag to suggest is None.
"""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...formats.columns import Coded, coded_values, combined, constant
from ...result_folder.columns import TOTAL
from ...support.errors import InputError
from ...support.storage import unpacked_name
from ..data import METRICS, Data, joined, ranks
from .names import FILE, ROLES, SEPARATORS, SETTING, Options, stem_and_seed
from .runs import find_parameters
from .sheets import Sheet, read_sheet

_LAST_NUMBER = re.compile(r"(?<!\de)[-_ /](\d+)$")  # as in ucb_3, but not in 1e-3
_NUMBER_IN_NAME = re.compile(r"(^|[-_ /=]+|part|shard)\d[\d.]*([e-]+\d[\d.]*)*")  # as in ucb-1e-3
_SETTING_OR_BARE_NUMBER = re.compile(  # group 1 is a setting such as lr_3, which a stem keeps
    rf"(?i)((?<![a-z])(?:{SETTING}|[a-z])(?:[-_ /]+\d+)+|[=_]-\d+)|"
    r"(?:^|[-_ /]|part|shard)\d+(?![^-_ /])"
)


def from_files(paths: Sequence[Path], options: Options) -> Data:
    sheets = [read_sheet(path, options) for path in paths]
    if len(sheets) == 1:
        return from_sheet(str(paths[0]), sheets[0], options)
    _label_by_names(sheets, _distinct_names(paths), options)
    return from_sheet(f"{paths[0]} and {len(paths) - 1} more", _stacked(sheets), options)


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path from the folder that they share, without its suffixes."""
    whole = [path.absolute() for path in paths]
    if len(set(whole)) < len(whole):
        raise InputError("a file is given twice")
    shared, alike = os.path.commonpath(whole), len({path.name for path in whole}) == 1
    names = [(path.parent if alike else path).relative_to(shared).as_posix() for path in whole]
    short = [re.sub(r"\.[a-zA-Z]+$", "", unpacked_name(name)) for name in names]
    return short if len(set(short)) == len(short) else names


def _label_by_names(sheets: list[Sheet], names: list[str], options: Options) -> None:
    """A name such as ucb-seed3 gives the learner and the seed that the file itself lacks."""
    named = [role for role, key in options.columns.items() if key == FILE]  # --column ROLE=file
    share_stems = 1 < len({_LAST_NUMBER.sub("", name) for name in names}) < len(names)
    for sheet, name in zip(sheets, names, strict=True):
        rows, own = len(sheet.episode), sheet.labels.get("seed")
        stem, seed = stem_and_seed(name, names, None if named else "--column seed=file")
        sheet.others.setdefault(FILE, constant(stem, rows))
        sheet.labels |= {role: constant(name, rows) for role in named}
        if seed is None and "seed" in named:
            stem = _LAST_NUMBER.sub("", name) if share_stems else ""
        learner = _NUMBER_IN_NAME.sub("", stem).strip(SEPARATORS)
        for role, label in [("seed", seed), ("learner", learner or "learner")]:
            if role not in sheet.labels and label is not None:
                sheet.labels[role], sheet.roles[role] = constant(label, rows), "the files' names"
        if seed is None:
            repeats_seed = own and own.values == list(map(int, _LAST_NUMBER.findall(name)))
            stem = _LAST_NUMBER.sub("", stem) if repeats_seed else stem
            stem = _SETTING_OR_BARE_NUMBER.sub(r"\1", stem).strip(SEPARATORS)
        sheet.stems[FILE] = constant("" if "seed" in named and seed is not None else stem, rows)


def _split_run_names(sheet: Sheet, options: Options) -> None:
    """Runs named ucb-seed0 and greedy-seed0 are seeds of two curves."""
    codes, values = sheet.labels.get("seed") or constant(0, 0)
    names, is_given = list(map(str, values)), "seed" in options.columns or options.wide == "seed"
    parts = [stem_and_seed(one, names, None if is_given else "--column seed=NAME") for one in names]
    places, stems = coded_values([stem for stem, _ in parts])
    if any(seed is None for _, seed in parts) or (is_given and len(stems) == len(names)):
        return
    sheet.stems["run"] = run = Coded(places[codes], stems)
    # A column that already tells them apart is left to do so.
    told = any(
        combined(one.codes).max() == combined(one.codes, run.codes).max() == len(stems) - 1
        for one in sheet.others.values()
    )
    if 1 < len(stems) < len(names) and "learner" not in sheet.labels and not told:
        sheet.labels["learner"], sheet.roles["learner"] = run, sheet.roles["seed"]
        numbers, seeds = coded_values([seed for _, seed in parts])  # so that `compare` pairs them
        sheet.labels["seed"] = Coded(numbers[codes], seeds)


def _keep_stems_apart(data: Data, sheet: Sheet) -> np.ndarray:
    """Names that differ in more than a seed are never one curve. Gives each row's curve."""
    curve = combined(data.learner.codes, *(column.codes for column in data.parameters.values()))
    for key, stems in sheet.stems.items():
        if (finer := combined(curve, stems.codes)).max() > curve.max():
            data.parameters[f"{key}_name" if key in data.parameters else key], curve = stems, finer
            data.notes.append(
                f"{key}s whose names differ in more than a seed are fitted apart. If each is one "
                f"seed, pass --column seed={FILE if key == FILE else 'NAME'}"
            )
    files = sheet.others[FILE].codes if FILE in sheet.stems else curve
    if combined(curve, files).max() > curve.max() and sheet.roles.get("seed") != FILE:
        data.notes.append("numbered files are pooled. If they differ, pass --column learner=file")
    return curve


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
    episode = np.concatenate([one.episode for one in sheets])
    notes = [note for one in sheets for note in one.notes]
    return Sheet(episode, metrics, stack("labels"), stack("others"), roles, notes, stack("stems"))


def from_sheet(name: str, sheet: Sheet, options: Options) -> Data:
    rows, regret = len(sheet.episode), sheet.metrics["regret"]
    _split_run_names(sheet, options)
    learner = sheet.labels.get("learner") or constant("learner", rows)
    seed = sheet.labels.get("seed") or constant(0, rows)
    data = Data(name, sheet.episode, sheet.metrics, learner, seed, {}, notes=sheet.notes)
    if gaps := int((~np.isfinite(sheet.episode) | ~np.isfinite(regret)).sum()):
        what = "regret" if options.is_regret else options.columns["regret"]
        data.notes.append(f"{gaps:,} rows of {name} have no finite {what}, and are left out")
    _note_look_alikes(data)
    if "seed" not in sheet.labels:
        hint = ". If each file is one, pass --column seed=file" if FILE in sheet.others else ""
        data.notes.append(f"there is no column named seed{hint}")
    data.parameters = find_parameters(
        sheet.others, learner, seed, sheet.episode, regret, options.axes
    )
    curve = _keep_stems_apart(data, sheet)
    if "optimum_gap" in sheet.others and "optimum_gap" not in data.parameters:
        codes, values = sheet.others["optimum_gap"]
        known = [one if isinstance(one, float | int) else 0 for one in values]
        data.optimum_gaps = np.array(known)[codes]
    if TOTAL in data.parameters:
        data.notes.append(f"each K is fitted apart. To fit their ends, pass --against {TOTAL}")
    unread = [key for key in sheet.others if key not in [*data.parameters, FILE] and key[:1] != "_"]
    if unread:
        data.notes.append(
            "not read as parameters, since they change along a run or with each seed: "
            + ", ".join(unread)
            + ". If one tells curves apart, pass --column learner=NAME"
        )
    shown = [f"{role}: {sheet.roles.get(role, 'none')}" for role in ROLES[:4]]
    shown.append(f"parameters: {', '.join(data.parameters) or 'none'}")
    data.reading = f"Read {name}. {'; '.join(shown)}"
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
        # Runs end apart by design if each K has several, none has over half, and K grows fourfold.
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
        + (f". {unused} runs are left out, so that every K has as many" if unused else "")
    )
