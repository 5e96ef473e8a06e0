"""`run`, `bound` and `list`.

A *spec* describes a sweep: `given` is its file or name, and `overrides` are the --set options. A
*manifest* is what a results folder records of it. A *shard* (i, n) is share i of n of the runs.
"""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.account import checkpoints
from ..experiments.running import Runner
from ..families import FAMILIES
from ..learners import LEARNERS, find_learner
from ..result_folder.bound_files import set_bounds_aside
from ..result_folder.columns import TOTAL
from ..result_folder.reading import IdSet, episode_counts, stored_results
from ..result_folder.superseded import Review
from ..specs.files import shipped_sweeps
from ..specs.grids import Grid
from ..specs.request import Request
from ..specs.runs import count_missing, give_advice, label, learner_settings, require_memory
from ..specs.spec import Spec
from ..support import clock
from ..support.cores import checked_jobs, limited_to
from ..support.errors import InputError
from ..support.notes import duration, say
from ..sweep.bounds import add_bound, compute_bounds
from ..sweep.manifest import manifest_for
from ..sweep.provenance import with_provenance
from ..sweep.session import checked_shard

_LONG = 86_400  # seconds


def run(request: Request, runner: Runner, settle: float | None) -> str | None:
    """With `settle`, add grid values and seeds for up to so many seconds, and return a report."""
    started, folder, jobs = clock.now(), request.folder, runner.jobs
    session, finished, left = runner.run(request, settle)  # `left` is that report, or None
    spec, store = session.spec, session.store
    done, total = len(store.done), store.manifest["runs"]
    say(
        f"{finished:,} runs in {duration(clock.now() - started)}. "
        f"{folder} has {done:,} of {total:,}."
    )
    if done < total:
        say(f"The fit waits for the other {'runs' if left else 'shards or commands'}.")
    else:
        from .folders import fit_and_draw

        try:
            with limited_to(checked_jobs(jobs)):
                bound_on = partial(add_bound, session.spec, store.manifest, folder, jobs, True)
                fit_and_draw(
                    folder, bound_on, _unbound(spec), _spec_option(spec, str(request.given))
                )
        except InputError as error:
            say(f"No fit is possible: {error}")
    give_advice(spec)
    return left


def _spec_option(spec: Spec, given: str) -> list[str]:
    """What `explain` needs to find this sweep's plug-ins and model files."""
    has_files = any(
        label(one) is not one for values in spec.instance.axes.values() for one in values
    )  # `label` returns any value but model files unchanged
    return ["--spec", given] if spec.plugins or has_files else []


def _unbound(spec: Spec) -> set[tuple[str, str]]:
    """Each learner and metric that the lower bound says nothing of.

    It binds no learner that is told the contexts, and on blind regret it binds only blind ones.
    """
    return {
        (grid.name, metric)
        for grid in spec.learners
        for metric in ("regret", "blind_regret")
        if find_learner(grid.name).has_hindsight or not (metric == "regret" or grid.traits.blind)
    }


def bound(
    given: str, overrides: list[str], folder: Path, jobs: int | None, blind: bool, as_json: bool,
    reference: int | None = None, against: list[str] | None = None,
    exponential: list[str] | None = None,
) -> None:  # fmt: skip
    from ..rates import report
    from ..rates.bounds import bound_curves
    from ..rates.fit import fit_all
    from ..rates.folders import instances_of
    from ..rates.question import Question, over_in
    from ..rates.sizes import with_sizes
    from .folders import draw

    spec = with_provenance(Request(given, overrides, folder).spec(needs_learner=False), "bound")
    manifest = manifest_for(spec, stored.manifest if (stored := stored_results(folder)) else None)
    if not stored:  # else the bounds stay with the runs, until `run` sets both aside
        set_bounds_aside(folder, manifest)
    metric, several = "blind_regret" if blind else "regret", len(spec.totals) > 1  # values of K
    index = compute_bounds(spec, manifest, folder, jobs, True, metric, reference)
    # As in a fit of runs, a curve has a point for each K, or the checkpoints of the only K.
    episodes = np.array(spec.totals) if several else checkpoints(spec.totals[0], spec.checkpoints)
    data: Any = bound_curves(folder, manifest["spec"], index, metric, episodes)
    data.total = TOTAL if several else None
    data.instances, question = (
        instances_of(manifest),
        Question(against=against, exponential=exponential),
    )
    # A size that the options or [fit] name, such as the number of models, becomes a parameter.
    data = with_sizes(data, question.axes + over_in(data.fit), question.along)
    fits = fit_all(data, question)
    print(report.as_json(fits) if as_json else report.as_text(fits), flush=True)
    name = "bound-blind" if blind else "bound"
    if not (question.law or question.against):
        draw(fits, data, folder / "figures", None, (name, f"{name}-fits"))


def dry_run(
    given: str, overrides: list[str], folder: Path, jobs: int | None, shard: tuple[int, int],
    keep: bool = False,
) -> None:  # fmt: skip
    """Print what `run` would do and cost. With `keep`, an edit to a learner voids no runs."""
    from ..sweep.forecast import forecast

    spec, jobs, shard = (
        Request(given, overrides, folder).spec(),
        checked_jobs(jobs),
        checked_shard(shard),
    )
    require_memory(spec)
    spec, stored = with_provenance(spec, "forecast"), stored_results(folder)
    manifest = manifest_for(spec, stored.manifest if stored else None, keep)
    done = IdSet()
    if stored:
        done = (review := Review(stored, manifest, keep)).usable()
        if review.leaving:
            print(f"{review.leaving:,} runs would be set aside, since {review.why}.")
    left = count_missing(spec, shard, done)  # a Counter of only the learners that lack runs
    print(
        f"{manifest['runs']:,} runs of {episode_counts(manifest)} episodes, "
        f"{left.total():,} of them to do in {folder}"
    )
    print(f"  seeds: {spec.seeds}")
    for grid in [spec.instance, *spec.learners]:
        print(f"  {_describe(grid)}", flush=True)
    if unknown := spec.instance.unknown:
        print(f"  unknown: {', '.join(f'{name} in {list(unknown[name])}' for name in unknown)}")
    give_advice(spec)
    if not left:
        return
    # A time is NaN if its trial did not get past planning. With `is_floor`, a time is too low.
    cost = forecast(spec, manifest, jobs)
    seconds = {name: runs * cost.seconds_per_run.get(name, math.nan) for name, runs in left.items()}
    timed = {name: one for name, one in seconds.items() if not math.isnan(one)}
    total = sum(timed.values()) / min(jobs, left.total()) + cost.set_up_seconds
    roughly = "about" if timed == seconds and not cost.is_floor else "at least"
    print(f"time: {roughly} {duration(total)} on {jobs} cores")
    for name, runs in left.items():
        own = "only their planning was timed"
        if name in timed:
            own = f"{duration(timed[name])} on one core"
        print(f"  {name}: {runs:,} runs, {own}")
        if name in cost.drawing:
            print("    It draws at random, so a run has about 2√K rounds. A count avoids that.")
    print(
        f"memory: {'about' if timed == seconds else 'at least'} {cost.memory_bytes / 1e6:,.0f} MB"
    )
    print(f"disk: about {max(cost.bytes_per_run * left.total() / 1e6, 0.1):,.1f} MB")
    if total > _LONG and spec.planning.tolerance is not None:
        print("warning: where episodes hardly ever repeat, each is drawn, whatever the batch.")
    elif total > _LONG and any(  # a growth of 0 means that each round is one episode
        not learner.pace.growth(settings) for learner, settings in learner_settings(spec)
    ):
        print(
            "warning: batch = 0 plays every episode. With batch = 0.1, "
            "time grows like log(episodes)."
        )


def _describe(grid: Grid) -> str:
    def shown(values: list) -> str:
        texts = [str(label(value)) for value in values]
        if len(texts) <= 4:
            return " | ".join(texts)
        return f"{len(texts)} values from {texts[0]} to {texts[-1]}"

    whole = grid.axes
    # `axes` has a list of values for every parameter, which is [None] for one that is unset.
    axes = (f"{name} = {shown(whole[name])}" for name in sorted(whole) if whole[name] != [None])
    return f"{grid.name}: {', '.join(axes)}"


def list_all() -> None:
    print("Sweeps (fastlmdp run NAME):")
    for name, path in shipped_sweeps().items():
        print(f"  {name:<19} {path.read_text(encoding='utf-8').splitlines()[0].lstrip('# ')}")
    for title, registry in [("Families", FAMILIES), ("Learners", LEARNERS)]:
        print(f"\n{title}, with their parameters:")
        for name, entry in registry.items():  # type: ignore[attr-defined]
            print(f"  {name:<19} {', '.join(entry.parameters.named)}")
