"""Every belief that a blind policy can reach in one model, as a graph with equal beliefs merged."""

from typing import NamedTuple

from .jit import Floats, Ints, kernel
from .keys import KeyTable, has_room, intern_belief
from .planning import same_effect
from .policies import write_default_record
from .simd import multiply, scale
from .tables import FIRST_STEP_CELL, PRIOR, START_CELL, Layout, step_cell


class Graph(NamedTuple):
    """Nodes 0 to S - 1 are the default nodes, node S is the root, and beliefs follow by time.

    Picking one of `records[node]` for each node turns `tape` into a policy.
    """

    records: Ints  # (nodes, A): offsets into the tape
    tape: Ints
    chances: Floats  # beside the tape: the probability of each successor
    twins: Ints  # (S, A): the lowest action with the same outcomes
    times: Ints  # (nodes,)
    states: Ints  # (nodes,)


@kernel
def build_graph(
    layout: Layout, vectors: Floats, graph: Graph, beliefs: Floats, table: KeyTable, key: Ints
) -> tuple[int, int]:
    """Gives the number of nodes and the tape's length, or zeros if an array is too short.

    The last row of `beliefs` is for work.
    """
    records, tape, chances, twins, times, states = graph
    root, work = layout.states, len(beliefs) - 1
    end = 0
    for state in range(layout.states):  # last steps share these records too
        for action in range(layout.actions):
            cell, twin = step_cell(layout, state, action), 0
            while not same_effect(layout, vectors, cell, step_cell(layout, state, twin)):
                twin += 1
            twins[state, action], records[state, action] = twin, end
            end += write_default_record(layout, cell, tape, end)
    scale(beliefs, root, vectors, PRIOR, 1.0)
    times[root], node, count = -1, root, root + 1
    while node < count:
        t = times[node]
        for action in range(1 if node == root else layout.actions):
            if t == layout.horizon - 1:
                records[node, action] = records[states[node], action]
                continue
            cell = START_CELL if node == root else step_cell(layout, states[node], action)
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            if end + 1 + size > len(tape):
                return 0, 0
            records[node, action] = end
            write_default_record(layout, cell, tape, end)
            twin = twins[states[node], action] if cell >= FIRST_STEP_CELL else action
            for slot in range(size):
                if twin != action:
                    original = records[node, twin] + 1 + slot
                    tape[end + 1 + slot], chances[end + 1 + slot] = (
                        tape[original],
                        chances[original],
                    )
                    continue
                mass = multiply(beliefs, work, beliefs, node, vectors, first + slot)
                chances[end + 1 + slot] = mass
                if mass == 0.0:
                    continue
                if count == work or not has_room(table, len(key)):
                    return 0, 0
                for m in range(beliefs.shape[1]):
                    beliefs[work, m] /= mass
                target = layout.target[first + slot]
                child = root + 1 + intern_belief(table, key, t + 1, target, beliefs, work)
                tape[end + 1 + slot] = child
                if child == count:
                    scale(beliefs, child, beliefs, work, 1.0)
                    times[child], states[child] = t + 1, target
                    count += 1
            end += 1 + size
        node += 1
    return count, end
