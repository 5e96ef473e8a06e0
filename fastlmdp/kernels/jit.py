"""How kernels are compiled.

Kernels run without Numba's reference counting, which would cost an atomic operation for each array
in each call. So they cannot allocate: every work array is an argument.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from .cache import CheckedFiles, cache_folder
from .compilers import HelperCompiler, LoopCompiler

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array; of length 1, it holds a kernel's named scalars

Function = TypeVar("Function", bound=Callable[..., Any])

# Why a search came back to Python.
DONE, PAUSED, NEEDS_ROOM = 0, 1, 2

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, compiler: type = Compiler) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    folder, users_folder = cache_folder(Path(inspect.getfile(function))), numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder or users_folder)
    try:
        compiled = numba.njit(nogil=True, cache=bool(folder), pipeline_class=compiler, **_OPTIONS)(
            function
        )
    finally:
        numba.config.CACHE_DIR = users_folder
    if folder:
        compiled._cache._cache_file.__class__ = CheckedFiles
    return compiled


def learner_loop(function: Function) -> Function:
    """A `kernel` that plays rounds. It is large, so it is compiled to be compact."""
    return kernel(function, LoopCompiler)


class _OneIntegerType(CPUDispatcher):
    """Numba alone compiles a function again for each constant and width of integer it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(numba.types.unliteral, args)
        widened = [numba.int64 if kind == numba.int32 else kind for kind in plain]
        return super().get_call_template(widened, kws)


def _helper(function: Function, **options: bool) -> Function:
    options |= {"nopython": True, "no_cpython_wrapper": True}
    return _OneIntegerType(
        function, targetoptions=options | _OPTIONS, pipeline_class=HelperCompiler
    )


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    return _helper(function, forceinline=True)


def apart(function: Function) -> Function:
    """Like `inline`, for a large function that has several callers or is seldom reached."""
    return _helper(function)


def thin(function: Function) -> Function:
    """Like `inline`, for a few lines around large functions.

    Its lines are pasted into its callers. Compiled alone, it would compile all it calls once more.
    """
    return numba.njit(inline="always", **_OPTIONS)(function)


def scalars(**fields: type) -> np.dtype:
    """The dtype of a `Records` array."""
    return np.dtype(list(fields.items()), align=True)
