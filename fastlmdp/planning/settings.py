"""How policies are planned and valued: the keywords of `plan`, and the [planning] of a spec."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ..support.errors import InputError
from ..support.parameters import Count, NonNegative, Parameters, Probability

NODE_BUDGET = 200_000_000  # a belief over M contexts counts as M/8 nodes, and at least one


@dataclass(frozen=True)
class Planning:
    tolerance: NonNegative | None = None  # on (upper - value) / |upper|; None plans exactly
    discount: Probability = 1.0
    node_budget: Count = NODE_BUDGET

    @classmethod
    def checked(cls, table: Any, prefix: str = "planning.") -> "Planning":
        if not isinstance(table, Mapping):
            raise InputError(f"planning must be a table, such as tolerance = 0.01, not {table!r}")
        return cls(**{key: _PARAMETERS.check(key, value, prefix) for key, value in table.items()})

    def identity(self) -> dict[str, Any]:
        """The settings that enter a run's id: those that can change a plan, if not the default.

        An exact plan is the same under any budget that allows it.
        """
        own = asdict(self) if self.tolerance is not None else {"discount": self.discount}
        return {key: value for key, value in own.items() if value != getattr(EXACT, key)}


def budget_advice(budget: str, tolerance: str) -> str:
    """What to do past the node budget, with the two settings spelt as the user would give them."""
    return (
        f"Reduce the horizon, the actions or the observations, or raise {budget}. "
        f"With a tolerance, planning gives bounds at any horizon: pass {tolerance}."
    )


EXACT = Planning()
_PARAMETERS = Parameters(Planning)
