"""The command `solve`: the best values of a model file, and the revealing α of its hint."""

import json
from pathlib import Path
from typing import Any

from ..families.channels import noisy_label
from ..formats.files import ModelFile, load_model
from ..model.describing import describe
from ..model.edits import with_parts
from ..model.lmdp import LMDP
from ..planning.exact import clairvoyant_value
from ..planning.plans import Plan, plan_under
from ..planning.settings import Planning, budget_advice
from ..rates.labels import Namer
from ..rates.report import in_columns
from ..support.errors import InputError, PastNodeBudget, TooLargeError
from ..support.notes import note
from ..support.parameters import Probability, typed

_ALPHA_SECONDS, _CONTEXTS_SHOWN = 10, 3


def load(
    file: Path, horizon: int | None, start: int | None, hide_rewards: bool, side: Path | None,
    prior: Path | None, strength: float | None,
) -> LMDP:  # fmt: skip
    if side and strength is not None:
        raise InputError("--side and --strength each give a hint: pass one of them")
    model = load_model(
        file, horizon=horizon, hide_rewards=hide_rewards, start=start, side=side, prior=prior
    )
    if strength is None:
        return model
    strength = typed("--strength", strength, Probability)
    # There is a symbol for each context. With chance `strength` it is the true one, else uniform.
    return with_parts(model, side=noisy_label(model.contexts, model.contexts, strength))


def solve(model: LMDP, start: str, planning: Planning, as_json: bool, policy: bool = False) -> None:
    """Print a model's sizes, values and α. `start` says where its start distribution came from."""
    discount, (bounds, best) = planning.discount, _bounds(model, planning)
    decisions = describe(model, best.policy).to_pylist() if policy and best else None
    values = {name: ends and ends[0] for name, ends in bounds.items()}
    values["clairvoyant"] = clairvoyant_value(model, discount)
    sizes = {
        name: getattr(model, name)
        for name in ("contexts", "states", "actions", "symbols", "horizon")
    }
    revealing = _revealing(model)
    if as_json:
        ranges = {f"{name}_bounds": ends for name, ends in bounds.items()}
        settings = sizes | {"discount": discount}
        print(
            json.dumps(
                values
                | revealing
                | settings
                | ranges
                | {"start": start}
                | ({"policy": decisions} if policy else {})
            )
        )
        return
    shown = ", ".join(f"{name} {size}" for name, size in sizes.items())
    rewards = "hidden" if model.reward.ndim > 1 else "seen"  # a vector pays by observation
    print(f"{shown}, discount {discount:g}, rewards {rewards}, {start}")
    for name, value in values.items():
        text = "past the node budget" if value is None else f"{value:.6f}"
        if (ends := bounds.get(name)) and ends[1] > ends[0]:
            text += f", and the best is at most {ends[1]:.6f}"
        print(f"{name:<12} {text}")
    print(f"{'hint':<12} {_worth(model, bounds)}")
    if revealing["alpha"] is not None:
        print(f"{'revealing α':<12} {revealing['alpha']:.6g}")
    elif ends := revealing["alpha_bounds"]:
        print(f"{'revealing α':<12} from {ends[0]:.6g} to {ends[1]:.6g}")
    if best and decisions is not None:
        kind = "informed" if best.policy.informed else "blind"
        print(f"\nThe decisions of the {kind} policy that have a chance of 1% or more:")
        print(_as_text(decisions))


def _worth(model: LMDP, bounds: dict[str, Any]) -> str:
    """What the informed optimum gains over the blind one, as far as their bounds tell."""
    if model.symbols == 1:
        return "none; give one with --strength or --side"
    if not (informed := bounds["informed"]):
        return "of unknown worth"
    blind = bounds["blind"]
    low, high = (f"{max(one, 0):.6f}" for one in (informed[0] - blind[1], informed[1] - blind[0]))
    return f"worth {low}" + ("" if low == high else f" to {high}")


def _as_text(decisions: list[dict[str, Any]]) -> str:
    """A table of a policy's decisions. Of each belief it shows only the likeliest contexts."""
    rows, name = (
        [["symbol", "step", "state", "action", "chance", "belief", "history"]],
        Namer().text,
    )
    for one in decisions:
        likeliest = sorted(enumerate(one["belief"]), key=lambda pair: -pair[1])[:_CONTEXTS_SHOWN]
        belief = ", ".join(f"{context}: {share:.2f}" for context, share in likeliest if share)
        rows.append(
            [
                *(name(one[key]) for key in rows[0][:4]),
                f"{one['chance']:.3f}",
                belief,
                name(one["history"]),
            ]
        )
    return "\n".join(in_columns(rows))


def _bounds(model: LMDP, planning: Planning) -> tuple[dict[str, Any], Plan | None]:
    """(value, upper bound) under "blind" and "informed", and the better of the two plans.

    What is too large to plan is None. If the blind plan is, the informed one is not tried.
    """
    best = None
    bounds: dict[str, Any] = {"blind": None, "informed": None}
    try:
        best = blind = plan_under(model, False, planning)
        bounds["blind"] = blind.value, blind.upper
        informed = plan_under(model, True, planning) if model.symbols > 1 else blind
        best = informed if informed.value >= blind.value else blind
        # An informed agent may ignore the symbol, which matters where neither plan is exact.
        bounds["informed"] = max(informed.value, blind.value), max(informed.upper, blind.value)
    except PastNodeBudget as error:
        note(f"{error.cause}. {budget_advice('--node-budget', '--tolerance 0.01')}")
    except TooLargeError as error:
        note(str(error))
    return bounds, best


def describe_start(path: Path, start: int | None) -> str:
    file = ModelFile.read(path)  # its `initial` is the content of any initial.csv beside it
    if start is not None:
        return f"start in state {start}"
    if not file.is_csv:
        return "the file's start"
    return "uniform start" if file.initial is None else f"start from {file.initial_paths[0].name}"


def _revealing(model: LMDP) -> dict[str, Any]:
    if model.symbols == 1:
        return {"alpha": None, "alpha_bounds": None}
    from ..theory.revealing import exact_alpha, revealing_alpha_bounds

    try:
        alpha = exact_alpha(model.side, _ALPHA_SECONDS)
    except TooLargeError as error:  # there are too many contexts, or the time is up
        note(f"{error.cause}, so its bounds are given")
        return {"alpha": None, "alpha_bounds": revealing_alpha_bounds(model)}
    return {"alpha": alpha, "alpha_bounds": (alpha, alpha)}
