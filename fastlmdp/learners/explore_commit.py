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

- `stop` and `ridge` are parameters, and `stop` is 10 / K^(1/3) by default. The printed formulas
  apply with `constants` = "paper".
- Line 11 takes the likeliest model, whose best informed policy is played to the end of the run.
- With `batch` = γ above 0, line 7 plays 1 + ⌊γ n⌋ episodes, where n counts all episodes so far.
- With `nats` above 0, it plays 1 + ⌊`nats` / E[Σ bonus²]⌋ instead. That bounds the expected growth
  of log det Λ in a round, however many policies take turns.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ..engine.account import BONUS, ESTIMATE, Account, episodes_played
from ..engine.learner import SET_AND_ESTIMATE, Learner, Settings
from ..engine.menu import ONLY_POLICY, menu_of_one
from ..engine.run import Run
from ..engine.world import (
    World,
    committed,
    diagnose,
    end_round,
    episode,
    episodes_left,
    history,
    hold_length,
    measures,
    new_world,
    next_history,
    note_work,
    pause,
    play,
    report_round,
    until_done,
    with_policy,
)
from ..evidence.histories import Histories, listed, no_histories, remember, with_room
from ..evidence.likelihoods import Knowledge, no_knowledge
from ..evidence.posterior import leader_of
from ..evidence.scores import is_within
from ..kernels.jit import Floats, learner_loop, thin, without_type_checks
from ..kernels.tables import Automaton
from ..model.graphs import NO_MIX, PolicyGraph
from ..planning.belief_graph import BeliefGraph, belief_graph
from ..planning.bonus import Bonuses, bonuses_after, expected_squares, note_history, replan
from ..planning.settings import Planning
from ..results.traits import Traits
from ..support.errors import InputError
from ..support.parameters import FailureChance, NonNegative, Positive
from ..theory.constants import constants_for

_RIDGE = 1e-3
_HARMLESS_BATCH = 0.002  # it explores 10 to 20% longer on the hard family
_WORK_PER_ACTION, _WORK_PER_STEP = 4, 16  # nanoseconds, by which the world times its pauses
_NATS_TO_DOUBLE = 1000  # roughly what it takes to double the episodes, for forecasts
_STOPPED, _NEEDS_THETA, _OUT_OF_EPISODES = range(
    3
)  # why exploring ended; a pause counts as the last


@thin
def explore(
    state: Any, stop: float, add_last_round: Callable, needs_new_theta: Callable,
    best_bonus: Callable, play_best: Callable,
) -> int:  # fmt: skip
    """Lines 2 to 10, given how each step is done. They run compiled here, and in Python with EM."""
    while add_last_round(state):  # line 2, after line 9 of the last round
        if needs_new_theta(state):  # line 4
            return _NEEDS_THETA
        if best_bonus(state) <= stop:  # lines 5 and 6
            return _STOPPED
        if not play_best(state):  # line 7
            break
    return _OUT_OF_EPISODES


def threshold(stop: float | None, episodes: int) -> float:
    """ε_pe. By default it falls like K^(-1/3), as in Theorem 4.4, and is 0.1 at K = 1e6."""
    return 0.1 * (1e6 / episodes) ** (1 / 3) if stop is None else stop


def explore_then_commit(explorer: Any, stops: Sequence[float]) -> list[Floats]:
    """The measures for each of `stops`. A lower one explores on from where a higher one stopped.

    The `explorer` goes on with `explore` and says why it ended, adopts a new θ^k with its Λ, and
    gives the run's measures, with or without a commitment from there on.
    """
    found = {}
    for stop in sorted(set(stops), reverse=True):
        while (ending := explorer.explore(stop)) == _NEEDS_THETA:
            explorer.adopt_theta()
        found[stop] = explorer.measures(commits=ending == _STOPPED)  # line 11
    return [found[stop] for stop in stops]


class _State(NamedTuple):
    """The world's menu holds π^k alone."""

    world: World
    knowledge: Knowledge
    histories: Histories
    theta: int
    beliefs: BeliefGraph  # of θ^k
    bonuses: Bonuses  # its Λ
    slack: float
    batch: float
    nats: float


@thin
def _add_last_round(state: _State) -> bool:
    """Line 9: add the episodes to the likelihoods and to Λ. Gives False if the world pauses."""
    world, (layout, graph, features) = state.world, state.beliefs
    while True:
        count = next_history(world, state.knowledge)
        if count == 0:
            return end_round(world, state.knowledge)  # updates C
        note_history(layout, graph, features, state.bonuses, history(world), count)
        note_work(world, _WORK_PER_STEP * layout.horizon)
        if not remember(state.histories, history(world), count):
            pause(world)  # only Python can make room


@thin
def _needs_new_theta(state: _State) -> bool:
    return not is_within(state.knowledge.evidence, state.theta, state.slack)


@thin
def _best_bonus(state: _State) -> float:
    """Line 5: rewrite the menu's policy as π^k, and give Ṽ."""
    world, (layout, graph, features) = state.world, state.beliefs
    bonus = replan(layout, graph, features, state.bonuses)
    note_work(world, _WORK_PER_ACTION * graph.records.size)
    diagnose(world, ESTIMATE, state.theta)
    diagnose(world, BONUS, bonus)
    report_round(world, state.knowledge)
    return bonus


@thin
def _play_best(state: _State) -> bool:
    world, (layout, graph, features) = state.world, state.beliefs
    if episodes_left(world) == 0:
        return False
    length = hold_length(state.batch, episode(world))
    if state.nats > 0.0:
        length = 1.0 + state.nats / expected_squares(layout, graph, features, state.bonuses)
    play(world, ONLY_POLICY, length)
    return True


@learner_loop
def _loop(state: _State, stop: float) -> int:
    return explore(state, stop, _add_last_round, _needs_new_theta, _best_bonus, _play_best)


class _ListExplorer:
    def __init__(
        self, run: Run, ridge: float, delta: float, slack: float, batch: float, nats: float
    ) -> None:
        self._run, self._ridge, first = run, ridge, int(run.order[0])
        self._loop = _loop
        knowledge = no_knowledge(run.models, run.order, run.episodes, delta)  # line 1
        histories, slack = no_histories(run.models.layout.horizon), min(slack, knowledge.beta)
        beliefs, bonuses, policy = self._built(first, histories)
        world = new_world(run, menu_of_one(policy), wants_histories=True)
        self._state = _State(
            world, knowledge, histories, first, beliefs, bonuses, slack, batch, nats
        )

    def _built(self, theta: int, histories: Histories) -> tuple[BeliefGraph, Bonuses, PolicyGraph]:
        models = self._run.models
        beliefs = models.graphs.get(theta, lambda: belief_graph(models.aligned(theta)))
        bonuses = bonuses_after(beliefs, self._ridge, *listed(histories))
        automaton = Automaton(bonuses.chosen, beliefs.graph.tape, NO_MIX)
        return beliefs, bonuses, PolicyGraph(automaton, beliefs.layout.states)

    def explore(self, stop: float) -> int:
        for _ in until_done(self._state.world):
            self._state = self._state._replace(histories=with_room(self._state.histories))
            ending = self._loop(self._state, float(stop))
            if self._loop is _loop:
                self._loop = without_type_checks(_loop)
        return ending

    def adopt_theta(self) -> None:
        theta = leader_of(self._state.knowledge.evidence)
        beliefs, bonuses, policy = self._built(theta, self._state.histories)
        world = with_policy(self._state.world, policy)
        self._state = self._state._replace(
            world=world, theta=theta, beliefs=beliefs, bonuses=bonuses
        )

    def measures(self, commits: bool) -> Floats:
        run, (world, knowledge, *_) = self._run, self._state
        return committed(run, world, knowledge) if commits else measures(run, world)


def _play_stops(
    run: Run, stops: Sequence[float | None], ridge: float, delta: float, constants: str,
    accuracy: Any, **pace: float,
) -> list[Floats]:  # fmt: skip
    thresholds = [threshold(stop, run.episodes) for stop in stops]
    if constants == "paper":  # the input line
        printed = constants_for(run.models, run.contexts, accuracy, run.episodes, delta)
        thresholds, ridge = [printed["stop"]] * len(stops), printed["ridge"]
    return explore_then_commit(_ListExplorer(run, ridge, delta, **pace), thresholds)


def explore_commit(
    run: Run,
    batch: NonNegative = 0.0,
    stop: NonNegative | None = None,
    ridge: Positive = _RIDGE,
    slack: NonNegative = 2.0,
    delta: FailureChance = 0.05,
    constants: Literal["practical", "paper"] = "practical",
    accuracy: Positive | None = None,
    nats: NonNegative = 0.0,
) -> Floats:
    """With constants = "paper", `stop` and `ridge` follow from `accuracy` as printed."""
    pace = {"slack": slack, "batch": batch, "nats": nats}
    return _play_stops(run, [stop], ridge, delta, constants, accuracy, **pace)[0]


def _check(constants: str, accuracy: float | None, stop: Any, ridge: float, **_: Any) -> None:
    if (constants == "paper") != (accuracy is not None):
        raise InputError('accuracy and constants = "paper" go together: give both or neither')
    if constants == "paper" and (stop, ridge) != (None, _RIDGE):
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
    bonus, stop = account.latest[BONUS], threshold(settings.get("stop"), account.checkpoints[-1])
    if bonus > 0 and stop > 0 and settings.get("constants") != "paper":
        return max(episodes_played(account), 1) * (bonus / stop) ** 2  # bonuses fall like 1/√n
    return math.inf


EXPLORE_COMMIT = Learner(
    explore_commit,
    Traits(
        tuned=["stop"], prefix_axis="stop", diagnostics=[*SET_AND_ESTIMATE, "bonus", "stopped_at"]
    ),
    check=_check,
    play_prefixes=_play_stops,
    advice=_advice,
    objection=_objection,
    paced_by=("batch", "nats"),
    growth=lambda settings: settings["nats"] / _NATS_TO_DOUBLE or settings["batch"],
    last_round=_last_round,
)
