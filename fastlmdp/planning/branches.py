"""A class's plans, cut at the symbol.

A *branch* is what a policy plays once the symbol is known. It is a blind policy, so it can be
played under any symbol.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints
from ..kernels.tables import Automaton
from ..model.model_class import ModelClass
from .whole_class import plan_all


class Branches(NamedTuple):
    """Each branch is its root in `automaton`. Equal branches have one root."""

    automaton: Automaton
    tables: Ints  # (tables, models): the branch of each model's informed plan
    table_of: Ints  # (symbols,): symbols under which every plan acts alike share a table
    blind: Ints  # (models,): each model's blind plan
    values: Floats  # (models,): each informed plan's value in its own model

    def of(self, models: Ints) -> Ints:
        """The branch that each of these models plays under each symbol, as (models, symbols)."""
        return self.tables[:, models].T[:, self.table_of]


def class_branches(models: ModelClass) -> Branches:
    """The branches of every model's exact, undiscounted plans. They are kept on the class."""

    def build() -> Branches:
        # Each model's root of both kinds. The values are those of the first kind, the informed.
        automaton, (informed, blind), values = plan_all(models.layout, models.tables, [True, False])
        records, numbers = automaton.first[informed], dict[bytes, int]()
        table_of = [  # on the tape, an informed root lists its branch for each symbol from 1 on
            numbers.setdefault(automaton.tape[records + 1 + symbol].tobytes(), len(numbers))
            for symbol in range(models.layout.symbols)
        ]
        tables = np.stack([np.frombuffer(table, np.int32) for table in numbers])
        return Branches(automaton, tables, np.array(table_of, np.int32), blind, values)

    return models.derived.get("branches", build)
