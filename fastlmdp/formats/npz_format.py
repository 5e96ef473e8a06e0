"""The versioned .npz model file. docs/model-files.md describes it."""

import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..model.checks import numbers, refuse_entries
from ..model.labels import ROLES, Names
from ..model.layout import require_room
from ..model.lmdp import LMDP, Outcomes, outcomes_from_entries, outcomes_in, sparse_model
from ..support.errors import InputError, errors_in
from ..support.parameters import whole_number
from ..support.storage import replacing
from .rounding import explained_by_rounding, normalised, printing_errors, rounding_divisors

FORMAT_VERSION = 1
_COMMON = ("prior", "side", "initial", "reward")
_SPARSE = ("dynamics_shape", "dynamics_index", "dynamics_value")


def write_npz(model: LMDP, path: Path) -> None:
    shape, indices, chances = outcomes_in(model)  # (S, A, O, S), flat indices, (outcomes, M)
    context, row = np.nonzero(chances.T)
    arrays: dict[str, Any] = {name: getattr(model, name) for name in _COMMON}
    if model._labels.names:
        arrays["names"] = json.dumps(model.names)
    if model._avoided is not None:  # (S, A): actions that copy another, and must lose to it
        arrays["avoided"] = model._avoided
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(
            file,
            format_version=FORMAT_VERSION,
            horizon=model.horizon,
            dynamics_shape=(model.contexts, *shape),
            dynamics_index=np.column_stack([context, *np.unravel_index(indices[row], shape)]),
            dynamics_value=chances[row, context],
            rewards_by_value=len(model.layout.payoffs) > 0,
            **arrays,
        )


def parse_npz(name: str, data: bytes, horizon: int | None) -> LMDP:
    with errors_in(name):
        return _model(name, _arrays(data), horizon)


def _arrays(data: bytes) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        require_room("The file", unpacked / 8, "Use a smaller model.")  # it counts 8-byte numbers
        with np.load(io.BytesIO(data), allow_pickle=False) as stored:
            return dict(stored)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, OSError, EOFError, MemoryError) as error:
        raise InputError(f"not a readable .npz of plain arrays ({error})") from None


def _model(name: str, arrays: dict[str, np.ndarray], horizon: int | None) -> LMDP:
    def scalar(key: str, default: int | None) -> object:
        return arrays[key].item() if key in arrays and arrays[key].size == 1 else default

    version = whole_number("format_version", scalar("format_version", FORMAT_VERSION), 1)
    if version > FORMAT_VERSION:
        raise InputError(
            f"its format version {version} is newer than ours ({FORMAT_VERSION}). Upgrade fastlmdp"
        )
    dense = "dynamics" in arrays or not any(key in arrays for key in _SPARSE)
    needed = [
        *_COMMON,
        *(["dynamics"] if dense else _SPARSE),
        *(["horizon"] if horizon is None else []),
    ]
    if missing := [key for key in needed if key not in arrays]:
        raise InputError(f"it lacks the array {', '.join(missing)}")
    horizon = whole_number("horizon", scalar("horizon", None) if horizon is None else horizon, 1)
    parts: dict[str, Any] = {"reward": arrays["reward"], "horizon": horizon}
    for key, axis in [("prior", 0), ("side", 0), ("initial", 1)]:
        parts[key] = normalised(name, arrays[key], over=(axis,))  # mends rounding; checked later
    if dense:
        dynamics = normalised(name, arrays["dynamics"], over=(3, 4))
        outcomes = outcomes_in(LMDP(dynamics=dynamics, **parts))
    else:
        outcomes = _sparse_outcomes(name, arrays, parts["initial"].shape)
    states, actions, *_ = outcomes.shape
    # Whether observations are matched between models by what they pay; `payoffs` then lists that.
    by_value = bool(scalar("rewards_by_value", False))
    if "names" in arrays:
        parts["names"] = _names(
            str(arrays["names"]), [states, actions, len(np.atleast_1d(parts["side"]))]
        )
    if "avoided" in arrays:
        parts["avoided"] = numbers("avoided", arrays["avoided"], {"S": states, "A": actions}) != 0
    model = sparse_model(outcomes=outcomes, by_value=by_value, **parts)
    if (np.diff(model.layout.payoffs) <= 0).any():
        raise InputError("with rewards_by_value, reward must be increasing")
    return model


def _sparse_outcomes(name: str, arrays: dict[str, np.ndarray], starts: tuple[int, ...]) -> Outcomes:
    """The dynamics that the three sparse arrays give. `starts` is the shape of `initial`."""
    sizes = numbers("dynamics_shape", arrays["dynamics_shape"], {"axes": 5})
    contexts, states, actions, observations, _ = (
        whole_number("dynamics_shape", size, 1) for size in sizes
    )
    if starts != (contexts, states) or sizes[4] != states:
        raise InputError(f"dynamics_shape {sizes.astype(int)} does not fit initial's {starts}")
    require_room("The model", contexts * states * actions, "Use a smaller model.")
    index = numbers("dynamics_index", arrays["dynamics_index"], {"entries": None, "axes": 5})
    chance = numbers("dynamics_value", arrays["dynamics_value"], {"entries": len(index)})
    outside = (index < 0) | (index >= sizes) | (index != np.round(index))
    refuse_entries("dynamics_index", index, outside, "it must be an index within dynamics_shape")
    refuse_entries("dynamics_value", chance, chance < 0, "probabilities cannot be negative")
    context, *where = index.astype(np.int64).T
    triple, (sums, errors) = (context, *where[:2]), np.zeros((2, contexts, states, actions))
    np.add.at(sums, triple, chance)
    np.add.at(errors, triple, printing_errors(arrays["dynamics_value"]))
    refuse_entries(
        "the sum of dynamics", sums, ~explained_by_rounding(sums, errors), "it must be 1"
    )
    shape = (states, actions, observations, states)
    chance = chance / rounding_divisors(name, sums, errors)[triple]
    return outcomes_from_entries(shape, contexts, context, tuple(where), chance)


def _names(text: str, sizes: list[int]) -> Names:
    """`sizes` counts the states, actions and symbols, which is the order of ROLES."""
    try:
        names = {role: list(json.loads(text)[role]) for role in ROLES}
        lists = names.values()
        if [len(own) for own in lists] == [len(set(own)) for own in lists] == sizes:
            return names
    except (ValueError, KeyError, TypeError):
        pass
    wanted = dict(zip(ROLES, sizes, strict=True))
    raise InputError(f"names must be JSON with so many distinct labels: {wanted}")
