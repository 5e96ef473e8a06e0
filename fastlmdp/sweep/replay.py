"""Playing a stored run again, and watching. Runs are deterministic, so a folder stores no more."""

import os
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.journal import Journal, Played
from ..kernels.jit import Floats, Longs
from ..learners import find_learner
from ..model.lmdp import LMDP
from ..model.policy import Policy
from ..result_folder.changes import Change
from ..result_folder.parts import Manifest, stream_column
from ..result_folder.points import Labels
from ..result_folder.reading import open_results
from ..specs.files import SpecLike
from ..specs.runs import cases
from ..specs.spec import Spec
from ..specs.stored import stored_spec
from ..support.errors import InputError
from ..support.interrupt import watched
from ..support.notes import Patience, duration, note, say
from ..support.parameters import whole_number
from .manifest import manifest_for, software_of
from .provenance import with_provenance
from .tasks import forget_instances, start_run


class Story:
    """What one run played. `replay` describes it."""

    def __init__(
        self, title: str, truth: LMDP, marks: Longs, journal: Journal, regret: Floats,
        stored: Floats, doubt: str | None,
    ) -> None:  # fmt: skip
        self.truth, self.faithful = truth, doubt is None  # `doubt` says how the replay differs
        # `marks` are the checkpoints, at which `regret` is the replay's and `stored` the folder's.
        self._title, self._marks, self._journal, self._doubt = title, marks, journal, doubt
        self._regret, self._stored = regret, stored
        self._blind_regret: float | None = None  # of a blind learner
        # On a box: the truth's unknowns, and those of the likeliest model in the learner's list.
        self.parameters: dict[str, float] | None = None
        self.estimate: dict[str, float] | None = None
        self._kept = sorted(journal.policies.values(), key=lambda one: -one.cost)

    def __repr__(self) -> str:
        said = f"{self._title}: regret {self._regret[-1]:.4g}, {len(self._kept):,} policies"
        return f"Story({said}{'' if self.faithful else '; NOT the stored run'})"

    def _table(self, columns: dict[str, Any]) -> pa.Table:
        return pa.table(columns, metadata={"warning": self._doubt} if self._doubt else None)

    @cached_property
    def plays(self) -> pa.Table:
        """Each policy's play since the checkpoint before. 0 cost most; null is those not kept."""
        rows = [
            (place, number, count, float(one.regret[place]))  # `place` is a checkpoint's index
            for number, one in [*enumerate(self._kept), (None, self._journal.others)]
            for place, count in one.episodes.items()
        ]
        places, numbers, counts, regrets = zip(*sorted(rows, key=lambda row: row[0]), strict=True)
        columns = {"episode": self._marks[list(places)], "policy": pa.array(numbers, pa.int64())}
        return self._table(columns | {"episodes": counts, "regret": regrets})

    @cached_property
    def symbols(self) -> pa.Table:
        """The regret so far under each symbol."""
        return self._cumulative(self._journal.losses, ["symbol"], "regret")

    @cached_property
    def visits(self) -> pa.Table:
        """The expected visits so far of each symbol, step, state and action."""
        return self._cumulative(
            self._journal.visits, ["symbol", "step", "state", "action"], "visits"
        )

    def _cumulative(self, parts: Floats, axes: list[str], name: str) -> pa.Table:
        place, *others = np.indices(parts.shape).reshape(parts.ndim, -1)
        columns = {"episode": self._marks[place]} | dict(zip(axes, others, strict=True))
        return self._table(columns | {name: parts.cumsum(axis=0).ravel()})

    def _played(self, number: int) -> Played:
        return self._kept[whole_number("the policy's number", number, 0, len(self._kept) - 1)]

    def policy(self, number: int) -> Policy:
        """The policy with this number in `plays`."""
        return self._played(number).policy  # type: ignore[return-value]

    def model(self, number: int) -> LMDP | None:
        """The model that it was planned in, if there is one."""
        return self._played(number).model


def replay(folder: str | os.PathLike[str], run_id: str, spec: SpecLike | None = None) -> Story:
    """Play one run of a results folder again, and record what it did.

    This runs the sweep's plug-ins. It takes as long as the run did, and a little more for each
    change of policy.

    Parameters
    ----------
    folder : str or path
    run_id : str
        From the column of that name.
    spec : str, path or dict, optional
        The sweep's spec, by which its plug-ins and model files are found.

    Returns
    -------
    Story
        With the tables `plays`, `symbols` and `visits`, the model `truth`, and the methods `policy`
        and `model`. `faithful` is False if the replay misses the stored regret. On a box it also
        has the true `parameters`, and the learner's last `estimate` of them.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> spec = {"episodes": 100, "instance": {"family": "random"}, "learner": [{"name": "greedy"}]}
    >>> folder = fl.run_sweep(spec, "results", progress=False)
    >>> story = fl.replay(folder, fl.read_results(folder)["run_id"][0].as_py())
    >>> story.faithful, sum(story.plays["episodes"].to_pylist())
    (True, 100)
    """
    results, run_id = open_results(Path(folder)), str(run_id)
    parts = (part.filter(pc.equal(part["run_id"], run_id)) for part in results.tables())
    if (rows := next(filter(len, parts), None)) is None:
        raise InputError(f"{folder} has no run with the id {run_id!r}")
    manifest, seed = results.manifest, rows["seed"][0].as_py()
    if (stream := rows[stream_column(manifest)][0].as_py()) is None:
        raise InputError(
            f"run {run_id} is from results format 1, whose seeds gave other draws, so it cannot be "
            "played again. Run its sweep into a new folder, and explain a run there"
        )
    (point,), sweep = Labels(manifest).points_in(rows)[0], uuid.uuid4().hex
    checked = with_provenance(stored_spec(manifest, spec, point), sweep)
    (case,) = cases(checked)  # the spec has only this run's grid point
    (prefix,) = case.prefixes
    patience = Patience(5.0)

    def show_progress() -> None:
        if patience.is_up():
            say(
                f"episode {run.drawn:.3g} of {run.episodes:.3g}, after {duration(patience.elapsed)}"
            )

    try:
        run, truth = start_run(case, sweep, seed, stream)
        run.keeps_journal = True
        with watched(show_progress):
            (measures,) = find_learner(case.learner.name).play_each(run, case.arguments, [prefix])
    finally:
        forget_instances()
    journal: Any = run.journal
    journal.settle(run.episodes)  # records the episodes of the last policy
    # `measures` has a row for each checkpoint, which begins with the regret and the blind regret.
    regret, stored, doubt = measures[:, 0], rows["regret"].to_numpy(), None
    if not np.allclose(regret, stored, rtol=1e-9, atol=0):
        doubt = (
            f"this replay is not the stored run: it loses {regret[-1]:.6g}, and that run lost "
            f"{stored[-1]:.6g}. {_likely_cause(manifest, checked, rows)}"
        )
        note(doubt)
    title = f"run {run_id}, {case.describe(seed, [prefix])}"
    story = Story(title, run._truth.model, run.checkpoints, journal, regret, stored, doubt)
    story._blind_regret = float(measures[-1, 1]) if case.learner.traits.blind else None
    if run.box_list:
        story.parameters, story.estimate = truth, run.box_list.estimate()
    return story


def _likely_cause(manifest: Manifest, spec: Spec, rows: pa.Table) -> str:
    if causes := Change(manifest, manifest_for(spec, manifest)).fates(rows).causes:
        return f"Since then, {causes[0].text}"
    now = software_of()
    for key in ("fastlmdp", "machine", "numba", "numpy", "commit"):
        for then in manifest["software"]:
            if then.get(key) != now[key]:
                return f"It was stored with {key} {then.get(key)}, and this is {now[key]}"
    return (
        "The likely cause is another type of processor, or a plug-in that draws random numbers "
        "from elsewhere than `rng`"
    )
