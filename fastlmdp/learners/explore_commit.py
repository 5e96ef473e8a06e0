"""Algorithm 2, then the best informed policy of the maximum-likelihood model."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from ..errors import InputError
from ..interrupt import breathe
from ..kernels.batches import new_walk
from ..kernels.evaluation import new_frontier
from ..kernels.evidence import new_evidence
from ..kernels.jit import DONE, NEEDS_ROOM, Floats
from ..kernels.keys import grown, key_table
from ..kernels.run_exploring import STOPPED, SWITCHED, Histories, advance_exploring
from ..kernels.tables import Automaton
from ..model.bonus import belief_graph
from ..model.layout import require_room
from ..model.policy import NO_MIX
from ..parameters import Count, EpisodeCount, FailureChance, NonNegative, Positive, checked
from .run import Run

_STOP, _RIDGE = 0.1, 1e-3


def explore_commit(
    run: Run,
    batch: NonNegative = 0.0,
    stop: NonNegative = _STOP,
    ridge: Positive = _RIDGE,
    slack: NonNegative = 2.0,
    delta: FailureChance = 0.05,
    constants: Literal["practical", "paper"] = "practical",
    accuracy: Positive | None = None,
) -> Floats:
    """`stop` is ε_pe and `ridge` is λ0. With constants = "paper" both follow from `accuracy`."""
    return explore_once(run, [stop], batch, ridge, slack, delta, constants, accuracy)[0]


def check_constants(
    constants: str, accuracy: float | None, stop: float, ridge: float, **_: Any
) -> None:
    if (constants == "paper") != (accuracy is not None):
        raise InputError('accuracy and constants = "paper" go together: give both or neither')
    if constants == "paper" and (stop, ridge) != (_STOP, _RIDGE):
        raise InputError('constants = "paper" sets stop and ridge: leave them out')


@checked
def paper_constants(
    contexts: Count,
    horizon: Count,
    models: Count,
    alpha: Positive,
    accuracy: Positive,
    episodes: EpisodeCount,
    delta: FailureChance = 0.05,
) -> dict[str, float]:
    """Algorithm 2's printed `stop` (ε_pe) and `ridge` (λ0). `alpha` is Assumption 2's."""
    beta = math.log(episodes * models / delta)
    ridge = beta * contexts**2 * horizon**2 / alpha**2
    scale = 10 * horizon * contexts**2 * math.sqrt(ridge * contexts**2 / alpha**2 + beta)
    return {"stop": alpha * accuracy / scale, "ridge": ridge}


def explore_once(
    run: Run,
    stops: Sequence[float],
    batch: float,
    ridge: float,
    slack: float,
    delta: float,
    constants: str,
    accuracy: float | None,
) -> list[Floats]:
    """The rows for each of `stops`. Their explorations are prefixes of one."""
    if constants == "paper":
        printed = _printed_constants(run, accuracy, delta)
        stops, ridge = [printed["stop"]] * len(stops), printed["ridge"]
    explorer = _Explorer(run, batch, ridge, min(slack, run.beta(delta)), delta)
    rows = {stop: explorer.rows_for(stop) for stop in sorted(set(stops), reverse=True)}
    return [rows[stop] for stop in stops]


def _printed_constants(run: Run, accuracy: Any, delta: float) -> dict[str, float]:
    from ..model.revealing import class_alpha  # SciPy's solvers are slow to import

    alpha, model = class_alpha(run.models), run.truth.model
    if alpha == 0:
        raise InputError('constants = "paper" needs a revealing side channel, but its alpha is 0')
    return paper_constants(
        model.contexts, model.horizon, len(run.models), alpha, accuracy, run.episodes, delta
    )


class _Explorer:
    def __init__(self, run: Run, batch: float, ridge: float, slack: float, delta: float) -> None:
        self._run, self._ridge, self._slack = run, ridge, slack
        self._ledger, self._evidence = run.new_ledger(batch, delta), new_evidence(run.order)
        self._ledger.state["estimate"] = run.order[0]
        self._walk = new_walk(
            run.models.layout,
            run.truth.model.source,
            run.models.indexed.silent,
            wants_histories=True,
        )
        self._length = run.models.layout.horizon + 1
        self._histories = Histories(key_table(1024, 1024 * self._length), np.zeros(1024))
        self._adopt_estimate()

    def _adopt_estimate(self) -> None:
        """Features belong to θ^k, so Λ is rebuilt from the histories whenever θ^k changes."""
        models, estimate = self._run.models, int(self._ledger.state["estimate"][0])
        graph = models.graphs.get(estimate, lambda: belief_graph(models.aligned(estimate)))
        (table, counts), seen = self._histories, self._histories.table.size[0]
        histories = table.keys[: seen * self._length].reshape(seen, self._length)
        bonuses = graph.bonuses(self._ridge, histories, counts[:seen])
        policy = Automaton(bonuses.chosen, graph.graph.tape, NO_MIX)
        self._planner = (graph.graph, graph.features, bonuses, policy)
        self._frontier = new_frontier(policy, models.tables.pool.shape[1])

    def rows_for(self, stop: float) -> Floats:
        run, models, indexed = self._run, self._run.models, self._run.models.indexed

        def advance() -> int:
            return advance_exploring(
                models.layout, models.tables, indexed.index, indexed.rows, run.truth.model.source,
                *self._planner, self._histories, self._frontier, self._walk, self._evidence,
                self._ledger, run.rng, self._slack, stop, run.episodes,
            )  # fmt: skip

        while (status := run.play(advance, self._ledger)) not in (DONE, STOPPED):
            breathe()
            if status == SWITCHED:
                self._adopt_estimate()
            elif status == NEEDS_ROOM:
                table, counts = self._histories
                require_room("The distinct histories", 2 * len(table.keys), "Reduce the horizon.")
                self._histories = Histories(grown(table), np.concatenate([counts, 0 * counts]))
        return self._ledger.rows if status == DONE else run.commit(self._ledger, self._evidence)
