"""Doing a sweep, for `fl.run_sweep` and for the command."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..specs.files import SpecLike
from ..specs.request import Request
from ..specs.runs import give_advice
from ..specs.spec import Spec
from ..support.errors import InputError
from ..support.notes import note, say
from ..support.parameters import Positive, typed
from ..sweep.bounds import add_bound
from ..sweep.session import Session, checked_shard


def run_sweep(
    spec: SpecLike,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    shard: tuple[int, int] = (1, 1),
    dask: str | None = None,
    fail_fast: bool = False,
    progress: bool = True,
    keep: bool = False,
    settle: float | None = None,
) -> Path:
    """Do the runs of a spec that a results folder lacks.

    Finished runs are saved as they arrive, so the same call resumes a sweep that was interrupted.
    Runs that an edit or a changed default affects are moved to `superseded/`, and done again.

    Parameters
    ----------
    spec : str, path or dict
        A TOML file, the name of a shipped sweep, or a dict with the same keys. There a family may
        be a function, and a learner a class.
    out : str or path
        The results folder. It is made if need be.
    jobs : int, optional
        The number of cores to use. By default all.
    shard : (int, int)
        (i, n) does only the i-th of n shares of the runs, counted from 1.
    dask : str, optional
        The address of a Dask scheduler to run on.
    fail_fast : bool
        Whether to stop at the first failed run.
    progress : bool
        Whether to show progress on stderr.
    keep : bool
        Says that the edit to a learner's code changed no result, so that its runs stay.
    settle : float, optional
        For up to so many seconds, widen and refine the grids, and add seeds until each exponent's
        interval is within the spec's `fit.margin`. `settled.toml` in `out` is then the whole spec.

    Returns
    -------
    pathlib.Path
        The folder, for `read_results`, `fit_rates` and `compare`.

    Raises
    ------
    RuntimeError
        If some runs failed. Unless `fail_fast` is set, the others are finished first.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> spec = {
    ...     "episodes": 100,
    ...     "seeds": 2,
    ...     "instance": {"family": "random", "models": 4},
    ...     "learner": [{"name": "greedy"}],
    ... }
    >>> folder = fl.run_sweep(spec, "results", jobs=1, progress=False)
    >>> (folder / "manifest.json").exists()
    True
    """
    runner = Runner(jobs, shard, dask, fail_fast, progress, keep)
    session, _, left = runner.run(Request(spec, [], Path(out)), settle)
    if session.spec.views["plot"].get("bound") and session.is_complete:
        is_blind = any(one.traits.blind for one in session.spec.learners)
        for metric in ["regret", "blind_regret"] if is_blind else ["regret"]:
            add_bound(session.spec, session.store.manifest, Path(out), jobs, progress, metric)
    give_advice(session.spec)
    if left:
        note(left)
    return Path(out)


@dataclass(frozen=True)
class Runner:
    jobs: int | None  # all but the last are the keywords of `run_sweep`
    shard: tuple[int, int]
    dask: str | None
    fail_fast: bool
    progress: bool
    keep: bool
    is_command: bool = False  # whether the command line, and not Python, asks for the sweep

    def run(self, request: Request, settle: float | None) -> tuple[Session, int, str | None]:
        """Gives the last session, how many runs were done in all, and any line on settling."""

        def run_until(spec: Spec, deadline: float, on_joining: Callable[[], None]) -> Session:
            session = Session(spec, request.folder, self.shard, self.fail_fast, self.keep)
            session.deadline, session.on_joining = deadline, on_joining
            session.run(self.jobs, self.dask, self.progress, self.is_command)
            return session

        if settle is None:
            session = run_until(request.spec(), math.inf, lambda: None)
            return session, session.finished, None
        if checked_shard(self.shard)[1] > 1:
            raise InputError("settling fits all runs, so it cannot do one shard. Use Dask for it")
        if self.fail_fast:
            raise InputError(
                "settling learns a grid's limits from failed runs, so it cannot fail fast"
            )
        from .settling import Settler  # it fits, which other sweeps need not import

        seconds, tell = typed("settle", settle, Positive), say if self.progress else lambda _: None
        session, left = (settler := Settler(request, seconds, run_until, tell)).settle()
        return session, settler.finished, left
