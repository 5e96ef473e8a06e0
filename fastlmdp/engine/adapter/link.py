"""The two methods by which the engine's loop sees every plug-in. They hold no user's code.

They call a compiled class by its addresses. A class in Python leaves its proposal in `state`, and
its `check_at` stays 0, so the loop comes back after each round. A proposal is a number on the menu,
or a `table`. Then the menu has one policy graph, which `relink` makes play that table.
"""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.calls import Method, call
from ...kernels.jit import Floats, Records, inline, scalars
from ...kernels.tables import Layout
from ...model.graphs import relink
from ..rounds import GO_ON
from ..turn import Menu, Turn, hold_for, mark_rewritten
from .holding import Draws, held_for

IN_PYTHON, REFUSED = -1, -2  # why the loop is to return
PROPOSE, OBSERVE = 1, 2
STATE = scalars(
    number=np.int64, count=np.float64,  # the latest proposal
    has_count=np.bool_,  # a compiled class gives one, which has yet to be checked
    is_waiting=np.bool_,  # it has not been played yet
    low=np.int64, high=np.int64,  # the flat places of the table between which it has changed
    are_chances=np.bool_,  # the table has those, and not actions
    is_refused=np.bool_,  # its number, count or table is not valid; Python then raises the error
    inside=np.int64,  # PROPOSE or OBSERVE while that method runs, to name it in an error
    is_halted=np.bool_,  # set by another thread
    learner=np.int64, propose=np.int64, observe=np.int64,  # addresses, of a compiled class
    check_at=np.int64,  # from this episode on, `propose` is called from Python
)  # fmt: skip


class Link(NamedTuple):
    state: Records
    turn: Turn
    counts: Records  # of the account, for the episodes so far
    batch: float
    draws: Draws
    layout: Layout
    menu: Menu
    table: Floats  # the proposed actions or their chances, a row for each (symbol,) step and state


@Method
def propose(link: Link) -> int:
    state, episode = link.state[0], link.counts[0].episode
    if not state.is_waiting:
        if episode >= state.check_at or state.is_halted:
            return IN_PYTHON
        state.inside = PROPOSE
        call(state.propose, state.learner)
        state.inside = 0
    state.is_waiting = False
    if not _is_playable(link):
        return REFUSED
    # Ask even if there is a count, since `held_for` notes whether the learner has drawn.
    length = held_for(link.draws, link.batch, link.menu.played[state.number], episode)
    hold_for(link.turn, state.count or length)
    return state.number


@Method
def observe(link: Link) -> int:
    state = link.state[0]
    state.inside = OBSERVE
    call(state.observe, state.learner)
    state.inside = 0
    return IN_PYTHON if state.is_halted else GO_ON


@inline
def _is_playable(link: Link) -> bool:
    """Check the proposal, and write the changed rows of a table into the policy's graph."""
    state = link.state[0]
    is_whole = 1 <= state.count < math.inf and state.count == np.floor(state.count)
    if not 0 <= state.number < len(link.menu.policy_of) or (state.has_count and not is_whole):
        state.is_refused = True
    elif state.low < state.high and not state.is_refused:
        width = link.table.shape[1]
        for row in range(state.low // width, -(-state.high // width)):
            state.is_refused |= not relink(
                link.layout, link.menu.policies, link.table, row, state.are_chances
            )
        mark_rewritten(link.turn)
    return not state.is_refused
