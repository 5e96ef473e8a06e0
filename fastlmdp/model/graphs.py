"""Building policy graphs, the one form in which kernels read a policy (see kernels/tables.py).

A *cell* is one draw: the symbol, the start or an (s, a). Cell c's results are the *factors* from
layout.first[c] on, and layout.target has the state after each. Node n is the *record* at
tape[first[n]:]: a cell, then a node for each of its factors. A random node has -1 - k, then a node
for each action; mix[k] holds the A chances, then their running sums. Node s < S is the *default*
node of state s, where unforeseen histories go. Except in Markov graphs, it plays action 0 for ever.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..kernels.jit import Floats, Ints, inline, kernel
from ..kernels.simd import padded
from ..kernels.tables import (
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    PRIOR,
    START_CELL,
    SYMBOL_CELL,
    Automaton,
    Layout,
    step_cell,
    write_default_record,
)
from ..support.errors import TooLargeError
from . import layout as layouts
from .checks import EXACT, ROUNDING

NO_MIX = np.zeros((0, 1))
MOST_HISTORIES = 1_000_000


class PolicyGraph(NamedTuple):
    """One policy, written for one layout."""

    automaton: Automaton
    root: int


NO_POLICY = PolicyGraph(Automaton(np.zeros(0, np.int32), np.zeros(0, np.int32), NO_MIX), 0)


class Cursor(Protocol):
    """A policy at the ends of some histories of one length."""

    def actions(self) -> Ints:
        """The next action after each history."""

    def after(self, rows: np.ndarray, actions: Ints, factors: np.ndarray) -> "Cursor":
        """The cursor once each history rows[i] has played actions[i] and drawn factors[i]."""


class TooManyHistories(TooLargeError):
    """The policy has no graph that fits, but can still be played step by step."""


def automaton_of(layout: Layout, cells: np.ndarray, successors: np.ndarray) -> Automaton:
    """Node n draws cells[n]. `successors` has all of node 0's, then all of node 1's, and so on."""
    lengths = np.diff(layout.first)[cells] + 1
    layouts.require_room("The policy", lengths.sum(), "Raise the tolerance.")
    first, tape = np.cumsum(lengths) - lengths, np.empty(lengths.sum(), np.int32)
    is_head = np.zeros(len(tape), np.bool_)
    is_head[first] = True
    tape[is_head], tape[~is_head] = cells, successors
    return Automaton(first.astype(np.int32), tape, NO_MIX)


def joined(policies: Sequence[PolicyGraph]) -> tuple[Automaton, Ints]:
    """One automaton for them all, and their roots in it."""
    layouts.require_room(
        "The policies",
        sum(len(one.automaton.tape) for one in policies),
        "Raise the tolerance, or use fewer models.",
    )
    firsts, tapes, mixes, roots = [], [], [], []
    nodes = length = rows = 0
    for (first, tape, mix), root in policies:
        heads = tape[first]
        tapes.append(tape + nodes)
        tapes[-1][first] = np.where(heads < 0, heads - rows, heads)
        firsts.append(first + length)
        mixes += [mix] if len(mix) else []
        roots.append(root + nodes)
        nodes, length, rows = nodes + len(first), length + len(tape), rows + len(mix)
    mix = np.concatenate(mixes) if mixes else NO_MIX
    return Automaton(np.concatenate(firsts), np.concatenate(tapes), mix), np.array(roots, np.int32)


def under_symbols(policies: Sequence[PolicyGraph]) -> PolicyGraph:
    """The informed policy that plays policies[ι] under ι."""
    (first, tape, mix), roots = joined(policies)
    for symbol, record in enumerate(first[roots]):
        if tape[record] == SYMBOL_CELL:
            roots[symbol] = tape[record + 1 + symbol]
    first = np.append(first, np.int32(len(tape)))
    tape = np.concatenate([tape, [SYMBOL_CELL], roots], dtype=np.int32)
    return PolicyGraph(Automaton(first, tape, mix), len(first) - 1)


def unrolled(
    start: Callable[[Ints, Ints], Cursor], layout: Layout, possible: Any, symbol: int, most: int
) -> PolicyGraph:
    """Ask a policy about every possible history under one symbol, and give each a node.

    `start` gives the policy's cursor from the symbols and the start states. possible[f, m] says
    whether factor f can happen in context m. Past `most` histories it raises TooManyHistories.
    """
    defaults = FIRST_STEP_CELL + np.arange(layout.states) * layout.actions
    cells, successors = [defaults], [layout.target[layouts.outcomes_of_cells(layout, defaults)[1]]]
    nodes = layout.states

    def number(contexts: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outcomes that some context allows, and each outcome's node: new, or else default."""
        nonlocal nodes
        kept, children = np.flatnonzero(contexts.any(axis=1)), layout.target[factors]
        children[kept], nodes = nodes + np.arange(len(kept)), nodes + len(kept)
        return kept, children

    starts = np.arange(*layout.first[START_CELL : START_CELL + 2])
    contexts = possible[PRIOR] & possible[FIRST_SYMBOL + symbol] & possible[starts]
    kept, first_nodes = number(contexts, starts)
    states = kept.astype(np.int32)
    cursor = start(np.full(len(kept), symbol, np.int32), states)
    for t in range(layout.horizon):
        actions, contexts = cursor.actions(), contexts[kept]
        cells.append(FIRST_STEP_CELL + states * layout.actions + actions)
        # The tape has an entry for each outcome, possible or not. 64 of them count as one history.
        _require_few(np.diff(layout.first)[cells[-1]].sum() / 64, most, t)
        rows, factors = layouts.outcomes_of_cells(layout, cells[-1])
        if t == layout.horizon - 1:
            successors.append(layout.target[factors])
            break
        contexts = contexts[rows] & possible[factors]
        kept, children = number(contexts, factors)
        _require_few(nodes - layout.states, most, t + 1)
        successors.append(children)
        cursor = cursor.after(rows[kept], actions[rows[kept]], factors[kept])
        states = layout.target[factors[kept]]
    automaton = automaton_of(
        layout, np.concatenate([*cells, [START_CELL]]), np.concatenate([*successors, first_nodes])
    )
    return PolicyGraph(automaton, nodes)


def _require_few(histories: float, most: int, t: int) -> None:
    if histories > most:
        raise TooManyHistories(
            f"by step {t} this policy has too many histories for an exact computation, which "
            f"lists up to {MOST_HISTORIES:,}. simulate_value estimates its value"
        )


def uniform_policy(layout: Layout) -> PolicyGraph:
    shape = (layout.horizon, layout.states, layout.actions)
    return markov_graph(np.full(shape, 1 / layout.actions), layout)


def markov_graph(chances: Floats, layout: Layout) -> PolicyGraph:
    """The blind policy that draws its action from chances[t, s], of shape (H, S, A)."""
    rows = chances.reshape(-1, layout.actions)
    steps = layouts.step_factors(layout)
    nodes = len(rows) + rows.size + 1
    length = nodes + rows.size + layout.horizon * (steps.stop - steps.start) + layout.states
    _require_few(length, layouts.MOST_NUMBERS, layout.horizon)
    # A row of `mix` ends in ones, so that a vector load may run past the running sums.
    mix, sums = np.ones((len(rows), layout.actions + padded(layout.actions))), rows.cumsum(axis=1)
    mix[:, : 2 * layout.actions] = np.concatenate([rows, sums / sums[:, -1:]], axis=1)
    automaton = Automaton(np.empty(nodes, np.int32), np.empty(length, np.int32), mix)
    _write_markov_policy(layout, automaton)
    return PolicyGraph(automaton, nodes - 1)


def rewritten(graph: PolicyGraph, old: Layout, new: Layout) -> PolicyGraph:
    """The same policy on another layout. An outcome that is new to it leads to a default node."""
    (first, tape, mix), root = graph
    heads = tape[first]
    cells = heads.clip(0)
    lengths = np.where(heads < 0, new.actions, np.diff(new.first)[cells]) + 1
    starts = np.cumsum(lengths) - lengths
    node = np.repeat(np.arange(len(first)), lengths)
    slot = np.arange(len(node)) - starts[node] - 1
    factor = new.first[cells][node] + slot * (heads >= 0)[node]
    # Each factor's number in `old`, or -1. A random node keeps its successors where they are.
    place = layouts.places(new, old)[factor] + slot * (heads < 0)[node]
    offset = first[node] + 1 + place - old.first[cells][node]
    moved = np.where(place >= 0, tape.take(offset, mode="clip"), new.target[factor])
    moved[starts] = heads
    return PolicyGraph(Automaton(starts.astype(np.int32), moved.astype(np.int32), mix), root)


def reachable_part(graph: PolicyGraph, layout: Layout) -> PolicyGraph:
    """A renumbered copy with only the default nodes, the root, and all that these lead to."""
    (first, _, mix), root = graph
    # Nodes may share a record, so there is room for the longest one at each.
    room = len(first) * (1 + max(int(np.diff(layout.first).max()), layout.actions))
    numbers, queue = np.full((2, len(first)), -1, np.int32)
    own, rows = Automaton(np.empty_like(first), np.empty(room, np.int32), mix), np.empty_like(first)
    nodes, length, draws = _copy_reachable(layout, graph.automaton, root, own, numbers, queue, rows)
    copies = own.first[:nodes].copy(), own.tape[:length].copy(), mix[rows[:draws]]
    return PolicyGraph(Automaton(*copies), int(numbers[root]))


@kernel
def _copy_reachable(
    layout: Layout, policy: Automaton, root: int, own: Automaton, numbers: Ints, queue: Ints,
    rows: Ints,
) -> tuple[int, int, int]:  # fmt: skip
    """Copy into `own`, and give its numbers of nodes, tape entries and rows of `mix`.
    `numbers`, all -1 at first, gets each node's new number, and `rows` the kept rows of `mix`."""
    done = length = draws = 0
    end = layout.states + (root >= layout.states)
    for node in range(end):
        queue[node] = node if node < layout.states else root
        numbers[queue[node]] = node
    while done < end:
        record = policy.first[queue[done]]
        cell = policy.tape[record]
        own.first[done], own.tape[length] = length, cell if cell >= 0 else -1 - draws
        if cell < 0:
            rows[draws], draws = -1 - cell, draws + 1
        size = layout.actions if cell < 0 else layout.first[cell + 1] - layout.first[cell]
        for slot in range(1, size + 1):
            child = policy.tape[record + slot]
            if numbers[child] < 0:
                numbers[child], queue[end], end = end, child, end + 1
            own.tape[length + slot] = numbers[child]
        done, length = done + 1, length + size + 1
    return end, length, draws


@kernel
def _write_markov_policy(layout: Layout, policy: Automaton) -> None:
    """Link up the policy whose (t, s) draws from policy.mix[t * S + s]. Its root is the last node.

    Node t * S + s is that of (t, s); those of each (t, s, a) come after. A sure action needs
    no draw. `write_default_record` writes a cell, then each factor's state, and gives its length.
    """
    states, actions, tape = layout.states, layout.actions, policy.tape
    pairs, end = layout.horizon * states, 0
    for pair in range(pairs):
        t, state = divmod(pair, states)
        successors = (t + 1) % layout.horizon * states
        own = policy.first[pair] = end
        tape[own] = -1 - pair
        end += 1 + actions
        for action in range(actions):
            node = tape[own + 1 + action] = pairs + pair * actions + action
            policy.first[node] = end
            if policy.mix[pair, action] == 1.0:
                policy.first[pair] = end
            length = write_default_record(layout, step_cell(layout, state, action), tape, end)
            for offset in range(end + 1, end + length):
                tape[offset] += successors
            end += length
    policy.first[-1] = end
    write_default_record(layout, START_CELL, tape, end)


@inline
def relink(layout: Layout, policy: Automaton, table: Floats, row: int, are_chances: bool) -> bool:
    """Make a `markov_graph`, or one for each symbol ι, play table[row] at row = (ι·H + t)·S + s.

    A row has one action, or else the chance of each. Gives False if it is invalid.
    Each graph has the nodes of `_write_markov_policy`, in that order.
    """
    pairs, actions = layout.horizon * layout.states, layout.actions
    part, pair = divmod(row, pairs)
    start = part * (pairs * (1 + actions) + 1)
    node, choices = start + pair, start + pairs + pair * actions
    if not are_chances:
        if not (0 <= table[row, 0] < actions and table[row, 0] == np.floor(table[row, 0])):
            return False
        policy.first[node] = policy.first[choices + int(table[row, 0])]
        return True
    whole = so_far = 0.0
    for action in range(actions):
        whole += table[row, action] if table[row, action] >= 0.0 else np.nan
    policy.first[node] = policy.first[choices] - 1 - actions  # the record that draws
    for action in range(actions):
        so_far += table[row, action]
        policy.mix[row, action] = table[row, action] / (whole if abs(whole - 1) > EXACT else 1.0)
        policy.mix[row, actions + action] = so_far / whole
        if policy.mix[row, action] == 1.0:
            policy.first[node] = policy.first[choices + action]
    return abs(whole - 1.0) <= ROUNDING
