"""Episodes as users hold them."""

from __future__ import annotations  # so that help() shows short signatures

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..kernels.jit import Flags, Floats, Ints, Longs
from ..support.choices import in_order
from ..support.errors import InputError
from .checks import as_array, refuse_entries
from .labels import ROLES, Labels, Names
from .layout import require_room
from .payoffs import common_payoffs

_STEPS = ("states", "actions", "observations")


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Episodes:
    """Episodes as arrays of whole numbers, which it gives back as attributes.

    `episodes[rows]` takes some of them, by a slice, numbers or a mask. `read_episodes` makes them
    from a log, and then `names` says what the numbers stand for.

    Parameters
    ----------
    side : (n,) array
        Each episode's symbol.
    states : (n, H + 1) array
    actions, observations : (n, H) array
    counts : (n,) array, optional
        How many equal episodes each row stands for; by default one.
    contexts : (n,) array, optional
        Each row's context, where that is known.
    lengths : (n,) array, optional
        The steps of each episode, if some were cut. A cut episode says nothing of what came later,
        and the rest of its row is ignored. With lengths, H need not be a model's horizon.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> episodes = fl.Episodes([0, 1], [[0, 1], [1, 0]], [[1], [0]], [[0], [0]], lengths=[1, 0])
    >>> episodes[1:].lengths.tolist()
    [0]
    """

    side: Ints
    states: Ints
    actions: Ints
    observations: Ints
    counts: Longs
    contexts: Ints | None = None
    _lengths = None  # unless they were given
    _labels = Labels()  # what the numbers stand for: names, and `payoffs` (observations' rewards)

    def __init__(
        self,
        side: ArrayLike,
        states: ArrayLike,
        actions: ArrayLike,
        observations: ArrayLike,
        counts: ArrayLike | None = None,
        contexts: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
    ) -> None:
        given = {"side": side, "states": states, "actions": actions, "observations": observations}
        given |= {"counts": counts, "contexts": contexts, "lengths": lengths}  # type: ignore[dict-item]
        # A mask is refused later, unless it only hides the padding.
        arrays: dict[str, Any] = {
            name: value if isinstance(value, np.ma.MaskedArray) else as_array(name, value)
            for name, value in given.items()
            if value is not None or name in ("side", *_STEPS)
        }
        if arrays["actions"].ndim != 2:
            raise InputError(
                f"actions has shape {arrays['actions'].shape}, but must have shape (n, H)"
            )
        n, horizon = arrays["actions"].shape
        arrays.setdefault("counts", np.ones(n, np.int64))
        for name, array in arrays.items():
            shape = (n, horizon + (name == "states")) if name in _STEPS else (n,)
            if array.shape != shape:
                raise InputError(f"{name} has shape {array.shape}, but actions asks for {shape}")
        if lengths is not None:
            ends = _whole_numbers("lengths", arrays.pop("lengths"), np.int32)
            refuse_entries(
                "lengths", ends, (ends < 0) | (ends > horizon), f"there are {horizon} steps"
            )
            object.__setattr__(self, "_lengths", ends)
            arrays |= {
                name: np.ma.where(self._inside(name, horizon), arrays[name], 0) for name in _STEPS
            }
        for name, array in arrays.items():
            kind = np.int64 if name == "counts" else np.int32
            object.__setattr__(self, name, _whole_numbers(name, array, kind))

    @property
    def lengths(self) -> Ints:
        """(n,): the steps of each episode."""
        if self._lengths is None:
            return np.full(len(self), self.actions.shape[1], np.int32)
        return self._lengths

    @property
    def names(self) -> Names:
        """What each number of a "state", an "action" and a "symbol" stands for."""
        if self._labels.names:
            return {role: list(own) for role, own in self._labels.names.items()}
        highest = {role: getattr(self, field).max(initial=0) for role, (field, _) in ROLES.items()}
        return {role: list(range(last + 1)) for role, last in highest.items()}

    def _inside(self, name: str, horizon: int) -> Flags:
        """A mask for the array `name`: False at the padding after the end of a cut episode."""
        if name not in _STEPS:
            return np.ones(len(self.lengths), np.bool_)
        extra = name == "states"
        return np.arange(horizon + extra) < self.lengths[:, None] + extra

    def __repr__(self) -> str:
        ends = (self.lengths.min(), self.lengths.max()) if len(self) else self.actions.shape[1:]
        steps = " to ".join(map(str, dict.fromkeys(ends)))
        told = ", with contexts" if self.contexts is not None else ""
        return f"Episodes({self.counts.sum():,} in {len(self):,} rows, of {steps} steps{told})"

    def __len__(self) -> int:
        return len(self.side)

    def __getitem__(self, rows: Any) -> Episodes:
        """Some rows, by a slice, numbers or a mask. All names are kept."""
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows) if np.size(rows) else np.empty(0, int)
        arrays = [
            getattr(self, name) for name in ("side", *_STEPS, "counts", "contexts", "_lengths")
        ]
        return labelled(self._labels, *(None if one is None else one[rows] for one in arrays))

    @staticmethod
    def join(parts: Iterable[Episodes]) -> Episodes:
        """Several sets of episodes as one, with equal rows merged and their counts added up.

        Parameters
        ----------
        parts : iterable of Episodes
            Logs are matched by their names, and rewards by value.

        Returns
        -------
        Episodes

        Examples
        --------
        >>> import fastlmdp as fl
        >>> one = fl.Episodes([0], [[0, 1]], [[1]], [[0]])
        >>> fl.Episodes.join([one, one]).counts
        array([2])
        """
        listed: list[Episodes] = [parts] if isinstance(parts, Episodes) else list(parts)
        if not listed or not all(isinstance(one, Episodes) for one in listed):
            raise InputError("Episodes.join takes a list of one or more Episodes")
        listed = [one for one in listed if len(one)] or listed[:1]
        horizons = {one.actions.shape[1] for one in listed}
        is_cut = any(one._lengths is not None for one in listed)
        if len(horizons) > 1 and not is_cut:
            raise InputError(
                f"episodes of {sorted(horizons)} steps cannot be joined, unless the shorter ones "
                "were cut. If so, give them lengths="
            )
        if len({one.contexts is None for one in listed}) > 1:
            raise InputError("episodes with and without contexts cannot be joined")
        labels, listed = _with_common_labels(listed)
        horizon, ends = max(horizons), np.cumsum([len(one) for one in listed])
        fields = ["side", *_STEPS, *(["contexts"] if listed[0].contexts is not None else [])]
        fields += ["lengths"] if is_cut else []
        starts = np.cumsum([0, 1, horizon + 1, horizon, horizon, 1, 1][: len(fields) + 1])
        if len(horizons) > 1:
            require_room("The padded episodes", ends[-1] * starts[-1] / 2, "Cut the longest ones.")
        rows = np.zeros((ends[-1], starts[-1]), np.int32)  # all fields in a row, to sort and merge
        for one, block in zip(listed, np.split(rows, ends[:-1]), strict=True):
            for name, start in zip(fields, starts, strict=False):
                columns = getattr(one, name) if name in _STEPS else getattr(one, name)[:, None]
                block[:, start : start + columns.shape[1]] = columns
        order = np.argsort(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), kind="stable")
        rows, counts = rows[order], np.concatenate([one.counts for one in listed])[order]
        first = np.flatnonzero(np.append(True, (rows[1:] != rows[:-1]).any(axis=1))[: len(rows)])
        refuse_entries("counts", counts, counts < 0, "counts cannot be negative")
        if (np.add.reduceat(counts.astype(float), first) >= 2.0**63).any():
            raise InputError(
                "the counts of equal episodes add up to over 9.2e18, which is too many"
            )
        rows = rows[first]
        merged = zip(fields, np.hsplit(rows, starts[1:-1]), strict=True)
        arrays = {name: array if name in _STEPS else array[:, 0] for name, array in merged}
        return labelled(labels, **arrays, counts=np.add.reduceat(counts, first))


def labelled(labels: Labels, *arrays: Any, **named: Any) -> Episodes:
    episodes = Episodes(*arrays, **named)
    object.__setattr__(episodes, "_labels", labels)
    return episodes


def unchecked(labels: Labels, arrays: dict[str, np.ndarray]) -> Episodes:
    """Episodes from copies of the engine's arrays, by field name. It skips checks, for speed."""
    episodes = Episodes.__new__(Episodes)
    fields = vars(episodes)
    fields["_labels"] = labels
    for name, array in arrays.items():
        fields[name] = array.copy()
    return episodes


def renumbered(episodes: Episodes, numbers: dict[str, np.ndarray], labels: Labels) -> Episodes:
    """A copy in which each array that `numbers` names has numbers[name][v] for each value v."""
    arrays = {name: getattr(episodes, name) for name in ("side", *_STEPS, "counts", "contexts")}
    arrays |= {name: own[arrays[name]] for name, own in numbers.items()}
    return labelled(labels, **arrays, lengths=episodes._lengths)


def _with_common_labels(parts: list[Episodes]) -> tuple[Labels, list[Episodes]]:
    """The same episodes, with equal names and equal rewards under one number."""
    labels = next((one._labels for one in parts if one._labels.is_log), parts[0]._labels)
    payoffs, places = common_payoffs(_rewards_to_match(parts))
    numbers = [{"observations": own} if len(own) else {} for own in places]  # empty: no change
    labels = labels._replace(payoffs=payoffs, reward=payoffs if len(payoffs) else labels.reward)
    are_named = labels.is_log or all(one._labels.names for one in parts)
    if are_named and any(one._labels.names != labels.names for one in parts):
        names = {
            role: in_order(name for one in parts for name in one.names[role]) for role in ROLES
        }
        for role, (field, _) in ROLES.items():
            if len({None in one.names[role] for one in parts}) > 1:  # None: a log lacks the role
                raise InputError(f"episodes with and without a {role} cannot be joined")
            place = {name: number for number, name in enumerate(names[role])}
            for one, own in zip(parts, numbers, strict=True):
                own[field] = np.array([place[name] for name in one.names[role]])
        labels = labels._replace(names=names)
    pairs = zip(parts, numbers, strict=True)
    return labels, [renumbered(one, own, labels) if own else one for one, own in pairs]


def _rewards_to_match(parts: list[Episodes]) -> list[Floats]:
    """What each part's observations pay. An empty list means that they go by their index."""
    labels = [one._labels for one in parts]
    if not any(own.is_log and len(own.payoffs) for own in labels):
        return [own.payoffs for own in labels]
    # A log's indices mean nothing elsewhere, so here even a model of arrays is matched by value.
    for one, own in zip(parts, labels, strict=True):
        if own.is_log and not len(own.payoffs) and one.lengths.any():
            raise InputError("episodes with and without a reward cannot be joined")
    return [own.payoffs if own.reward is None else own.reward for own in labels]


def _whole_numbers(name: str, value: ArrayLike, kind: type) -> np.ndarray:
    given = as_array(name, value)
    if given.dtype == kind and given.flags.c_contiguous and given.flags.writeable:
        return given
    if given.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold whole numbers, not {given.dtype.name}")
    with np.errstate(invalid="ignore"):
        array = np.require(given, kind, ["C", "W"])
    if given.dtype != kind:
        refuse_entries(name, given, array != given, "entries must be whole numbers in range")
    return array
