"""One run of one learner."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import whole_number
from ..kernels.random import stream
from ..model import layout as layouts
from ..model.lmdp import LMDP, with_tables
from ..model.model_class import ModelClass, as_class
from ..parameters import MOST_EPISODES
from . import find_learner
from .run import Run, Truth, checkpoints, draw_truth, member_truth, tie_order
from .table import runs_table


def learn(
    models: Iterable[LMDP],
    truth: int | LMDP | None = None,
    *,
    learner: str | type,
    episodes: int,
    seed: int = 0,
    **parameters: Any,
) -> pa.Table:
    """Regret and diagnostics at each checkpoint. Further keywords, like `batch`, go to the learner.

    `truth` is an index into `models`, a model from outside the class, or None to draw by the seed.
    """
    models, kind = as_class(models), find_learner(learner)
    episodes = whole_number("episodes", episodes, 1, MOST_EPISODES)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    settings = kind.parameters.resolve(parameters)
    if kind.check:
        kind.check(**settings)
    if isinstance(truth, LMDP):
        true = _outside_truth(models, truth)
    else:
        index = draw_truth(models, 0, seed) if truth is None else truth
        true = member_truth(models, whole_number("truth", index, 0, len(models) - 1))
    rng = stream(np.random.SeedSequence([seed, 2]))
    rows = kind.play(Run(true, episodes, tie_order(len(models), 0, seed), rng), **settings)
    labels = {
        "learner": pa.array([learner if isinstance(learner, str) else learner.__name__]),
        "seed": pa.array([seed]),
        "truth": pa.array([true.index if true.index >= 0 else None], pa.int64()),
    }
    plain = bool | int | float | str
    labels |= {
        name: pa.array([value]) for name, value in settings.items() if isinstance(value, plain)
    }
    return runs_table(labels, checkpoints(episodes), rows[None])


def _outside_truth(models: ModelClass, model: LMDP) -> Truth:
    """The truth with its class, both on a layout that has the outcomes of either."""
    layouts.require_same_sizes("truth", model.layout, "the class", models.layout)
    layout = layouts.union([models.layout, model.layout])
    width = max(model.vectors.shape[1], models.tables.pool.shape[1])

    def widened(one: LMDP) -> LMDP:
        return with_tables(one, layout, layouts.embed(one.vectors, one.layout, layout, width))

    models, model = ModelClass(map(widened, models)), widened(model)
    equal = (i for i in range(len(models)) if np.array_equal(models.vectors_of(i), model.vectors))
    return Truth(models, model, next(equal, -1))
