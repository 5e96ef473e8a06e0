"""Too many curves for one panel become small multiples, with the learners still side by side."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from .fit import Fit
from .looks import COLOURS, DASHES


class Panel(NamedTuple):
    values: dict[str, Any]  # of the parameters that set it apart
    fits: list[Fit]


def panels_of(fits: Sequence[Fit]) -> list[Panel]:
    """The parameters that most learners have set the panels apart first."""
    pairs = dict.fromkeys((name, fit["learner"]) for fit in fits for name in fit["parameters"])
    panels = [Panel({}, list(fits))]
    for name, _ in Counter(name for name, _ in pairs).most_common():
        if any(map(_is_crowded, panels)):
            panels = [part for panel in panels for part in _split(panel, name)]
    return [
        Panel(values, own[low : low + COLOURS])
        for values, own in panels
        for low in range(0, len(own), COLOURS)
    ]


def _is_crowded(panel: Panel) -> bool:
    by_learner = Counter(fit["learner"] for fit in panel.fits)
    return len(panel.fits) > COLOURS or max(by_learner.values()) > DASHES


def _split(panel: Panel, name: str) -> list[Panel]:
    """A learner that lacks the parameter is in every part."""
    by_value: dict[Any, list[Fit]] = {}
    lacking = [fit for fit in panel.fits if name not in fit["parameters"]]
    for fit in panel.fits:
        if name in fit["parameters"]:
            by_value.setdefault(fit["parameters"][name], []).append(fit)
    parts = [Panel(panel.values | {name: value}, own + lacking) for value, own in by_value.items()]
    return parts or [panel]
