"""Pure exploration, then commitment: the paper's Algorithm 2.

        input: the threshold ε_pe (`stop`) and the regulariser λ0 (`ridge`)
     1  D = ∅, C = Θ
     2  for k = 0 … K - 1:
     3      # play the blind policy about which least is known
     4      θ^k = any model in C
     5      π^k = the blind policy with the highest expected bonus Ṽ in θ^k
     6      if Ṽ ≤ ε_pe: break
     7      play π^k, and get the trajectory τ^k and the symbol ι^k
     8      # confidence set
     9      add (τ^k, ι^k, π^k) to D; C = the models within β of the highest log-likelihood (eq. 6)
    10  end for
    11  return θ^k

Ṽ is the expected sum of ‖b‖ in the norm of Λ⁻¹ over the steps. Here b is θ^k's distribution of the
symbol given the history so far, and Λ = λ0 I + Σ b bᵀ over D, for each (t, s, a). As in Algorithm
1, β = log(K |Θ| / δ). CONTRIBUTING.md has the meaning of world, knowledge and menu.

Line 4 leaves a choice. A new θ^k means a new Λ, so we keep the old one until its log-likelihood
trails the highest by `slack`, which is at most β. We depart from the print in these ways:

- `stop` and `ridge` are parameters. The printed formulas apply with `constants` = "paper".
- Line 11 takes the likeliest model, whose best informed policy is played to the end of the run.
- With `batch` = γ above 0, line 7 plays 1 + ⌊γ n⌋ episodes, where n counts all episodes so far.
- With `nats` above 0, it plays 1 + ⌊`nats` / E[Σ bonus²]⌋ instead. That bounds the expected growth
  of log det Λ in a round, however many policies take turns.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple

from ..errors import InputError
from ..inference.evidence import is_within
from ..inference.histories import Histories, listed, no_histories, remember, with_room
from ..inference.knowledge import Knowledge, likeliest, no_knowledge
from ..kernels.jit import Floats, learner_loop, thin
from ..kernels.tables import Automaton
from ..model.policy import NO_MIX, Bound
from ..parameters import LATER, FailureChance, NonNegative, Positive
from ..planning.belief_graph import Features, Graph, belief_graph
from ..planning.bonus import Bonuses, bonuses_after, expected_squares, note_history, replan
from ..planning.settings import Planning
from ..theory.constants import constants_for
from ..traits import Traits
from .account import BONUS, ESTIMATE, Account, episodes_played
from .commit import commit
from .learner import SET_AND_ESTIMATE, Learner, Settings
from .menu import ONLY_POLICY, Menu, menu_of_one
from .run import Run
from .world import (
    World,
    diagnose,
    draw,
    end_round,
    episode,
    episodes_left,
    hold_length,
    new_world,
    observe,
    play,
    report_round,
    until_done,
)

_STOP, _RIDGE = 0.1, 1e-3
_HARMLESS_BATCH = 0.002  # it explores 10 to 20% longer on the hard family
_WORK_PER_ACTION, _WORK_PER_STEP = 4, 16  # nanoseconds, by which the world times its pauses
_NATS_TO_DOUBLE = 1000  # roughly what it takes to double the episodes, for forecasts


class Theta(NamedTuple):
    """θ^k, with its beliefs, its Λ, and a menu whose one policy is π^k."""

    model: int
    graph: Graph
    features: Features
    bonuses: Bonuses
    menu: Menu


@learner_loop
def _loop(
    world: World, knowledge: Knowledge, histories: Histories, theta: Theta,
    slack: float, stop: float, batch: float, nats: float,
) -> int:  # fmt: skip
    """Gives θ^k. If line 4 changes it, the caller builds the new Λ and calls again."""
    while _add_last_round(world, knowledge, histories, theta):  # line 2, after line 9
        if not is_within(knowledge.evidence, theta.model, slack):  # line 4
            return likeliest(knowledge)
        bonus = _best_bonus(world, theta)  # line 5
        diagnose(world, ESTIMATE, theta.model)
        diagnose(world, BONUS, bonus)
        report_round(world, knowledge)
        if bonus <= stop or episodes_left(world) == 0:  # line 6, and the end of line 2
            break
        play(world, theta.menu, ONLY_POLICY, _round_length(world, theta, batch, nats))  # line 7
    return theta.model


def _explore_then_commit(
    run: Run, stops: Sequence[float], batch: float, ridge: float, slack: float, delta: float,
    constants: str, accuracy: Any, nats: float,
) -> list[Floats]:  # fmt: skip
    """The measures for each of `stops`. A lower one explores on from where a higher one stopped."""
    if constants == "paper":  # the input line
        printed = constants_for(run.models, run.truth.model.contexts, accuracy, run.episodes, delta)
        stops, ridge = [printed["stop"]] * len(stops), printed["ridge"]
    knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
    histories, slack = no_histories(run.models.layout.horizon), min(slack, knowledge.beta)
    world, measures = new_world(run, wants_histories=True), {}
    theta = _adopt(run, int(run.order[0]), histories, ridge)  # line 4
    for stop in sorted(set(stops), reverse=True):
        for _ in until_done(world):
            histories = with_room(histories)
            while True:
                model = _loop(world, knowledge, histories, theta, slack, stop, batch, nats)
                if model == theta.model:
                    break
                theta = _adopt(run, model, histories, ridge)  # line 4
        stopped = world.account.latest[BONUS] <= stop
        # line 11
        measures[stop] = commit(run, world, knowledge) if stopped else run.measures(world.account)
    return [measures[stop] for stop in stops]


def _adopt(run: Run, model: int, histories: Histories, ridge: float) -> Theta:
    """Line 4: make `model` θ^k, and build its Λ from all the histories in D."""
    beliefs = run.models.graphs.get(model, lambda: belief_graph(run.models.aligned(model)))
    bonuses = bonuses_after(beliefs, ridge, *listed(histories))
    policy = Bound(Automaton(bonuses.chosen, beliefs.graph.tape, NO_MIX), beliefs.layout.states)
    return Theta(model, beliefs.graph, beliefs.features, bonuses, menu_of_one(run.truth, policy))


@thin
def _best_bonus(world: World, theta: Theta) -> float:
    """Line 5: rewrite the menu's policy as π^k, and give Ṽ."""
    theta.menu.values[ONLY_POLICY] = math.nan  # its true value must be found again
    world.state[0].work += _WORK_PER_ACTION * theta.graph.records.size
    return replan(world.layout, theta.graph, theta.features, theta.bonuses)


@thin
def _round_length(world: World, theta: Theta, batch: float, nats: float) -> float:
    if nats == 0.0:
        return hold_length(batch, episode(world))
    return 1.0 + nats / expected_squares(world.layout, theta.graph, theta.features, theta.bonuses)


@thin
def _add_last_round(world: World, knowledge: Knowledge, histories: Histories, theta: Theta) -> bool:
    """Line 9: add the episodes to the likelihoods and to Λ. Gives False if the world pauses.

    Likelihoods need the symbol and Λ does not, so a long round counts its episodes once for each.
    """
    state, walk, history = world.state[0], world.walk, world.walk.path[1:]
    while True:
        count = draw(world, knowledge, theta.menu)
        if count == 0:
            return end_round(world, knowledge)  # updates C
        if walk.state[0].is_evidence:
            observe(world, knowledge, count)
        if walk.state[0].is_history:
            note_history(world.layout, theta.graph, theta.features, theta.bonuses, history, count)
            state.work += _WORK_PER_STEP * len(history)
            state.paused = not remember(histories, history, count)  # only Python can make room


def explore_commit(
    run: Run,
    batch: NonNegative = 0.0,
    stop: NonNegative = _STOP,
    ridge: Positive = _RIDGE,
    slack: NonNegative = 2.0,
    delta: FailureChance = 0.05,
    constants: Literal["practical", "paper"] = "practical",
    accuracy: Positive | None = None,
    nats: Annotated[NonNegative, LATER] = 0.0,
) -> Floats:
    """With constants = "paper", `stop` and `ridge` follow from `accuracy` as printed."""
    return _explore_then_commit(run, [stop], batch, ridge, slack, delta, constants, accuracy, nats)[
        0
    ]


def _check(constants: str, accuracy: float | None, stop: float, ridge: float, **_: Any) -> None:
    if (constants == "paper") != (accuracy is not None):
        raise InputError('accuracy and constants = "paper" go together: give both or neither')
    if constants == "paper" and (stop, ridge) != (_STOP, _RIDGE):
        raise InputError('constants = "paper" sets stop and ridge: leave them out')


def _advice(settings: Settings) -> str | None:
    if settings["nats"] or settings["batch"] <= _HARMLESS_BATCH:
        return None
    return (
        f"explore-commit with batch = {settings['batch']:g} is likely to explore much longer than "
        "the printed algorithm. Where the level of regret matters, set nats = 4 in its place."
    )


def _objection(planning: Planning) -> str | None:
    if planning.tolerance is None:
        return None
    return "its bonus needs every belief that a policy can reach, so it takes no tolerance"


def _last_round(account: Account, settings: Settings) -> float:
    """A forecast of the episode at which line 6 stops the loop."""
    bonus, stop = account.latest[BONUS], settings["stop"]
    if bonus > 0 and stop > 0 and settings.get("constants") != "paper":
        return max(episodes_played(account), 1) * (bonus / stop) ** 2  # bonuses fall like 1/√n
    return math.inf


EXPLORE_COMMIT = Learner(
    explore_commit,
    Traits(
        tuned=["stop"], prefix_axis="stop", diagnostics=[*SET_AND_ESTIMATE, "bonus", "stopped_at"]
    ),
    check=_check,
    play_prefixes=_explore_then_commit,
    advice=_advice,
    objection=_objection,
    paced_by=("batch", "nats"),
    growth=lambda settings: settings["nats"] / _NATS_TO_DOUBLE or settings["batch"],
    last_round=_last_round,
)
