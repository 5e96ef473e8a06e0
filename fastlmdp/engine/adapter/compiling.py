"""Compiling a user's class.

`__init__` has run in Python. The attributes that it left become the fields of a struct, and the
methods are compiled for that struct. Arrays and the generator are shared with the Python object.
"""

import functools
import inspect
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numba
import numpy as np
from numba.experimental import structref
from numba.extending import overload_attribute, overload_method

from ...kernels.calls import address_of, call_from_python
from ...support.cache import Cache
from ...support.errors import InputError
from ..rows import Rows
from .entries import OUR_FIELDS, episodes_type, observing, proposal_of, proposing
from .guards import DROP_IT, OPTIONS
from .knowledge import Knowledge, KnowledgeView
from .link import Link
from .reach import Reach, with_compiled_helpers
from .structs import contents, fill, handle_of, struct_at, struct_type

_CLASSES = Cache(64)


@dataclass
class Record:
    """What checking.py has found out about a class in this process."""

    passed: Counter[Hashable] = field(default_factory=Counter)  # runs, by their setting
    fault: Exception | None = None


class _CompiledClass:
    def __init__(
        self, name: str, reach: Reach, fields: dict[str, Any], unusable: dict[str, str],
        observes: bool, hindsight: bool,
    ) -> None:  # fmt: skip
        """`fields` has the attributes' Numba types, and `unusable` says why others have none."""
        kind, compiled = struct_type(name, fields | OUR_FIELDS), dict[Any, Any]()
        for member_name, member in reach.members.items():
            _give_member(kind, member_name, member, compiled)
        for attribute, cause in unusable.items():
            _refuse_attribute(kind, attribute, cause)
        propose = compiled[reach.members["propose"]]
        propose.compile((kind,))
        self.proposal = proposal_of(propose)
        self._entries = {"propose": proposing(kind, propose, self.proposal)}
        if observes:
            observe = compiled[reach.members["observe"]]
            observe.compile((kind, episodes_type(hindsight)))
            self._entries["observe"] = observing(kind, observe, hindsight)
        self.addresses = {
            method: address_of(*entry.overloads.values()) for method, entry in self._entries.items()
        }

        @numba.njit(no_cfunc_wrapper=True)
        def pack(values: Any) -> Any:
            struct = structref.new(kind)
            fill(struct, values)
            return handle_of(struct)

        self.pack, self.record = pack, Record()
        self.unpack = numba.njit(no_cfunc_wrapper=True)(lambda at: contents(struct_at(kind, at)))


class CompiledLearner:
    """One run's learner, as a struct. Its class is compiled once for each process."""

    def __init__(self, learner: object, observes: bool, hindsight: bool) -> None:
        users_class: Any = type(learner)
        methods = ["propose", "observe"] if observes else ["propose"]
        for name in methods:
            if not inspect.isfunction(inspect.getattr_static(learner, name)):
                raise InputError(f"{name} must be a plain method to be compiled, or else {DROP_IT}")
        reach, fields, unusable = Reach(users_class, methods), {}, {}
        self.learner, self.fields = learner, {}
        for name in reach.names:
            if name in reach.members or not hasattr(learner, name):
                continue
            value = _widened(getattr(learner, name))
            if (kind := _type_of(value)) is None:
                unusable[name] = _why_unusable(name, value)
            else:
                fields[name], self.fields[name] = kind, value
        self._class = _CLASSES.get(
            (users_class, hindsight, *fields.items(), *unusable.values(), *reach.fingerprint),
            lambda: _CompiledClass(
                users_class.__name__, reach, fields, unusable, observes, hindsight
            ),
        )
        self.proposal, self.record = self._class.proposal, self._class.record

    def connect(self, link: Link, shape: np.ndarray, rows: Rows) -> None:
        """Make the struct, and tell the loop its addresses. A proposed array must have `shape`."""
        ours = link.state, link.table.ravel(), shape, rows  # as in OUR_FIELDS, after the user's
        self._keeper, self._address = self._class.pack((*self.fields.values(), *ours))
        for name, address in (self._class.addresses | {"learner": self._address}).items():
            link.state[name] = address

    def call(self, method: str) -> None:
        """Call a compiled method from Python. What `propose` gives is left in the link."""
        call_from_python(self._class.addresses[method], self._address)

    def update_object(self) -> None:
        """Give the struct's attributes to the Python object, for its logs and `recommend`."""
        for name, value in zip(self.fields, self._class.unpack(self._address), strict=False):
            if not isinstance(value, KnowledgeView):
                setattr(self.learner, name, value)

    def place_of(self, method: str) -> str:
        code = getattr(self.learner, method).__code__
        return (
            f"in the compiled {type(self.learner).__name__}.{method} of {code.co_filename}, from "
            f"line {code.co_firstlineno} on. To see the line, {DROP_IT}"
        )


def _widened(value: Any) -> Any:
    """A number gets the widest type of its kind, as it would grow into that in Python."""
    if isinstance(value, Knowledge):
        return value._view
    return value.item() if isinstance(value, np.number) else value


def _type_of(value: Any) -> Any:
    if value is None or isinstance(value, list | set):  # Numba would work on a copy of a list
        return None
    try:
        return numba.typeof(value)
    except (ValueError, numba.NumbaError):
        return None


def _why_unusable(name: str, value: Any) -> str:
    if value is None:
        return f"the attribute {name} starts as None, which has no type, so start it as a value"
    return (
        f"the attribute {name} is a {type(value).__name__}, but compiled methods can use only "
        "numbers, text, tuples, NumPy arrays, `rng` and `knowledge`"
    )


def _refuse_attribute(kind: Any, name: str, cause: str) -> None:
    """Refuse it only once compiled code reads it, since the name may be another object's too."""

    @overload_attribute(type(kind), name)
    def _(struct: Any) -> None:
        raise InputError(cause)


def _give_member(kind: Any, name: str, member: Any, compiled: dict[Any, Any]) -> None:
    """Give the struct type a method or property. `compiled` collects the compiled functions."""
    is_property = isinstance(member, property)
    function = with_compiled_helpers(member.fget if is_property else member, compiled)
    give = overload_attribute if is_property else overload_method
    give(type(kind), name, strict=False, jit_options=OPTIONS)(
        functools.wraps(function)(lambda *arguments, **keywords: function)
    )
