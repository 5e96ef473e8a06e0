"""Which models to try as the proof's *reference*, the one that all others are compared with.

The choice depends on what they are, and never on their place in the class or on K. Each reference
costs a pass over the class, so a large class gets few of them:

1. the least valuable model, since every other one may hide something better from it;
2. the mean model, which is equally near to all, and gives a bandit with A arms its √A;
3. those that a rough bound on two models ranks highest.
"""

import functools

import numpy as np

from ..information.history_tree import building_steps
from ..information.menu_tables import divergence_table, value_table
from ..information.outlook import outlook_of
from ..kernels.formulas import TIE, gap
from ..kernels.jit import Floats, Longs
from ..kernels.tables import PRIOR
from ..model.layout import factor_cells
from ..model.lmdp import LMDP, with_tables
from ..model.model_class import ModelClass
from ..planning.plans import ClassPlans

_MOST_REFERENCES = 16
_PAIRS, _STEPS = 144, 4e6  # limits on references · models, and on work; the looser one counts
_RANKING_STEPS, _MOST_RANKED = 1e8, 600
_EPISODES = np.logspace(0, 14, 29)


def references_of(
    models: ModelClass, plans: ClassPlans, informed: bool, discount: float
) -> list[int | None]:
    """The numbers of the models to try, in order. None stands for the mean model."""
    shuffled = np.argsort(_signatures(models), kind="stable")
    values = plans.values[shuffled]
    first = int(shuffled[np.argmax(values <= values.min() + TIE * np.abs(values).max())])
    if len(models) <= _MOST_REFERENCES:
        return [first, None, *(int(one) for one in shuffled if one != first)]
    affordable = max(  # a reference's work is a tree of histories, with at least 2 groups of models
        _PAIRS // len(models), _STEPS // building_steps(models, len(models), 2, informed)
    )
    chosen, count = [first, None], int(np.clip(affordable, 1, _MOST_REFERENCES))
    if count > len(chosen):
        chosen += [one for one in _ranked(models, plans, shuffled, discount) if one != first]
    return chosen[:count]


def mean_model(models: ModelClass) -> LMDP:
    """It has the mean of every chance, and pays nothing. So no policy has any regret in it."""
    # Rows are 0s, 1s, the prior, each draw's outcomes, then rewards. Columns are contexts.
    layout, cells = models.layout, factor_cells(models.layout)[PRIOR + 1 :]  # each outcome's draw
    vectors = functools.reduce(np.add, map(models.vectors_of, range(len(models)))) / len(models)
    chances = vectors[PRIOR + 1 : len(layout.target)]
    totals = np.add.reduceat(chances, np.flatnonzero(np.diff(cells, prepend=-1)))
    chances /= np.where(totals > 0, totals, 1)[cells]  # a draw (cell) must sum to 1 in each context
    vectors[len(layout.target) :] = 0.0
    return with_tables(max(models, key=lambda one: one.contexts), layout, vectors)


def _signatures(models: ModelClass) -> Floats:
    """A number for each model that looks random, and depends only on its content."""
    pool, base, column, variants = models.tables  # model i's row r is pool[base[r] + own[i]]
    weights, found = (
        np.random.default_rng(0).random((len(base), pool.shape[1])),
        np.zeros(len(models)),
    )
    for row in np.flatnonzero(column):  # column 0 is for the rows that all models share
        own = variants[column[row]]
        found += (pool[base[row] : base[row] + own.max() + 1] * weights[row]).sum(axis=1)[own]
    return np.frexp(found)[0] * 1e6 % 1


def _ranked(models: ModelClass, plans: ClassPlans, shuffled: Longs, discount: float) -> list[int]:
    """The models' numbers, the most promising reference first. A large class is only sampled."""
    sample = shuffled[:_MOST_RANKED]  # `draws` bounds the steps in the tree of all histories
    while len(sample) ** 2 * len({*plans.best[sample]}) * outlook_of(models).draws > _RANKING_STEPS:
        sample = sample[: len(sample) * 9 // 10]
    if len(sample) < 2:
        return shuffled.tolist()
    menu, own = np.unique(plans.best[sample], return_inverse=True)  # i's plan is menu[own[i]]
    tables = ModelClass(map(models.aligned, sample)), plans.automaton, plans.roots[menu], None
    gaps = gap(plans.values[sample, None], value_table(*tables, discount))
    scores = _rough_bounds(gaps, divergence_table(*tables), own)
    shares = (scores / np.maximum(scores.max(axis=0), 1e-300)).round(6)
    distinct = np.unique(shares, axis=0, return_index=True)[1]  # mirror images prove the same
    order = np.lexsort([-shares[distinct].mean(axis=1), -shares[distinct].max(axis=1)])
    return sample[distinct[order]].tolist()


def _rough_bounds(gaps: Floats, divergences: Floats, own: Longs) -> Floats:
    """(references, values of K): about what each proves against its best single rival.

    A learner that keeps to the reference's plan has G at stake in the rival. Each nat that it buys
    from other plans costs c, and divides the stake by e. So it loses about c · log(1 + G / c).
    gaps[i, π] is i's regret, divergences[i, j, π] is KL(i ‖ j), and own[i] is i's plan.
    """
    free = divergences[np.arange(len(own)), :, own]  # (references, rivals): KL at no regret
    with np.errstate(all="ignore"):
        extra = divergences - free[:, :, None]
        price = np.where(extra > 0, gaps[:, None] / extra, np.inf).min(axis=2)
        found = []
        for episodes in _EPISODES:
            stake = episodes * gaps[:, own].T * np.exp(-episodes * free)
            losses = np.where(np.isinf(price), stake, price * np.log1p(stake / price))
            found.append(np.nan_to_num(losses).max(axis=1))
    return np.maximum.accumulate(found).T
