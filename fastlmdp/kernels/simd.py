"""Several doubles as one value, and the few machine operations that Numba does not expose.

Vectors over contexts are short, and LLVM's loop vectoriser spends longer entering such a loop than
running it. These operations say outright what to do. Arrays must be C-contiguous, offsets are flat,
and rows are padded with zeros to a multiple of `LANES`. No offset is checked. A *row* runs along
the last axis, and is numbered as if the array were reshaped to two axes.

A value has 4 *lanes* (doubles), or 8 if it is *wide*. LLVM cuts a wide one into as many of the
processor's own vectors as it takes, so the same code fills them on any processor. An `intrinsic`
runs at compile time: it takes Numba types, and gives a signature and an `emit` that writes LLVM.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .jit import Floats, inline

LANES, WIDE = 4, 8


def padded(length: Any) -> Any:
    return -(-length // LANES) * LANES


def aligned(*shape: int) -> Floats:
    """An empty array that starts a cache line. With NumPy's alignment, half the loads span two."""
    spare = np.empty(math.prod(shape) + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][: len(spare) - 8].reshape(shape)


class _Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.count = count
        super().__init__(name=f"Lanes{count}")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _vector(kind.count))


def _vector(count: int) -> Any:
    return ir.VectorType(ir.DoubleType(), count)


def _operation(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, values: emit(builder, *values)


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Call an LLVM intrinsic. Its full name ends in its type, which is that of the first value."""
    own = values[0].type
    suffix = f"v{own.count}f64" if isinstance(own, ir.VectorType) else str(own)
    kind = ir.FunctionType(own, [value.type for value in values])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"{name}.{suffix}"), values
    )


def _shuffle(builder: Any, left: Any, right: Any, order: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
    return builder.shuffle_vector(left, right, mask)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _vector(count).as_pointer())


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _reduction(combine: Callable[..., Any]) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        while half := value.type.count // 2:
            halves = (_shuffle(builder, value, value, range(i, i + half)) for i in (0, half))
            value = combine(builder, *halves)
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda typing, value: _operation(types.float64(value), emit))


def _lanewise(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, left, right: _operation(left(left, left), emit))


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    """Without `overload`, which would compile a function for each operator and width."""
    for count in (LANES, WIDE):
        lower_builtin(symbol, _Lanes(count), _Lanes(count))(
            lambda context, builder, _, values: emit(builder, *values)
        )

    @type_callable(symbol)
    def _(context: Any) -> Callable[..., Any]:
        return lambda left, right: left if isinstance(left, _Lanes) and left == right else None


_define_operator(operator.add, ir.IRBuilder.fadd)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)
maximum = _lanewise(_larger)
minimum = _lanewise(_smaller)  # the right one, if the left one is NaN
total = _reduction(ir.IRBuilder.fadd)  # these three combine the lanes of one value into a float
largest = _reduction(_larger)
smallest = _reduction(_smaller)


def _loader(count: int) -> Any:
    def typed(typing: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, array, *values, count), align=8)  # type: ignore[call-arg]

        return _Lanes(count)(array, types.int64), emit

    return intrinsic(typed)


def _splatter(count: int) -> Any:
    def emit(builder: Any, scalar: Any) -> Any:
        one = builder.insert_element(ir.Constant(_vector(count), None), scalar, ir.IntType(32)(0))
        return _shuffle(builder, one, one, [0] * count)

    return intrinsic(lambda typing, value: _operation(_Lanes(count)(types.float64), emit))


load, load_wide = map(_loader, (LANES, WIDE))  # (array, offset): the doubles from there on
splat, splat_wide = map(_splatter, (LANES, WIDE))  # (number): that number in every lane


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], value.count)
        builder.store(values[2], address, align=8)
        return context.get_dummy_value()

    return types.none(array, types.int64, value), emit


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
def fma(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend."""
    return _operation(
        left(left, left, left), lambda builder, *values: _call(builder, "llvm.fmuladd", *values)
    )


@intrinsic
def if_greater(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where left > right, and `otherwise` in the rest."""

    def emit(builder: Any, *values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return _operation(left(left, left, left, left), emit)


@intrinsic
def root(typing: Any, value: Any) -> Any:
    return _operation(value(value), lambda builder, one: _call(builder, "llvm.sqrt", one))


@intrinsic
def totals(typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The `total` of each of four values, as the lanes of one. They must not be wide."""

    def fold(builder: Any, left: Any, right: Any, low: list[int], high: list[int]) -> Any:
        return builder.fadd(
            _shuffle(builder, left, right, low), _shuffle(builder, left, right, high)
        )

    def emit(builder: Any, *values: Any) -> Any:
        front = fold(builder, values[0], values[1], [0, 4, 2, 6], [1, 5, 3, 7])
        back = fold(builder, values[2], values[3], [0, 4, 2, 6], [1, 5, 3, 7])
        return fold(builder, front, back, [0, 1, 4, 5], [2, 3, 6, 7])

    return _operation(a(a, b, c, d), emit)


@intrinsic
def transposed(typing: Any, rows: Any) -> Any:
    """The transpose of a square matrix, which is given as a tuple with a value for each row."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        parts, step = cgutils.unpack_tuple(builder, values[0]), 1
        while step < (count := len(parts)):  # swap ever larger blocks across the diagonal
            low = [j if not j & step else count + j - step for j in range(count)]
            for i in (i for i in range(count) if not i & step):
                pair = parts[i], parts[i + step]
                parts[i] = _shuffle(builder, *pair, low)
                parts[i + step] = _shuffle(builder, *pair, [j + step for j in low])
            step *= 2
        return context.make_tuple(builder, rows, parts)

    return rows(rows), emit


@intrinsic
def count_up_to(typing: Any, value: Any, limit: Any) -> Any:
    """In how many lanes value ≤ limit. Neither may be wide."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(LANES))
        return _call(builder, "llvm.ctpop", builder.zext(bits, ir.IntType(64)))

    return _operation(types.int64(value, value), emit)


@intrinsic
def bit_count(typing: Any, word: Any) -> Any:
    return _operation(
        types.int64(types.uint64), lambda builder, value: _call(builder, "llvm.ctpop", value)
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
