"""Episodes, and drawing them from a model."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, whole_number
from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, Longs, Words, inline, kernel
from ..kernels.random import stream
from ..kernels.simd import at
from ..kernels.tables import (
    FIRST_STEP_CELL,
    FIRST_SYMBOL,
    IMPOSSIBLE,
    START_CELL,
    Layout,
    step_cell,
)
from ..parameters import MOST_EPISODES
from .blocks import new_block, sample_episodes
from .checks import as_array, refuse_entries
from .graphs import MOST_HISTORIES, PolicyGraph, TooManyHistories
from .layout import MOST_NUMBERS, factor_cells, require_room
from .lmdp import LMDP, require_model
from .payoffs import NO_PAYOFFS, common_payoffs, differ, matched
from .pilot import distinct_at_least, pilot_log_chances
from .playing import played
from .policy import PolicyLike, as_policy
from .sampling import Sampler, draw_paths, given_context
from .walk import new_walk, sample_counts

_STEPS_PER_CALL = 1 << 22
_FIRST_ROWS = 1024


@dataclass(frozen=True, eq=False, init=False)
class Episodes:
    """Episodes as arrays of whole numbers, which it gives back as attributes.

    Parameters
    ----------
    side : (n,) array
        Each episode's symbol.
    states : (n, H + 1) array
    actions, observations : (n, H) array
    counts : (n,) array, optional
        How many equal episodes each row stands for; by default one.
    contexts : (n,) array, optional
        Each row's context, where that is known.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> len(fl.Episodes(side=[0], states=[[0, 1]], actions=[[1]], observations=[[0]]))
    1
    """

    side: Ints
    states: Ints
    actions: Ints
    observations: Ints
    counts: Longs
    contexts: Ints | None = None
    _payoffs = NO_PAYOFFS  # of the model that they were drawn from

    def __init__(
        self,
        side: ArrayLike,
        states: ArrayLike,
        actions: ArrayLike,
        observations: ArrayLike,
        counts: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
    ) -> None:
        moves = _whole_numbers("actions", actions, np.int32)
        if moves.ndim != 2:
            raise InputError(f"actions has shape {moves.shape}, but must have shape (n, H)")
        n, horizon = moves.shape
        for name, value, shape in [
            ("side", side, (n,)),
            ("states", states, (n, horizon + 1)),
            ("actions", moves, (n, horizon)),
            ("observations", observations, (n, horizon)),
            ("counts", np.ones(n, np.int64) if counts is None else counts, (n,)),
            *([] if contexts is None else [("contexts", contexts, (n,))]),
        ]:
            array = _whole_numbers(name, value, np.int64 if name == "counts" else np.int32)
            if array.shape != shape:
                raise InputError(f"{name} has shape {array.shape}, but actions asks for {shape}")
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.side)

    @staticmethod
    def join(parts: Iterable["Episodes"]) -> "Episodes":
        """Several sets of episodes as one, with equal rows merged and their counts added up.

        Parameters
        ----------
        parts : iterable of Episodes

        Returns
        -------
        Episodes

        Examples
        --------
        >>> import fastlmdp as fl
        >>> one = fl.Episodes([0], [[0, 1]], [[1]], [[0]])
        >>> fl.Episodes.join([one, one]).counts
        array([2])
        """
        listed = [parts] if isinstance(parts, Episodes) else list(parts)
        if not listed or not all(isinstance(one, Episodes) for one in listed):
            raise InputError("Episodes.join takes a list of one or more Episodes")
        listed = [one for one in listed if len(one)] or listed[:1]
        if len(horizons := {one.actions.shape[1] for one in listed}) > 1:
            raise InputError(f"episodes of {sorted(horizons)} steps cannot be joined")
        if len({one.contexts is None for one in listed}) > 1:
            raise InputError("episodes with and without contexts cannot be joined")
        payoffs, labels = common_payoffs([one._payoffs for one in listed])
        horizon, ends = horizons.pop(), np.cumsum([len(one) for one in listed])
        rows = np.empty((ends[-1], 3 * horizon + 2 + (listed[0].contexts is not None)), np.int32)
        for one, own, block in zip(listed, labels, np.split(rows, ends[:-1]), strict=True):
            seen = own[one.observations] if len(own) else one.observations
            known = [] if one.contexts is None else [one.contexts[:, None]]
            np.concatenate([one.side[:, None], one.states, one.actions, seen, *known], 1, block)
        order = np.argsort(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), kind="stable")
        rows, counts = rows[order], np.concatenate([one.counts for one in listed])[order]
        first = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1))[: len(rows)])
        refuse_entries("counts", counts, counts < 0, "counts cannot be negative")
        if (np.add.reduceat(counts.astype(float), first) >= 2.0**63).any():
            raise InputError(
                "the counts of equal episodes add up to over 9.2e18, which is too many"
            )
        rows, counts = rows[first], np.add.reduceat(counts, first)
        side, *steps, contexts = np.hsplit(rows, np.cumsum([1, horizon + 1, horizon, horizon]))
        told = None if listed[0].contexts is None else contexts[:, 0]
        return _marked(payoffs, side[:, 0], *steps, counts, told)


def _whole_numbers(name: str, value: ArrayLike, kind: type) -> np.ndarray:
    given = as_array(name, value)
    if given.dtype == kind and given.flags.c_contiguous and given.flags.writeable:
        return given
    if given.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold whole numbers, not {given.dtype.name}")
    with np.errstate(invalid="ignore"):
        array = np.require(given, kind, ["C", "W"])
    if given.dtype != kind:
        refuse_entries(name, given, array != given, "entries must be whole numbers in range")
    return array


def paths_of(episodes: Episodes, layout: Layout) -> Ints:
    """Check the episodes against a model's sizes, and give each as its H + 2 factors."""
    if not isinstance(episodes, Episodes):
        raise InputError(f"episodes must be an Episodes, not a {type(episodes).__name__}")
    if episodes.actions.shape[1] != layout.horizon:
        raise InputError(
            f"the episodes have {episodes.actions.shape[1]} steps, "
            f"but the model has horizon = {layout.horizon}"
        )
    refuse_entries("counts", episodes.counts, episodes.counts < 0, "counts cannot be negative")
    paths = np.empty((len(episodes), layout.horizon + 2), np.int32)
    sizes = {
        "side": "symbols",
        "states": "states",
        "actions": "actions",
        "observations": "observations",
    }
    arrays = [getattr(episodes, name) for name in sizes]
    unknown = None
    if differ(episodes._payoffs, layout.payoffs):
        seen = matched(episodes._payoffs, layout.payoffs)[episodes.observations]
        arrays[-1], unknown = np.maximum(seen, 0).astype(np.int32), seen < 0
    if not _encode_paths(layout, *arrays, paths):  # type: ignore[call-arg]
        for (name, size), array in zip(sizes.items(), arrays, strict=True):
            limit = getattr(layout, size)
            refuse_entries(
                name, array, (array < 0) | (array >= limit), f"the model has {limit} {size}"
            )
    if unknown is not None:
        paths[:, 2:][unknown] = IMPOSSIBLE
    return paths


def _marked(payoffs: Floats, *arrays: Any) -> Episodes:
    episodes = Episodes(*arrays)
    object.__setattr__(episodes, "_payoffs", payoffs)
    return episodes


@inline
def _find_factor(layout: Layout, cell: int, observation: int, target: int) -> int:
    low, high = at(layout.first, cell), at(layout.first, cell + 1)
    wanted = observation * layout.states + target
    if high - low == layout.observations * layout.states:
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
    layout: Layout, side: Ints, states: Ints, actions: Ints, observations: Ints, paths: Ints
) -> bool:
    """Fill `paths`. Gives False at the first value out of range."""
    for i in range(len(side)):
        state = states[i, 0]
        if not (0 <= side[i] < layout.symbols and 0 <= state < layout.states):
            return False
        paths[i, 0] = FIRST_SYMBOL + side[i]
        paths[i, 1] = layout.first[START_CELL] + state
        for t in range(layout.horizon):
            action, observation, target = actions[i, t], observations[i, t], states[i, t + 1]
            if not (
                0 <= action < layout.actions
                and 0 <= observation < layout.observations
                and 0 <= target < layout.states
            ):
                return False
            cell = step_cell(layout, state, action)
            paths[i, t + 2] = _find_factor(layout, cell, observation, target)
            state = target
    return True


def sample(
    model: LMDP,
    policy: PolicyLike,
    episodes: float,
    *,
    seed: int | np.random.Generator | None = None,
    batched: bool = False,
    contexts: bool = False,
) -> Episodes:
    """Draw episodes of a policy from a model.

    Parameters
    ----------
    model : LMDP
    policy
        A plan's `.policy`, an (H, S) or (H, S, A) array, a function, or any other kind.
    episodes : int
        How many, up to 1e14 if `batched`.
    seed : int or numpy.random.Generator, optional
    batched : bool
        Equal episodes may share a row, so that only distinct ones cost time.
    contexts : bool
        The episodes carry their contexts, and rows of different contexts stay apart.

    Returns
    -------
    Episodes

    Examples
    --------
    >>> import fastlmdp as fl
    >>> model = fl.random_family()[0]
    >>> policy = fl.plan(model, informed=True).policy
    >>> int(fl.sample(model, policy, 10**12, seed=0, batched=True).counts.sum())
    1000000000000
    """
    require_model(model)
    count = whole_number("episodes", episodes, 0, MOST_EPISODES)
    if isinstance(seed, np.random.Generator):
        seed = int(seed.integers(2**63))
    rng = stream(np.random.SeedSequence(None if seed is None else whole_number("seed", seed, 0)))
    policy, draw = as_policy(policy), draw_counts if batched and count else draw_each
    if (batched and count) or not (contexts or policy.is_stepwise):
        with suppress(TooManyHistories):  # listing them must not take longer than playing does
            most = min(count * model.horizon, MOST_HISTORIES)
            graph = policy.graph(model.layout, model.vectors, most)
            return (draw_by_context if contexts else draw)(model, graph, count, rng)
    advice = "Draw fewer episodes. Only a policy with few histories can be batched."
    require_room("The sample", 4 * count * (model.horizon + 2), advice)
    none = np.empty(0, np.int32), np.empty((0, model.horizon + 2), np.int32)
    drawn, paths = map(np.concatenate, zip(none, *played(model, policy, count, rng), strict=True))
    return episodes_of(model, paths, contexts=drawn if contexts else None)


def draw_by_context(model: LMDP, policy: PolicyGraph, count: int, rng: Words) -> Episodes:
    """As `draw_counts`, with contexts."""
    generator = np.random.default_rng([*rng, 2])
    counts = generator.multinomial(count, model.prior)
    rng[:] = generator.integers(2**64, size=len(rng), dtype=np.uint64)  # so no two calls are alike
    drawn = np.flatnonzero(counts).astype(np.int32)
    samplers = ((given_context(model.sampler, m), int(counts[m])) for m in drawn.tolist())
    paths, repeats, owners = _counted_paths(model, samplers, policy, count, rng)
    return Episodes.join([episodes_of(model, paths, repeats, drawn[owners])])


def draw_each(model: LMDP, policy: PolicyGraph, count: int, rng: Words) -> Episodes:
    horizon = model.horizon
    require_room("The sample", count * (horizon + 1), "Pass batched=True to get counts instead.")
    if count * horizon < len(policy.automaton.tape):  # writing out its moves would not pay
        paths = np.empty((count, horizon + 2), np.int32)
        draw_paths(model.layout, model.sampler, *policy, rng, paths)
        return episodes_of(model, paths)
    # One block: the allocator reuses it, but would return several smaller ones to the system.
    block = np.empty((3 * horizon + 2, count), np.int32)
    side, *steps = np.split(block, [1, horizon + 2, 2 * horizon + 2])
    arrays = [side[0], *(rows.reshape(count, len(rows)) for rows in steps)]
    chunk = _STEPS_PER_CALL // horizon
    moves, automaton = new_block(model.layout, *policy), policy.automaton
    mixes = bool((automaton.mix % 1).any())
    for low in range(0, count, chunk):
        parts = (array[low : low + chunk] for array in arrays)
        sample_episodes(model.layout, model.sampler, automaton, mixes, rng, moves, *parts)
    return _marked(model.layout.payoffs, *arrays)


def draw_counts(model: LMDP, policy: PolicyGraph, count: int, rng: Words) -> Episodes:
    paths, repeats, _ = _counted_paths(model, [(model.sampler, count)], policy, count, rng)
    return episodes_of(model, paths, repeats)


def _counted_paths(
    model: LMDP,
    samplers: Iterable[tuple[Sampler, int]],
    policy: PolicyGraph,
    total: int,
    rng: Words,
) -> tuple[Ints, Longs, Longs]:
    """So many episodes from each sampler: the distinct paths, their counts and their samplers."""
    layout, length, rows, blocks = model.layout, model.horizon + 2, 0, []
    advice = "Draw fewer episodes, or reduce the horizon."
    is_doubtful = 4 * total * length > MOST_NUMBERS
    for owner, (sampler, count) in enumerate(samplers):
        walk, room = new_walk(layout, sampler), min(count + 1, _FIRST_ROWS)
        while True:
            paths, counts = np.empty((room, length), np.int32), np.empty(room, np.int64)
            filled = sample_counts(walk, layout, sampler, *policy, count, rng, paths, counts)
            blocks.append((paths[:filled].copy(), counts[:filled].copy(), np.full(filled, owner)))
            rows += filled
            expected = float(rows)
            if is_doubtful and rows >= _FIRST_ROWS:  # so that too many are refused at once
                chances, is_doubtful = np.exp(pilot_log_chances(model, policy)), False
                expected = distinct_at_least(chances, total)
            require_room("The distinct episodes", 4 * expected * length, advice)
            if filled < room:
                break
            count, room = 0, min(2 * room, _STEPS_PER_CALL // length)
            breathe()
    paths, counts, owners = map(np.concatenate, zip(*blocks, strict=True))
    return paths, counts, owners


def episodes_of(
    model: LMDP, paths: Ints, counts: Longs | None = None, contexts: Ints | None = None
) -> Episodes:
    layout, steps = model.layout, paths[:, 2:]
    actions = (factor_cells(layout)[steps] - FIRST_STEP_CELL) % layout.actions
    side, states = paths[:, 0] - FIRST_SYMBOL, layout.target[paths[:, 1:]]
    seen = layout.observation[steps]
    return _marked(layout.payoffs, side, states, actions, seen, counts, contexts)
