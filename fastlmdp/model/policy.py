"""Policies. Each is total: it acts after any history, in any model of the same sizes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, whole_number
from ..kernels.jit import Floats, Ints, kernel
from ..kernels.simd import padded
from ..kernels.tables import (
    FIRST_STEP_CELL,
    START_CELL,
    SYMBOL_CELL,
    Automaton,
    Layout,
    step_cell,
    write_default_record,
)
from . import layout as layouts
from .checks import distributions, numbers, refuse_entries


class Bound(NamedTuple):
    """A policy written for one layout."""

    automaton: Automaton
    root: int


NO_MIX = np.zeros((0, 1))


class Policy:
    """A deterministic, history-dependent policy, as `plan` finds it."""

    def __init__(self, layout: Layout, bound: Bound, planned_in: Floats | None = None) -> None:
        """`planned_in` holds the vectors of the model that it was made for."""
        self._layout, self._bound, self._planned_in = layout, bound, planned_in
        self._latest = (layout, bound)

    @property
    def informed(self) -> bool:
        """Whether it looks at the symbol."""
        (first, tape, _), root = self._bound
        return bool(tape[first[root]] == SYMBOL_CELL)

    def action(self, symbol: int, states: Sequence[int], observations: Sequence[int] = ()) -> int:
        """The next action, after its own actions led through `states` with these `observations`."""
        layout, ((first, tape, _), node) = self._layout, self._bound
        if not len(states) == len(observations) + 1 <= layout.horizon:
            raise InputError(
                f"a history has 1 to {layout.horizon} states and one observation fewer, "
                f"not {len(states)} and {len(observations)}"
            )
        if self.informed:
            node = tape[first[node] + 1 + whole_number("symbol", symbol, 0, layout.symbols - 1)]
        for observation, state in zip([0, *observations], states, strict=True):
            whole_number("an observation", observation, 0, layout.observations - 1)
            state = whole_number("a state", state, 0, layout.states - 1)
            factors = layouts.factors_of(layout, tape[first[node]])
            slots = np.flatnonzero(
                (layout.observation[factors] == observation) & (layout.target[factors] == state)
            )
            node = tape[first[node] + 1 + slots[0]] if len(slots) else state
        return int(tape[first[node]] - FIRST_STEP_CELL) % layout.actions

    def __repr__(self) -> str:
        kind = "informed" if self.informed else "blind"
        return f"Policy({kind}, horizon={self._layout.horizon})"

    def _on(self, layout: Layout) -> Bound:
        known, bound = self._latest
        if not layouts.same_layout(known, layout):
            layouts.require_same_sizes("the policy", self._layout, "the model", layout)
            bound = _rewritten(self._bound, self._layout, layout)
            self._latest = (layout, bound)
        return bound


def bind(policy: Policy | ArrayLike, layout: Layout) -> Bound:
    """A `Policy`, (H, S) actions or (H, S, A) probabilities, as the kernels read it."""
    if isinstance(policy, Policy):
        return policy._on(layout)
    return _markov(markov_chances(policy, layout), layout)


def markov_chances(policy: ArrayLike, layout: Layout) -> Floats:
    """(H, S, A), from actions or probabilities."""
    if hasattr(policy, "policy"):
        raise InputError("this is a plan: pass its .policy")
    chosen: dict[str, int | None] = {"H": layout.horizon, "S": layout.states}
    mixed = chosen | {"A": layout.actions}
    table = numbers("policy", policy, chosen, mixed)
    if table.ndim == 3:
        return distributions("policy", policy, mixed, over=(2,))
    wrong = (table != np.round(table)) | (table < 0) | (table >= layout.actions)
    refuse_entries(
        "policy", table, wrong, f"actions are whole numbers from 0 to {layout.actions - 1}"
    )
    return (table[..., None] == np.arange(layout.actions)).astype(float)


def automaton_of(layout: Layout, cells: np.ndarray, successors: np.ndarray) -> Automaton:
    """From each node's cell, and the successors of one node after those of the other."""
    lengths = np.diff(layout.first)[cells] + 1
    layouts.require_room("The policy", lengths.sum(), "Raise the tolerance.")
    first, tape = np.cumsum(lengths) - lengths, np.empty(lengths.sum(), np.int32)
    is_head = np.zeros(len(tape), np.bool_)
    is_head[first] = True
    tape[is_head], tape[~is_head] = cells, successors
    return Automaton(first.astype(np.int32), tape, NO_MIX)


def joined(policies: Sequence[Bound]) -> tuple[Automaton, Ints]:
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
        mixes += [mix] * bool(len(mix))
        roots.append(root + nodes)
        nodes, length, rows = nodes + len(first), length + len(tape), rows + len(mix)
    mix = np.concatenate(mixes) if mixes else NO_MIX
    return Automaton(np.concatenate(firsts), np.concatenate(tapes), mix), np.array(roots, np.int32)


def under_symbols(policies: Sequence[Bound]) -> Bound:
    """The informed policy that plays policies[ι] under ι."""
    (first, tape, mix), roots = joined(policies)
    for symbol, record in enumerate(first[roots]):
        if tape[record] == SYMBOL_CELL:
            roots[symbol] = tape[record + 1 + symbol]
    first = np.append(first, np.int32(len(tape)))
    tape = np.concatenate([tape, [SYMBOL_CELL], roots], dtype=np.int32)
    return Bound(Automaton(first, tape, mix), len(first) - 1)


def uniform_policy(layout: Layout) -> Bound:
    shape = (layout.horizon, layout.states, layout.actions)
    return _markov(np.full(shape, 1 / layout.actions), layout)


def _markov(chances: Floats, layout: Layout) -> Bound:
    rows = chances.reshape(-1, layout.actions)
    steps = layouts.step_factors(layout)
    nodes = len(rows) + rows.size + 1
    length = nodes + rows.size + layout.horizon * (steps.stop - steps.start) + layout.states
    layouts.require_room("The policy", length, "Reduce the horizon.")
    mix, sums = np.ones((len(rows), layout.actions + padded(layout.actions))), rows.cumsum(axis=1)
    mix[:, : 2 * layout.actions] = np.concatenate([rows, sums / sums[:, -1:]], axis=1)
    automaton = Automaton(np.empty(nodes, np.int32), np.empty(length, np.int32), mix)
    _write_markov_policy(layout, automaton)
    return Bound(automaton, nodes - 1)


def _rewritten(bound: Bound, old: Layout, new: Layout) -> Bound:
    """The same policy on another layout. An outcome that is new to it leads to a default node."""
    (first, tape, mix), root = bound
    cells = tape[first]
    lengths = np.diff(new.first)[cells] + 1
    starts = np.cumsum(lengths) - lengths
    node = np.repeat(np.arange(len(first)), lengths)
    factor = new.first[cells][node] + np.arange(len(node)) - starts[node] - 1
    place = layouts.places(new, old)[factor]
    offset = first[node] + 1 + place - old.first[cells][node]
    rewritten = np.where(place >= 0, tape.take(offset, mode="clip"), new.target[factor])
    rewritten[starts] = cells
    return Bound(Automaton(starts.astype(np.int32), rewritten.astype(np.int32), mix), root)


@kernel
def _write_markov_policy(layout: Layout, policy: Automaton) -> None:
    """Link up the policy whose (t, s) draws from policy.mix[t * S + s]. Its root is the last node.

    Node t * S + s is that of (t, s); those of each (t, s, a) come after.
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
