"""Methods: compiled functions that a kernel calls by address, so that it is compiled without them.

A method takes one named tuple, its `own`, and gives an integer. The tuple lies *in place*, as a row
of 64-bit words in memory. So a call hands over one address, however many arrays the tuple has.
"""

import functools
import struct
from collections.abc import Callable, Hashable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_getattr_generic, models, register_model
from numba.np.arrayobj import populate_array

from .jit import kernel

_WORD = ir.IntType(64)


class InPlace:
    """A named tuple of arrays, numbers and more such tuples. It keeps the arrays alive."""

    def __init__(self, fields: Any) -> None:
        self.fields, self._signatures, self._starts, words = fields, {}, {}, list[int]()
        for name, value in fields._asdict().items():
            self._starts[name], self._signatures[name] = len(words), _write(value, words)
        self._words = np.array(words, np.int64)
        self.address, self.signature = self._words.ctypes.data, tuple(self._signatures.values())

    def replace(self, **changes: Any) -> None:
        """Put other values of the same types at the same address. No method may be reading them."""
        for name, value in changes.items():
            if _write(value, words := list[int]()) != self._signatures[name]:
                raise TypeError(f"{name} must keep its type")
            self._words[self._starts[name] :][: len(words)] = words
        self.fields = self.fields._replace(**changes)


def _write(value: Any, words: list[int]) -> Hashable:
    """Append a value's words: an array's are its address and shape. Gives a key for its type."""
    if type(value) is np.ndarray:
        words += value.ctypes.data, *value.shape
        return value.dtype, value.ndim, value.flags.c_contiguous
    if isinstance(value, tuple):
        return type(value), *[_write(part, words) for part in value]
    is_float = isinstance(value, float)
    words += struct.unpack("q", struct.pack("d", value)) if is_float else [int(value)]
    return is_float


class Method:
    """A decorator. The function is compiled, or loaded from disk, when its address is asked for."""

    def __init__(self, function: Callable[[Any], int]) -> None:
        self._kernel: Any = kernel(function, is_method=True)
        self._addresses: dict[Hashable, int] = {}

    def address_for(self, own: InPlace) -> int:
        if own.signature not in self._addresses:
            arguments = (_InPlaceType(numba.typeof(own.fields)),)
            self._kernel.compile(types.int64(*arguments))
            self._addresses[own.signature] = address_of(self._kernel.overloads[arguments])
        return self._addresses[own.signature]

    def bound_to(self, own: InPlace) -> Callable[[], int]:
        """A Python function that calls the method on `own`. The caller must keep `own` alive."""
        return functools.partial(call_from_python, self.address_for(own), own.address)


def address_of(compiled: Any) -> int:
    """The address of one of a Numba function's `overloads`. It is valid while that one lives."""
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@intrinsic
def call(typing: Any, method: Any, own: Any) -> Any:
    """Call a method on a tuple in place, both by address. A `cfunc` would swallow its errors."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, signature = context.call_conv, (types.int64, (types.int64,))
        pointer = builder.inttoptr(values[0], convention.get_function_type(*signature).as_pointer())
        status, result = convention.call_function(builder, pointer, *signature, values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return types.int64(types.int64, types.int64), emit


@kernel
def call_from_python(method: int, own: int) -> int:
    return call(method, own)


class _InPlaceType(types.Type):
    """Numba's type for a tuple in place, whose value is only its address. A field's words are read
    where it is used. Read all at once, they would fill the stack in each round.
    """

    def __init__(self, whole: Any) -> None:
        self.whole = whole
        self.fields = {
            name: _InPlaceType(kind) if isinstance(kind, types.BaseTuple) else kind
            for name, kind in zip(whole.fields, whole.types, strict=True)
        }
        super().__init__(f"InPlace({whole.instance_class.__name__})")

    @property
    def key(self) -> Any:
        return self.whole


@register_model(_InPlaceType)
class _AsAddress(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _WORD)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _InPlaceType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.fields.get(name)


def _length(kind: Any) -> int:
    """How many words `_write` appends for a value of this Numba type."""
    if isinstance(kind, types.BaseTuple):
        return sum(map(_length, kind))
    return 1 + getattr(kind, "ndim", 0)


@lower_getattr_generic(_InPlaceType)
def _read_field(context: Any, builder: Any, owner: Any, address: Any, name: str) -> Any:
    """Emit the code of `own.name`, which rebuilds that field from the words that `_write` made."""
    words = builder.inttoptr(address, _WORD.as_pointer())

    def word(place: int, kind: Any) -> Any:
        value = builder.load(builder.bitcast(builder.gep(words, [_WORD(place)]), kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))  # loops may keep it
        return value

    kind = owner.fields[name]
    place = sum(map(_length, owner.whole.types[: owner.whole.fields.index(name)]))
    if isinstance(kind, _InPlaceType):
        return builder.ptrtoint(builder.gep(words, [_WORD(place)]), _WORD)
    if not isinstance(kind, types.Array):
        stored = kind if isinstance(kind, types.Float) else types.int64
        return context.cast(builder, word(place, context.get_value_type(stored)), stored, kind)
    assert kind.layout == "C"
    array = context.make_array(kind)(context, builder)
    shape = [word(place + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    populate_array(array, word(place, array.data.type), shape, strides, strides[-1], None)
    return array._getvalue()
