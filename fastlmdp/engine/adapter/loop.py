"""The one compiled loop of all plug-ins. It knows a learner only by a `Link`.

A compiled learner's methods are called through their addresses, so this loop is compiled once and
holds no user's code. A learner in Python is called back in much the same way. The loop returns for
all else that needs Python, and is entered again afterwards: another kind of proposal, a
checkpoint's logs, a round that is to be checked, and a proposal that it refuses.
"""

import math
from typing import NamedTuple

import numpy as np

from ...evidence.likelihoods import Knowledge, likeliest
from ...kernels.calls import call_compiled, call_python
from ...kernels.jit import (
    Floats,
    Ints,
    Longs,
    Records,
    Words,
    inline,
    kernel,
    learner_loop,
    scalars,
    thin,
)
from ...kernels.tables import FIRST_SYMBOL, Layout
from ...model.graphs import relink
from ...model.hindsight import split_by_context
from ..account import is_due, report
from ..world import (
    World,
    add_evidence,
    draw,
    end_round,
    episode,
    episodes_left,
    note_work,
    play,
)
from .holding import Draws, held_for
from .knowledge import EPISODE, LEADER

_WORK_PER_STEP = 20
PROPOSE, OBSERVE = 1, 2
STATE = scalars(
    number=np.int64, count=np.float64, has_count=np.bool_,  # the latest proposal
    is_waiting=np.bool_,  # it has not been played yet
    low=np.int64, high=np.int64,  # the flat places of the table between which it has changed
    is_refused=np.bool_,
    rows=np.int64,  # of episodes that the learner has yet to observe
    inside=np.int64,  # PROPOSE or OBSERVE while that method runs, to name it in an error
    is_halted=np.bool_,  # set by another thread
    learner=np.int64, propose=np.int64, observe=np.int64,  # addresses; 0 for a learner in Python
    check_at=np.int64,  # from this episode on, a compiled `propose` is called from Python
    ask=np.int64,  # the id of a Python function that gives the next number or -1; or 0
    tell=np.int64,  # the id of one that hands the rows to `observe`
)  # fmt: skip


class Rows(NamedTuple):
    """Room for the arrays of `Episodes`. It has no rows if the learner does not observe."""

    side: Ints
    states: Ints
    actions: Ints
    observations: Ints
    counts: Longs
    contexts: Ints


class Hindsight(NamedTuple):
    contexts: int  # 0 if the learner is not told them
    weights: Floats
    rng: Words


class Link(NamedTuple):
    state: Records
    batch: float
    draws: Draws
    has_knowledge: bool
    is_watched: bool  # it has logs, or recommends
    place_of: Ints  # each number's policy on the world's menu
    shared_plans: int  # so many of those never change, so their episodes may be drawn by kinds
    played: Longs
    numbers: Longs  # the knowledge's leader and episode
    table: Floats  # the proposed actions or their chances, a row for each (symbol,) step and state
    rows: Rows
    action_of: Ints  # (factors,)
    hindsight: Hindsight


@learner_loop
def play_rounds(world: World, knowledge: Knowledge, link: Link) -> None:
    state = link.state[0]
    while not state.is_halted:
        if not world.state[0].drawing:
            if not (_has_proposal(world, link) and _is_playable(world, link)):
                return
            _begin_round(world, link)
            if _waits_for_logs(world, link, episode(world) - 1):
                return
        while True:
            count = draw(world)
            if count == 0:
                break
            if link.has_knowledge:
                add_evidence(world, knowledge, count)
            if len(link.rows.counts):
                _write_rows(world.layout, world.sampler.vectors, world.walk.path, count, link)
                is_full = state.rows + link.hindsight.contexts >= len(link.rows.counts)
                if is_full and not _is_observed(link):
                    return
            note_work(world, _WORK_PER_STEP * len(world.walk.path))
        if not end_round(world, knowledge):
            return
        link.numbers[LEADER], link.numbers[EPISODE] = likeliest(knowledge), episode(world)
        if (state.rows and not _is_observed(link)) or _waits_for_logs(world, link, episode(world)):
            return


@kernel
def call_at(method: int, learner: int) -> None:
    call_compiled(method, learner)


@thin
def _has_proposal(world: World, link: Link) -> bool:
    state = link.state[0]
    if state.propose and episode(world) < state.check_at:
        state.inside = PROPOSE
        call_compiled(state.propose, state.learner)
        state.inside, state.is_waiting = 0, not state.is_halted
    elif state.ask and episodes_left(world) and not state.is_waiting:
        state.has_count = False
        state.number = call_python(state.ask)
        state.is_waiting = state.number >= 0
    return state.is_waiting


@thin
def _is_playable(world: World, link: Link) -> bool:
    state = link.state[0]
    is_whole = 1 <= state.count < math.inf and state.count == np.floor(state.count)
    if not 0 <= state.number < len(link.place_of) or (state.has_count and not is_whole):
        state.is_refused = True
    elif state.low < state.high and not state.is_refused:
        width = link.table.shape[1]
        for row in range(state.low // width, -(-state.high // width)):
            state.is_refused |= not relink(world.layout, world.menu.policies, link.table, row)
        world.values[0] = math.nan
    return not state.is_refused


@thin
def _begin_round(world: World, link: Link) -> None:
    """A table stands as number 0, so it is held by the count of all episodes."""
    state = link.state[0]
    policy, played = link.place_of[state.number], link.played[state.number]
    world.walk.state[0].offers_roots, state.is_waiting = policy < link.shared_plans, False
    length = held_for(link.draws, link.batch, played, episode(world))
    link.played[state.number] += play(world, policy, state.count if state.has_count else length)


@thin
def _waits_for_logs(world: World, link: Link, through: int) -> bool:
    if not link.is_watched:
        report(world.account, through)
    return is_due(world.account, through)


@thin
def _is_observed(link: Link) -> bool:
    """Hand the rows to the learner. Gives False if the loop must return."""
    state = link.state[0]
    if state.observe:
        state.inside = OBSERVE
        call_compiled(state.observe, state.learner)
    else:
        call_python(state.tell)
    state.inside = state.rows = 0
    return not state.is_halted


@inline
def _write_rows(layout: Layout, vectors: Floats, path: Ints, count: int, link: Link) -> None:
    rows, (contexts, weights, rng), low = link.rows, link.hindsight, link.state[0].rows
    rows.counts[low], high = count, low + 1
    if contexts:
        high = split_by_context(vectors, path, count, weights, rng, rows.contexts, rows.counts, low)
    for row in range(low, high):
        rows.side[row], rows.states[row, 0] = path[0] - FIRST_SYMBOL, layout.target[path[1]]
        for t in range(layout.horizon):
            factor = path[2 + t]
            rows.actions[row, t] = link.action_of[factor]
            rows.observations[row, t] = layout.observation[factor]
            rows.states[row, t + 1] = layout.target[factor]
    link.state[0].rows = high
