"""What the episodes so far say about a finite class: each model's likelihood, and eq. 6's set."""

import math
from typing import NamedTuple

from ..kernels.jit import Ints, thin
from ..kernels.tables import ClassTables
from ..model.model_class import ModelClass
from .class_index import indexed
from .ratios import ClassIndex, RatioCache
from .scores import Evidence, first_within, new_evidence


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
def first_in_confidence_set(knowledge: Knowledge) -> int:
    """The most preferred model of eq. 6's set."""
    return first_within(knowledge.evidence, knowledge.beta)


@thin
def likeliest(knowledge: Knowledge) -> int:
    return first_within(knowledge.evidence, 0.0)
