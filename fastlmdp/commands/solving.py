"""`solve`."""

import json
from pathlib import Path
from typing import Any

from ..errors import TooLargeError
from ..formats.csv_format import INITIAL_FILE
from ..formats.files import ModelFile, load_model
from ..model.lmdp import LMDP
from ..notes import note
from ..planning.exact import NODE_BUDGET, clairvoyant_value, plan

_ALPHA_SECONDS = 10


def solve(
    file: Path, horizon: int | None, discount: float, start: int | None, hide_rewards: bool,
    side: Path | None, prior: Path | None, node_budget: float | None, as_json: bool,
) -> None:  # fmt: skip
    model = load_model(
        file, horizon=horizon, hide_rewards=hide_rewards, start=start, side=side, prior=prior
    )
    budget: Any = NODE_BUDGET if node_budget is None else node_budget
    values: dict[str, Any] = {
        "blind": None,
        "informed": None,
        "clairvoyant": clairvoyant_value(model, discount),
    }
    try:
        values["blind"] = plan(model, informed=False, discount=discount, node_budget=budget).value
        if model.symbols == 1:
            values["informed"] = values["blind"]
        else:
            values["informed"] = plan(
                model, informed=True, discount=discount, node_budget=budget
            ).value
    except TooLargeError as error:
        note(str(error).replace("node_budget", "--node-budget"))
    sizes = {
        name: getattr(model, name)
        for name in ("contexts", "states", "actions", "symbols", "horizon")
    }
    revealing = _revealing(model)
    if as_json:
        print(json.dumps(values | revealing | sizes | {"discount": discount}))
        return
    shown = ", ".join(f"{name} {size}" for name, size in sizes.items())
    print(f"{shown}, discount {discount:g}, {_start(ModelFile.read(file), start)}")
    for name, value in values.items():
        print(f"{name:<12} {'past the node budget' if value is None else f'{value:.6f}'}")
    if revealing["alpha"] is not None:
        print(f"{'alpha':<12} {revealing['alpha']:.6g}")
    elif bounds := revealing["alpha_bounds"]:
        print(f"{'alpha':<12} from {bounds[0]:.6g} to {bounds[1]:.6g}")


def _start(file: ModelFile, start: int | None) -> str:
    if start is not None:
        return f"start in state {start}"
    if not file.is_csv:
        return "the file's start"
    return "uniform start" if file.initial is None else f"start from {INITIAL_FILE}"


def _revealing(model: LMDP) -> dict[str, Any]:
    if model.symbols == 1:
        return {"alpha": None, "alpha_bounds": None}
    from ..theory.revealing import exact_alpha, revealing_alpha_bounds

    try:
        alpha = exact_alpha(model.side, _ALPHA_SECONDS)
    except TooLargeError as error:
        note(f"{str(error).partition('. ')[0]}, so its bounds are given")
        return {"alpha": None, "alpha_bounds": revealing_alpha_bounds(model)}
    return {"alpha": alpha, "alpha_bounds": (alpha, alpha)}
