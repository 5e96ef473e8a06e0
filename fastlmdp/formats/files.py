"""Loading and saving models."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..model.checks import distributions
from ..model.edits import with_hidden_rewards, with_parts
from ..model.lmdp import LMDP, require_model
from ..support.errors import InputError, errors_in
from ..support.storage import read_bytes, unpacked_name
from .csv_format import (
    MultiModel,
    ids_of,
    initial_files,
    only_initial,
    parse_multi_model,
    start_at,
    write_multi_model,
)
from .distributions import parse_initial, read_prior, read_side
from .npz_format import parse_npz, write_npz
from .signatures import explained

FilePath = str | os.PathLike[str]
_ADVICE = "Write the model as a multi-model CSV file, or build it with fl.LMDP and save it as .npz"


@dataclass(frozen=True)
class ModelFile:
    """A file's content, and that of the initial.csv beside it. It can travel to any worker."""

    name: str = field(compare=False)
    data: bytes = field(repr=False)
    initial: bytes | None = field(repr=False)  # None if there is no such file
    # Each initial.csv found, packed or not. `only_initial` refuses two, unless a start is given.
    initial_paths: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    @classmethod
    def read(cls, path: FilePath, folder: Path = Path()) -> "ModelFile":
        full = folder / Path(path).expanduser()
        file = cls(str(path), read_bytes(full), None)
        if not (file.is_csv and (beside := initial_files(full))):
            return file
        shown = tuple(Path(path).with_name(one.name) for one in beside)
        return cls(file.name, file.data, read_bytes(beside[0]), shown)

    @property
    def is_csv(self) -> bool:
        """Any file counts as CSV unless its content or its name, less .gz and such, is .npz."""
        is_zip = self.data.startswith(b"PK\x03\x04") and b".npy" in self.data
        return not (is_zip or unpacked_name(self.name).lower().endswith(".npz"))

    @property
    def rows(self) -> MultiModel:
        """The parsed rows, for a CSV file."""
        try:
            return parse_multi_model(self.name, self.data)
        except InputError as error:
            raise explained(error, self.name, self.data, _ADVICE) from None

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(
            hashlib.sha256(self.data).digest() + (self.initial or b"")
        ).hexdigest()

    def model(
        self, horizon: int | None, hide_rewards: bool = False, start: int | None = None
    ) -> LMDP:
        if self.is_csv:
            model = self._csv_model(horizon, start)
        else:
            model = parse_npz(self.name, self.data, horizon)
            if start is not None:
                chosen = start_at(ids_of(model, "state"), start)
                model = with_parts(model, initial=np.tile(chosen, (model.contexts, 1)))
        return with_hidden_rewards(model) if hide_rewards else model

    def _csv_model(self, horizon: int | None, start: int | None) -> LMDP:
        rows = self.rows
        if horizon is None:
            raise InputError(f"{self.name} does not hold a horizon, so one must be given")
        if start is not None:
            initial = start_at(rows.state_ids, start)
        elif self.initial is not None:
            name = str(only_initial(self.initial_paths))
            initial = parse_initial(name, self.initial, rows.context_ids, rows.state_ids)
        else:
            initial = np.full(len(rows.state_ids), 1 / len(rows.state_ids))
        return rows.model(initial, horizon)


def load_model(
    path: FilePath,
    *,
    horizon: int | None = None,
    hide_rewards: bool = False,
    start: int | None = None,
    side: FilePath | ArrayLike | None = None,
    prior: FilePath | ArrayLike | None = None,
) -> LMDP:
    """Read a model from a file. Each keyword overrides what the file says.

    Parameters
    ----------
    path : str or path
        An .npz file, or a multi-model CSV file with the columns idstatefrom, idaction, idstateto,
        idoutcome (the context), probability and reward.
    horizon : int, optional
        The number of actions in an episode. A CSV file needs it.
    hide_rewards : bool
        If true, the agent sees only states.
    start : int, optional
        The id of the state in which every episode starts. By default a CSV model starts as the
        initial.csv beside it says, or else uniformly.
    side : array (I, M), str or path, optional
        P(symbol | context), or a CSV or .npy file of it.
    prior : array (M,), str or path, optional
        The chance of each context, or a CSV file with the columns idoutcome and probability.

    Returns
    -------
    LMDP
        The model.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> fl.save_model(fl.random_family(contexts=2)[0], "model.npz")
    >>> model = fl.load_model("model.npz", horizon=10, prior=[0.25, 0.75])
    >>> model.horizon, model.prior.tolist()
    (10, [0.25, 0.75])
    """
    file = ModelFile.read(path)
    model = file.model(horizon, hide_rewards, start)
    if isinstance(prior, str | os.PathLike):
        ids = file.rows.context_ids if file.is_csv else np.arange(model.contexts)
        prior = read_prior(Path(prior).expanduser(), ids)
    if prior is not None:
        model = with_parts(model, prior=distributions("prior", prior, {"M": model.contexts}, (0,)))
    if not isinstance(side, str | os.PathLike):
        return model if side is None else with_parts(model, side=side)
    try:
        matrix = read_side(Path(side).expanduser(), model.contexts)
        with errors_in(str(side)):
            return with_parts(model, side=matrix)
    except InputError as error:
        raise InputError(
            f"{error}. A side matrix has a row for each symbol and a column for each context"
        ) from None


def save_model(model: LMDP, path: FilePath) -> None:
    """Write a model to a file that `load_model` reads.

    Parameters
    ----------
    model : LMDP
        The model to save.
    path : str or path
        A file that ends in .npz, which holds any model, or in .csv. A CSV file holds no horizon,
        and needs a uniform prior, no hint and no observations but rewards.

    Returns
    -------
    None
        The file is written, and its folder is made if need be.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> fl.save_model(fl.random_family(states=4)[0], "models/first.npz")
    >>> fl.load_model("models/first.npz").states
    4
    """
    require_model(model)
    writers, path = {".npz": write_npz, ".csv": write_multi_model}, Path(path).expanduser()
    if path.suffix.lower() not in writers:
        raise InputError(f"{path} must end in .npz or .csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    writers[path.suffix.lower()](model, path)
