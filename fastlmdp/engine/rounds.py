"""The rounds of every learner. This loop is compiled once, and holds no learner's code.

    1  the learner proposes a number on its menu, and may say for how many episodes
    2  the account is charged the regret of that whole round
    3  its episodes are drawn, and added to the likelihoods
    4  the learner observes them, if it wants to

A compiled learner's methods are called by address. For all else the loop returns to world.py, with
the reason. That enters it again, and it goes on where it was. It also returns now and then for no
other reason than that compiled code cannot hear Ctrl-C. Each step gives GO_ON, or such a reason.

The *walk* draws a round as trajectories with counts. A trajectory's *path* lists its symbol, start
and steps, and its *history* lacks the symbol. A *kind* is a set of trajectories with equal
likelihood ratios, which are drawn as one. A *plan* is the best policy of one model of the class.
"""

import math
from typing import NamedTuple

import numpy as np

from ..evidence.histories import Histories, is_full, remember
from ..evidence.kinds import Kinds, finish_list, list_path, next_kind, take_offer
from ..evidence.likelihoods import Likelihoods
from ..evidence.ratios import find_ratios, still_holds
from ..evidence.scores import Evidence, add_ratios, count_within, first_within, is_within, settle
from ..kernels.calls import Method, call
from ..kernels.jit import Floats, Records, Words, apart, inline, kernel, scalars
from ..kernels.tables import Layout
from ..model.sampling import Sampler
from ..model.walk import LISTED, Walk, begin_walk, next_trajectory
from ..planning.evaluation import Frontier, policy_value
from .account import CONFIDENCE_SIZE, ESTIMATE, TRUTH_IN_SET, Account, charge, is_due, report
from .rows import Rows, Writer, add_episodes, add_history
from .turn import Menu

# Why the loop returns. A learner's method adds reasons of its own by giving a negative number.
GO_ON, FINISHED, PAUSED, CONTRADICTED = range(4)  # the last: every model is impossible
TO_PROPOSE, TO_OBSERVE, TO_REPORT, TO_JOURNAL, TO_MAKE_ROOM, TO_DRAW_A_LIST = range(4, 10)
NOT_TOLD = -1  # as `journaled`: the journal has yet to hear of the policy that is played
_WORK_BETWEEN_PAUSES = 30_000_000  # about nanoseconds
_WORK_PER_ROUND = _WORK_PER_DRAW = 50
_WORK_PER_STEP = 20
STATE = scalars(
    learner=np.int64, propose=np.int64, observe=np.int64,  # addresses; 0 where it is in Python
    is_drawing=np.bool_,  # the last round has episodes left to draw
    is_spent=np.bool_,  # the models are a sample from a box (boxes.py), and must be drawn again
    journaled=np.int64,  # the policy that the journal was last told of
)  # fmt: skip
PROGRESS = scalars(leader=np.int64, episode=np.int64)


class Rules(NamedTuple):
    batch: float  # a number that has had n episodes is held for 1 + ⌊batch · n⌋, by default
    discount: float
    keeps_likelihoods: bool
    shows_progress: bool  # `progress` is kept up to date, for a plug-in's knowledge
    describes: bool  # checkpoints show the confidence set
    asks_learner: bool  # checkpoints show what only Python can ask it
    looks_ahead: bool  # a checkpoint at a round's end shows the next proposal's diagnostics
    keeps_journal: bool
    # A box's list is spent once fewer models than `fewest` are within `margin` of the best.
    margin: float
    fewest: int


class Tables(NamedTuple):
    state: Records
    rules: Rules
    proposal: Records
    menu: Menu
    likelihoods: Likelihoods
    progress: Records
    rows: Rows  # the episodes that wait for line 4; of length 0 if the learner observes none
    seen: Histories  # every distinct path or history so far; its `length` is 0 if none are kept
    # The learner sees none of the rest.
    layout: Layout
    sampler: Sampler
    truth: int  # its place in the class, or -1
    values: Floats  # of the menu's policies in the truth; NaN until first played
    frontier: Frontier  # room to work out a value
    walk: Walk
    kinds: Kinds
    writer: Writer
    rng: Words
    account: Account


@Method
def play_rounds(tables: Tables) -> int:
    state, proposal, reason = tables.state[0], tables.proposal[0], GO_ON
    while reason == GO_ON:
        if not (proposal.is_waiting or state.is_drawing or _has_rows_to_observe(tables)):
            reason = _ask_for_proposal(tables)  # line 1
        if reason == GO_ON and proposal.is_waiting:
            reason = _begin_round(tables)  # line 2
        if reason == GO_ON and state.is_drawing:
            reason = _draw_episodes(tables)  # line 3
        if reason == GO_ON and _has_rows_to_observe(tables):
            reason = _hand_over(tables)  # line 4
    return reason


@inline
def _ask_for_proposal(tables: Tables) -> int:
    state, proposal = tables.state[0], tables.proposal[0]
    reason = GO_ON if tables.rules.looks_ahead else _close_round(tables)
    if reason != GO_ON:
        return reason
    if state.is_spent:
        return TO_DRAW_A_LIST
    if not state.propose:
        return TO_PROPOSE
    proposal.count = 0.0  # `batch` sets the length, unless the learner does
    proposal.number = call(state.propose, state.learner)  # or, if negative, a reason to return
    proposal.is_waiting = proposal.number >= 0
    return GO_ON if proposal.is_waiting else proposal.number


@inline
def _begin_round(tables: Tables) -> int:
    """A return to tell the journal comes before the charge, so no round is charged twice."""
    state, proposal, menu = tables.state[0], tables.proposal[0], tables.menu
    reason = _close_round(tables) if tables.rules.looks_ahead else GO_ON
    if reason != GO_ON:
        return reason
    number, account = proposal.number, tables.account
    policy = menu.policy_of[number]
    if proposal.is_rewritten or math.isnan(tables.values[policy]):
        _evaluate(tables, policy)
        proposal.is_rewritten, state.journaled = False, NOT_TOLD
    if tables.rules.keeps_journal and policy != state.journaled:
        state.journaled = policy
        return TO_JOURNAL
    length = proposal.count or np.floor(1.0 + tables.rules.batch * menu.played[number])
    count = int(min(length, float(account.checkpoints[-1] - account.counts[0].episode)))
    charge(account, tables.values[policy], count)
    menu.played[number] += count
    if tables.rules.describes and menu.plans:
        account.latest[ESTIMATE] = number
    # Kinds are in use if `offers_leaves`. A plan never changes, so all of it can be drawn by kinds.
    tables.walk.state[0].offers_roots = policy < menu.plans and tables.walk.state[0].offers_leaves
    begin_walk(tables.walk, tables.sampler, menu.policies, menu.roots[policy], count)
    proposal.is_waiting, state.is_drawing = False, True
    # The checkpoints inside a round show what was known when it began.
    return _report(tables, account.counts[0].episode - 1)


@inline
def _evaluate(tables: Tables, policy: int) -> None:
    """Work out a policy's value in the truth."""
    menu, vectors, discount = tables.menu, tables.sampler.vectors, tables.rules.discount
    tables.values[policy] = policy_value(
        tables.layout, vectors, menu.policies, menu.roots[policy], tables.frontier, discount, None
    )
    tables.proposal[0].work += len(menu.policies.tape) // len(menu.roots) * vectors.shape[1]


@inline
def _draw_episodes(tables: Tables) -> int:
    proposal, rows, walked = tables.proposal[0], tables.rows, tables.walk.state[0]
    is_kept = tables.seen.length > 0 or len(rows.counts) > 0
    while not _has_rows_to_observe(tables):
        if proposal.work >= _WORK_BETWEEN_PAUSES:
            proposal.work = 0
            return PAUSED
        if is_full(tables.seen):
            return TO_MAKE_ROOM
        count = _draw(tables)
        if count == 0:
            return _settle(tables)
        if tables.rules.keeps_likelihoods and walked.is_evidence:
            _add_evidence(tables, count)
        # A walk that `wants_histories` may give an episode twice: as evidence, and as a history.
        if not is_kept or (walked.wants_histories and not walked.is_history):
            continue
        path = tables.walk.path
        proposal.work += _WORK_PER_STEP * len(path)
        if tables.seen.length:
            remember(tables.seen, path, count)
        if len(rows.side):
            add_episodes(rows, tables.writer, tables.layout, tables.sampler.vectors, path, count)
        elif len(rows.histories):
            add_history(rows, path, count)
    return GO_ON


@inline
def _draw(tables: Tables) -> int:
    """Put the next trajectory in walk.path, and give its count, or 0 when none is left.

    While the walk lists a subtree for kinds.py, the trajectory is only listed, and not drawn.
    """
    kinds, walk, rng = tables.kinds, tables.walk, tables.rng
    while True:
        count = next_kind(kinds, walk, rng)
        if count == 0:
            count = next_trajectory(walk, tables.layout, tables.sampler, tables.menu.policies, rng)
        if count >= 0:
            return count
        if count == LISTED:
            finish_list(kinds, walk)
        else:  # the walk asks whether a subtree is to be drawn by kinds
            take_offer(kinds, walk)


@inline
def _add_evidence(tables: Tables, count: int) -> None:
    """Add the evidence of the trajectory that `_draw` gave, or else list it."""
    known, latest = tables.likelihoods, tables.kinds.state[0]
    entry, work = latest.entry, _WORK_PER_DRAW  # where the cache had its ratios, if it is a kind
    if not still_holds(known.cache, entry, latest.era):
        entry, work = find_ratios(known.tables, known.class_index, known.cache, tables.walk.path)
    if tables.walk.state[0].listing:
        list_path(tables.kinds, tables.walk, known.cache, entry)
    else:
        work += add_ratios(known.evidence, known.cache, entry, count)
    tables.proposal[0].work += work


@inline
def _settle(tables: Tables) -> int:
    """Bring what is known up to date, once all episodes of a round are drawn."""
    evidence, progress = tables.likelihoods.evidence, tables.progress[0]
    tables.state[0].is_drawing = False
    tables.proposal[0].work += _WORK_PER_ROUND + len(evidence.masses)
    if tables.rules.keeps_likelihoods and not settle(evidence):
        return CONTRADICTED
    if tables.rules.fewest:
        tables.state[0].is_spent = count_within(evidence, tables.rules.margin) < tables.rules.fewest
    if tables.rules.shows_progress:
        progress.leader = first_within(evidence, 0.0)
        progress.episode = tables.account.counts[0].episode
    return GO_ON


@inline
def _has_rows_to_observe(tables: Tables) -> bool:
    """Rows are due at a round's end, and when the next path, split by context, might not fit."""
    filled = tables.rows.filled[0]
    is_crowded = filled + tables.writer.contexts >= len(tables.rows.counts)
    return filled > 0 and (is_crowded or not tables.state[0].is_drawing)


@inline
def _hand_over(tables: Tables) -> int:
    state = tables.state[0]
    if not state.observe:
        return TO_OBSERVE
    reason = call(state.observe, state.learner)
    tables.rows.filled[0] = 0
    return reason


@inline
def _close_round(tables: Tables) -> int:
    """Report the checkpoints so far, and see if the run is over. It is safe to call again."""
    episode = tables.account.counts[0].episode
    reason = _report(tables, episode)
    return FINISHED if reason == GO_ON and episode == tables.account.checkpoints[-1] else reason


@inline
def _report(tables: Tables, through: int) -> int:
    """Give the diagnostics to the checkpoints up to that episode."""
    if is_due(tables.account, through):
        if tables.rules.asks_learner:
            return TO_REPORT
        _describe_and_report(tables, through)
    return GO_ON


@apart
def _describe_and_report(tables: Tables, through: int) -> None:
    if tables.rules.describes:
        describe(tables.account, tables.likelihoods.evidence, tables.likelihoods.beta, tables.truth)
    report(tables.account, through)


@kernel
def describe(account: Account, evidence: Evidence, beta: float, truth: int) -> None:
    """The diagnostics of the confidence set. They cost a pass over the class."""
    account.latest[CONFIDENCE_SIZE] = count_within(evidence, beta)
    account.latest[TRUTH_IN_SET] = truth >= 0 and is_within(evidence, truth, beta)
    account.counts[0].likeliest = first_within(evidence, 0.0)
