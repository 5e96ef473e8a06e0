"""What a learner declares about itself."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..fitting.refitting import bytes_to_keep, require_memory_for
from ..kernels.jit import Floats
from ..planning.settings import Planning
from ..results.traits import Traits
from ..support.errors import InputError
from ..support.parameters import Parameters
from .account import Account
from .run import Run

Settings = Mapping[str, Any]
_FEW_EPISODES = 10_000  # with fewer that differ, a round costs about the same however long it is
SET_AND_ESTIMATE = ("confidence_size", "truth_in_set", "estimate", "policy_gap")


@dataclass(frozen=True)
class Learner:
    play: Callable[..., Floats]  # from a Run and its annotated parameters to the run's measures
    traits: Traits
    revision: int = 1  # raise it when the law of its runs changes, so that stored ones are redone
    is_python: bool = False  # its rounds hold the GIL, so threads would not run it side by side
    keeps_episodes: bool = False  # all distinct ones of a run, so its memory can grow with K
    has_hindsight: bool = False  # it is told contexts, so the lower bound does not bind it
    check: Callable[..., None] | None = None  # refuses parameters that do not go together
    # Plays several values of traits.prefix_axis at once, which it takes after the Run.
    play_prefixes: Callable[..., Sequence[Floats]] | None = None
    advice: Callable[[Settings], str | None] = lambda settings: None  # a note on doubtful settings
    # Why it cannot run under some [planning], if it cannot.
    objection: Callable[[Planning], str | None] = lambda planning: None
    # For forecasts: the parameters that set a run's cost, the share of the episodes so far that a
    # round adds (0 if it is one episode), and the episode at which a run's rounds will end.
    paced_by: Sequence[str] = ("batch",)
    growth: Callable[[Settings], float] = lambda settings: settings["batch"]
    last_round: Callable[[Account, Settings], float] = lambda account, settings: math.inf

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.play, supplies=("run",))

    @property
    def our_parameters(self) -> Collection[str]:
        """Those whose names no user chose."""
        return self.parameters.named

    def play_each(self, run: Run, settings: Settings, values: Sequence[Any]) -> Sequence[Floats]:
        """The measures for each value of the prefix axis, all from the same random numbers."""
        if self.keeps_episodes:
            require_memory_for(bytes_to_keep(run._truth.model, run.episodes))
        if self.play_prefixes:
            return self.play_prefixes(run, values, **settings)
        start, measures = run.rng.copy(), []
        for value in values:
            run.rng[:] = start
            measures.append(self.play(run, **self.with_prefix(settings, value)))
        return measures

    def require_possible(self, name: str, planning: Planning) -> None:
        if reason := self.objection(planning):
            raise InputError(f"{name} cannot run under this planning: {reason}")

    def hides_its_cost(self, run: Run) -> bool:
        """Its first rounds cost their plans and fits, and its last ones their many episodes."""
        return self.is_python and run._truth.typical_episodes > _FEW_EPISODES

    def share_done(self, run: Run, settings: Settings) -> float:
        """How far a run is. A round costs as much as it has episodes that differ."""
        if run.account is None:
            return 1.0
        played, growth = max(run.drawn, 1), self.growth(settings)
        needed = min(run.episodes, self.last_round(run.account, settings))
        if run._truth.typical_episodes > _FEW_EPISODES and not self.hides_its_cost(run):
            growth /= run._truth.typical_episodes
        if growth and run.holds_draws():
            return min(rounds_of_draws(growth, played) / rounds_of_draws(growth, needed), 1.0)
        if growth:
            return min(math.log1p(growth * played) / math.log1p(growth * needed), 1.0)
        return min(played / needed, 1.0)

    def with_prefix(self, settings: Settings, value: Any) -> Settings:
        axis = self.traits.prefix_axis
        return settings if axis is None or value is None else {**settings, axis: value}


def rounds_of_draws(growth: float, episodes: float) -> float:
    """About how many rounds these episodes take, if each adds 1 + min(`growth` · n, √n)."""
    turn = min(episodes, growth**-2)
    return math.log1p(growth * turn) / growth + 2 * (math.sqrt(episodes) - math.sqrt(turn))
