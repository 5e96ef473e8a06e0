"""The world of a compiled loop: it holds the truth, draws episodes and charges the account.

A learner's loop is a series of *rounds*. `play` begins one, and charges its regret at once.
`next_round` then draws its episodes and hands them to the knowledge. A learner passes the world to
the functions of this file, and never looks inside it.

Compiled code cannot hear Ctrl-C, so the world pauses a loop now and then, by making `next_round`
false. `until_done` enters the loop again, and the run goes on as if nothing had happened. So a
loop keeps all that it remembers in arrays.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..evidence.class_index import indexed
from ..evidence.kinds import Kinds, finish_list, list_path, new_kinds, next_kind, take_offer
from ..evidence.likelihoods import Knowledge
from ..evidence.ratios import find_ratios, still_holds
from ..evidence.scores import Evidence, add_ratios, count_within, first_within, is_within, settle
from ..kernels.calls import call_python
from ..kernels.jit import (
    Floats,
    Ints,
    Records,
    Words,
    apart,
    for_python,
    inline,
    learner_loop,
    scalars,
    thin,
    without_type_checks,
)
from ..kernels.tables import Layout
from ..model.graphs import PolicyGraph
from ..model.sampling import Sampler
from ..model.walk import LISTED, Walk, begin_walk, new_walk, next_trajectory, undrawn
from ..planning.evaluation import Frontier, new_frontier, policy_value
from ..planning.plans import member_plan
from ..support.errors import InputError
from ..support.interrupt import breathe
from .account import (
    CONFIDENCE_SIZE,
    ESTIMATE,
    POLICY_GAP,
    TRUTH_IN_SET,
    Account,
    charge,
    episodes_played,
    forked,
    hold_to_the_end,
    is_due,
    report,
)
from .journal import Journal, journal_of
from .menu import ONLY_POLICY, Menu, menu_of_one
from .run import Run

_LIKELIEST = POLICY_GAP  # this model's number stands here, until `measures` gives its plan's gap
_WORK_BETWEEN_PAUSES = 30_000_000  # about nanoseconds
_WORK_PER_ROUND = _WORK_PER_DRAW = 50
_SUBTREES = 2000  # that there is room for, beside one for each model
_STATE = scalars(
    work=np.int64,
    drawing=np.bool_,  # the last round has episodes left to draw
    paused=np.bool_,
    listener=np.int64,  # in a replay, the id of a function to call when another policy begins
    policy=np.int64,  # the latest that it was called for
    contradicted=np.bool_,  # no model of the class can explain the episodes
)


class World(NamedTuple):
    state: Records
    layout: Layout
    menu: Menu
    values: Floats  # of the menu's policies in the truth; NaN until first played
    frontier: Frontier  # room to work out a value
    sampler: Sampler
    truth: int  # its place in the class, or -1
    walk: Walk
    kinds: Kinds
    rng: Words
    account: Account
    discount: float


def new_world(
    run: Run, menu: Menu, values: Floats | None = None, wants_histories: bool = False,
    account: Account | None = None,
) -> World:  # fmt: skip
    layout, truth = run.models.layout, run._truth
    sampler, planning = truth.model.sampler, run.planning
    walk = new_walk(layout, sampler, indexed(run.models).silent, wants_histories)
    state, kinds = walk.state[0], new_kinds(layout.horizon, _SUBTREES + len(run.models))
    if planning.tolerance is not None:  # counting gains nothing until episodes repeat
        state["most_singles"] = max(state["most_singles"], truth.typical_episodes)
    state["offers_leaves"], state["offers_roots"] = True, menu.is_fixed
    run.undrawn = partial(undrawn, walk)
    values = np.full(len(menu.roots), np.nan) if values is None else values
    return World(
        np.zeros(1, _STATE), layout, menu, values,
        new_frontier(menu.policies, sampler.vectors.shape[1]), sampler, truth.index, walk, kinds,
        run.rng, account or run.open_account(), planning.discount,
    )  # fmt: skip


def play_plans(run: Run, loop: Any, knowledge: Knowledge, informed: bool, batch: float) -> Floats:
    """The measures of a run of `loop`, in a world whose menu holds the models' best policies.

    The loop also gets the number there of each model's plan, and its episodes so far.
    """
    plans, played = run.plans(informed), np.zeros(len(run.models), np.int64)
    values = run._truth.plan_values(informed, len(plans.roots))
    world = new_world(run, Menu(plans.automaton, plans.roots, is_fixed=True), values)
    if run.journal:
        run.journal.plans = plans
    for _ in until_done(world):
        loop(world, knowledge, plans.best, batch, played)
    return measures(run, world, informed)


def with_policy(world: World, policy: PolicyGraph) -> World:
    """The same world, whose menu of one now holds this policy."""
    frontier = world.frontier
    if len(frontier.place) < len(policy.automaton.first):
        frontier = new_frontier(policy.automaton, frontier.weights.shape[1])
    return world._replace(menu=menu_of_one(policy), frontier=frontier)


def measures(run: Run, world: World, informed: bool = True) -> Floats:
    """Of a finished run. It recommends the plan of its likeliest model."""
    return _with_policy_gaps(run, world.account.measures.copy(), informed)


def _with_policy_gaps(run: Run, found: Floats, informed: bool) -> Floats:
    found[:, POLICY_GAP] = run._truth.gaps_of_plans(found[:, _LIKELIEST].astype(int), informed)
    return found


def committed(run: Run, world: World, knowledge: Knowledge) -> Floats:
    """The measures of a run that plays the likeliest model's informed plan from now on.

    The world is left as it is, so that a run which stops later can go on exploring in it.
    """
    account = forked(world.account)
    without_type_checks(_describe_from_python)(
        account.latest, knowledge.evidence, knowledge.beta, world.truth
    )
    account.latest[ESTIMATE] = likeliest = int(account.latest[_LIKELIEST])
    value = run._truth.value_of_plan(likeliest, informed=True)
    without_type_checks(hold_to_the_end)(account, value)
    if run.journal:
        policy = member_plan(run.models, likeliest, True, run.planning).policy
        run.journal.begin(policy.graph(world.layout), value, lambda: likeliest)
    return _with_policy_gaps(run, account.measures, informed=True)


def contradiction(episodes: int) -> InputError:
    return InputError(
        f"every model in the class is impossible after {episodes:,} episodes: each gives "
        "probability 0 to some episode, so the truth is not in the class"
    )


def until_done(world: World) -> Iterator[None]:
    """Yields once for the caller to enter its compiled loop, and again after each pause."""
    state, journal = world.state[0], journal_of(world.account)
    if journal:
        listener = partial(_tell, journal, world)
        state["listener"], state["policy"] = id(listener), -1
    while True:
        breathe()
        state["work"], state["paused"] = 0, False
        yield
        if state["contradicted"]:
            raise contradiction(episodes_played(world.account))
        if not state["paused"]:
            return


def _tell(journal: Journal, world: World) -> int:
    (policies, roots, is_fixed), policy = world.menu, int(world.state[0]["policy"])
    graph, plans = PolicyGraph(policies, int(roots[policy])), journal.plans
    is_plan = is_fixed and plans is not None and policy < len(plans.roots)

    def planned_in() -> int | None:
        if is_plan:
            return int((plans.best == policy).argmax())  # type: ignore[union-attr]
        estimate = world.account.latest[ESTIMATE]  # a mixture of plans has no one model
        return None if is_fixed or len(policies.mix) or math.isnan(estimate) else int(estimate)

    journal.begin(graph, world.values[policy], planned_in, policy if is_plan else None)
    return 0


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


@thin
def note_work(world: World, nanoseconds: int) -> None:
    """The learner's own work counts towards the next pause too."""
    world.state[0].work += nanoseconds


@thin
def pause(world: World) -> None:
    world.state[0].paused = True


@thin
def random_words(world: World) -> Words:
    """The run's random stream, for a learner's own draws."""
    return world.rng


@inline
def hold_length(batch: float, played: int) -> float:
    """The episodes of a round: 1 as printed, and 1 + ⌊γ n⌋ with `batch` = γ."""
    return np.floor(1.0 + batch * played)


@thin
def play(world: World, policy: int, length: float) -> int:
    """Begin a round of one policy. Gives its episodes, which are fewer if the run ends first."""
    state, menu, vectors = world.state[0], world.menu, world.sampler.vectors
    if math.isnan(world.values[policy]) or not menu.is_fixed:
        world.values[policy] = policy_value(
            world.layout,
            vectors,
            menu.policies,
            menu.roots[policy],
            world.frontier,
            world.discount,
            None,
        )
        state.work += len(menu.policies.tape) // len(menu.roots) * vectors.shape[1]
        state.policy = -1
    if state.listener and policy != state.policy:
        state.policy = policy
        call_python(state.listener)
    count = int(min(length, float(episodes_left(world))))
    charge(world.account, world.values[policy], count)
    begin_walk(world.walk, world.sampler, menu.policies, menu.roots[policy], count)
    state.drawing = True
    return count


@thin
def next_round(world: World, knowledge: Knowledge) -> bool:
    """Add the last round's episodes to the knowledge. Gives whether another round may begin."""
    next_history(world, knowledge)  # none is wanted, so it goes through the whole round
    if not end_round(world, knowledge):
        return False
    report_round(world, knowledge)
    return episodes_left(world) > 0


def play_and_learn(
    world: World, knowledge: Knowledge, length: float, estimate: float = math.nan
) -> None:
    """A whole round of a menu of one, for a learner whose loop is Python."""
    world.account.latest[ESTIMATE] = estimate
    for _ in until_done(world):
        _play_and_learn(world, knowledge, float(length))


@learner_loop
def _play_and_learn(world: World, knowledge: Knowledge, length: float) -> None:
    if not world.state[0].drawing:  # else it goes on after a pause
        play(world, ONLY_POLICY, length)
    next_round(world, knowledge)


# The parts of `next_round`, for a learner that keeps more of its episodes than their likelihood.


@thin
def next_history(world: World, knowledge: Knowledge) -> int:
    """Add the last round's episodes to the knowledge, as far as the next history that is wanted.

    Gives how many episodes had that `history`, or 0 when none is left, and at a pause.
    """
    walked = world.walk.state[0]
    # The checkpoints inside a round show what was known when it began.
    _report(world, knowledge, episode(world) - 1)
    while True:
        count = draw(world)
        if count and walked.is_evidence:
            add_evidence(world, knowledge, count)
        if count == 0 or (walked.wants_histories and walked.is_history):
            return count


@thin
def history(world: World) -> Ints:
    """The latest trajectory, without its symbol."""
    return world.walk.path[1:]


@thin
def draw(world: World) -> int:
    """Put the next trajectory in world.walk.path, and give its count.

    While the walk lists a subtree for kinds.py, the trajectory is only listed, and not drawn.
    """
    state = world.state[0]
    if state.work >= _WORK_BETWEEN_PAUSES:
        state.paused = True
    if state.paused or not state.drawing:
        return 0
    while True:
        count = next_kind(world.kinds, world.walk, world.rng)
        if count == 0:
            count = next_trajectory(
                world.walk, world.layout, world.sampler, world.menu.policies, world.rng
            )
        if count >= 0:
            return count
        if count == LISTED:
            finish_list(world.kinds, world.walk)
        else:
            take_offer(world.kinds, world.walk)


@thin
def add_evidence(world: World, knowledge: Knowledge, count: int) -> None:
    """Add the evidence of the trajectory that `draw` gave, or else list it."""
    cache, latest = knowledge.cache, world.kinds.state[0]
    entry, work = latest.entry, _WORK_PER_DRAW
    if not still_holds(cache, entry, latest.era):
        entry, work = find_ratios(knowledge.tables, knowledge.class_index, cache, world.walk.path)
    if world.walk.state[0].listing:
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
    _report(world, knowledge, episode(world))


@thin
def _report(world: World, knowledge: Knowledge, through: int) -> None:
    if is_due(world.account, through):
        _describe(world.account.latest, knowledge.evidence, knowledge.beta, world.truth)
        report(world.account, through)


@apart
def _describe(latest: Floats, evidence: Evidence, beta: float, truth: int) -> None:
    """The diagnostics of the confidence set. They cost a pass over the class."""
    latest[CONFIDENCE_SIZE] = count_within(evidence, beta)
    latest[TRUTH_IN_SET] = truth >= 0 and is_within(evidence, truth, beta)
    latest[_LIKELIEST] = first_within(evidence, 0.0)


_describe_from_python = for_python(_describe)
