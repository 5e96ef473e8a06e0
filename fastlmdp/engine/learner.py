"""What a learner declares about itself.

Its *prefix axis*, if it has one, is a parameter such as `stop`, whose runs begin alike. A *box* is
a class with real unknowns, which is played as one finite list of models after another (boxes.py).
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from ..fitting.refitting import bytes_to_keep, require_memory_for
from ..kernels.jit import Floats
from ..planning.settings import Planning
from ..result_folder.traits import Traits
from ..support.errors import InputError
from ..support.parameters import Parameters
from .boxes import play_on_box
from .pace import Pace, Settings
from .run import Run

_BY_BATCH = Pace()
SET_AND_ESTIMATE = ("confidence_size", "truth_in_set", "estimate", "policy_gap")


@dataclass(frozen=True)
class Learner:
    play: Callable[..., Floats]  # from a Run and its annotated parameters to the run's measures
    traits: Traits
    revision: int = 1  # raise it when the law of its runs changes, so that stored ones are redone
    is_python: bool = False  # its rounds hold the GIL, so threads would not run it side by side
    keeps_episodes: bool = False  # all distinct ones of a run, so its memory can grow with K
    has_hindsight: bool = False  # it is told contexts, so the lower bound does not bind it
    needs_one_list: bool = False  # it would keep a box's first list, and so end linear
    # For a tuned parameter whose default is None: the value that this stands for, given K.
    usual: Mapping[str, Callable[[int], float]] = field(default_factory=dict)
    check: Callable[..., None] | None = None  # refuses parameters that do not go together
    # Plays several values of traits.prefix_axis at once, which it takes after the Run.
    play_prefixes: Callable[..., Sequence[Floats]] | None = None
    advice: Callable[[Settings], str | None] = lambda settings: None  # a note on doubtful settings
    # Why it cannot run under some [planning], if it cannot.
    objection: Callable[[Planning], str | None] = lambda planning: None
    pace: Pace = _BY_BATCH

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.play, supplies=("run",))

    @property
    def our_parameters(self) -> Collection[str]:
        """The names of the parameters that fastlmdp defines, as opposed to a plug-in's own."""
        return self.parameters.named

    def play_each(self, run: Run, settings: Settings, values: Sequence[Any]) -> Sequence[Floats]:
        """The measures for each value of the prefix axis, all from the same random numbers."""
        if self.keeps_episodes:
            require_memory_for(bytes_to_keep(run._truth.model, run.episodes))
        if self.play_prefixes and not run.box:
            return self.play_prefixes(run, values, **settings)
        # Each `play` opens a new account on the run, which so starts again at episode 0.
        start, measures = run.rng.copy(), []
        for value in values:
            run.rng[:] = start
            play = partial(self.play, run, **self.with_prefix(settings, value))
            measures.append(play_on_box(run, run.box, play) if run.box else play())
        return measures

    def require_possible(self, name: str, planning: Planning, is_box: bool) -> None:
        if is_box and self.needs_one_list:
            raise InputError(
                f"{name} takes `models` without `knowledge`, so on a box it would keep one list "
                "and end with linear regret. Take `knowledge` too, or `sizes` in place of `models`"
            )
        if reason := self.objection(planning):
            raise InputError(f"{name} cannot run under this planning: {reason}")

    def with_prefix(self, settings: Settings, value: Any) -> Settings:
        """Add the prefix axis to the other parameters. A `value` of None leaves its default."""
        axis = self.traits.prefix_axis
        return settings if axis is None or value is None else {**settings, axis: value}
