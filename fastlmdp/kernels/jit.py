"""How kernels are compiled and cached.

Kernels run without Numba's reference counting, which would cost an atomic operation for each array
in each call. So they cannot allocate: every work array is an argument.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Words = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]  # a structured array; of length 1, it holds a kernel's named scalars

Function = TypeVar("Function", bound=Callable[..., Any])

# Why a resumable kernel came back to Python.
DONE, PAUSED, NEEDS_ROOM = 0, 1, 2

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _cache_folder() -> str | None:
    """A writable folder for these sources on this CPU, or None.

    Numba alone would keep stale code when a callee in another file changes.
    """
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.binding.get_host_cpu_name()}".encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fastlmdp")
    folder = Path(root, f"kernels-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


_CACHE_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _CACHE_FOLDER or users_folder
    try:
        return numba.njit(nogil=True, cache=bool(_CACHE_FOLDER), **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def inline(function: Function) -> Function:
    """Compile a function that only kernels call, into its callers."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def scalars(**fields: type) -> np.dtype:
    """The dtype of a `Records` array."""
    return np.dtype(list(fields.items()), align=True)
