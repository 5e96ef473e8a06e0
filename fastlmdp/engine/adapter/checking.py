"""Checking a compiled learner against the same class in Python.

No list of forbidden calls can be complete, since Numba differs from NumPy in many small ways. So
some calls are made both ways, from the same state, and their results are compared. Those are the
calls of a run's first rounds, and of a few rounds around each checkpoint.

`update_object` copies the compiled attributes to the Python object. The two share their arrays.
"""

import copy
import math
import time
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ...model.policy import BySymbol
from ...support.errors import InputError
from ..run import Run
from .compiling import CompiledLearner
from .guards import DROP_IT
from .knowledge import Knowledge

_FIRST_ROUNDS, _LATER_ROUNDS = 300, 4
_FIRST_SECONDS, _LATER_SECONDS = 0.2, 0.01  # for a class's first run, and for a later one
_MOST_ROWS = 100  # of the episodes in one call; Python would be slow on more
_NUDGES = 100  # tries at moving Python's result by a change in the last digits
_PROPOSAL = "its result"  # its key in a State, and its name in an error

State = dict[str, Any]  # the attributes, and what a call gave


class Check:
    """One run's checks. They are made only if 0, 1, 2, 4, … runs of its `setting` have passed."""

    def __init__(self, compiled: CompiledLearner, setting: Hashable, run: Run) -> None:
        self._compiled, self._learner, self._record = compiled, compiled.learner, compiled.record
        if self._record.fault:
            raise self._record.fault
        self._setting, self._run, self._rounds = setting, run, 0
        passed = self._record.passed[setting]
        self._allowed = _LATER_SECONDS if self._record.passed.total() else _FIRST_SECONDS
        self._spent = 0.0 if passed.bit_count() <= 1 else math.inf  # seconds, of those allowed
        # Compiled code widens NumPy's scalars. In Python they keep their types, and their rules.
        self._types = {name: type(value) for name, value in self._attributes().items()}

    def next_episode(self) -> int:
        """The episode from which the next round is checked, or K if no more are."""
        if self._rounds < _FIRST_ROUNDS and self._spent < self._allowed / 2:
            return self._run.played
        later = self._run.checkpoints[self._run.checkpoints > self._run.played]
        return (
            int(later[0]) - _LATER_ROUNDS
            if len(later) and self._spent < self._allowed
            else self._run.episodes
        )

    def count_as_passed(self) -> None:
        self._record.passed[self._setting] += 1

    def both_ways(self, method: str, call_compiled: Callable[[], Any], *arguments: Any) -> None:
        """Call a method compiled, then in Python from the same state, and raise if they differ."""
        # `call_compiled` gives what it proposed. Afterwards the state is as that call left it.
        self._rounds += method == "propose"
        if self._rounds > 1 and any(len(episodes) > _MOST_ROWS for episodes in arguments):
            return call_compiled()
        self._compiled.update_object()
        start = {name: self._as_in_python(name, one) for name, one in self._attributes().items()}
        at_start = _copied(start)
        proposal = call_compiled()
        started = time.thread_time()  # from here on, nothing is left to compile
        self._compiled.update_object()
        end = self._attributes()
        found = _copied(end | {_PROPOSAL: proposal})

        def in_python(nudges: np.random.Generator | None = None) -> State:
            for name, value in start.items():
                _restore(value, at_start[name])
                setattr(self._learner, name, value if nudges is None else _nudged(value, nudges))
            with np.errstate(all="ignore"):
                given = getattr(self._learner, method)(*copy.deepcopy(arguments))
            result = _plain(given) if method == "propose" else None
            return _copied(self._attributes() | {_PROPOSAL: result})

        try:
            wanted = in_python()
            self._types |= {name: type(wanted[name]) for name in start}
            self._compare(method, found, wanted, in_python)
        except Exception as error:
            self._record.fault = error  # so that no unchecked run of this class is stored
            raise
        for name, value in end.items():
            _restore(value, found[name])
            setattr(self._learner, name, value)  # in place of a nudged copy
        self._spent += time.thread_time() - started

    def _compare(self, method: str, found: State, wanted: State, in_python: Any) -> None:
        """A difference is forgiven where a change in the last digits moves Python's own result."""
        different = [name for name in found if not _agree(found[name], wanted[name])]
        nudges = np.random.default_rng(0)
        for _ in range(_NUDGES if different else 0):
            other = in_python(nudges)
            if not (different := [one for one in different if _agree(other[one], wanted[one])]):
                return
        if different:
            name = different[0] if different[0] == _PROPOSAL else f"the attribute {different[0]}"
            values = (_brief(one[different[0]]) for one in (found, wanted))
            raise InputError(
                f"the compiled {type(self._learner).__name__}.{method} differs from Python after "
                f"{self._run.played:,} episodes: {name} is {', and in Python '.join(values)}. "
                f"Write that step more plainly, or {DROP_IT}"
            )

    def _attributes(self) -> State:
        return {name: getattr(self._learner, name) for name in self._compiled.fields}

    def _as_in_python(self, name: str, value: Any) -> Any:
        kind = self._types[name]
        return np.array(value).astype(kind)[()] if issubclass(kind, np.number | np.bool_) else value


def _plain(given: Any) -> tuple[Any, Any]:
    """A proposal as a number or a table, and its count or None."""
    policy, count = given if isinstance(given, tuple) else (given, None)
    return policy.given if isinstance(policy, BySymbol) else policy, count


def _copied(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _copied(one) for name, one in value.items()}
    if isinstance(value, tuple):
        return tuple(map(_copied, value))
    if isinstance(value, np.random.Generator):
        return _Drawn(value.bit_generator.state)
    return value.copy() if isinstance(value, np.ndarray) and value.flags.writeable else value


class _Drawn(dict[str, Any]):
    """A generator's state."""

    def __str__(self) -> str:
        return "at another place in its stream"


def _restore(value: Any, saved: Any) -> None:
    """Write what was saved back into `value` itself, since attributes may share their memory."""
    if isinstance(value, tuple):
        for own in zip(value, saved, strict=True):
            _restore(*own)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = dict(saved)
    elif isinstance(value, np.ndarray) and value.flags.writeable:
        value[...] = saved


def _nudged(value: Any, rng: np.random.Generator) -> Any:
    """The value with its floats moved in their last digits. A writable array changes in place."""
    if isinstance(value, Knowledge):
        value = copy.copy(value)
        value._view = _nudged(value._view, rng)
    elif isinstance(value, tuple):
        parts = [_nudged(one, rng) for one in value]
        value = value._make(parts) if hasattr(value, "_make") else tuple(parts)
    elif (
        isinstance(value, float | np.floating | np.ndarray) and np.asarray(value).dtype.kind == "f"
    ):
        factors = 1 + 8 * np.finfo(np.asarray(value).dtype).eps * rng.normal(size=np.shape(value))
        if isinstance(value, np.ndarray) and value.flags.writeable:
            value *= factors
        else:
            value = value * factors
    return value


def _agree(first: Any, second: Any) -> bool:
    """Whether they are equal, but for about the last 40% of a float's digits."""
    if first is second:
        return True
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_agree, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or (first == second).all():
        return first.shape == second.shape
    floats = [np.finfo(one.dtype).eps for one in (first, second) if one.dtype.kind in "fc"]
    if not floats or second.dtype == object:
        return False
    rounding, size = max(floats) ** 0.6, np.abs(first[np.isfinite(first)]).max(initial=0)
    with np.errstate(all="ignore"):
        return np.allclose(first, second, rounding, max(floats) * 100 * size, equal_nan=True)


def _brief(value: Any) -> str:
    if isinstance(value, tuple) and value[1:] == (None,):  # a proposal with no count
        value = value[0]
    with np.printoptions(threshold=6, precision=6):
        return " ".join(str(value).split())
