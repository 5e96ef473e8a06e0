"""A lower bound on regret for any class, by a change of measure (Garivier and others, 2019).

The proof compares all models with one *reference*, at a weight s ≥ 0 on that model's regret. Each
(reference, s) is a *program*. `marks` are the K that are wanted, in rising order.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..engine.account import checkpoints
from ..families.box import Box
from ..information.history_tree import require_small
from ..kernels.jit import Floats
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass, as_class
from ..planning.plans import class_plans
from ..planning.settings import Planning
from ..support.errors import InputError
from ..support.interrupt import breathe, watched
from ..support.notes import Patience, duration, note, say
from ..support.parameters import MOST_EPISODES, Switch, typed, whole_number
from .box_points import lists_in
from .choosing import mean_model, references_of
from .reference import Reference, Witness, is_one_policy_optimal

_PER_DECADE = 12  # values of K that are tried; the peak of a bound between two is under 1% higher
_COLUMNS = {
    "episode": pa.int64(), "bound": pa.float64(), "reference": pa.int64(), "s": pa.float64(),
    "binding": pa.list_(pa.int64()), "reference_regret": pa.float64(),
}  # fmt: skip


class Bound(NamedTuple):
    witnesses: list[Witness]  # one for each K
    why_zero: str | None  # a message for the user, if the bound at the last K is 0


def lower_bound(
    models: Iterable[LMDP] | Box,
    episodes: float | Sequence[float],
    reference: int | None = None,
    informed: bool = True,
    *,
    discount: float = 1.0,
) -> pa.Table:
    """No learner has less expected regret than this on the worst model of the class.

    It binds learners that see symbols, states and observations, and know nothing else of the truth.
    So it does not bind those with hindsight. docs/lower-bound.md has the proof.

    Parameters
    ----------
    models : sequence of LMDP, or Box
    episodes : int or list of int
        K, for the bound at a run's checkpoints; or each K that is wanted.
    reference : int, optional
        The model that the others are compared with. By default the most promising ones are
        tried, and the class's mean model.
    informed : bool
        Whether regret is against informed policies. If not, it binds only blind learners.
    discount : float
        Of the reward at each later step.

    Returns
    -------
    pyarrow.Table
        A row for each `episode`, with the `bound` and its witness: the `reference`, which is
        null for the mean model, the proof's `s`, the models that are `binding`, and the
        `reference_regret` of the best play. On a box, a model is given as its parameters.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> row = fl.lower_bound(fl.hard_family(8, epsilon=0.01), [10**5]).to_pylist()[0]
    >>> 0 < row["bound"] < 10**5 * 7 * 0.01 / 128, len(row["binding"]) > 1
    (True, True)
    """
    planning = Planning.checked({"discount": discount}, prefix="")
    models, kinds = models if isinstance(models, Box) else as_class(models), _COLUMNS
    if isinstance(models, Box):
        point = pa.struct([(name, pa.float64()) for name in models.unknown])
        kinds = _COLUMNS | {"reference": point, "binding": pa.list_(point)}
    marks, patience, stage = _marks(episodes), Patience(5.0), [""]

    def show_progress() -> None:
        if patience.is_up():
            say(f"The bound is {stage[0]}, after {duration(patience.elapsed)}")

    with watched(show_progress):
        found = bound_of(
            models, marks, reference, typed("informed", informed, Switch), planning,
            lambda words: stage.__setitem__(0, words),
        )  # fmt: skip
    if found.why_zero:
        note(found.why_zero)
    return pa.table(columns_of(marks, found), pa.schema(kinds))


def columns_of(marks: Sequence[int], found: Bound) -> dict[str, Any]:
    return dict(zip(_COLUMNS, [marks, *zip(*found.witnesses, strict=True)], strict=True))


def _marks(episodes: Any) -> list[int]:
    """One K stands for its `checkpoints`: whole numbers that rise geometrically from 1 to K."""
    episodes = episodes.tolist() if isinstance(episodes, np.ndarray) else episodes
    if not isinstance(episodes, Sequence) or isinstance(episodes, str):
        return checkpoints(whole_number("episodes", episodes, 1, MOST_EPISODES)).tolist()
    if not len(episodes):
        raise InputError("episodes is an empty list")
    return sorted({whole_number("episodes", one, 1, MOST_EPISODES) for one in episodes})


def bound_of(
    models: ModelClass | Box, marks: Sequence[int], reference: int | None, informed: bool,
    planning: Planning, begin: Callable[[str], None] = lambda stage: None,
) -> Bound:  # fmt: skip
    """A `reference` of None tries the promising ones. `begin` is told each stage, in words."""
    if isinstance(models, Box):
        if reference is not None:
            raise InputError("reference is a model's number, and the models of a box have none")
        key = ("bound", *marks, informed, planning)  # a sweep asks once for each of its truths
        return models._derived.get(key, lambda: _on_box(models, marks, informed, planning, begin))
    if reference is not None:
        reference = whole_number("reference", reference, 0, len(models) - 1)
    require_small(models, len(models), 2, informed)  # refuse early; 2 is the fewest groups
    begin("planning the models")
    plans, references = class_plans(models, informed, planning), list[Reference]()
    chosen = (
        references_of(models, plans, informed, planning.discount)
        if reference is None
        else [reference]
    )
    for index in chosen:  # None is the mean model, which is appended to a copy of the class
        begin(f"comparing the models with {'their mean' if index is None else f'model {index}'}")
        own = (
            ModelClass([*map(models.aligned, range(len(models))), mean_model(models)])
            if index is None
            else models
        )
        references.append(Reference(own, index, plans.values, informed, planning))
    witnesses = [witness for _, witness in _best_of(references, marks, begin)]
    why_zero = None if witnesses[-1].bound else _why_zero(models, references, informed, planning)
    return Bound(witnesses, why_zero)


def _on_box(
    box: Box, marks: Sequence[int], informed: bool, planning: Planning, begin: Callable[[str], None]
) -> Bound:
    """The best bound over some finite lists in the box. Each list begins with its reference."""
    require_small(box._probes, len(box._probes), 2, informed)
    begin("looking for where the best policy changes")
    points_of = dict[Reference, Floats]()
    for points in lists_in(box, informed, planning):
        begin("comparing a model with its neighbours")
        models = ModelClass(box.models_at(points))
        require_small(models, len(models), 2, informed)
        plans = class_plans(models, informed, planning)
        # Neighbours on both sides of a border look alike from it, but no policy suits both.
        points_of[Reference(models, 0, plans.values, informed, planning, plans.best)] = points
    references, witnesses = list(points_of), []
    for winner, witness in _best_of(references, marks, begin):
        if winner:  # None until some bound is above 0
            own, *binding = map(box.parameters_at, points_of[winner][[0, *witness.binding]])
            witness = witness._replace(reference=own, binding=binding)
        witnesses.append(witness)
    if witnesses[-1].bound:
        return Bound(witnesses, None)
    if _has_one_best_policy(box._probes, informed, planning):  # which proves nothing of the rest
        said = "some policy is optimal in every model that was tried in the box"
        return Bound(witnesses, f"no bound above 0 was found: {said}")
    return Bound(witnesses, _none_found(references))


def _best_of(
    references: list[Reference], marks: Sequence[int], begin: Callable[[str], None]
) -> list[tuple[Reference | None, Witness]]:
    """Regret cannot fall, so the bound at K is the best over references, s and all K' ≤ K."""
    programs = [(one, program) for one in references for program in one.programs]
    winner, best, found = None, Witness(0.0, None, None, [], None), {}
    for episodes in np.union1d(checkpoints(marks[-1], _PER_DECADE), marks).tolist():
        begin(f"at K = {episodes:.3g}")
        breathe()
        # The last winner goes first, so that most others can be dropped at once.
        programs.sort(key=lambda pair: (pair[0], pair[1].s) != (winner, best.s))
        for one, program in programs:
            if (better := one.improved(best, program, episodes)) is not best:  # it proves more
                winner, best = one, better
        found[episodes] = winner, best
    return [found[one] for one in marks]


def _why_zero(
    models: ModelClass, references: list[Reference], informed: bool, planning: Planning
) -> str:
    if len(models) == 1:
        return "the bound is 0, since a class of one model leaves nothing to learn"
    if _has_one_best_policy(models, informed, planning):
        policy = "policy" if informed else "blind policy"
        return f"the bound is 0, since some {policy} is optimal in every model"
    return _none_found(references)


def _has_one_best_policy(models: ModelClass, informed: bool, planning: Planning) -> bool:
    values = class_plans(models, informed, planning).values
    return is_one_policy_optimal(models, values, informed, planning)


def _none_found(references: list[Reference]) -> str:
    """A reference's `infinite` counts the models of its own list whose KL from it is infinite."""
    said = "no bound above 0 was found, though no policy is optimal in every model"
    if left_out := max(one.infinite for one in references):
        said += (
            ". The proof leaves out the models that give probability 0 to an episode of the "
            f"reference, up to {left_out:,} of them"
        )
    return said
