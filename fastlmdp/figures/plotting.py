"""The standard figure, from Python."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ..rates.bounds import bound_fits, missing_bounds
from ..rates.file_names import file_names
from ..rates.fit import fit_all
from ..rates.question import Question
from ..rates.report import save_fits
from ..rates.sources import Source, load
from ..support.errors import InputError, unknown
from ..support.notes import note
from ..support.parameters import Text, typed
from .maps import plot_map
from .plots import plot_fits

_OF_PLOT = ("columns", "notes", "bound", "table")


def plot(source: Source, out: str | os.PathLike[str] | None = None, **options: Any) -> Figure:
    """Draw regret against episodes or against a parameter, as `fastlmdp plot` does.

    Parameters
    ----------
    source : str, path, list of paths or table
        As for `fit_rates`.
    out : str or path, optional
        A folder for the figure and its fits. Without it no figure is saved.
    **options
        The keywords of `fit_rates`, and `columns`, `notes`, `bound` and `table` as in a spec's
        [plot]. A bound that the results folder lacks is computed, and kept there. `map=NAME`
        draws which learner wins, over K and that parameter.

    Returns
    -------
    matplotlib.figure.Figure
        A notebook shows it. If the curves need several figures, it is the first.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> spec = {"episodes": 100, "instance": {"family": "random"}, "learner": [{"name": "greedy"}]}
    >>> fl.plot(fl.run_sweep(spec, "results", progress=False)).axes[0].get_xscale()
    'log'
    """
    from ..specs.views import checked_plot

    known = [*(one.name for one in fields(Question) if one.name != "law"), *_OF_PLOT, "map"]
    for key in options.keys() - known:
        raise unknown("option", key, known)
    own = checked_plot({key: options.pop(key) for key in _OF_PLOT if key in options})
    mapped = typed("map", options.pop("map", None), Text | None)
    question = Question(**options).to_draw()  # it refuses a law in several parameters
    # `against` makes `load` read the mapped column as a parameter.
    data = load(source, question=replace(question, against=mapped or question.against))
    data.plot = data.plot | own
    if mapped:
        return plot_map(data, question, mapped, None if out is None else Path(out), None)[0]
    if data.plot.get("bound") and not data.spec:
        raise InputError("a bound needs the models, so bound=True needs a results folder")
    fits = fit_all(data, question)
    for metric in missing_bounds(data, fits):
        from ..sweep.bounds import add_stored_bound

        data.bounds[metric] = add_stored_bound(Path(data.name), metric)
    for warning in dict.fromkeys(one for fit in fits for one in fit["warnings"]):
        note(warning)
    stem, table = file_names(fits, question.wanted)
    fits += bound_fits(data, question, fits)
    if out is not None:
        save_fits(fits, data, Path(out, table))
    first, *more = plot_fits(fits, data, None if out is None else Path(out, stem), None)
    if more:
        note(f"the curves take {1 + len(more)} figures. This is the first: choose with only=")
    return first
