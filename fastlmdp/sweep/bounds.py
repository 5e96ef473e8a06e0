"""The lower bound at each instance of a spec. Instances are computed side by side, and once."""

import uuid
from collections import Counter
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..bound.lower import bound_of, columns_of
from ..engine.account import checkpoints
from ..planning.settings import Planning
from ..result_folder.bound_files import file_name, save, stored, subject
from ..result_folder.changes import Change
from ..result_folder.parts import Manifest
from ..result_folder.reading import open_results
from ..specs.runs import label
from ..specs.spec import Spec, require_boundable
from ..specs.stored import stored_spec
from ..support.cores import checked_jobs, limited_to, side_by_side
from ..support.errors import InputError, TooLargeError
from ..support.interrupt import watched
from ..support.notes import note
from .manifest import manifest_for
from .progress import Progress
from .provenance import with_provenance
from .tasks import built, cause_of, forget_instances

_REASONS_SHOWN = 3  # for a bound of 0


def compute_bounds(
    spec: Spec, manifest: Manifest, folder: Path, jobs: int | None, shown: bool, metric: str,
    reference: int | None = None,
) -> str:  # fmt: skip
    """Compute the bounds that the folder lacks, and give the name of their index file.

    `metric` is "regret" or "blind_regret". `shown` turns on the progress bar. `reference` is the
    model that the proof compares the others with. With None, the bound chooses it.
    """
    require_boundable(spec)
    grid = spec.instance
    marks = np.unique(np.concatenate([checkpoints(k, spec.checkpoints) for k in spec.totals]))
    planning = Planning(None, spec.planning.discount, spec.planning.node_budget)  # no tolerance
    question = metric, marks.tolist(), planning.discount, reference
    # A file's name is a digest of the question, and of the instance with its class and revisions.
    points = {file_name(subject(manifest, point), question): point for point in grid.points()}
    missing, done = [one for one in points.items() if not stored(folder, one[0])], []

    sweep = uuid.uuid4().hex  # keeps our classes apart from others in the cache

    def compute(name: str, point: dict[str, Any]) -> None:
        try:
            models = built(grid, point, sweep)[0][0]  # the learner's class or box
            found = bound_of(models, marks.tolist(), reference, metric == "regret", planning)
        except Exception as error:
            raise _named(error, point, spec) from error
        save(folder, name, columns_of(marks.tolist(), found) | {"why_zero": found.why_zero})
        done.append(name)

    with (
        closing(bar := Progress(len(missing), shown, "bounds")),
        watched(lambda: bar.show(len(done))),
        limited_to(checked_jobs(jobs)),
    ):
        side_by_side([partial(compute, *one) for one in missing])
    forget_instances()
    index = [
        {"file": name, "parameters": {key: label(point[key]) for key in point}}
        for name, point in points.items()
    ]
    index_name = manifest["bounds"][metric]  # the one that fits and figures read
    if reference is not None:
        index_name = file_name("index", index_name, reference)
    save(folder, index_name, index)
    reasons = Counter(filter(None, (stored(folder, name)["why_zero"] for name in points)))
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        note(f"at {count:,} of {len(points):,} instances {reason}")
    return index_name


def add_bound(
    spec: Spec, manifest: Manifest, folder: Path, jobs: int | None, shown: bool, metric: str
) -> None:
    """Add the bounds after a sweep. A failure is only a note, since the runs are of use alone."""
    try:
        compute_bounds(spec, manifest, folder, jobs, shown, metric)
    except InputError as error:
        note(str(error))


def add_stored_bound(folder: Path, metric: str) -> str:
    """Compute the bounds from a folder's own manifest, and give the name of their index."""
    before = open_results(folder).manifest
    spec = with_provenance(stored_spec(before, None), uuid.uuid4().hex)
    manifest = manifest_for(spec, before)
    # `of_owner` gives, for each stored instance, any causes why its class is another one now.
    for _, _, causes in Change(before, manifest, keep=True).of_owner(spec.instance.name):
        if causes:
            raise InputError(
                f"a bound would not match the runs: {causes[0].text}. Run the sweep again"
            )
    return compute_bounds(spec, manifest, folder, None, True, metric)


def _named(error: Exception, point: dict[str, Any], spec: Spec) -> InputError:
    values = ", ".join(f"{key}={label(one)}" for key, one in point.items() if one is not None)
    cause = cause_of(error)
    if isinstance(error, TooLargeError) and spec.planning.tolerance is not None:
        cause = f"{error.cause}. The bound needs exact values, and a tolerance only brackets them"
    return InputError(f"no bound for {spec.instance.name} ({values}): {cause}")
