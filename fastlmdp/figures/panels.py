"""Too many curves for one panel become small multiples, with the learners still side by side."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..rates.fit import Fit
from .looks import COLOURS, DASHES

MOST_CURVES = 8  # in a narrow panel; COLOURS and DASHES count the styles that there are


class Panel(NamedTuple):
    values: dict[str, Any]  # of the parameters that set it apart from the other panels
    fits: list[Fit]  # one for each curve


def panels_of(fits: Sequence[Fit]) -> list[Panel]:
    """Split the fits until no panel is crowded, first by the parameters that most learners have."""
    learners = {fit["learner"] for fit in fits}
    if len(fits) <= COLOURS + 2 and MOST_CURVES < len(learners) <= COLOURS:  # one wide panel
        return [Panel({}, list(fits))]
    pairs = dict.fromkeys((name, fit["learner"]) for fit in fits for name in fit["parameters"])
    panels = [Panel({}, list(fits))]
    for name, _ in Counter(name for name, _ in pairs).most_common():
        if any(map(_is_crowded, panels)):
            panels = [part for panel in panels for part in _split(panel, name)]
    parts = {}  # panels with too many curves are cut evenly, and a repeated part is shown once
    for values, own in panels:
        size = -(-len(own) // -(-len(own) // MOST_CURVES))
        for part in (own[low : low + size] for low in range(0, len(own), size)):
            named = {
                key: one
                for key, one in values.items()
                if any(key in fit["parameters"] for fit in part)
            }
            parts[tuple(map(id, part))] = Panel(named, part)
    return list(parts.values())


def _is_crowded(panel: Panel) -> bool:
    by_learner = Counter(fit["learner"] for fit in panel.fits)
    return len(panel.fits) > MOST_CURVES or max(by_learner.values()) > DASHES


def _split(panel: Panel, name: str) -> list[Panel]:
    """A panel for each value of a parameter. A learner that lacks it is drawn in all of them."""
    by_value: dict[Any, list[Fit]] = {}
    lacking = [fit for fit in panel.fits if name not in fit["parameters"]]
    for fit in panel.fits:
        if name in fit["parameters"]:
            by_value.setdefault(fit["parameters"][name], []).append(fit)
    parts = [Panel(panel.values | {name: value}, own + lacking) for value, own in by_value.items()]
    return parts or [panel]
