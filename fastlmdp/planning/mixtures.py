"""A mixture of policies as one policy, which randomises step by step.

Drawing a policy for each episode gives the same law as drawing each action among the policies that
agree with the history so far. So the episodes of a mixture of 100,000 policies can be counted in
one walk, which passes once through what they share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Records, inline, kernel, scalars
from ..kernels.simd import at, padded, put
from ..kernels.tables import FIRST_STEP_CELL, START_CELL, SYMBOL_CELL, Automaton, Layout
from ..model.graphs import PolicyGraph
from ..model.layout import require_room

Mixture = tuple[Ints, Floats]  # the roots of blind policies, and their positive weights

_ENDS = scalars(nodes=np.int64, tape=np.int64, mix=np.int64, pool=np.int64, jobs=np.int64)
# A job is a set of weighted nodes, pool[low:high], whose mixture goes to tape[place].
_JOB = scalars(low=np.int64, high=np.int64, place=np.int64)


class _Work(NamedTuple):
    ends: Records  # how much of each array is in use
    jobs: Records
    pool: Ints
    weights: Floats  # beside the pool
    actions: Ints  # (nodes,); 0 for a node on the start cell
    positions: Ints  # (nodes,): where a node stands in the set that is being made, or -1
    bounds: Ints  # (A + 2,): where each action's nodes begin


class Mixer:
    """Writes mixtures of one automaton's policies behind a copy of it. Each replaces the last."""

    def __init__(self, layout: Layout, automaton: Automaton, room: int = 2048) -> None:
        """`room` is for new nodes, and grows as needed."""
        self._layout, self._given, self._room = layout, automaton, room
        cells = automaton.tape[automaton.first]
        self._actions = np.maximum(cells - FIRST_STEP_CELL, 0) % layout.actions
        self._allocate()

    def _allocate(self) -> None:
        layout, (first, tape, _), room = self._layout, self._given, self._room
        longest = max(int(np.diff(layout.first)[START_CELL:].max()), layout.actions) + 1
        require_room("The mixture", room * longest, "Reduce the horizon or the models.")
        self._automaton = Automaton(
            np.concatenate([first, np.zeros(room, np.int32)]),
            np.concatenate([tape, np.zeros(room * longest + layout.symbols, np.int32)]),
            np.ones((room // 2, layout.actions + padded(layout.actions))),
        )
        self._work = _Work(
            np.zeros(1, _ENDS),
            np.empty((layout.horizon + 2) * layout.actions * longest, _JOB),
            np.empty(8 * room, np.int32),
            np.empty(8 * room),
            self._actions,
            np.full(len(first), -1, np.int32),
            np.empty(layout.actions + 2, np.int32),
        )

    def by_symbol(self, mixtures: Sequence[Mixture]) -> PolicyGraph:
        """The informed policy that plays mixtures[ι] under ι. One object is written only once."""
        while not self._write(mixtures):
            self._room *= 4
            self._allocate()
        return PolicyGraph(self._automaton, len(self._given.first))

    def _write(self, mixtures: Sequence[Mixture]) -> bool:
        (first, tape, _), ends = self._automaton, self._work.ends
        root, record, written = len(self._given.first), len(self._given.tape), dict[int, int]()
        first[root], tape[record] = record, SYMBOL_CELL
        ends["nodes"], ends["tape"], ends["mix"] = root + 1, record + 1 + len(mixtures), 0
        for place, mixture in enumerate(mixtures, start=record + 1):
            if id(mixture) in written:
                tape[place] = written[id(mixture)]
            elif not _write_mixture(self._layout, self._automaton, self._work, *mixture, place):
                return False
            written[id(mixture)] = tape[place]
            breathe()
        return True


@inline
def _join_set(work: _Work, node: int, weight: float) -> None:
    """Add a node to the set at the end of the pool. Equal nodes add their weights."""
    ends = work.ends[0]
    place = at(work.positions, node)
    if place < 0:
        put(work.positions, node, ends.pool)
        put(work.pool, ends.pool, node)
        put(work.weights, ends.pool, weight)
        ends.pool += 1
    else:
        put(work.weights, place, at(work.weights, place) + weight)


@inline
def _close_set(policy: Automaton, work: _Work, low: int, place: int) -> None:
    """End the set pool[low:]. If it is one node, tape[place] leads there; else it becomes a job."""
    ends = work.ends[0]
    for i in range(low, ends.pool):
        put(work.positions, at(work.pool, i), -1)
    if ends.pool == low + 1:
        policy.tape[place], ends.pool = work.pool[low], low
    else:
        job = work.jobs[ends.jobs]
        job.low, job.high, job.place = low, ends.pool, place
        ends.jobs += 1


@inline
def _new_record(policy: Automaton, work: _Work, head: int, size: int, place: int) -> int:
    """Begin a record with `size` successors, and let tape[place] lead to it."""
    ends = work.ends[0]
    record = policy.first[ends.nodes] = ends.tape
    policy.tape[record], policy.tape[place] = head, ends.nodes
    ends.nodes, ends.tape = ends.nodes + 1, record + 1 + size
    return record


@inline
def _sort_by_action(layout: Layout, work: _Work, low: int, high: int) -> int:
    """Copy pool[low:high] behind itself, action by action. Gives the number of actions in it."""
    bounds, present = work.bounds, 0
    bounds[:] = 0
    bounds[0] = bounds[1] = high
    for i in range(low, high):
        bounds[2 + at(work.actions, at(work.pool, i))] += 1
    for action in range(layout.actions):
        present += bounds[action + 2] > 0
        bounds[action + 2] += bounds[action + 1]
    for i in range(low, high):
        action = at(work.actions, at(work.pool, i))
        place = at(bounds, action + 1)
        put(work.pool, place, at(work.pool, i))
        put(work.weights, place, at(work.weights, i))
        put(bounds, action + 1, place + 1)
    work.ends[0].pool = 2 * high - low
    return present


@inline
def _write_random_node(layout: Layout, policy: Automaton, work: _Work, place: int) -> int:
    """It draws an action by the weight of that action's nodes. Gives its record."""
    ends, actions, whole = work.ends[0], layout.actions, 0.0
    chances = policy.mix[ends.mix]
    for action in range(actions):
        own = 0.0
        for i in range(work.bounds[action], work.bounds[action + 1]):
            own += at(work.weights, i)
        whole += own
        chances[action], chances[actions + action] = own, whole
    for i in range(2 * actions):
        chances[i] /= whole
    ends.mix += 1
    return _new_record(policy, work, -ends.mix, actions, place)


@kernel
def _write_mixture(
    layout: Layout, policy: Automaton, work: _Work, roots: Ints, weights: Floats, place: int
) -> bool:
    """Let tape[place] lead to the mixture. Gives False if an array is too short.

    A set ends at the last step at the latest, where nodes with one action are one node.
    """
    ends = work.ends[0]
    ends.pool = ends.jobs = 0
    if len(roots) > len(work.pool):
        return False
    for i in range(len(roots)):
        _join_set(work, roots[i], weights[i])
    _close_set(policy, work, 0, place)
    while ends.jobs:
        ends.jobs -= 1
        job = work.jobs[ends.jobs]
        low, high, place = job.low, job.high, job.place
        full = ends.nodes + layout.actions + 1 > len(policy.first) or ends.mix == len(policy.mix)
        if full or 2 * high - low > len(work.pool):
            return False
        random = _sort_by_action(layout, work, low, high) > 1
        choice = _write_random_node(layout, policy, work, place) if random else 0
        for action in range(layout.actions):
            begin, end = work.bounds[action], work.bounds[action + 1]
            if random:  # an action without nodes is never drawn, but must lead somewhere
                place = choice + 1 + action
                policy.tape[place] = work.pool[begin if begin < end else low]
            if end - begin < 2:
                continue
            cell = policy.tape[policy.first[work.pool[begin]]]
            size = layout.first[cell + 1] - layout.first[cell]
            record = _new_record(policy, work, cell, size, place)
            for slot in range(size):
                start = ends.pool
                if start + end - begin > len(work.pool):
                    return False
                for i in range(begin, end):
                    child = at(policy.tape, at(policy.first, at(work.pool, i)) + 1 + slot)
                    _join_set(work, child, at(work.weights, i))
                _close_set(policy, work, start, record + 1 + slot)
    return True
