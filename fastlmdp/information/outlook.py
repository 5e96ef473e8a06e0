"""What is known of a class's tree of histories before it is walked, so that it can be refused.

A *cell* is one draw of an episode, such as the outcome of an (s, a). A *factor* is one result of a
cell. Models with the same variant in a factor's *column* give it the same chance in each context.
"""

from typing import NamedTuple

import numpy as np

from ..evidence.class_index import indexed
from ..kernels.jit import Flags, Ints, Longs
from ..kernels.tables import FIRST_STEP_CELL, PRIOR
from ..model.layout import factor_cells, factors_of, start_factors, step_factors
from ..model.model_class import ModelClass
from .groups import grouped

_HUGE = 1e150


class Outlook(NamedTuple):
    row_of: Ints  # (1 + S * A,): a row of `kinds` for prior, symbol and start, then each (s, a)
    kinds: Ints  # (rows, models): models of one kind agree on that cell, and on its reward
    counts: Longs  # (rows,): how many kinds each has
    is_over: Flags  # (S,): from there on no model differs from another, or pays
    pays: Flags  # (S * A,): whether its mean reward is not 0, in some model and context
    # Upper bounds on how many there are:
    nodes: float  # histories at which an action is chosen
    draws: float  # triples of a node, an action and its outcome
    varied_choices: float  # pairs of a node and an action on which the models differ
    most_sets: float  # for any one history, the sets of models that agree on all its cells


def outlook_of(models: ModelClass) -> Outlook:
    return models.derived.get("outlook", lambda: _outlook(models))


def _outlook(models: ModelClass) -> Outlook:
    layout, (pool, base, column, variants) = models.layout, models.tables
    steps, pairs = step_factors(layout), layout.states * layout.actions
    row_of, kinds = _kinds_by_cell(models)
    counts = kinds.max(axis=1).astype(np.int64) + 1
    pair_counts = counts[row_of[1:]].reshape(layout.states, layout.actions)
    ends = base + variants.max(axis=1)[column] + 1  # pool[base:ends] has a row's variants
    possible = np.array([pool[low:high].any(axis=0) for low, high in zip(base, ends, strict=True)])
    pair, target = factor_cells(layout)[steps] - FIRST_STEP_CELL, layout.target[steps]
    origin = pair // layout.actions
    pays = possible[-pairs:].max(axis=1)  # the last rows are the mean rewards of each (s, a)
    # From a `silent` state on, no episode tells one model from another.
    is_over = indexed(models).silent & ~pays.reshape(layout.states, -1).any(axis=1)
    while (leaving := is_over[origin] & ~is_over[target]).any():
        is_over[origin[leaving]] = False
    # here[s, m] bounds the histories of one length that end in s and are possible in context m. A
    # last m takes any context's steps. That one and the sum of the others both bound the nodes.
    allows = np.column_stack([possible, possible.any(axis=1)])
    here = 1.0 * (allows[start_factors(layout)] & allows[PRIOR])
    sets = np.full(layout.states, float(counts[row_of[0]]))  # `most_sets`, by the last state
    visits, most_sets = np.zeros(layout.states), 1.0
    for _ in range(layout.horizon):
        visits += np.minimum(here[:, :-1].sum(axis=1), here[:, -1])
        flows = here[origin] * allows[steps]
        split = np.minimum(sets[origin] * pair_counts.ravel()[pair], len(models)) * (
            flows[:, -1] > 0
        )
        here, sets, most_sets = (
            np.zeros_like(here),
            np.zeros_like(sets),
            split.max(initial=most_sets),
        )
        np.add.at(here, target, flows)
        np.maximum.at(sets, target, split)
        here = np.minimum(here, _HUGE) * ~is_over[:, None]
        if visits.sum() >= _HUGE:
            break
    return Outlook(
        row_of, kinds, counts, is_over, pays, float(visits.sum()), float(visits[origin].sum()),
        float(visits @ (pair_counts > 1).sum(axis=1)), float(most_sets),
    )  # fmt: skip


def _kinds_by_cell(models: ModelClass) -> tuple[Ints, Ints]:
    """The `row_of` and `kinds` of an Outlook. Cells with the same columns share a row."""
    layout, column = models.layout, models.tables.column
    # `column` runs over the prior, symbols and starts, the steps' factors, then the mean rewards.
    cells = [column[PRIOR : step_factors(layout).start]] + [
        np.append(column[factors_of(layout, FIRST_STEP_CELL + pair)], reward)
        for pair, reward in enumerate(column[len(layout.target) :])
    ]
    rows = dict[frozenset[int], int]()
    row_of = [rows.setdefault(frozenset(own.tolist()), len(rows)) for own in cells]
    kinds = [grouped(models, np.array(sorted(columns)))[1] for columns in rows]
    return np.array(row_of, np.int32), np.array(kinds, np.int32)
