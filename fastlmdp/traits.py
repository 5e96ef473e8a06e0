"""What sweeps and fits need to know of a learner. A manifest keeps it, so fits need no Numba."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    blind: bool = False  # it never looks at the symbol, so its blind regret is fitted too
    tuned: Sequence[str] = ()  # by default a fit takes the best over these parameters
    prefix_axis: str | None = None  # runs that differ only in this parameter begin alike
    diagnostics: Sequence[str] = ()  # the measures that it fills, beside the two regrets


TUNED_BY_NAME = ("stop", "explore")


def traits_by_name(name: str, parameters: Collection[str] | None = None) -> Traits:
    """The fallback where nothing is declared: for plug-ins, older folders and users' curves.

    Without `parameters`, it may have any.
    """
    parameters = TUNED_BY_NAME if parameters is None else parameters
    return Traits(
        blind="blind" in name,
        tuned=[one for one in TUNED_BY_NAME if one in parameters],
        prefix_axis="stop" if "stop" in parameters else None,
    )
