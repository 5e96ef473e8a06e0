"""A folder's lower bounds as curves, which are fitted and drawn like a learner's."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..formats.columns import coded_values, constant
from ..result_folder.bound_files import stored_bounds
from ..result_folder.traits import LOWER_BOUND
from ..support.notes import note
from .data import METRICS, Data
from .fit import Fit, fit_all
from .labels import Namer
from .question import Question
from .sizes import with_sizes

CAVEAT = (
    "The bound is on the worst truth, so a mean over drawn truths may lie below it. It does not "
    "bind a learner with hindsight, and the blind bound binds only blind learners."
)


def bound_curves(
    folder: Path, spec: Mapping[str, Any], index: str, metric: str, episodes: np.ndarray
) -> Data | None:
    """The bounds that the file `index` lists, or None if one is missing. `spec` is a manifest's."""
    if not (points := stored_bounds(folder, index)):  # one dict for each instance
        return None
    places = np.searchsorted(points[0]["episode"], episodes)  # each K must be stored
    return Data(
        str(folder),
        episodes,
        {metric: np.array([point["bound"] for point in points])[:, places]},
        constant(LOWER_BOUND, len(points)),
        constant(0, len(points)),
        {
            name: coded_values([point["parameters"][name] for point in points])
            for name in points[0]["parameters"]
        },
        spec["fit"] | {"tune_seeds": 0},
        labels=spec["labels"],
        plot=spec["plot"],
        metric=metric,
        spec=dict(spec),
        is_computed=True,
    )


def _wanted(data: Data, fits: Sequence[Fit]) -> list[str]:
    """The metrics of these fits that have bounds, if the spec's [plot] asks for bounds."""
    drawn = {fit["metric"] for fit in fits if data.plot.get("bound")}
    return [metric for metric in METRICS if metric in drawn]


def missing_bounds(data: Data, fits: Sequence[Fit]) -> list[str]:
    """The metrics whose bounds are wanted, and are not in the folder."""
    folder = Path(data.name)
    return [one for one in _wanted(data, fits) if not stored_bounds(folder, data.bounds[one])]


def bound_fits(data: Data, question: Question, fits: Sequence[Fit]) -> list[Fit]:
    """The bounds that go with these fits of a folder, if its spec asks for them."""
    asked, found = question.settled(data), []
    for metric in _wanted(data, fits):
        bounds = bound_curves(Path(data.name), data.spec, data.bounds[metric], metric, data.episode)
        if bounds is None:
            flag = " --blind" if metric != "regret" else ""
            note(f"a bound is missing. `fastlmdp bound SPEC{flag} --out {data.name}` adds it")
            continue
        bounds = with_sizes(replace(bounds, instances=data.instances), asked.axes, asked.along)
        if bounds.parameters.keys() >= set(asked.along):
            known, bounds.total = bounds.parameters.keys(), data.total
            own = replace(
                asked,
                worst_over=[name for name in asked.worst_over or () if name in known],
                best_over=[name for name in asked.best_over or () if name in known],
                only={key: values for key, values in asked.wanted.items() if key in known},
                metric=metric,
                tune_seeds=0,
                rates=list(asked.rates),
            )
            found += fit_all(bounds, own)
    return found


def distances_as_text(fits: Sequence[Fit], bounds: Sequence[Fit], unbound: set[Any]) -> str:
    """How far above its bound each learner ends. `unbound` has pairs of a learner and a metric."""
    ratios: dict[tuple[str, str], list[float]] = {}
    for fit, bound in itertools.product(fits, bounds):
        # `parameters` has the swept values of one curve, and a learner may have more of them.
        is_its = bound["parameters"].items() <= fit["parameters"].items()
        end, low = fit["curve"][-1], bound["curve"][-1]
        if is_its and bound["metric"] == fit["metric"] and end is not None:
            ratios.setdefault((fit["learner"], fit["metric"]), []).extend(
                [end / low] if low else []
            )
    lines = [f"At K = {bounds[0]['episodes'][-1]:.3g}:"]
    for (learner, metric), own in ratios.items():
        ends = dict.fromkeys(f"{one:.3g}" for one in sorted(own)[:1] + sorted(own)[-1:])
        distance = f"{' to '.join(ends)} times the bound" if own else "the bound is 0"
        remark = ", which does not bind it" if (learner, metric) in unbound else ""
        lines.append(f"  {Namer().curve(learner, {}, metric)}: {distance}{remark}")
    return "\n".join([*lines, CAVEAT])
