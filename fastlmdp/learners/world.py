"""The world that a learner plays in: it holds the truth, draws episodes and charges regret.

A learner's loop is a series of *rounds*. `play` begins one, and charges its regret at once.
`next_round` then draws its episodes and hands them to the knowledge.

Compiled code cannot hear Ctrl-C, so the world pauses a loop now and then, by making `next_round`
false. `until_done` enters the loop again, and the run goes on as if nothing had happened. So a
loop keeps all that it remembers in arrays.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..inference.class_index import indexed
from ..inference.evidence import add_ratios, settle
from ..inference.kinds import Kinds, finish_list, list_path, new_kinds, next_kind, take_offer
from ..inference.knowledge import Knowledge
from ..inference.ratios import find_ratios, still_holds
from ..interrupt import breathe
from ..kernels.jit import Records, Words, inline, learner_loop, scalars, thin
from ..kernels.tables import Layout
from ..model.sampling import Sampler
from ..model.walk import LISTED, Walk, begin_walk, new_walk, next_trajectory
from ..planning.evaluation import policy_value
from .account import Account, charge, episodes_played, report
from .menu import ONLY_POLICY, Menu
from .run import Run

_WORK_BETWEEN_PAUSES = 30_000_000  # about nanoseconds
_WORK_PER_ROUND = _WORK_PER_DRAW = 50
_SUBTREES = 2000  # that there is room for, beside one for each model
_STATE = scalars(
    work=np.int64,
    drawing=np.bool_,  # the last round has episodes left to draw
    paused=np.bool_,
    contradicted=np.bool_,  # no model of the class can explain the episodes
)


class World(NamedTuple):
    state: Records
    layout: Layout
    sampler: Sampler
    walk: Walk
    kinds: Kinds
    rng: Words
    account: Account
    discount: float


def new_world(run: Run, wants_histories: bool = False) -> World:
    layout, sampler = run.models.layout, run.truth.model.sampler
    walk = new_walk(layout, sampler, indexed(run.models).silent, wants_histories)
    planning, state = run.truth.planning, walk.state[0]
    if planning.tolerance is not None:  # counting gains nothing until episodes repeat
        state["most_singles"] = max(state["most_singles"], run.truth.typical_episodes)
    run.undrawn = lambda: int(state["singles"] + walk.frames["left"][: state["depth"]].sum())
    state["offers_leaves"], kinds = True, new_kinds(layout.horizon, _SUBTREES + len(run.models))
    account = run.open_account()
    return World(
        np.zeros(1, _STATE), layout, sampler, walk, kinds, run.rng, account, planning.discount
    )


def until_done(world: World) -> Iterator[None]:
    """Yields once for the caller to enter its compiled loop, and again after each pause."""
    state = world.state[0]
    while True:
        breathe()
        state["work"], state["paused"] = 0, False
        yield
        if state["contradicted"]:
            raise InputError(
                "every model in the class is impossible after "
                f"{episodes_played(world.account):,} episodes: each gives probability 0 to some "
                "episode, so the truth is not in the class"
            )
        if not state["paused"]:
            return


@thin
def episode(world: World) -> int:
    """How many episodes have been played."""
    return world.account.counts[0].episode


@thin
def episodes_left(world: World) -> int:
    return world.account.checkpoints[-1] - episode(world)


@thin
def diagnose(world: World, measure: int, value: float) -> None:
    """Set a diagnostic, for the checkpoints from now on."""
    world.account.latest[measure] = value


@inline
def hold_length(batch: float, played: int) -> float:
    """The episodes of a round: 1 as printed, and 1 + ⌊γ n⌋ with `batch` = γ."""
    return np.floor(1.0 + batch * played)


@thin
def play(world: World, menu: Menu, policy: int, length: float) -> int:
    """Begin a round of one policy. Gives its episodes, which are fewer if the run ends first."""
    state, vectors, root = world.state[0], world.sampler.vectors, menu.roots[policy]
    if math.isnan(menu.values[policy]):
        value = policy_value(
            world.layout, vectors, menu.policies, root, menu.frontier, world.discount
        )
        menu.values[policy] = value
        state.work += len(menu.policies.tape) // len(menu.roots) * vectors.shape[1]
    count = int(min(length, float(episodes_left(world))))
    charge(world.account, menu.values[policy], count)
    world.walk.state[0].offers_roots = len(menu.best) > 0  # plans never change
    begin_walk(world.walk, world.sampler, menu.policies, root, count)
    state.drawing = True
    return count


@thin
def next_round(world: World, knowledge: Knowledge, menu: Menu) -> bool:
    """Add the last round's episodes to the knowledge. Gives whether another round may begin."""
    while True:
        count = draw(world, knowledge, menu)
        if count == 0:
            break
        observe(world, knowledge, count)
    if not end_round(world, knowledge):
        return False
    report_round(world, knowledge)
    return episodes_left(world) > 0


def play_and_learn(world: World, knowledge: Knowledge, menu: Menu, length: float) -> None:
    """A whole round of a menu of one, for a learner whose loop is Python."""
    for _ in until_done(world):
        _play_and_learn(world, knowledge, menu, float(length))


@learner_loop
def _play_and_learn(world: World, knowledge: Knowledge, menu: Menu, length: float) -> None:
    if not world.state[0].drawing:  # else it goes on after a pause
        play(world, menu, ONLY_POLICY, length)
    next_round(world, knowledge, menu)


# The parts of `next_round`, for a learner that keeps more of its episodes than their likelihood.


@thin
def draw(world: World, knowledge: Knowledge, menu: Menu) -> int:
    """Put a trajectory of the last round in world.walk.path, and give how many episodes had it.

    Gives 0 when none is left, and at a pause.
    """
    state = world.state[0]
    # The checkpoints inside a round show what was known when it began.
    report(world.account, knowledge.evidence, knowledge.beta, episode(world) - 1)
    if state.work >= _WORK_BETWEEN_PAUSES:
        state.paused = True
    if state.paused or not state.drawing:
        return 0
    while True:
        count = next_kind(world.kinds, world.walk, world.rng)
        if count == 0:
            count = next_trajectory(
                world.walk, world.layout, world.sampler, menu.policies, world.rng
            )
        if count >= 0:
            return count
        if count == LISTED:
            finish_list(world.kinds, world.walk)
        else:
            take_offer(world.kinds, world.walk)


@thin
def observe(world: World, knowledge: Knowledge, count: int) -> None:
    """Add the evidence of the trajectory that was just drawn."""
    cache, latest = knowledge.cache, world.kinds.state[0]
    entry, work = latest.entry, _WORK_PER_DRAW
    if not still_holds(cache, entry, latest.era):
        entry, work = find_ratios(knowledge.tables, knowledge.class_index, cache, world.walk.path)
    if world.walk.state[0].listing:  # it was not drawn, but only listed
        list_path(world.kinds, world.walk, cache, entry)
    else:
        work += add_ratios(knowledge.evidence, cache, entry, count)
    world.state[0].work += work


@thin
def end_round(world: World, knowledge: Knowledge) -> bool:
    """Bring the knowledge up to date. Gives False if the loop must return to Python instead."""
    state = world.state[0]
    if state.drawing and not state.paused:
        state.drawing, state.contradicted = False, not settle(knowledge.evidence)
        state.work += _WORK_PER_ROUND + len(knowledge.evidence.masses)
    return not (state.paused or state.contradicted)


@thin
def report_round(world: World, knowledge: Knowledge) -> None:
    """Give the diagnostics to a checkpoint at the very end of the last round."""
    report(world.account, knowledge.evidence, knowledge.beta, episode(world))
