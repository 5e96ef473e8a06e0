"""What the numbers of a model or of episodes stand for, so that two sources can be matched."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..kernels.jit import Floats
from .payoffs import NO_PAYOFFS

# For each role below, the name of each number. A role that a log lacks has the one name None.
Names = dict[str, list[Any]]
# Each role's array in Episodes, and its size in a model.
ROLES = {
    "state": ("states", "states"),
    "action": ("actions", "actions"),
    "symbol": ("side", "symbols"),
}


class Labels(NamedTuple):
    payoffs: Floats = NO_PAYOFFS  # sorted rewards, if observations are known by what they pay
    reward: Floats | None = None  # of each observation, if the agent sees it
    names: Names | None = None  # without them, each is known by its number
    is_log: bool = False  # a log's numbers mean nothing elsewhere, so it is only matched by name


def listing(labels: Sequence[Any], most: int = 8) -> str:
    return ", ".join(map(repr, labels[:most])) + (", …" if len(labels) > most else "")
