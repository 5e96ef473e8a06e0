"""New weights for a mixture that has been written, without writing it again.

The nodes of a mixture depend only on which policies it has. Their weights decide the chances of its
random nodes: an action's chance is in proportion to the policies that come to the node and play
it. Call a random node and one of its actions a *fork*. All policies of a fork meet again at any
random node just below it, its *heir*. So only the forks without an heir list their policies.

Node n's record, at tape[first[n]], is a *cell* (the start, or an (s, a)), then a node for each of
its outcomes. A random node's is -1 - k, then a node for each action, and mix[k] is its *row*.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Records, inline, kernel, scalars
from ..kernels.simd import at, put
from ..kernels.tables import FIRST_STEP_CELL, Automaton, Layout

_MOST_NODES_EACH = 64  # of the mixture, that a policy passes on average; it bounds the lists
# A node of the mixture, the policy's own node there, and the last fork above them or -1.
_VISIT = scalars(node=np.int64, own=np.int64, fork=np.int64)


class Forks(NamedTuple):
    """A fork's number is row * A + action, which is its flat place in `heirs`."""

    first_row: int  # of the mixture in the automaton's `mix`; the rows here count from it
    heirs: Ints  # (rows, A): the row of one of each fork's heirs, or -1 if it has none
    listed: Ints  # forks without an heir, each as often as it has policies
    owners: Ints  # beside them: the policy, as an index into the mixture's roots
    sums: Floats  # room for the weight of each fork, and then of each row


def forks_of(
    layout: Layout, policy: Automaton, top: int, roots: Ints, given: int, rows: range
) -> Forks | None:
    """The forks of the mixture of `roots` at the node `top`, or None if the lists are too long.

    Its own nodes are those from `given` on. Only they may be random, and they use these `rows`.
    """
    heirs, none = np.full((len(rows), layout.actions), -1, np.int32), np.empty(0, np.int32)
    forks = Forks(rows.start, heirs, none, none, np.empty(heirs.size + len(rows)))
    visits = np.empty((layout.horizon + 2) * int(np.diff(layout.first).max()), _VISIT)
    count = _trace(layout, policy, top, roots, given, visits, forks)  # this finds the heirs
    if count < 0:
        return None
    listed, owners = np.empty((2, count), np.int32)
    forks = forks._replace(listed=listed, owners=owners)
    count = _trace(layout, policy, top, roots, given, visits, forks)
    return forks._replace(listed=listed[:count], owners=owners[:count])


@kernel
def _trace(
    layout: Layout, policy: Automaton, top: int, roots: Ints, given: int, visits: Records,
    forks: Forks,
) -> int:  # fmt: skip
    """Follow each policy down the mixture. Gives the length of the lists, or -1 past the limit."""
    (first, tape, _), count, passed = policy, 0, 0
    for owner in range(len(roots)):
        visits[0].node, visits[0].own, visits[0].fork, waiting = top, roots[owner], -1, 1
        while waiting:
            waiting, passed = waiting - 1, passed + 1
            if passed > _MOST_NODES_EACH * len(roots):
                return -1
            node, own, fork = visits[waiting].node, first[visits[waiting].own], visits[waiting].fork
            if tape[first[node]] < 0:
                row = -1 - tape[first[node]] - forks.first_row
                if fork >= 0:
                    put(forks.heirs, fork, np.int32(row))
                action = (tape[own] - FIRST_STEP_CELL) % layout.actions
                node, fork = tape[first[node] + 1 + action], row * layout.actions + action
                if at(forks.heirs, fork) < 0:
                    if count < len(forks.listed):
                        forks.listed[count], forks.owners[count] = fork, owner
                    count += 1
            size = layout.first[tape[own] + 1] - layout.first[tape[own]]
            for slot in range(1, 1 + size if node >= given else 0):
                if tape[first[node] + slot] >= given:
                    visit, waiting = visits[waiting], waiting + 1
                    visit.node, visit.own = tape[first[node] + slot], tape[own + slot]
                    visit.fork = fork
    return count


@inline
def set_chances(chances: Floats, actions: int) -> float:
    """Turn a row's first A weights into chances, then their running sums. Gives their total."""
    whole = 0.0
    for action in range(actions):
        whole += at(chances, action)
        put(chances, actions + action, whole)
    if whole == 0.0:  # the node cannot be reached
        chances[0], chances[actions:] = 1.0, 1.0
        return whole
    for i in range(2 * actions):
        put(chances, i, at(chances, i) / whole)
    return whole


@kernel
def reweigh(forks: Forks, weights: Floats, mix: Floats) -> None:
    """Give the mixture's policies these weights, which may be 0."""
    rows, actions = forks.heirs.shape
    sums, wholes = forks.sums, rows * actions
    sums[:] = 0.0
    for i in range(len(forks.listed)):
        fork = at(forks.listed, i)
        put(sums, fork, at(sums, fork) + at(weights, at(forks.owners, i)))
    for row in range(rows - 1, -1, -1):  # an heir is written after its fork
        chances = mix[forks.first_row + row]
        for action in range(actions):
            heir = at(forks.heirs, row * actions + action)
            put(chances, action, at(sums, wholes + heir if heir >= 0 else row * actions + action))
        put(sums, wholes + row, set_chances(chances, actions))
