"""The loop of Algorithm 2: play the blind policy with the most bonus until little is left."""

from typing import NamedTuple

from .batches import Walk, begin_batch, next_trajectory
from .belief_graph import Graph
from .bonus import Bonuses, Features, note_history, replan
from .evaluation import Frontier, policy_value
from .evidence import Evidence, first_within, settle
from .jit import DONE, NEEDS_ROOM, PAUSED, Floats, Words, kernel
from .keys import KeyTable, has_room, intern
from .ledger import ALL_IMPOSSIBLE, Ledger, charge, diagnose, hold_length
from .rows import ClassIndex, RowCache
from .run_choosing import WORK_PER_CALL, weigh_trajectory
from .sampling import Source
from .tables import Automaton, ClassTables, Layout

SWITCHED, STOPPED = 4, 5  # statuses: θ^k has changed; the bonus has fallen to `stop`


class Histories(NamedTuple):
    """How often each history was seen, without its symbol. Λ is rebuilt from these."""

    table: KeyTable
    counts: Floats


@kernel
def advance_exploring(
    layout: Layout,
    tables: ClassTables,
    index: ClassIndex,
    cache: RowCache,
    source: Source,
    graph: Graph,
    features: Features,
    bonuses: Bonuses,
    policy: Automaton,
    histories: Histories,
    frontier: Frontier,
    walk: Walk,
    evidence: Evidence,
    ledger: Ledger,
    rng: Words,
    slack: float,
    stop: float,
    until: int,
) -> int:
    """Explore on to episode `until`. `policy` is the graph under bonuses.chosen.

    After SWITCHED, call it again with the graph of the ledger's new estimate.
    """
    state, work, history, root = ledger.state[0], 0, walk.path[1:], layout.states
    while work < WORK_PER_CALL:
        if state.drawing:
            if not has_room(histories.table, len(history)):
                return NEEDS_ROOM
            count = next_trajectory(walk, layout, source, policy, rng)
            if count:
                if walk.state[0].is_evidence:
                    work += weigh_trajectory(tables, index, cache, evidence, walk.path, count)
                if walk.state[0].is_history:
                    histories.counts[intern(histories.table, history, len(history))] += count
                    note_history(layout, graph, features, bonuses, history, count)
                    work += 16 * len(history)
                continue
            state.drawing = False
            if not settle(evidence):
                return ALL_IMPOSSIBLE
            if evidence.scores[state.estimate] < evidence.state[0].top - slack:
                state.estimate = first_within(evidence, 0.0)
                return SWITCHED
        state.bonus = replan(layout, graph, features, bonuses)
        diagnose(ledger, evidence, state.episode)
        if state.bonus <= stop:
            return STOPPED
        if state.episode == until:
            return DONE
        count = hold_length(ledger, state.episode, until)
        charge(ledger, policy_value(layout, source.vectors, policy, root, frontier, 1.0), count)
        diagnose(ledger, evidence, state.episode - 1)
        begin_batch(walk, source, policy, root, count)
        state.drawing = True
        work += 4 * graph.records.size + len(evidence.peaks)
    return PAUSED
