"""The knowledge that a plug-in may ask for: what the built-in learners have, by public names."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ...evidence.box_list import BoxList
from ...evidence.likelihoods import Likelihoods, no_likelihoods
from ...evidence.posterior import leader_of
from ...families.box import Box
from ...information.menu_tables import divergence_table, value_table
from ...kernels.formulas import gap
from ...kernels.jit import Floats, Longs, Records
from ...model.graphs import PolicyGraph, TooManyHistories, joined
from ...model.layout import MOST_NUMBERS
from ...model.lmdp import LMDP
from ...model.model_class import ModelClass, as_class
from ...model.policy import GraphPolicy, Policy, PolicyLike, as_policy
from ...planning.plans import class_plans, member_plan
from ...planning.settings import Planning
from ...support.cache import Cache
from ...support.parameters import Switch, typed, whole_number
from ..rounds import PROGRESS
from ..run import Run
from ..turn import Menu


class KnowledgeView(NamedTuple):
    """A `Knowledge` as compiled code sees it. entries.py gives it `leader` and `episode`."""

    log_likelihood: Floats
    values: Floats
    played: Longs
    parameters: Floats
    progress: Records


class Knowledge:
    """What a plug-in learner knows of its class. It shows nothing of the truth.

    A learner gets one by naming the parameter `knowledge`, and the engine keeps it up to date.
    It gives each policy a number, which `propose` can return. Number i is model i's plan, and
    `add` numbers further policies. Make one yourself to try a learner outside a run.

    Its arrays are read-only. `gaps` and `divergences` are refused past 2e8 numbers, which is 584
    models for `divergences`, or past 3e10 steps.

    Parameters
    ----------
    models : sequence of LMDP, or Box
    blind : bool
        Whether the plans are blind.
    planning : dict, optional
        Like a spec's [planning].

    Examples
    --------
    >>> import fastlmdp as fl
    >>> knowledge = fl.Knowledge(fl.random_family(models=4))
    >>> knowledge.add([[0, 0, 0]] * 3)
    4
    >>> knowledge.gaps().shape, knowledge.divergences().shape
    ((4, 5), (4, 4, 5))
    """

    def __init__(
        self,
        models: Iterable[LMDP] | Box,
        blind: bool = False,
        planning: Mapping[str, Any] | None = None,
    ) -> None:
        drawn = BoxList(models, np.random.default_rng(0)) if isinstance(models, Box) else None
        listed = as_class(drawn.models if drawn else models)  # type: ignore[arg-type]
        likelihoods = no_likelihoods(listed, np.arange(len(listed), dtype=np.int32))
        informed, settings = not typed("blind", blind, Switch), Planning.checked(planning or {})
        self._begin(listed, drawn, likelihoods, informed, settings)

    def _begin(
        self, models: ModelClass, drawn: BoxList | None, likelihoods: Likelihoods, informed: bool,
        planning: Planning,
    ) -> None:  # fmt: skip
        """If the class is a box, `models` is a finite sample of it, and `drawn` has its points."""
        self._models, self._informed, self._planning = models, informed, planning
        self._plans = class_plans(models, informed, planning)
        self._likelihoods = likelihoods
        self._added: list[Policy] = []
        # A box makes a new Knowledge for each sample. There an added policy is known by a key, of
        # its number and graph, so that it gets back the episodes that it had on the sample before.
        self._numbers: dict[bytes, int] = {}
        self._counts_before: dict[bytes, int] = {}
        self._played = np.zeros(len(models), np.int64)  # `add` doubles it, and `played` is a view
        self._progress = np.array([(leader_of(likelihoods.evidence), 0)], PROGRESS)
        scores = self._likelihoods.evidence.scores[: len(models)]
        parameters = drawn.box.values_at(drawn.points) if drawn else np.empty((len(models), 0))
        arrays = (
            scores,
            self._plans.values,
            self._played,
            np.ascontiguousarray(parameters),
            self._progress,
        )
        self._view = KnowledgeView(*map(_read_only, arrays))

    def __repr__(self) -> str:
        return (
            f"Knowledge({len(self._models):,} models, {len(self.played):,} policies, "
            f"after {self.episode:,} episodes)"
        )

    @property
    def log_likelihood(self) -> Floats:
        """(models,): of the episodes so far, without their contexts, up to one constant.

        The array changes in place as they come.
        """
        return self._view.log_likelihood

    @property
    def leader(self) -> int:
        """The likeliest model. Ties go by an order that is drawn for each seed."""
        return self._progress["leader"].item()

    @property
    def episode(self) -> int:
        """How many episodes have been played."""
        return self._progress["episode"].item()

    @property
    def values(self) -> Floats:
        """(models,): the value of each model's plan in that model."""
        return self._view.values

    @property
    def played(self) -> Longs:
        """(policies,): how many episodes each numbered policy has been played for.

        On a box, a new list's plans start at 0. A policy that is added again keeps its count.
        """
        return self._view.played

    @property
    def parameters(self) -> Floats:
        """(models, unknowns): each model's place in its box. A plain class has no unknowns."""
        return self._view.parameters

    def add(self, policy: PolicyLike) -> int:
        """Give a further policy a number.

        Parameters
        ----------
        policy
            Of any kind. An array is copied.

        Returns
        -------
        int
            Its number.
        """
        number, policy = len(self.played), as_policy(policy)
        if number == len(self._played):
            self._played = np.append(self._played, np.zeros_like(self._played))
        with suppress(TooManyHistories):  # a learner in Python can still play it
            policy = GraphPolicy(self._models.layout, graph := self._graph_of(policy))
            if self.parameters.size:
                key = b"".join(np.asarray(one).tobytes() for one in (number, *graph.automaton))
                self._numbers[key], self._played[number] = number, self._counts_before.get(key, 0)
        self._added.append(policy)
        self._view = self._view._replace(played=_read_only(self._played[: number + 1]))
        return number

    def gaps(self, symbol: int | None = None) -> Floats:
        """What each policy loses in each model, in one episode, against that model's plan.

        Parameters
        ----------
        symbol : int, optional
            Condition on it. A model that never shows it has gaps of 0.

        Returns
        -------
        (models, policies) array
        """
        values = self._table(value_table, len(self._models) ** 2, symbol, self._planning.discount)
        return gap(values.diagonal()[:, None], values)  # [i, j] is policy j's value in model i

    def divergences(self, symbol: int | None = None) -> Floats:
        """KL(i ‖ j) of one episode of each policy, in nats.

        Parameters
        ----------
        symbol : int, optional
            Condition on it. A model i that never shows it has divergences of 0.

        Returns
        -------
        (models, models, policies) array
        """
        return self._table(divergence_table, len(self._models) ** 3, symbol)

    def _table(self, build: Any, size: int, symbol: int | None, *more: float) -> Floats:
        """`build`'s table for all policies. The plans' part, of `size` numbers, is cached."""
        models, plans = self._models, self._plans
        if symbol is not None:
            symbol = whole_number("symbol", symbol, 0, models.layout.symbols - 1)
        kept = models.derived.get(
            (build, self._informed, self._planning),
            lambda: Cache(max(MOST_NUMBERS // size, 1)),
        )
        roots = plans.roots[plans.best]
        table = kept.get(
            symbol, lambda: _read_only(build(models, plans.automaton, roots, symbol, *more))
        )
        if not self._added:
            return table
        return np.concatenate([table, build(models, *joined(self._graphs()), symbol, *more)], -1)

    def _counts_of_added(self) -> dict[bytes, int]:
        return {key: int(self._played[number]) for key, number in self._numbers.items()}

    def _policy(self, number: Any) -> Policy:
        number = whole_number("the number from recommend()", number, 0, len(self.played) - 1)
        if number < len(self._models):
            return member_plan(self._models, number, self._informed, self._planning).policy
        return self._added[number - len(self._models)]

    def _graph_of(self, policy: Policy) -> PolicyGraph:
        layout = self._models.layout
        return policy.graph(layout, np.ones((len(layout.target), 1)))  # with every outcome possible

    def _graphs(self) -> list[PolicyGraph]:
        """The graphs of the added policies. One that has too many histories is refused here."""
        return list(map(self._graph_of, self._added))

    def _menu(self, with_added: bool) -> Menu:
        """`roots` has the distinct plans, and `policy_of` has the place there of each number."""
        automaton, roots, policy_of, _ = self._plans
        plans = len(roots)
        if with_added and self._added:  # the plans' graph goes first, so their roots stay valid
            automaton, added = joined([PolicyGraph(automaton, 0), *self._graphs()])
            roots = np.append(roots, added[1:])
            policy_of = np.append(policy_of, np.arange(plans, len(roots), dtype=np.int32))
        return Menu(automaton, roots, plans, policy_of, self._played)


def knowledge_for(run: Run, informed: bool) -> Knowledge:
    knowledge = Knowledge.__new__(Knowledge)
    knowledge._begin(run.models, run.box_list, run.likelihoods(), informed, run.planning)
    knowledge._progress["episode"] = run.played
    knowledge._counts_before = run.counts_of_added()
    run.counts_of_added = knowledge._counts_of_added
    return knowledge


def _read_only(array: np.ndarray) -> Any:
    view = array.view()
    view.flags.writeable = False
    return view
