"""Information-directed sampling (Russo and Van Roy, 2014): pay reward only for enough information.

    1  D = ∅
    2  until K episodes are played:
    3      w = the posterior given D; `rest` = the weight of all models but the likeliest
    4      the base policy: each episode draws a model from w, and plays its informed plan
    5      the candidates: the likeliest model, and seven more drawn from w without it
    6      a probe plays, under one symbol, what a candidate plays under any symbol, or when blind;
           with `search`, also what a search over all policies finds to tell the candidates apart
    7      price the base and each probe: Δ is its expected regret under w, and I is the mutual
           information between the model and its episode
    8      under each symbol, give one probe the share of episodes that most lowers Δ² / I
    9      play that mixture for 1 + `nats` · `rest` / I episodes, and add them to D

Line 7 prices the base by the candidates' plans, which is right on average. Line 9 holds 20 times as
long once `rest` is below 1e-3, and never for more than 1 + γ n episodes, where n counts all so far
and γ is `batch` or else 10. With `probe` = false, lines 6 and 8 fall away, and what is left is
posterior sampling.

By default line 6 searches wherever that is cheap, and wherever the plans have stopped teaching.
Without it, a class whose plans never test each other would have linear regret.

A price holds for one episode, and a round may have billions. So line 8 gives a probe no more
episodes than it can still learn from. Without that limit, a probe that tests one model of 100,000
would take a whole round from the base, which tests them all.

With a truth outside the class, the evidence can swing to and fro for ever. So once the odds
against the leader have not halved for far longer than any model explains, each round adds at least
a tenth to the episodes.

The *leader* is the likeliest model, and `lead` is its weight. A *branch* is what a policy plays
once the symbol is known. All branches lie in one graph, the `automaton`, and go by their *roots*.
The posterior's `weights` have 0 for the leader. `gap(a, b)` is a - b, or 0 where the two tie.
"""

import math

import numpy as np

from ..engine.account import ESTIMATE
from ..engine.learner import SET_AND_ESTIMATE, Learner
from ..engine.pace import Pace
from ..engine.run import Run
from ..engine.world import World
from ..evidence.posterior import Posterior, posterior_of
from ..information.prices import Price, Pricer
from ..information.probe_search import ProbeSearch
from ..information.shares import RoundLimit, Tradeoffs, choose_shares
from ..kernels.formulas import gap
from ..kernels.jit import Floats, Ints
from ..model.graphs import PolicyGraph
from ..planning.branches import Branches, class_branches
from ..planning.mixtures import Mixer
from ..planning.settings import EXACT, Planning
from ..result_folder.traits import Traits
from ..support.errors import InputError
from ..support.parameters import FailureChance, NonNegative, Positive, Switch

_DRAWN_CANDIDATES = 7
_NEARLY_SURE, _LONGER = 1e-3, 20
_MOST_GROWTH, _STALLED_GROWTH = 10.0, 0.1
_QUICK_SEARCH, _SLOW_SEARCH = 1e5, 3e6  # in steps: about as long as a round takes, and as ten do
_NEVER = 1e22  # episodes; information that comes this slowly is rounding


def directed(
    run: Run,
    nats: Positive = 0.1,
    probe: Switch = True,
    batch: NonNegative = 0.0,
    delta: FailureChance = 0.05,
    search: Switch | None = None,
) -> Floats:
    models, branches = run.models, class_branches(run.models)
    pricer = Pricer(models, branches.automaton)
    mixer = Mixer(models.layout, branches.automaton, branches.tables)
    likelihoods = run.likelihoods(delta, samples=True)  # line 1
    world = World(run, likelihoods)
    rng, stall = run.generator(), _Stall(len(models), nats)
    searcher = None
    if probe and search is not False:
        searcher = ProbeSearch(models, branches.automaton, 1 + _DRAWN_CANDIDATES, bool(search))
    while run.played < run.episodes:  # line 2
        posterior = posterior_of(likelihoods.evidence)  # line 3
        drawn = posterior.draw_others(_DRAWN_CANDIDATES, rng)
        candidates = np.append(posterior.leader, drawn)  # line 5
        probes = probes_of(branches, candidates if probe else candidates[:0])  # line 6
        tradeoffs = priced(pricer, branches, posterior, candidates, probes)  # line 7
        # Line 8 needs to know how much information line 9 will wait for.
        wanted = nats * posterior.rest * (_LONGER if posterior.rest < _NEARLY_SURE else 1)
        limit = RoundLimit(wanted, longest=(batch or _MOST_GROWTH) * run.played)
        chosen, shares, information = choose_shares(tradeoffs, limit)  # line 8
        affordable = math.inf if search else _worth_searching(wanted, information, run.played)
        if searcher and len(drawn) and searcher.steps < affordable:
            # Lines 6 to 8 again. Δ² / I stays level if a unit of regret buys 2 I / Δ nats.
            known, regret = searcher.automaton, tradeoffs.regret
            found = searcher.probes(
                posterior, drawn, 2 * tradeoffs.information / (regret or math.inf)
            )
            if searcher.automaton is not known:  # it has grown by new probes, and old roots hold
                pricer = Pricer(models, searcher.automaton)
                mixer = Mixer(models.layout, searcher.automaton, branches.tables)
            probes = np.union1d(probes, found)
            tradeoffs = priced(pricer, branches, posterior, candidates, probes)
            chosen, shares, information = choose_shares(tradeoffs, limit)
        base = base_policy(mixer, branches, posterior)  # line 4
        mixture = with_probes(mixer, base, probes, chosen, shares)
        needed = wanted / information if information > 0 else math.inf  # line 9
        if stall.lasts(posterior.rest / posterior.lead, needed < limit.longest):
            needed = max(needed, _STALLED_GROWTH * run.played)
        world.diagnose(ESTIMATE, posterior.leader)
        world.play_graph(mixture, 1 + min(needed, limit.longest))
    return world.measures()


def _worth_searching(wanted: float, information: float, played: int) -> float:
    """The steps that line 6 may spend by default. The less the plans teach, the more it may."""
    if information * _NEVER < wanted:
        return math.inf
    return _SLOW_SEARCH if information * _MOST_GROWTH * played < wanted else _QUICK_SEARCH


def base_policy(mixer: Mixer, branches: Branches, posterior: Posterior) -> Ints:
    """Line 4, as a root for each symbol: what every model's plan plays there, by its weight."""
    leader, weights, few = posterior.leader, posterior.weights.copy(), posterior.few
    weights[leader] = posterior.lead
    # `few` lists the other models that have any weight, or is None while they are many.
    support = None if few is None else np.append(few, leader)
    return mixer.of_tables(weights, support)[branches.table_of]


def probes_of(branches: Branches, candidates: Ints) -> Ints:
    """Line 6: the roots of the candidates' informed branches, and of their blind plans."""
    return np.union1d(branches.of(candidates), branches.blind[candidates])


def priced(
    pricer: Pricer, branches: Branches, posterior: Posterior, candidates: Ints, probes: Ints
) -> Tradeoffs:
    """Line 7. Both Δ and I are sums over the symbols, so each table here is (branches, symbols)."""
    plans, symbols = branches.of(candidates), np.arange(len(branches.table_of))
    roots = np.union1d(plans, probes)
    prices = Price(*np.stack([pricer.price(root, posterior) for root in roots.tolist()], axis=1))
    # The row of each root in `prices`. The leader is the first candidate, so planned[0] is its own.
    planned, probed = np.searchsorted(roots, plans), np.searchsorted(roots, probes)

    # Δ(π) = Σ_θ w(θ) · (V*_θ - V_θ(π)). It is taken as the Δ of the leader's plan, plus what π
    # loses against that plan, since those differences keep their digits when `rest` is tiny.
    led = Price(*(table[planned[0], symbols] for table in prices))
    optimum = (posterior.weights * branches.values).sum()
    leaders_regret = gap(optimum, led.others_value.sum())
    losses = posterior.lead * gap(led.leader_value, prices.leader_value)
    losses += gap(led.others_value, prices.others_value)

    # I(π) = Σ_θ w(θ) · KL(P_θ ‖ Σ w P) of one episode, which prices.py computes.
    informations = prices.information

    # The base is the candidates' plans, with the drawn ones standing for all of `rest`.
    drawn = len(candidates) - 1
    weights = np.append(posterior.lead, np.full(drawn, posterior.rest / max(drawn, 1)))[:, None]
    base_loss = (weights * losses[planned, symbols]).sum(axis=0)
    base_information = (weights * informations[planned, symbols]).sum(axis=0)
    return Tradeoffs(
        regret=max(float(leaders_regret + base_loss.sum()), 0.0),
        information=float(base_information.sum()),
        costs=losses[probed] - base_loss,
        gains=informations[probed] - base_information,
        lifetimes=prices.lifetime[probed],
    )


def with_probes(
    mixer: Mixer, base: Ints, probes: Ints, chosen: Ints, shares: Floats
) -> PolicyGraph:
    """Line 8's policy: under each symbol, its chosen probe gets its share of the episodes."""
    roots = base.copy()
    for symbol in np.flatnonzero(shares):
        share, parts = shares[symbol], np.array([base[symbol], probes[chosen[symbol]]], np.int32)
        roots[symbol] = parts[1] if share == 1 else mixer.mixed(parts, np.array([1 - share, share]))
    return mixer.by_symbol(roots)


class _Stall:
    """Notices that the odds against the leader have stopped halving. A stall then lasts for good.

    Only paced rounds count: those that were held until they had taught what was wanted.
    """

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


def _check(probe: bool, search: bool | None, **others: object) -> None:
    if search and not probe:
        raise InputError("search looks for probes, so it needs probe = true")


def _objection(planning: Planning) -> str | None:
    if planning == EXACT:
        return None
    return "it prices every trajectory of exact, undiscounted plans, so it takes no [planning]"


DIRECTED = Learner(
    directed,
    Traits(diagnostics=SET_AND_ESTIMATE),
    check=_check,
    objection=_objection,
    pace=Pace(
        set_by=("nats", "probe", "batch", "search"),
        growth=lambda settings: min(settings["nats"], settings["batch"] or _MOST_GROWTH),
        python_seconds=0.2,
    ),
)
