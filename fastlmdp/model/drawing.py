"""Drawing episodes from a model: one by one, or as counts of the distinct ones."""

from contextlib import suppress

import numpy as np

from ..kernels.jit import Ints, Longs, Words
from ..kernels.random import stream
from ..support.interrupt import breathe
from ..support.parameters import MOST_EPISODES, whole_number
from .blocks import new_block, sample_episodes
from .episodes import Episodes, labelled
from .graphs import MOST_HISTORIES, PolicyGraph, TooManyHistories
from .hindsight import with_contexts
from .layout import MOST_NUMBERS, require_room
from .lmdp import LMDP, require_model
from .paths import episodes_of
from .pilot import distinct_at_least, pilot_log_chances
from .playing import played
from .policy import PolicyLike, as_policy
from .sampling import draw_paths
from .walk import new_walk, sample_counts

_STEPS_PER_CALL = 1 << 22
_FIRST_ROWS = 1024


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
        # A stepwise policy, such as a function, gets a graph by being asked about every history.
        with suppress(TooManyHistories):  # listing them must not take longer than playing does
            most = min(count * model.horizon, MOST_HISTORIES)
            graph = policy.graph(model.layout, model.vectors, most)
            drawn = draw(model, graph, count, rng)
            return with_contexts(model, drawn, rng) if contexts else drawn
    advice = "Draw fewer episodes. Only a policy with few histories can be batched."
    require_room("The sample", 4 * count * (model.horizon + 2), advice)
    none = np.empty(0, np.int32), np.empty((0, model.horizon + 2), np.int32)
    hidden, paths = map(np.concatenate, zip(none, *played(model, policy, count, rng), strict=True))
    return episodes_of(model, paths, contexts=hidden if contexts else None)


def draw_each(model: LMDP, policy: PolicyGraph, count: int, rng: Words) -> Episodes:
    horizon = model.horizon
    require_room("The sample", count * (horizon + 1), "Pass batched=True to get counts instead.")
    if count * horizon < len(policy.automaton.tape):  # too few to pay for `new_block`
        paths = np.empty((count, horizon + 2), np.int32)  # a number for symbol, start and each step
        draw_paths(model.layout, model.sampler, *policy, rng, paths)
        return episodes_of(model, paths)
    # One block: the allocator reuses it, but would return several smaller ones to the system.
    block = np.empty((3 * horizon + 2, count), np.int32)
    side, *steps = np.split(block, [1, horizon + 2, 2 * horizon + 2])
    arrays = [side[0], *(rows.reshape(count, len(rows)) for rows in steps)]
    chunk = _STEPS_PER_CALL // horizon
    moves, automaton = new_block(model.layout, *policy), policy.automaton
    mixes = bool((automaton.tape[automaton.first] < 0).any())
    for low in range(0, count, chunk):
        parts = (array[low : low + chunk] for array in arrays)
        sample_episodes(model.layout, model.sampler, automaton, mixes, rng, moves, *parts)
    return labelled(model._labels, *arrays)


def draw_counts(model: LMDP, policy: PolicyGraph, count: int, rng: Words) -> Episodes:
    """Episodes with counts. Equal ones share a row, unless so few are drawn that it cannot pay."""
    layout, sampler, length = model.layout, model.sampler, model.horizon + 2
    rows, blocks = 0, list[tuple[Ints, Longs]]()
    advice = "Draw fewer episodes, or reduce the horizon."
    is_doubtful = 4 * count * length > MOST_NUMBERS  # they may not fit, if most of them differ
    walk, room = new_walk(layout, sampler), min(count + 1, _FIRST_ROWS)
    while True:
        paths, counts = np.empty((room, length), np.int32), np.empty(room, np.int64)
        to_begin = 0 if blocks else count  # a walk that has begun goes on where it stopped
        filled = sample_counts(walk, layout, sampler, *policy, to_begin, rng, paths, counts)
        blocks.append((paths[:filled].copy(), counts[:filled].copy()))
        rows += filled
        expected = float(rows)
        if is_doubtful and rows >= _FIRST_ROWS:  # estimate the rows once, to refuse early
            chances, is_doubtful = np.exp(pilot_log_chances(model, policy)), False
            expected = distinct_at_least(chances, count)
        require_room("The distinct episodes", 4 * expected * length, advice)
        if filled < room:
            return episodes_of(model, *map(np.concatenate, zip(*blocks, strict=True)))
        room = min(2 * room, _STEPS_PER_CALL // length)
        breathe()
