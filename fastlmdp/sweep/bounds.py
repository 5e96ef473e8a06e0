"""The lower bound at each instance of a spec. Instances are computed side by side, and once."""

from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..bound.lower import bound_of, columns_of
from ..cores import limited_to, side_by_side
from ..engine.account import checkpoints
from ..errors import InputError, TooLargeError
from ..families import find_family
from ..interrupt import watched
from ..notes import note
from ..planning.settings import Planning
from ..plugins import is_plugin, plugin_digest
from .bound_files import bound_path, index_path, save, stored
from .manifest import resolved_spec
from .progress import Progress
from .runs import identity, label
from .session import checked_jobs
from .spec import Spec, require_boundable
from .tasks import cause_of


def compute_bounds(spec: Spec, folder: Path, metric: str, jobs: int | None, shown: bool) -> None:
    """Add what the folder lacks. `metric` is "regret" or "blind_regret"."""
    require_boundable(spec)
    grid = spec.instance
    marks = np.unique(np.concatenate([checkpoints(k, spec.checkpoints) for k in spec.totals]))
    planning = Planning(None, spec.planning.discount, spec.planning.node_budget)
    source = plugin_digest(grid.name) if is_plugin(grid.name) else None
    common = __version__, grid.name, source, metric, marks.tolist(), planning.discount
    points = {
        bound_path(folder, "instance", *common, {key: identity(point[key]) for key in point}): point
        for point in grid.points()
    }

    missing, done = [one for one in points.items() if not stored(one[0])], []

    def compute(path: Path, point: dict[str, Any]) -> None:
        try:
            models = find_family(grid.name).models(grid.name, point)
            found = bound_of(models, marks.tolist(), None, metric == "regret", planning)
        except Exception as error:
            raise _named(error, point, spec) from error
        save(path, columns_of(marks.tolist(), found) | {"why_zero": found.why_zero})
        done.append(path)

    with (
        closing(bar := Progress(len(missing), shown, "bounds")),
        watched(lambda: bar.show(len(done))),
        limited_to(checked_jobs(jobs)),
    ):
        side_by_side([partial(compute, *one) for one in missing])
    index = [
        {"file": path.name, "parameters": {key: label(point[key]) for key in point}}
        for path, point in points.items()
    ]
    save(index_path(folder, resolved_spec(spec), metric), index)
    if reasons := [why for path in points if (why := stored(path)["why_zero"])]:
        note(f"at {len(reasons):,} of {len(points):,} instances {reasons[0]}")


def add_bound(spec: Spec, folder: Path, jobs: int | None, shown: bool, metric: str) -> None:
    """After a sweep, whose runs are of use without it too."""
    try:
        compute_bounds(spec, folder, metric, jobs, shown)
    except InputError as error:
        note(str(error))


def _named(error: Exception, point: dict[str, Any], spec: Spec) -> InputError:
    values = ", ".join(f"{key}={label(one)}" for key, one in point.items() if one is not None)
    cause = cause_of(error)
    if isinstance(error, TooLargeError) and spec.planning.tolerance is not None:
        cause = f"{error.cause}. The bound needs exact values, and a tolerance only brackets them"
    return InputError(f"no bound for {spec.instance.name} ({values}): {cause}")
