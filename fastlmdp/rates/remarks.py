"""What is said beneath a table of fits. A remark stands once, however many curves it is about."""

import re
import shlex
from collections.abc import Iterator, Sequence

from .fit import Fit
from .labels import Namer

_NEW_RUNS = re.compile(r"episodes=\d|planning\.")  # settings that need a new results folder
_NUMBER = re.compile(r"(?<![\w/])-?\d[\d.,]*(e[+-]?\d+)?(?![\w/])")
_MOST_NAMES = 3


def remarks(fits: Sequence[Fit]) -> list[str]:
    """The lines to print. Of remarks that differ only in their numbers, the first is shown."""
    kinds: dict[str, dict[str, list[Fit]]] = {}  # by the text without its numbers, then by text
    for fit in fits:
        for text in _of(fit):
            kind = _NUMBER.sub("#", text.partition(": fastlmdp ")[0])
            kinds.setdefault(kind, {}).setdefault(text, []).append(fit)
    lines = []
    for alike in kinds.values():
        (text, own), *others = alike.items()
        more = [fit for _, some in others for fit in some if not any(fit is one for one in own)]
        line = f"{_names(own, fits)}: {text}" + ("" if ": fastlmdp " in text else ".")
        lines += (
            [line, f"  Likewise, with other numbers: {_names(more, fits)}."] if more else [line]
        )
        if not more:  # they are about the same curves, such as both ends of one grid
            lines += [f"{_names(some, fits)}: {other}." for other, some in others]
    return lines + _advice(fits)


def _of(fit: Fit) -> Iterator[str]:
    """The remarks on one fit: how its curve was taken, why it has its verdict, and warnings."""
    axes = [
        f"{word} over {', '.join(fit[f'{word}_over'])}"
        for word in ("worst", "best")
        if fit[f"{word}_over"]
    ]
    if axes:
        yield f"the curve is the {', then the '.join(axes)}"
    if axes and fit["tune_seeds"]:
        yield f"{fit['tune_seeds']} other seeds chose those points"
    if isinstance(against := fit["against"], str):
        yield f"the slope is against {against}, at the last checkpoint"
        if fit["best_over"] and fit["holds_tuning"]:
            yield f"one tuning, the best at the worst {against}, is held along it"
        elif fit["best_over"]:
            yield f"each {against} has its own tuning, as it is not in worst_over"
    yield from fit["reason"].split("; ")
    yield from (f"warning: {warning}" for warning in fit["warnings"])


def _names(some: Sequence[Fit], fits: Sequence[Fit]) -> str:
    namer = Namer()
    names = list({namer.curve(one["learner"], one["parameters"], one["metric"]): 0 for one in some})
    if len(names) == len(fits) > 1:
        return "All"
    if len(names) <= _MOST_NAMES:
        return "; ".join(names)  # a name may hold commas
    learners = [namer.text(one) for one in dict.fromkeys(fit["learner"] for fit in some)]
    return f"{len(names)} curves, of {', '.join(learners)}"


def _advice(fits: Sequence[Fit]) -> list[str]:
    """One command for all fits' KEY=VALUE advice: for each key, the most seeds or longest list."""
    settings = [one for fit in fits for one in fit["advice"]]
    largest = {
        one.partition("=")[0]: one for one in sorted(settings, key=lambda one: (len(one), one))
    }
    chosen = [largest[key] for key in dict.fromkeys(one.partition("=")[0] for one in settings)]
    if not chosen:
        return []
    words = shlex.join(word for one in chosen for word in ("--set", one))
    if any(map(_NEW_RUNS.match, chosen)):
        return [f"To settle it, run the sweep again, with another --out, and add: {words}"]
    return [
        "With --settle 10m, `run` widens grids and adds seeds by itself, for up to that long.",
        f"To settle it by hand, run the sweep again, and add: {words}",
    ]
