"""Information-directed sampling: give up reward only where it buys enough information.

    1  D = ∅
    2  until K episodes are played:
    3      w = the posterior given D; `rest` = the weight of all models but the likeliest
    4      the base policy: each episode draws a model from w, and plays its informed plan
    5      the candidates: the likeliest model, and seven more drawn from w without it
    6      a probe plays, under one symbol, what a candidate plays under any symbol, or when blind
    7      price the base and each probe: Δ is its expected regret under w, and I is the mutual
           information between the model and its episode
    8      under each symbol, give one probe the share of episodes that most lowers Δ² / I
    9      play that mixture for 1 + `nats` · `rest` / I episodes, and add them to D

Line 7 prices the base by the candidates' plans, which is right on average. Line 9 holds 20 times as
long once `rest` is below 1e-3, and never for more than 1 + γ n episodes, where n counts all so far
and γ is `batch` or else 10. With `probe` = false, lines 6 and 8 fall away, and what is left is
posterior sampling.

A price holds for one episode, and a round may have billions. So line 8 gives a probe no more
episodes than it can still learn from. Without that limit, a probe that tests one model of 100,000
would take a whole round from the base, which tests them all.

With a truth outside the class, the evidence can swing to and fro for ever. So once the odds
against the leader have not halved for far longer than any model explains, each round adds at least
a tenth to the episodes.
"""

import math
from typing import Any

import numpy as np

from ..inference.knowledge import no_knowledge
from ..inference.posterior import Posterior, posterior_of
from ..inference.prices import Price, Pricer
from ..kernels.jit import Floats, Ints
from ..parameters import FailureChance, NonNegative, Positive, Switch
from ..planning.branches import Branches, class_branches
from ..planning.mixtures import Mixer, Mixture
from ..planning.settings import EXACT, Planning
from ..traits import Traits
from .account import ESTIMATE, TIE, episodes_played
from .learner import SET_AND_ESTIMATE, Learner
from .menu import menu_of_one
from .run import Run
from .shares import Offer, Pace, choose_shares
from .world import new_world, play_and_learn

_DRAWN_CANDIDATES = 7
_NEARLY_SURE, _LONGER = 1e-3, 20
_MOST_GROWTH, _STALLED_GROWTH = 10.0, 0.1


class _Stall:
    """Counts the rounds that gather their `nats` since the odds against the leader halved."""

    def __init__(self, models: int, nats: float) -> None:
        # With two models, one of them true, the chance to get this far is about 1e-6. In a large
        # class, many wrong models lead in turn.
        self._most = (25 + 5 * math.log(models) ** 2) / min(nats, 0.1)
        self._rounds, self._low = 0, math.inf

    def lasts(self, odds: float, is_paced: bool) -> bool:
        if odds <= self._low / 2 and self._rounds <= self._most:
            self._rounds, self._low = 0, odds
        self._rounds += is_paced
        return self._rounds > self._most


def directed(
    run: Run,
    nats: Positive = 0.1,
    probe: Switch = True,
    batch: NonNegative = 0.0,
    delta: FailureChance = 0.05,
) -> Floats:
    models, branches = run.models, class_branches(run.models)
    pricer, mixer = Pricer(models, branches.automaton), Mixer(models.layout, branches.automaton)
    knowledge = no_knowledge(models, run.order, run.episodes, delta)  # line 1
    world, rng, menu = new_world(run), run.generator(), None
    stall = _Stall(len(models), nats)
    while (played := episodes_played(world.account)) < run.episodes:  # line 2
        posterior = posterior_of(knowledge.evidence)  # line 3
        drawn = posterior.draw_others(_DRAWN_CANDIDATES, rng)  # line 5
        roots, offer = priced_offer(pricer, branches, posterior, drawn, probe)  # lines 6 and 7
        wanted = nats * posterior.rest * (_LONGER if posterior.rest < _NEARLY_SURE else 1)
        pace = Pace(wanted, longest=(batch or _MOST_GROWTH) * played)
        probes, shares, information = choose_shares(offer, pace)  # line 8
        policy = mixer.by_symbol(mixtures(branches, posterior, roots[probes], shares))  # line 4
        menu = menu_of_one(run.truth, policy, like=menu)
        needed = pace.nats / information if information > 0 else math.inf
        if stall.lasts(posterior.rest / posterior.lead, needed < pace.longest):
            needed = max(needed, _STALLED_GROWTH * played)
        length = 1 + min(needed, pace.longest)
        world.account.latest[ESTIMATE] = posterior.leader
        play_and_learn(world, knowledge, menu, length)  # line 9
    return run.measures(world.account)


def priced_offer(
    pricer: Pricer, branches: Branches, posterior: Posterior, drawn: Ints, probe: bool
) -> tuple[Ints, Offer]:
    """Lines 6 and 7: the roots of the probes, and the prices."""
    candidates = np.append(posterior.leader, drawn)
    plans, symbols = branches.of(candidates), np.arange(len(branches.table_of))
    roots = np.union1d(plans, branches.blind[candidates]) if probe else np.unique(plans)
    prices = Price(*np.stack([pricer.price(root, posterior) for root in roots.tolist()], axis=1))
    own = np.searchsorted(roots, plans)
    # Losses are taken against the leader's plan, to keep their digits when `rest` is tiny.
    led = Price(*(part[own[0], symbols] for part in prices))
    losses = posterior.lead * _gap(led.leader_value, prices.leader_value)
    losses += _gap(led.others_value, prices.others_value)
    optimum = (posterior.weights * branches.values[posterior.others]).sum()
    weights = np.append(posterior.lead, np.full(len(drawn), posterior.rest / max(len(drawn), 1)))
    loss, information = (
        (weights[:, None] * table[own, symbols]).sum(axis=0)
        for table in (losses, prices.information)
    )
    regret = max(float(_gap(optimum, led.others_value.sum()) + loss.sum()), 0.0)
    offered = slice(None if probe else 0)
    changes = (losses - loss)[offered], (prices.information - information)[offered]
    return roots, Offer(regret, float(information.sum()), *changes, prices.lifetime[offered])


def _gap(value: Any, other: Any) -> Floats:
    return np.where(np.abs(value - other) <= TIE * np.abs(value), 0.0, value - other)


def mixtures(
    branches: Branches, posterior: Posterior, probes: Ints, shares: Floats
) -> list[Mixture]:
    """What is played under each symbol: the base of line 4, and the probe of line 8."""
    models = np.append(posterior.others, posterior.leader)
    weights, bases = np.append(posterior.weights, posterior.lead), []
    for table in branches.tables:
        roots = table.take(models)
        bases.append((roots, weights) if np.ptp(roots) else (roots[:1], np.ones(1)))

    def probed(base: Mixture, probe: int, share: float) -> Mixture:
        if share == 1:
            return np.array([probe], np.int32), np.ones(1)
        return np.append(base[0], np.int32(probe)), np.append((1 - share) * base[1], share)

    return [
        probed(bases[table], probe, share) if share else bases[table]
        for table, probe, share in zip(branches.table_of, probes, shares, strict=True)
    ]


def _objection(planning: Planning) -> str | None:
    if planning == EXACT:
        return None
    return "it prices every trajectory of exact, undiscounted plans, so it takes no [planning]"


DIRECTED = Learner(
    directed,
    Traits(diagnostics=SET_AND_ESTIMATE),
    objection=_objection,
    paced_by=("nats", "probe", "batch"),
    growth=lambda settings: min(settings["nats"], settings["batch"] or _MOST_GROWTH),
)
