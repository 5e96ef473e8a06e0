"""Objects with attributes in compiled code.

They are Numba's structrefs. Those cannot have a field whose name begins with an underscore, so
here a field is found by its place. An `intrinsic` gets types, and its `emit` writes the code.
"""

from collections.abc import Mapping
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)


class Struct(types.StructRef):
    def __str__(self) -> str:
        return type(self).__name__  # Numba's messages would list every field


def struct_type(name: str, fields: Mapping[str, Any]) -> Any:
    """It has a class of its own, so that methods can be given to it alone."""
    own = type(name, (Struct,), {})
    register_model(own)(models.StructRefModel)
    return own(list(fields.items()))


@infer_getattr
class _Fields(AttributeTemplate):
    key = Struct

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.field_dict.get(name)


def _pointer(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    data = context.nrt.meminfo_data(builder, context.make_helper(builder, kind, struct).meminfo)
    fields = builder.bitcast(data, context.get_value_type(kind.get_data_type()).as_pointer())
    return cgutils.gep_inbounds(builder, fields, 0, list(kind.field_dict).index(name))


@lower_getattr_generic(Struct)
def _read(context: Any, builder: Any, kind: Any, struct: Any, name: str) -> Any:
    value = builder.load(_pointer(context, builder, kind, struct, name))
    context.nrt.incref(builder, kind.field_dict[name], value)
    return value


@lower_setattr_generic(Struct)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (kind, given), (struct, value) = signature.args, arguments
    pointer, field = _pointer(context, builder, kind, struct, name), kind.field_dict[name]
    value = context.cast(builder, value, given, field)
    context.nrt.incref(builder, field, value)
    context.nrt.decref(builder, field, builder.load(pointer))
    builder.store(value, pointer)


@intrinsic
def fill(typing: Any, struct: Any, values: Any) -> Any:
    """Set all fields, from a tuple."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        parts = cgutils.unpack_tuple(builder, arguments[1])
        for name, kind, value in zip(struct.field_dict, values, parts, strict=True):
            _write(context, builder, types.none(struct, kind), (arguments[0], value), name)
        return context.get_dummy_value()

    return types.none(struct, values), emit


@intrinsic
def contents(typing: Any, struct: Any) -> Any:
    """All fields, as a tuple."""
    kinds = types.Tuple(list(struct.field_dict.values()))

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = [_read(context, builder, struct, arguments[0], name) for name in struct.field_dict]
        return context.make_tuple(builder, kinds, values)

    return kinds(struct), emit


@intrinsic
def handle_of(typing: Any, struct: Any) -> Any:
    """Something that keeps the struct alive while Python holds it, and the struct's address."""
    pair = types.Tuple([types.MemInfoPointer(types.voidptr), types.int64])

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, struct, arguments[0])
        memory = context.make_helper(builder, struct, arguments[0]).meminfo
        address = builder.ptrtoint(memory, context.get_value_type(types.int64))
        return context.make_tuple(builder, pair, [memory, address])

    return pair(struct), emit


@intrinsic
def struct_at(typing: Any, kind: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        struct = context.make_helper(builder, kind.instance_type)
        struct.meminfo = builder.inttoptr(arguments[1], struct.meminfo.type)
        context.nrt.incref(builder, kind.instance_type, struct._getvalue())
        return struct._getvalue()

    return kind.instance_type(kind, types.int64), emit
