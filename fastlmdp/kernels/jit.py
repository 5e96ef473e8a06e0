"""How *kernels*, the functions that Numba compiles, are set up.

Kernels run without Numba's reference counting, so they cannot allocate: every work array is an
argument. They divide as NumPy does, so a division by 0.0 gives inf or NaN and does not raise.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

from ..support.errors import InputError
from . import internals
from .cache import cache_folder

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array; of length 1, it holds a kernel's named scalars

Function = TypeVar("Function", bound=Callable[..., Any])

# Why a search came back to Python: it is done, it lets Ctrl-C be heard, or it needs larger arrays.
DONE, PAUSED, NEEDS_ROOM = 0, 1, 2

if numba.config.DISABLE_JIT:
    raise InputError(
        "NUMBA_DISABLE_JIT is set, but fastlmdp's kernels use vector instructions that only run "
        "compiled, so unset it"
    )

_OPTIONS: dict[str, Any] = {"error_model": "numpy"} | internals.OPTIONS


def kernel(function: Function, is_method: bool = False) -> Function:
    """Compile a function that Python calls, only by address if `is_method`. It is kept on disk."""
    options = {"pipeline_class": internals.KernelCompiler, "no_cpython_wrapper": is_method}
    folder = cache_folder(Path(inspect.getfile(function)))
    users_folder = numba.config.CACHE_DIR  # Numba has no option for it, and reads it in `njit`
    numba.config.CACHE_DIR = str(folder or users_folder)
    try:
        compiled = numba.njit(nogil=True, cache=bool(folder), **options, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    if folder:
        internals.check_cached_files(compiled)
    return compiled


def for_python(helper: Function) -> Function:
    """The `kernel` of a function that is otherwise compiled only into its callers."""
    return kernel(helper.py_func)  # type: ignore[attr-defined]


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    return internals.helper(function, _OPTIONS | {"forceinline": True})


def apart(function: Function) -> Function:
    """Like `inline`, for a large function that has several callers or is seldom reached."""
    return internals.helper(function, _OPTIONS)


def scalars(**fields: type) -> np.dtype:
    """The dtype of a `Records` array."""
    return np.dtype(list(fields.items()), align=True)
