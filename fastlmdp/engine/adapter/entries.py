"""The compiled functions that stand between link.py and a user's methods.

They are compiled for each class, so they do no more than they must. Beside them is what compiled
methods see of `knowledge`, `episodes` and `by_symbol`.
"""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.experimental import structref
from numba.extending import overload, overload_attribute

from ...model.policy import by_symbol
from ..rows import Rows
from .guards import refusal
from .knowledge import KnowledgeView
from .link import STATE
from .structs import struct_at, struct_type

# The types of the first six fields of `Rows`, which are the arrays of `Episodes`.
_ROWS = [numba.int32[::1], *[numba.int32[:, ::1]] * 3, numba.int64[::1], numba.int32[::1]]
# The fields that a learner's struct has beside the user's.
OUR_FIELDS = {
    "_our_state": numba.from_dtype(STATE)[::1],
    "_our_table": numba.float64[::1],  # the latest proposed array of actions or chances, flat
    "_our_shape": numba.int64[::1],  # that it must have; a wrong shape is put here for the error
    "_our_rows": types.NamedTuple([*_ROWS, numba.int32[:, ::1], numba.int64[::1]], Rows),
}


class BySymbol(NamedTuple):
    table: np.ndarray


@overload(by_symbol, strict=False)
def _by_symbol(policies: Any) -> Any:
    return (lambda policies: BySymbol(policies)) if isinstance(policies, types.Array) else None


def _is(kind: Any, named_tuple: type) -> bool:
    return getattr(kind, "instance_class", None) is named_tuple


@overload_attribute(types.NamedTuple, "leader", strict=False)
def _leader(view: Any) -> Any:
    return (lambda view: view.progress[0].leader) if _is(view, KnowledgeView) else None


@overload_attribute(types.NamedTuple, "episode", strict=False)
def _episode(view: Any) -> Any:
    return (lambda view: view.progress[0].episode) if _is(view, KnowledgeView) else None


@functools.cache
def episodes_type(hindsight: bool) -> Any:
    fields = dict(zip(Rows._fields, _ROWS, strict=False))
    kind = struct_type("Episodes", fields if hindsight else fields | {"contexts": types.none})

    @overload(len, strict=False)
    def _length(episodes: Any) -> Any:
        return (lambda episodes: len(episodes.side)) if episodes == kind else None

    @overload_attribute(type(kind), "lengths", strict=False)
    def _lengths(episodes: Any) -> Any:
        return lambda episodes: np.full(len(episodes), episodes.actions.shape[1], np.int32)

    return kind


class Proposal(NamedTuple):
    """What a compiled `propose` returns. That is the same in every round."""

    axes: int  # of its table; 0 for a number
    is_by_symbol: bool
    has_count: bool


def proposal_of(propose: Any) -> Proposal:
    given = kind = types.unliteral(propose.nopython_signatures[0].return_type)
    has_count = isinstance(kind, types.BaseAnonymousTuple) and len(kind) == 2
    if has_count and isinstance(given[1], types.Integer | types.Float):
        kind = given[0]
    if isinstance(kind, types.Integer):
        return Proposal(0, False, has_count)
    table = kind[0] if _is(kind, BySymbol) else kind
    if isinstance(table, types.Array) and table.ndim - _is(kind, BySymbol) in (2, 3):
        return Proposal(table.ndim, _is(kind, BySymbol), has_count)
    cause = (
        f"it returns {given}, but must always return a whole number, an (H, S) or (H, S, A) array, "
        "or by_symbol of an array, with a count or without"
    )
    raise refusal(propose.py_func.__code__, None, cause)


def proposing(kind: Any, propose: Any, proposal: Proposal) -> Any:
    """A function of the struct's address that calls `propose`, and stores what that gives."""
    axes, is_by_symbol, has_count = proposal

    @_entry
    def entry(address: int) -> int:
        # `_our_table` starts as NaN, so the whole of the first table counts as changed.
        learner = struct_at(kind, address)
        state, given = learner._our_state[0], propose(learner)
        if has_count:
            policy, state.count = given
        else:
            policy = given
        if axes:
            table = policy.table if is_by_symbol else policy
            known, shape = learner._our_table, learner._our_shape
            for axis in range(axes):
                state.is_refused |= shape[axis] != table.shape[axis]
                shape[axis] = table.shape[axis]
            if not state.is_refused:
                # Note the span [low, high) that changed, so that link.py rewrites only that part.
                low, high, flat = len(known), 0, table.ravel()
                for i in range(len(known)):
                    if known[i] != flat[i]:
                        known[i], low, high = flat[i], min(low, i), i + 1
                state.low, state.high = low, high
        else:
            state.number = policy
        return 0

    return entry


def observing(kind: Any, observe: Any, hindsight: bool) -> Any:
    episodes_kind = episodes_type(hindsight)

    @_entry
    def entry(address: int) -> int:
        learner, episodes = struct_at(kind, address), structref.new(episodes_kind)
        rows, n = learner._our_rows, learner._our_rows.filled[0]
        # Copies, since the learner may keep them.
        episodes.side, episodes.counts = rows.side[:n].copy(), rows.counts[:n].copy()
        episodes.states, episodes.actions = rows.states[:n].copy(), rows.actions[:n].copy()
        episodes.observations = rows.observations[:n].copy()
        if hindsight:
            episodes.contexts = rows.contexts[:n].copy()
        observe(learner, episodes)
        return 0

    return entry


_entry = numba.njit("int64(int64)", no_cpython_wrapper=True, no_cfunc_wrapper=True)
