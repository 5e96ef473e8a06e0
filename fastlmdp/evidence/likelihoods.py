"""What the episodes so far say about a finite class: each model's likelihood, and eq. 6's set."""

import math
from typing import NamedTuple

from ..kernels.jit import Ints, kernel
from ..kernels.tables import ClassTables
from ..model.model_class import ModelClass
from .class_index import indexed
from .ratios import ClassIndex, RatioCache, find_ratios
from .scores import Evidence, add_ratios, first_within, new_evidence, settle


class Likelihoods(NamedTuple):
    tables: ClassTables
    class_index: ClassIndex
    cache: RatioCache  # the log-likelihood ratios of trajectories that have been seen
    evidence: Evidence  # each model's log-likelihood so far
    beta: float  # the confidence set holds the models within this of the highest log-likelihood


def no_likelihoods(
    models: ModelClass, order: Ints, episodes: int = 1, delta: float = 1.0
) -> Likelihoods:
    """Before the first of K `episodes`. `order` lists the models, most preferred first."""
    index, beta = indexed(models), math.log(episodes * len(models) / delta)
    return Likelihoods(models.tables, index.index, index.ratios, new_evidence(order), beta)


@kernel
def add_paths(likelihoods: Likelihoods, paths: Ints) -> int:
    """Add an episode for each row. Gives the likeliest model, or -1 if all are impossible."""
    tables, index, cache, evidence, _ = likelihoods
    for row in range(len(paths)):  # `find_ratios` gives a cache entry, and the work that it took
        add_ratios(evidence, cache, find_ratios(tables, index, cache, paths[row])[0], 1)
    return first_within(evidence, 0.0) if settle(evidence) else -1
