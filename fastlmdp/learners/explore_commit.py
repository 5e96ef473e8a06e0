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

Ṽ = E[Σ_t ‖b_t‖], with the norm of Λ_t(s_t, a_t)⁻¹. Here b_t is θ^k's distribution of the symbol
given the history so far. Λ_t(s, a) = λ0 I + Σ b_t b_tᵀ, over the episodes of D that played a in s
at step t. planning/bonus.py keeps those matrices. As in Algorithm 1, β = log(K |Θ| / δ).

Line 4 leaves a choice. A new θ^k means a new Λ, so we keep the old one until its log-likelihood
trails the highest by `slack`, which is at most β. We depart from the print in these ways:

- `stop` and `ridge` are parameters. By default they are 10 / K^(1/3) and 0.001, far from the
  printed values. With `constants` = "paper" they are as printed, where ε is `accuracy`:
  λ0 = β M² H² / α², and ε_pe = α ε / (10 H M² √(λ0 M² / α² + β)).
- Line 11 takes the likeliest model, whose best informed policy is played to the end of the run.
  Theorem 4.4 is about θ^k. With `slack` = 0 the two agree, up to ties.
- With `batch` = γ above 0, line 7 plays 1 + ⌊γ n⌋ episodes, where n counts all episodes so far.
- With `nats` above 0, it plays 1 + ⌊`nats` / E[Σ bonus²]⌋ instead. Beyond a round's first
  episode, that bounds the growth of log det Λ that θ^k expects, however many policies take turns.

The engine runs the loop of line 2. It calls `_propose`, plays that policy, adds the episodes to the
likelihoods, and calls `_observe`. C is never listed: `is_within` tests one model against the
highest log-likelihood. Compiled code cannot allocate, so `_propose` comes back to `_explore` for a
new θ^k.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from ..engine.account import BONUS, ESTIMATE, Account, episodes_played
from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.pace import Pace, Settings
from ..engine.rounds import GO_ON
from ..engine.rows import Rows
from ..engine.run import Run
from ..engine.turn import (
    ONLY_POLICY,
    Turn,
    diagnose,
    hold_for,
    mark_rewritten,
    menu_of_one,
    note_work,
)
from ..engine.world import World
from ..evidence.posterior import leader_of
from ..evidence.scores import Evidence, is_within
from ..kernels.calls import InPlace, Method
from ..kernels.jit import Floats
from ..planning.belief_graph import BeliefGraph, belief_graph
from ..planning.bonus import (
    Bonuses,
    bonus_policy,
    bonuses_after,
    expected_squares,
    note_history,
    replan,
)
from ..planning.settings import Planning
from ..result_folder.traits import Traits
from ..support.errors import InputError
from ..support.parameters import FailureChance, NonNegative, Positive
from ..theory.constants import constants_for

_RIDGE = 1e-3
_HARMLESS_BATCH = 0.002  # it explores 10 to 20% longer on the hard family
_WORK_PER_ACTION = 4  # nanoseconds, by which the engine times its pauses
_NATS_TO_DOUBLE = 1000  # roughly what it takes to double the episodes, for forecasts
_STOPPED, _NEEDS_THETA = -1, -2  # why `_propose` comes back to `_explore`


class _Explorer(NamedTuple):
    stop: float  # ε_pe
    slack: float
    nats: float
    evidence: Evidence  # each model's log-likelihood of D
    theta: int  # θ^k
    beliefs: BeliefGraph  # its `features` are each b_t that a blind policy can reach in θ^k
    bonuses: Bonuses  # Λ, and π^k
    turn: Turn
    latest: Rows  # the histories that line 7 has just played


@Method
def _propose(me: _Explorer) -> int:
    if not is_within(me.evidence, me.theta, me.slack):  # line 4
        return _NEEDS_THETA
    layout, graph, features = me.beliefs.layout, me.beliefs.graph, me.beliefs.features
    expected_bonus = replan(layout, graph, features, me.bonuses)  # line 5. It rewrites π^k in place
    mark_rewritten(me.turn)
    note_work(me.turn, _WORK_PER_ACTION * graph.records.size)
    diagnose(me.turn, ESTIMATE, me.theta)
    diagnose(me.turn, BONUS, expected_bonus)
    if expected_bonus <= me.stop:  # line 6
        return _STOPPED
    if me.nats > 0.0:  # this length takes the place of the one from `batch`
        hold_for(me.turn, 1.0 + me.nats / expected_squares(layout, graph, features, me.bonuses))
    return ONLY_POLICY  # line 7: the menu has π^k alone


@Method
def _observe(me: _Explorer) -> int:
    """Line 9: the episodes have joined D, so add their histories (all but the symbol) to Λ."""
    layout, graph, features = me.beliefs.layout, me.beliefs.graph, me.beliefs.features
    for row in range(me.latest.filled[0]):
        history, count = me.latest.histories[row], me.latest.counts[row]
        note_history(layout, graph, features, me.bonuses, history, count)
    return GO_ON


def _explore(
    run: Run, stops: Sequence[float], ridge: float, delta: float, slack: float, batch: float,
    nats: float,
) -> dict[float, Floats]:  # fmt: skip
    """The run's measures for each of `stops`. A lower one goes on where a higher one stopped."""
    likelihoods = run.likelihoods(delta)  # line 1, with β
    evidence = likelihoods.evidence
    world = World(run, likelihoods, batch=batch, wants_histories=True)

    def new_theta() -> dict[str, Any]:
        """Line 4: the likeliest model, with its beliefs and its Λ."""
        theta = leader_of(evidence)
        beliefs = run.models.graphs.get(theta, lambda: belief_graph(run.models.aligned(theta)))
        bonuses = bonuses_after(beliefs, ridge, *world.histories())
        world.offer(menu_of_one(bonus_policy(beliefs, bonuses), run.played))
        return {"theta": theta, "beliefs": beliefs, "bonuses": bonuses}

    settings = math.inf, min(slack, likelihoods.beta), nats  # the loop below sets `stop`
    me = InPlace(_Explorer(*settings, evidence, **new_theta(), turn=world.turn, latest=world.rows))
    world.connect(me, _propose, _observe)
    found = {}
    for stop in sorted(stops, reverse=True):
        me.replace(stop=stop)
        while (reason := world.go_on()) == _NEEDS_THETA:  # lines 2 to 10
            me.replace(**new_theta())
        # `committed` plays the likeliest model's plan in a copy, so the next stop goes on here.
        found[stop] = world.committed() if reason == _STOPPED else world.measures()  # line 11
    return found


def threshold(stop: float | None, episodes: int) -> float:
    """ε_pe. By default it falls like K^(-1/3), as the remark after Theorem 4.4 has it."""
    return 0.1 * (1e6 / episodes) ** (1 / 3) if stop is None else float(stop)


def _play_stops(
    run: Run, stops: Sequence[float | None], ridge: float, delta: float, constants: str,
    accuracy: Any, slack: float, batch: float, nats: float,
) -> list[Floats]:  # fmt: skip
    """The input line, for several values of `stop` at once."""
    thresholds = [threshold(stop, run.episodes) for stop in stops]
    if constants == "paper":
        printed = constants_for(run.models, run.sizes.contexts, accuracy, run.episodes, delta)
        thresholds, ridge = [printed["stop"]] * len(stops), printed["ridge"]
    found = _explore(run, thresholds, ridge, delta, slack, batch, nats)
    return [found[stop] for stop in thresholds]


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
    return _play_stops(run, [stop], ridge, delta, constants, accuracy, slack, batch, nats)[0]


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
    usual={"stop": lambda episodes: threshold(None, episodes)},
    check=_check,
    play_prefixes=_play_stops,
    advice=_advice,
    objection=_objection,
    pace=Pace(
        set_by=("batch", "nats"),
        growth=lambda settings: settings["nats"] / _NATS_TO_DOUBLE or settings["batch"],
        last_round=_last_round,
    ),
)
