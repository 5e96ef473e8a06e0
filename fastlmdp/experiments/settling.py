"""`run --settle`: grow the grids until they enclose the worst and the best, and then add seeds.

It stops on the width of the intervals, and never on a verdict. K and the window stay as they are.
`Additions` are the values and seeds added to the user's spec, and a `Session` does the missing runs
of one spec. A *margin* is half the width of an exponent's 95% interval.
A `Grower` adds to its `additions` in place. `session.finished` counts only that session's runs.
"""

import copy
import math
from collections.abc import Callable
from contextlib import suppress

from ..rates.fit import Fit, fit_all
from ..rates.folders import from_folder
from ..rates.question import Question
from ..result_folder.reading import SETTLED
from ..specs.additions import Additions
from ..specs.request import Request
from ..specs.runs import count_runs
from ..specs.spec import Spec
from ..support import clock
from ..support.errors import InputError, RunsFailed
from ..support.notes import duration
from ..sweep.session import Session
from .growing import Grower

MARGIN = 0.015  # the default of fit.margin
_LEAST_SEEDS = 8  # fewer can give a narrow interval by luck
_SPARE = 1.15  # on the seeds that seem to be needed
_SAFE_SHARE = 0.8  # of the time that is left, for the next step
_TO_DRAW = 5.0  # seconds that are kept for the last fit and its figure
RunUntil = Callable[[Spec, float, Callable[[], None]], Session]


class Settler:
    """`run` does a spec's runs until a deadline, and calls back once the folder has the spec."""

    def __init__(
        self, request: Request, seconds: float, run: RunUntil,
        tell: Callable[[str], None],
    ) -> None:  # fmt: skip
        self._request, self._run, self._tell = request, run, tell
        self._deadline = clock.now() + seconds - min(_TO_DRAW, seconds / 4)
        self._seconds_per_run = math.nan  # until a step has finished some runs
        self.finished = 0  # runs, over all steps

    def settle(self) -> tuple[Session, str]:
        """The last session, and a line on what is left."""
        additions = self._request.stored_additions()
        Grower(self._request, self._request.spec(additions), additions).give_tunings_a_grid()
        while True:
            session = self._take_step(additions)
            if not session.is_complete:
                return session, self._unsettled("the time ran out, with runs still to do")
            fits = fit_all(from_folder(self._request.folder, Question()), Question())
            spec, additions = session.spec, copy.deepcopy(additions)
            (grower := Grower(self._request, spec, additions)).follow(fits)
            if need := ", ".join(grower.changes):
                if self._runs_of(additions) - count_runs(spec) > self._affordable_runs():
                    return session, self._unsettled(f"no time is left for {need}")
            elif all(fit["exponent"] is None for fit in fits):
                return session, f"Not settled: no curve has an exponent, as {fits[0]['reason']}."
            elif (needed := _seeds_needed(spec, fits)) > spec.seeds:
                additions.seeds = self._next_seeds(spec, needed)
                if additions.seeds <= spec.seeds or self._runs_of(additions) == math.inf:
                    return session, self._unsettled(self._cost_of(needed, spec, fits))
                need = f"seeds, up to {additions.seeds:,}"
            elif edges := {edge["name"] for fit in fits for edge in fit["edges"]}:
                return session, f"Not settled: the grid of {min(edges)} must be widened by hand."
            else:
                return session, (
                    "Settled: the grids enclose the worst and the best, and the widest margin is "
                    f"{_widest_margin(fits):.3f}. {self._request.folder / SETTLED} has it all."
                )
            self._tell(f"Settling: adding {need}.")

    def _cost_of(self, needed: int, spec: Spec, fits: list[Fit]) -> str:
        seconds = count_runs(spec) * (needed / spec.seeds - 1) * self._seconds_per_run
        return (
            f"the widest margin is {_widest_margin(fits):.3f}, and about {needed:,} seeds would do"
            + ("" if math.isnan(seconds) else f", which takes {duration(seconds)} more")
        )

    def _take_step(self, additions: Additions) -> Session:
        spec, started = self._request.spec(additions), clock.now()
        try:
            session = self._run(spec, self._deadline, lambda: self._request.save(additions))
        except RunsFailed:  # a plug-in may refuse an added value only once it runs
            if not self._takes_back_failures(spec, additions):
                raise
            return self._take_step(additions)
        if session.finished:
            self._seconds_per_run = (clock.now() - started) / session.finished
        self.finished += session.finished
        return session

    def _takes_back_failures(self, spec: Spec, additions: Additions) -> bool:
        """Drop from `additions` the values beyond all with a finished run. Says if it did."""
        grower = Grower(self._request, spec, additions)
        with suppress(InputError):  # no run has finished
            if grower.take_back_failures(from_folder(self._request.folder, Question())):
                self._tell(f"Settling: those runs show {', '.join(grower.changes)}.")
        return bool(grower.changes)

    def _runs_of(self, additions: Additions) -> float:
        try:
            return count_runs(self._request.spec(additions))
        except InputError:  # past the limit on a sweep's runs
            return math.inf

    def _affordable_runs(self) -> float:
        if (left := self._deadline - clock.now()) <= 0:
            return 0.0
        return (
            1e18  # finite, so that the infinity of `_runs_of` exceeds it
            if math.isnan(self._seconds_per_run)
            else _SAFE_SHARE * left / self._seconds_per_run
        )

    def _next_seeds(self, spec: Spec, needed: int) -> int:
        """The next step's seeds. They at most double or gain 4, as a margin from few is rough."""
        affordable = int(self._affordable_runs() * spec.seeds / count_runs(spec))
        # Until a run has been timed, a small step measures the speed.
        most = spec.seeds // 16 + 1 if math.isnan(self._seconds_per_run) else max(spec.seeds, 4)
        return spec.seeds + min(needed - spec.seeds, most, affordable)

    def _unsettled(self, why: str) -> str:
        return f"Not settled: {why}. The same command goes on from here."


def _widest_margin(fits: list[Fit]) -> float:
    """It is infinite if a fit has an exponent but no interval, as when some resamples are 0."""
    fitted = (fit for fit in fits if fit["exponent"] is not None)
    margins = (math.inf if fit["high"] is None else fit["high"] - fit["exponent"] for fit in fitted)
    return max(margins, default=0)


def _seeds_needed(spec: Spec, fits: list[Fit]) -> int:
    excess = _widest_margin(fits) / spec.views["fit"].get("margin", MARGIN)
    factor = 2 if excess == math.inf else _SPARE * excess**2  # a margin falls like 1/√seeds
    return max(math.ceil(factor * spec.seeds) if excess > 1 else 0, _LEAST_SEEDS)
