"""What sweeps and fits need to know of a learner. A manifest keeps it, so fits need no Numba."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    blind: bool = False  # it never looks at the symbol, so its blind regret is fitted too
    tuned: Sequence[str] = ()  # by default a fit takes the best over these parameters
    prefix_axis: str | None = None  # runs that differ only in it begin alike, and play as one
    diagnostics: Sequence[str] = ()  # the measures that it fills, beside the two regrets
    logs: Sequence[str] = ()  # a plug-in's attributes that become columns


LOWER_BOUND = "lower bound"  # it stands among the learners, in fits and figures
TUNED_BY_NAME = ("stop", "explore")  # parameters that count as tuned where nothing is declared
# The place of each learner's colour and marker, so that it looks the same in every figure.
STYLE_BY_NAME = {
    "omle-informed": 0, "explore-commit": 1, "omle-blind": 2, "posterior-informed": 3,
    "greedy": 4, "uniform-commit": 5, "directed": 6, "posterior-blind": 7, "hindsight-ucrl": 11,
    "em-bootstrap": 9, "em-greedy": 10, "em-explore-commit": 8,
}  # fmt: skip


def traits_by_name(name: str, parameters: Collection[str] | None = None) -> Traits:
    """The fallback where nothing is declared: for plug-ins and users' curves.

    `parameters` are the names of the learner's. None means that they are not known.
    """
    parameters = TUNED_BY_NAME if parameters is None else parameters
    return Traits(
        blind="blind" in name,
        tuned=[one for one in TUNED_BY_NAME if one in parameters],
        prefix_axis="stop" if "stop" in parameters else None,
    )
