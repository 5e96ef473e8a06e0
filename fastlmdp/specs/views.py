"""[fit], [labels] and [plot]: how results are read and shown. They may change on a folder."""

import itertools
from typing import Annotated, Any

from pydantic import Field

from ..result_folder.columns import SIZES, TOTAL, checkpoint_columns
from ..result_folder.traits import LOWER_BOUND, TUNED_BY_NAME, traits_by_name
from ..support.choices import TableColumns, checked_labels, checked_rates
from ..support.errors import InputError, unknown
from ..support.parameters import Count, Positive, Real, Switch, checked_window, name_list, typed
from .grids import Grid, require_keys


def checked_fit(
    table: Any, worst_over: list[str], instance: Grid, learners: list[Grid], seeds: int
) -> dict[str, Any]:
    """The checked [fit] table. `worst_over` is that key's default, with truth if it is swept."""
    optional = ["worst_over", "best_over", "window", "tune_seeds", "rates", "margin", "limits"]
    require_keys(table, "fit.", [], optional)
    known = {name for grid in [instance, *learners] for name in grid.axes}
    known |= {"truth"} & set(worst_over)
    fit: dict[str, Any] = {"window": None}
    tuned = [name for grid in learners for name in grid.traits.tuned]
    # A family's parameter also counts as tuned if it has one of the names in TUNED_BY_NAME.
    tuned = list(dict.fromkeys([*tuned, *traits_by_name(instance.name, instance.axes).tuned]))
    for key, default in [("worst_over", worst_over), ("best_over", tuned)]:
        fit[key] = name_list(f"fit.{key}", table.get(key, [one for one in default if one in known]))
        for name in fit[key]:
            if name == "truth" and name not in known:
                raise InputError(f'fit.{key} names truth, so truth must be a list or "all"')
            if name not in [*known, *SIZES, *default, *TUNED_BY_NAME]:
                raise unknown(f"parameter in fit.{key}", name, known)
    for key, other in itertools.permutations(["worst_over", "best_over"]):
        if key not in table:  # a default gives way to the other key
            fit[key] = [name for name in fit[key] if name not in fit[other]]
    if both := set(fit["worst_over"]) & set(fit["best_over"]):
        raise InputError(f"{both.pop()} is in both fit.worst_over and fit.best_over")
    if "window" in table:
        fit["window"] = list(checked_window("fit.window", table["window"]))
    if "rates" in table:
        fit["rates"] = list(checked_rates("fit.rates", table["rates"]))
    if "margin" in table:
        fit["margin"] = typed("fit.margin", table["margin"], Positive)
    if "limits" in table:
        fit["limits"] = typed("fit.limits", table["limits"], dict[str, list[Real]])
        for name in fit["limits"].keys() - known:
            raise unknown("parameter in fit.limits", name, known)
    for name, ends in instance.unknown.items():  # a truth cannot leave its box
        limits = fit.setdefault("limits", {})
        limits[name] = sorted({*ends, *limits.get(name, [])})
    if "tune_seeds" in table:
        fit["tune_seeds"] = typed("fit.tune_seeds", table["tune_seeds"], Count)
        if fit["tune_seeds"] >= seeds:
            raise InputError(
                f"fit.tune_seeds = {fit['tune_seeds']} leaves none of {seeds} seeds to score"
            )
    return fit


def checked_plot(table: Any) -> dict[str, Any]:
    kinds = {"columns": Annotated[Count, Field(le=2)], "notes": Switch, "bound": Switch}
    kinds["table"] = TableColumns
    require_keys(table, "plot.", [], list(kinds))
    return {key: typed(f"plot.{key}", value, kinds[key]) for key, value in table.items()}


def labels_for(table: Any, instance: Grid, learners: list[Grid]) -> dict[str, str]:
    axes = [name for grid in [instance, *learners] for name in grid.axes]
    columns = checkpoint_columns(axes, [name for grid in learners for name in grid.traits.logs])
    return checked_labels(
        table,
        {*(grid.name for grid in learners), *axes, *columns, *SIZES, "truth", TOTAL, LOWER_BOUND},
    )
