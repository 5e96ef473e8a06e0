"""Four doubles as one value, and the few machine operations that Numba does not expose.

Vectors over contexts are short, and LLVM's loop vectoriser spends longer entering such a loop than
running it. These operations say outright what to do. LLVM lowers them for any CPU. Arrays must be
C-contiguous, offsets are flat, and rows are padded with zeros to a multiple of `LANES`.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import UniTuple
from numba.extending import intrinsic, models, overload, register_model

from .jit import Floats, inline

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def aligned(*shape: int) -> Floats:
    """An empty array that starts a cache line. With NumPy's alignment, half the loads span two."""
    spare = np.empty(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: len(spare) - 8].reshape(shape)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _LanesType()


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(values[0].type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), order)
    return builder.shuffle_vector(left, right, mask)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        for order in ([2, 3, 0, 1], [1, 0, 3, 2]):
            value = combine(builder, value, _shuffle(builder, value, value, order))
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda typing, value: _operation(types.float64(_lanes), emit))


def _lanewise(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, left, right: _operation(_lanes(_lanes, _lanes), emit))


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    operation = _lanewise(emit)

    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if left == right == _lanes:
            return lambda left, right: operation(left, right)


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
maximum = _lanewise(_larger)
minimum = _lanewise(_smaller)  # the right one, if the left one is NaN
total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_larger)
smallest = _reduction(_smaller)


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=8)

    return _lanes(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, _lanes), emit


@intrinsic
def at(typing: Any, array: Any, offset: Any) -> Any:
    """The element at a flat offset, without the handling of negative indices."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.load(builder.gep(data, [values[1]]))

    return array.dtype(array, types.int64), emit


@intrinsic
def put(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Set the element at a flat offset."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        builder.store(values[2], builder.gep(data, [values[1]]))
        return context.get_dummy_value()

    return types.none(array, types.int64, array.dtype), emit


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    def emit(builder: Any, scalar: Any) -> Any:
        one = builder.insert_element(ir.Constant(_VECTOR, None), scalar, ir.IntType(32)(0))
        return _shuffle(builder, one, one, [0] * LANES)

    return _operation(_lanes(types.float64), emit)


@intrinsic
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend."""
    return _operation(
        _lanes(_lanes, _lanes, _lanes),
        lambda builder, *values: _call(builder, "llvm.fmuladd.v4f64", *values),
    )


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sums of four values, as the lanes of one."""

    def fold(builder: Any, left: Any, right: Any, low: list[int], high: list[int]) -> Any:
        return builder.fadd(
            _shuffle(builder, left, right, low), _shuffle(builder, left, right, high)
        )

    def emit(builder: Any, *values: Any) -> Any:
        front = fold(builder, values[0], values[1], [0, 4, 2, 6], [1, 5, 3, 7])
        back = fold(builder, values[2], values[3], [0, 4, 2, 6], [1, 5, 3, 7])
        return fold(builder, front, back, [0, 1, 4, 5], [2, 3, 6, 7])

    return _operation(_lanes(_lanes, _lanes, _lanes, _lanes), emit)


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """Four values, each with one lane of `value` in every lane."""
    four = UniTuple(_lanes, LANES)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        copies = [_shuffle(builder, values[0], values[0], [lane] * LANES) for lane in range(LANES)]
        return context.make_tuple(builder, four, copies)

    return four(_lanes), emit


@intrinsic
def transposed(typing: Any, rows: Any) -> Any:
    """The columns of four rows."""
    four = UniTuple(_lanes, LANES)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        a, b, c, d = cgutils.unpack_tuple(builder, values[0])
        pairs = [
            (_shuffle(builder, a, b, order), _shuffle(builder, c, d, order))
            for order in ([0, 4, 2, 6], [1, 5, 3, 7])
        ]
        halves = ([0, 1, 4, 5], [2, 3, 6, 7])
        columns = [_shuffle(builder, *pair, half) for half in halves for pair in pairs]
        return context.make_tuple(builder, four, columns)

    return four(four), emit


@intrinsic
def count_up_to(typing: Any, value: Any, limit: Any) -> Any:
    """How many lanes are at most the limit's."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(LANES))
        return _call(builder, "llvm.ctpop.i64", builder.zext(bits, ir.IntType(64)))

    return _operation(types.int64(_lanes, _lanes), emit)


@intrinsic
def bit_count(typing: Any, word: Any) -> Any:
    return _operation(
        types.int64(types.uint64), lambda builder, value: _call(builder, "llvm.ctpop.i64", value)
    )


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product."""

    def emit(builder: Any, *words: Any) -> Any:
        product = builder.mul(*(builder.zext(word, ir.IntType(128)) for word in words))
        return builder.trunc(builder.lshr(product, product.type(64)), ir.IntType(64))

    return _operation(types.int64(types.uint64, types.uint64), emit)


@intrinsic
def float_bits(typing: Any, number: Any) -> Any:
    return _operation(
        types.int64(types.float64), lambda builder, value: builder.bitcast(value, ir.IntType(64))
    )


@inline
def dot(left: Floats, left_row: int, right: Floats, right_row: int) -> float:
    """left[left_row] · right[right_row]."""
    width = left.shape[-1]
    sums = splat(0.0)
    for m in range(0, width, LANES):
        sums = fma(load(left, left_row * width + m), load(right, right_row * width + m), sums)
    return total(sums)


@inline
def multiply(
    out: Floats, row: int, left: Floats, left_row: int, right: Floats, right_row: int
) -> float:
    """out[row] = left[left_row] * right[right_row]; gives its sum."""
    width = out.shape[-1]
    sums = splat(0.0)
    for m in range(0, width, LANES):
        product = load(left, left_row * width + m) * load(right, right_row * width + m)
        store(out, row * width + m, product)
        sums = sums + product
    return total(sums)


@inline
def scale(out: Floats, row: int, right: Floats, right_row: int, factor: float) -> None:
    """out[row] = factor * right[right_row]."""
    width = out.shape[-1]
    for m in range(0, width, LANES):
        store(out, row * width + m, load(right, right_row * width + m) * splat(factor))
