"""A few trial episodes, which tell how many of a large number will differ."""

import numpy as np

from ..kernels.jit import Floats
from ..kernels.random import stream
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, SYMBOL_CELL
from .graphs import PolicyGraph
from .layout import factor_cells
from .lmdp import LMDP
from .sampling import draw_paths

_EPISODES = 512
_FLUKES = 16  # the rarest trials are left out, so that bad luck cannot inflate the estimate


def pilot_log_chances(model: LMDP, policy: PolicyGraph, with_policy: bool = True) -> Floats:
    """The log probability of each trial episode, with or without that of its random actions.
    A path lists its *factors* (symbol, start, steps), and `vectors` has their chances by context.
    A node's record is its *cell* (what it draws; -1 - k for mix[k]), then its successors."""
    layout, paths = model.layout, np.empty((_EPISODES, model.horizon + 2), np.int32)
    draw_paths(layout, model.sampler, *policy, stream(np.random.SeedSequence(0)), paths)
    with np.errstate(divide="ignore"):
        joint = np.log(model.vectors[PRIOR]) + sum(np.log(model.vectors[one]) for one in paths.T)
    logs = np.logaddexp.reduce(joint, axis=1)
    (first, tape, mix), root = policy
    cells, records = factor_cells(layout), np.full(_EPISODES, first[root])
    for factors in paths.T[int(tape[first[root]] != SYMBOL_CELL) :] if with_policy else ():
        random = np.flatnonzero(tape[records] < 0)
        actions = (cells[factors[random]] - FIRST_STEP_CELL) % layout.actions
        logs[random] += np.log(mix[-1 - tape[records[random]], actions])
        records[random] = first[tape[records[random] + 1 + actions]]
        records = first[tape[records + 1 + factors - layout.first[tape[records]]]]
    return logs


def distinct_at_least(chances: Floats, episodes: int) -> float:
    """A low estimate of how many of so many `episodes` differ.

    An episode of chance p shares its row with about `episodes` · p others.
    """
    shares = np.sort(1 / (1 + episodes * chances))
    return episodes * float(shares[:-_FLUKES].sum()) / len(shares)
