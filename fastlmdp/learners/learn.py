"""One run of one learner."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..engine.run import Run, tie_order
from ..engine.table import runs_table
from ..engine.truth import draw_truth, member_truth, outside_truth
from ..families.box import Box
from ..kernels.random import stream
from ..model.lmdp import LMDP
from ..model.model_class import as_class
from ..planning.settings import Planning
from ..result_folder.columns import RESERVED, free_name
from ..support.notes import note
from ..support.parameters import MOST_EPISODES, whole_number
from . import find_learner


def learn(
    models: Iterable[LMDP] | Box,
    truth: int | LMDP | Mapping[str, float] | None = None,
    *,
    learner: str | type,
    episodes: float,
    seed: int = 0,
    planning: Any = None,
    **parameters: Any,
) -> pa.Table:
    """One run of one learner.

    Parameters
    ----------
    models : sequence of LMDP, or Box
        The class that the learner is given.
    truth : int, LMDP or dict, optional
        An index into `models`, or a model from outside them. By default the seed draws one. On
        a box it is the values of the unknowns, and the seed draws those that are left out.
    learner : str or class
        A name from `fastlmdp list`, or a plug-in.
    episodes : int
        K, up to 1e14.
    seed : int
    planning : dict, optional
        Like a spec's [planning], such as {"tolerance": 0.01, "discount": 0.9}.
    **parameters
        The learner's own, such as `batch`.

    Returns
    -------
    pyarrow.Table
        Regret and diagnostics, with a row for each checkpoint.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> run = fl.learn(fl.hard_family(8), 3, learner="omle-informed", episodes=10**9, batch=0.1)
    >>> run["estimate"][-1].as_py()
    3
    """
    kind = find_learner(learner)
    count = whole_number("episodes", episodes, 1, MOST_EPISODES)
    seed = whole_number("seed", seed, 0, 2**63 - 1)
    if planning is not None and "planning" in kind.parameters.named:  # a plug-in's own
        parameters, planning = parameters | {"planning": planning}, None
    planning = Planning.checked({} if planning is None else planning)
    kind.require_possible(str(learner), planning, isinstance(models, Box))
    settings = kind.parameters.resolve(parameters)
    if kind.check:
        kind.check(**settings)
    if advice := kind.advice(settings):
        note(advice)
    box, values = models if isinstance(models, Box) else None, {}
    if box and not isinstance(truth, LMDP):
        truth = box.model(values := box.truth(truth, 0, seed))
    # On a box, a few fixed models stand in for the class, until the run draws a sample of its own.
    listed = box._probes if box else as_class(models)  # type: ignore[arg-type]
    if isinstance(truth, LMDP):
        true = outside_truth(listed, truth, planning)
    else:
        index = draw_truth(listed, 0, seed) if truth is None else truth
        true = member_truth(listed, whole_number("truth", index, 0, len(listed) - 1), planning)
    rng = stream(np.random.SeedSequence([seed, 2]))
    order = tie_order(box.size if box else len(listed), 0, seed)
    run, others = Run(true, count, order, rng, box=box), dict(settings)
    # The prefix axis, such as `stop`, is passed apart, as a list of the values to play.
    (measures,) = kind.play_each(run, others, [others.pop(kind.traits.prefix_axis or "", None)])
    labels = {
        "learner": pa.array([learner if isinstance(learner, str) else learner.__name__]),
        "seed": pa.array([seed]),
        "truth": pa.array([true.index if true.index >= 0 and not box else None], pa.int64()),
    }
    plain = bool | int | float | str | None
    labels |= {
        free_name(name, RESERVED): pa.array(
            [float(value) if type(value) is int and abs(value) >= 2**63 else value]
        )
        for name, value in settings.items()
        if isinstance(value, plain)
    }
    # The truth's unknowns. `free_name` adds underscores to a name that is taken.
    labels |= {free_name(name, [*RESERVED, *labels]): pa.array([values[name]]) for name in values}
    return runs_table(labels, run.checkpoints, measures[None], kind.traits.logs)
