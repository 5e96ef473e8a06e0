"""What the episodes so far say about a finite class: each model's likelihood, and eq. 6's set."""

import math
from typing import NamedTuple

from ..kernels.jit import Ints, thin
from ..kernels.tables import ClassTables
from ..model.model_class import ModelClass
from .class_index import indexed
from .evidence import Evidence, first_within, new_evidence
from .ratios import ClassIndex, RatioCache, find_ratios


class Knowledge(NamedTuple):
    tables: ClassTables
    class_index: ClassIndex
    cache: RatioCache
    evidence: Evidence
    beta: float  # the confidence set holds the models within this of the highest log-likelihood


def no_knowledge(models: ModelClass, order: Ints, episodes: int, delta: float) -> Knowledge:
    """Before the first of K `episodes`. `order` lists the models, most preferred first."""
    index, beta = indexed(models), math.log(episodes * len(models) / delta)
    return Knowledge(models.tables, index.index, index.ratios, new_evidence(order), beta)


@thin
def look_up(knowledge: Knowledge, path: Ints) -> tuple[int, int]:
    """The path's entry in the cache of ratios, and the work done, in about nanoseconds."""
    tables = knowledge.tables
    entry, computed = find_ratios(tables, knowledge.class_index, knowledge.cache, path)
    products = len(knowledge.evidence.scores) * tables.pool.shape[1] // 4 if computed else 0
    return entry, (16 + products) * len(path)


@thin
def first_in_confidence_set(knowledge: Knowledge) -> int:
    """The most preferred model of eq. 6's set."""
    return first_within(knowledge.evidence, knowledge.beta)


@thin
def likeliest(knowledge: Knowledge) -> int:
    return first_within(knowledge.evidence, 0.0)
