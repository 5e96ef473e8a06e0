"""How each curve looks. A learner has one colour and marker in all the plots of one sweep."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from ..rates.data import Data
from ..result_folder.traits import LOWER_BOUND, STYLE_BY_NAME

# Okabe and Ito's colours, then four of Tol's. Markers and dashes tell the lines apart in grey.
_COLOURS = [
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#777777",
    "#882255",
    "#999933",
    "#332288",
    "#44AA99",
]
_MARKERS = "os^DvPX*<>dp"
_DASHES = ["-", "--", "-.", (0, (1, 1))]
COLOURS, DASHES = len(_COLOURS), len(_DASHES)


class Looks:
    """Gives each name a *place* for good: a number that picks its colour, marker and dashes.

    Those `in_order` get 0, 1, ... Others prefer their place in STYLE_BY_NAME, then a new colour.
    """

    def __init__(self, in_order: Iterable[str] = (), then: Iterable[str] = ()) -> None:
        self._places = {name: place for place, name in enumerate(in_order)}
        for name in then:
            self._place(name)

    def _place(self, name: str) -> int:
        if name not in self._places:
            taken, own = set(self._places.values()), STYLE_BY_NAME.get(name)
            colours = {place % COLOURS for place in taken}
            fresh = (place for place in range(COLOURS) if place not in colours)
            free = (place for place in itertools.count() if place not in taken)
            wanted = [] if own is None or own in taken else [own]
            self._places[name] = next(itertools.chain(wanted, fresh, free))
        return self._places[name]

    def of(self, name: str, variant: int = 0) -> dict[str, Any]:
        """Line options for a learner's curve number `variant`, which sets dashes and filling."""
        if name == LOWER_BOUND:
            return {
                "color": "0.35",
                "marker": "",
                "linewidth": 2.2,
                "linestyle": _DASHES[variant % DASHES],
                "zorder": 1,
            }
        place = self._place(name)
        return {
            "color": _COLOURS[place % COLOURS],
            "marker": _MARKERS[place % len(_MARKERS)],
            "linestyle": _DASHES[(place + variant) % DASHES],
        } | ({"markerfacecolor": "white"} if variant % 2 else {})


def looks_for(data: Data) -> Looks:
    """The order of the spec's [labels] fixes the colours. All learners count, drawn or not."""
    learners = [*data.learner_order, *map(str, data.learner.values)]
    return Looks([name for name in data.labels if name in learners], then=learners)


def learner_in(label: str) -> str:
    """The built-in learner that a label begins with, or else the label."""
    name = re.split(r"[ ,:]", label)[0]
    if label.startswith(LOWER_BOUND + ":"):
        return LOWER_BOUND
    return name if name in STYLE_BY_NAME else label
