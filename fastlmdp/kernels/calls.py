"""Calls from a kernel to a function that it knows only by address. Exceptions come through."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


@intrinsic
def call_compiled(typing: Any, function: Any, argument: Any) -> Any:
    """Call a Numba function of one integer. A `cfunc` would swallow its exceptions."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, signature = context.call_conv, (types.none, (types.int64,))
        pointer = builder.inttoptr(values[0], convention.get_function_type(*signature).as_pointer())
        status, _ = convention.call_function(builder, pointer, *signature, values[1:])
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


@intrinsic
def call_python(typing: Any, function: Any) -> Any:
    """Call the Python function with this `id`. It takes nothing, and gives an int."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), [])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(gil)
            context.call_conv.return_exc(builder)
        number = python.long_as_longlong(result)
        python.decref(result)
        python.gil_release(gil)
        return number

    return types.int64(types.int64), emit
