"""A mixture of policies as one policy, which randomises step by step.

Drawing a policy for each episode gives the same law as drawing each action among the policies that
agree with the history so far. So the episodes of a mixture of 100,000 policies can be counted in
one walk, which passes once through what they share.

Node n's *record*, at tape[first[n]], is a *cell* (the symbol, the start or an (s, a)), then a node
for each of its outcomes, of which there are diff(layout.first)[cell]. A *random* node's record is
-1 - k, then a node for each action; mix[k] has their chances. Those nodes are never random.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, Records, inline, kernel, scalars
from ..kernels.simd import at, padded, put
from ..kernels.tables import FIRST_STEP_CELL, START_CELL, SYMBOL_CELL, Automaton, Layout
from ..model.graphs import PolicyGraph
from ..model.layout import require_room
from ..support.interrupt import breathe
from .reweighing import Forks, forks_of, reweigh, set_chances

_MANY_POLICIES = 1000  # fewer are quicker written again than traced once
_ENDS = scalars(nodes=np.int64, tape=np.int64, mix=np.int64, pool=np.int64, jobs=np.int64)
# A job is a set of weighted nodes, pool[low:high], whose mixture goes to tape[place].
_JOB = scalars(low=np.int64, high=np.int64, place=np.int64)


class _Work(NamedTuple):
    ends: Records  # how much of each array is in use
    jobs: Records  # a stack
    pool: Ints  # the nodes of the sets, one set after another
    weights: Floats  # beside the pool
    positions: Ints  # (nodes,): where a node stands in the set that is being made, or -1
    bounds: Ints  # (A + 2,): once sorted, action a has pool[bounds[a] : bounds[a + 1]]


class Mixer:
    """Writes mixtures of one automaton's blind policies behind a copy of it."""

    def __init__(
        self, layout: Layout, automaton: Automaton, tables: Ints, room: int = 2048
    ) -> None:
        """A *table* is a row of `tables`, with each model's root. `room` is for new nodes."""
        self._layout, self._tables, self._room = layout, tables, room + tables.shape[1] // 8
        (first, tape, _), self._root = automaton, len(automaton.first)
        # The first new node draws the symbol, and is the root of every policy that is made here.
        self._record, self._sizes = len(tape), (len(first) + 1, len(tape) + 1 + layout.symbols)
        self._automaton = automaton._replace(mix=np.ones((0, _mix_width(layout))))
        self._ends = np.array([(*self._sizes, 0, 0, 0)], _ENDS)
        self._allocate()
        self._automaton.first[self._root], self._automaton.tape[len(tape)] = len(tape), SYMBOL_CELL
        self._varied = np.flatnonzero(np.ptp(tables, axis=1)).tolist()  # those with several roots
        self._lasting: dict[int, tuple[int, Forks]] = {}  # by table: its mixture's top and forks
        for table in self._varied if tables.shape[1] >= _MANY_POLICIES else ():
            self._keep_mixture(table)
        self._kept = self._ends.copy()  # `of_tables` frees all that is written after this

    def _allocate(self) -> None:
        layout, (first, tape, mix), room = self._layout, self._automaton, self._room
        longest = max(int(np.diff(layout.first)[START_CELL:].max()), layout.actions) + 1
        require_room("The mixture", room * longest, "Reduce the horizon or the models.")
        nodes, pool = self._sizes[0] + room, 8 * room + 8 * self._tables.shape[1]
        self._automaton = Automaton(
            np.pad(first, (0, nodes - len(first))),
            np.pad(tape, (0, self._sizes[1] + room * longest - len(tape))),
            np.concatenate([mix, np.ones((room // 2 - len(mix), mix.shape[1]))]),
        )
        self._work = _Work(
            self._ends,
            np.empty((layout.horizon + 2) * layout.actions * longest, _JOB),
            np.empty(pool, np.int32),
            np.empty(pool),
            np.full(nodes, -1, np.int32),
            np.empty(layout.actions + 2, np.int32),
        )

    def _keep_mixture(self, table: int) -> None:
        """Write a table's mixture once, to be reweighed later, unless tracing it takes too long."""
        roots, before = self._tables[table], self._ends.copy()
        top = self.mixed(roots, np.ones(len(roots)))
        rows = range(before["mix"][0], self._ends["mix"][0])
        if forks := forks_of(self._layout, self._automaton, top, roots, self._root, rows):
            self._lasting[table] = top, forks
        else:
            self._ends[:] = before

    def of_tables(self, weights: Floats, support: Longs | None = None) -> Ints:
        """The root of each table's mixture, by the models' weights. Earlier mixtures become void.

        `support`, if given, lists the models that have any weight. A short one saves time.
        """
        self._ends[:], roots = self._kept, self._tables[:, 0].copy()
        for table in self._varied:
            if support is None and table in self._lasting:
                roots[table], forks = self._lasting[table]
                reweigh(forks, weights, self._automaton.mix)
            else:
                models = np.flatnonzero(weights) if support is None else support
                roots[table] = self.mixed(self._tables[table, models], weights[models])
        return roots

    def mixed(self, roots: Ints, weights: Floats) -> int:
        """The root of a mixture with positive weights. Its parts may be mixtures themselves."""
        before, place = self._ends.copy(), self._record + 1
        while not _write_mixture(self._layout, self._automaton, self._work, roots, weights, place):
            self._ends[:], self._room = before, 4 * self._room
            self._allocate()
        breathe()
        return int(self._automaton.tape[place])

    def by_symbol(self, roots: Ints) -> PolicyGraph:
        """The informed policy that plays roots[ι] under ι. Any later mixing overwrites it."""
        self._automaton.tape[self._record + 1 : self._sizes[1]] = roots
        return PolicyGraph(self._automaton, self._root)


def _mix_width(layout: Layout) -> int:
    return int(layout.actions + padded(layout.actions))  # the chances, then their running sums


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
def _forget_positions(work: _Work, low: int) -> None:
    for i in range(low, work.ends[0].pool):
        put(work.positions, at(work.pool, i), -1)


@inline
def _close_set(policy: Automaton, work: _Work, low: int, place: int) -> None:
    """End the set pool[low:]. If it is one node, tape[place] leads there; else it becomes a job."""
    ends = work.ends[0]
    _forget_positions(work, low)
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
def _open_draws(layout: Layout, policy: Automaton, work: _Work, low: int, high: int) -> bool:
    """Copy pool[low:high] behind itself, with each random node's actions in its place.

    Gives False unless there is room for that, and then for sorting the copy.
    """
    ends = work.ends[0]
    ends.pool = high
    for i in range(low, high):
        if 2 * (ends.pool + layout.actions) - high > len(work.pool):
            return False
        node, weight = at(work.pool, i), at(work.weights, i)
        record = at(policy.first, node)
        row = -1 - at(policy.tape, record)
        for action in range(layout.actions if row >= 0 else 1):
            part = weight * policy.mix[row, action] if row >= 0 else weight
            if part > 0.0:
                _join_set(work, at(policy.tape, record + 1 + action) if row >= 0 else node, part)
    _forget_positions(work, high)
    return True


@inline
def _action_of(layout: Layout, policy: Automaton, node: int) -> int:
    """The action of a node that is not random. It is 0 for a node on the start cell."""
    pair = max(at(policy.tape, at(policy.first, node)) - FIRST_STEP_CELL, 0)
    return int(np.uint32(pair) % np.uint32(layout.actions))


@inline
def _sort_by_action(layout: Layout, policy: Automaton, work: _Work, low: int, high: int) -> int:
    """Copy pool[low:high] behind itself, action by action. Gives the number of actions in it."""
    bounds, present = work.bounds, 0
    bounds[:] = 0
    bounds[0] = bounds[1] = high
    for i in range(low, high):
        bounds[2 + _action_of(layout, policy, at(work.pool, i))] += 1
    for action in range(layout.actions):
        present += bounds[action + 2] > 0
        bounds[action + 2] += bounds[action + 1]
    for i in range(low, high):
        action = _action_of(layout, policy, at(work.pool, i))
        place = at(bounds, action + 1)
        put(work.pool, place, at(work.pool, i))
        put(work.weights, place, at(work.weights, i))
        put(bounds, action + 1, place + 1)
    work.ends[0].pool = 2 * high - low
    return present


@inline
def _write_random_node(layout: Layout, policy: Automaton, work: _Work, place: int) -> int:
    """Write a node that draws an action by the weight of its sorted nodes. Gives its record."""
    ends, actions = work.ends[0], layout.actions
    chances = policy.mix[ends.mix]
    for action in range(actions):
        own = 0.0
        for i in range(work.bounds[action], work.bounds[action + 1]):
            own += at(work.weights, i)
        chances[action] = own
    set_chances(chances, actions)  # scales them to a sum of 1, and adds their running sums
    ends.mix += 1
    return _new_record(policy, work, -ends.mix, actions, place)


@kernel
def _write_mixture(
    layout: Layout, policy: Automaton, work: _Work, roots: Ints, weights: Floats, place: int
) -> bool:
    """Let tape[place] lead to the mixture. Gives False if an array is too short.

    A set of one node needs no job. So it ends, since last steps with equal (s, a) are one node.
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
        if full or not _open_draws(layout, policy, work, low, high):
            return False
        low, high = high, ends.pool
        random = _sort_by_action(layout, policy, work, low, high) > 1
        choice = _write_random_node(layout, policy, work, place) if random else 0
        for action in range(layout.actions):
            begin, end = work.bounds[action], work.bounds[action + 1]
            if random:
                place = choice + 1 + action
            if random or begin < end:  # an action without nodes is never drawn, but leads somewhere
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
