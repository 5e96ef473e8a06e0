"""Episodes in a model's terms: matched to its names and rewards, and as paths of factors.
A *path* is H + 2 *factors*: numbers for the symbol, the start and each step's (s, a, o, s'). The
*cell* c of an (s, a) has those from layout.first[c] on, sorted by (o, s'). *Payoffs* are the
observations' rewards, if they are known by what they pay. A *log* comes from `read_episodes`.
`matched(a, b)` has the place of each reward of a in b, or -1. `at` and `put` take flat offsets."""

import numpy as np

from ..kernels.jit import Ints, Longs, inline, kernel
from ..kernels.simd import at, put
from ..kernels.tables import (
    CERTAIN,
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    IMPOSSIBLE,
    Layout,
)
from ..support.errors import InputError
from .checks import refuse_entries
from .episodes import Episodes, labelled, renumbered
from .labels import ROLES, listing
from .layout import factor_cells
from .lmdp import LMDP
from .payoffs import differ, matched

_NO_LENGTHS = np.empty(0, np.int32)


def require_episodes(episodes: object) -> None:
    if not isinstance(episodes, Episodes):
        raise InputError(f"episodes must be an Episodes, not a {type(episodes).__name__}")


def matched_to(model: LMDP, episodes: Episodes) -> Episodes:
    """Named episodes, with the numbers that `model` has for their labels.

    Sampled episodes keep their numbers if the model lacks one of their names. A log is refused.
    """
    require_episodes(episodes)
    own, numbers = episodes._labels, dict[str, np.ndarray]()
    if not own.is_log and (
        None in (own.names, model._labels.names) or own.names == model._labels.names
    ):
        return episodes
    for role, (field, _) in ROLES.items():
        labels, known = episodes.names[role], model.names[role]
        place = {name: number for number, name in enumerate(known)}
        if labels == [None] and len(known) > 1:  # [None] names a role that the log lacks
            raise InputError(f"the log has no {role}, but the model has {listing(known)}")
        numbers[field] = np.array(
            [place.get(name, -1 if labels != [None] else 0) for name in labels]
        )
        if unknown := _unmatched(episodes, field, numbers[field], labels):
            if not own.is_log:
                return episodes
            raise InputError(f"the model has no {role} {listing(unknown)}. It has {listing(known)}")
    if not own.is_log:
        return renumbered(episodes, numbers, own._replace(names=model._labels.names))
    numbers["observations"] = _observations(model, episodes)
    return renumbered(episodes, numbers, model._labels)


def _unmatched(episodes: Episodes, field: str, numbers: np.ndarray, labels: list) -> list:
    """The labels whose number is -1 and that some episode uses. Each -1 in `numbers` becomes 0."""
    if numbers.min() >= 0:
        return []
    inside = episodes._inside(field, episodes.actions.shape[1])  # False after a cut
    inside[episodes.counts == 0] = False
    used = np.unique(getattr(episodes, field)[inside])
    unknown = [labels[number] for number in used[numbers[used] < 0]]
    numbers.clip(0, out=numbers)
    return unknown


def _observations(model: LMDP, log: Episodes) -> np.ndarray:
    """The model's observation for each of a log's rewards."""
    paid, known = log._labels.payoffs, model._labels.reward
    if model.observations == 1 and (known is None or not len(paid)):
        return np.zeros(max(len(paid), 1), int)
    if not len(paid):
        raise InputError(
            f"the log has no reward, but the model has {model.observations} observations"
        )
    if known is None or len(set(known)) < len(known):
        raise InputError("a log's rewards cannot say which of the model's observations came")
    numbers = matched(paid, known)
    if unknown := _unmatched(log, "observations", numbers, paid.tolist()):
        raise InputError(
            f"the model has no reward {listing(unknown)}. It has {listing(known.tolist())}"
        )
    return numbers


def paths_of(episodes: Episodes, layout: Layout) -> Ints:
    """Check the episodes against a model's sizes, and give each as its factors.

    Steps after a cut are CERTAIN (chance 1). Outcomes that the layout lacks are IMPOSSIBLE (0).
    """
    require_episodes(episodes)
    horizon, lengths = episodes.actions.shape[1], episodes._lengths
    payoffs = episodes._labels.payoffs
    if horizon != layout.horizon and lengths is None:
        raise InputError(
            f"the episodes have {horizon} steps, but the model has horizon = {layout.horizon}. If "
            "that is meant, give them lengths="
        )
    refuse_entries("counts", episodes.counts, episodes.counts < 0, "counts cannot be negative")
    paths = np.empty((len(episodes), max(horizon, 1) + 2), np.int32)
    sizes = {"side": "symbols"} | {name: name for name in ("states", "actions", "observations")}
    arrays, unknown = [getattr(episodes, name) for name in sizes], None
    if differ(payoffs, layout.payoffs):  # both have payoffs, and unequal ones
        seen = matched(payoffs, layout.payoffs)[episodes.observations]
        arrays[-1] = np.maximum(seen, 0).astype(np.int32)
        unknown = (seen < 0) & episodes._inside("observations", horizon)
    if not _encode_paths(layout, *arrays, _NO_LENGTHS if lengths is None else lengths, paths):  # type: ignore[call-arg]
        for (name, size), array in zip(sizes.items(), arrays, strict=True):
            limit = getattr(layout, size)
            refuse_entries(
                name, array, (array < 0) | (array >= limit), f"the model has {limit} {size}"
            )
    if unknown is not None:
        paths[:, 2 : 2 + horizon][unknown] = IMPOSSIBLE
    return paths


@inline
def _find_factor(layout: Layout, cell: int, observation: int, target: int) -> int:
    low, high = at(layout.first, cell), at(layout.first, cell + 1)
    wanted = observation * layout.states + target
    if high - low == layout.observations * layout.states:  # the cell has every (o, s')
        return low + wanted
    while low < high:
        middle = (low + high) >> 1
        found = at(layout.observation, middle) * layout.states + at(layout.target, middle)
        if found == wanted:
            return middle
        if found < wanted:
            low = middle + 1
        else:
            high = middle
    return IMPOSSIBLE


@kernel
def _encode_paths(
    layout: Layout, side: Ints, states: Ints, actions: Ints, observations: Ints, lengths: Ints,
    paths: Ints,
) -> bool:  # fmt: skip
    """Fill `paths`, or give False at a value out of range. Empty `lengths` means none is cut."""
    horizon, first_step = actions.shape[1], layout.first[FIRST_STEP_CELL]
    outcomes = layout.observations * layout.states
    is_dense = len(layout.target) - first_step == layout.states * layout.actions * outcomes
    for i in range(len(side)):
        state, place = at(states, i * (horizon + 1)), i * paths.shape[1]
        if _is_outside(at(side, i), layout.symbols) | _is_outside(state, layout.states):
            return False
        put(paths, place, np.int32(FIRST_SYMBOL + at(side, i)))
        put(paths, place + 1, np.int32(FIRST_SYMBOL + layout.symbols + state))
        steps = lengths[i] if len(lengths) else horizon
        for position in range(steps + 2, paths.shape[1]):
            put(paths, place + position, np.int32(CERTAIN))
        for t in range(steps):
            action, observation = at(actions, i * horizon + t), at(observations, i * horizon + t)
            target = at(states, i * (horizon + 1) + t + 1)
            if (
                _is_outside(action, layout.actions)
                | _is_outside(observation, layout.observations)
                | _is_outside(target, layout.states)
            ):
                return False
            pair = state * layout.actions + action
            if is_dense:
                factor = first_step + pair * outcomes + observation * layout.states + target
            else:
                factor = _find_factor(layout, FIRST_STEP_CELL + pair, observation, target)
            put(paths, place + t + 2, np.int32(factor))
            state = target
    return True


@inline
def _is_outside(value: int, size: int) -> bool:
    return np.uint64(value) >= np.uint64(size)  # type: ignore[return-value]


def episodes_of(
    model: LMDP, paths: Ints, counts: Longs | None = None, contexts: Ints | None = None
) -> Episodes:
    """The inverse of `paths_of`, for whole paths. Cell FIRST_STEP_CELL + s * A + a is (s, a)."""
    layout, steps = model.layout, paths[:, 2:]
    actions = (factor_cells(layout)[steps] - FIRST_STEP_CELL) % layout.actions
    side, states = paths[:, 0] - FIRST_SYMBOL, layout.target[paths[:, 1:]]
    seen = layout.observation[steps]
    return labelled(model._labels, side, states, actions, seen, counts, contexts)
