"""All that leans on Numba's private names: leaner compiling, and a cache that notices damage.

pyproject.toml caps the version of Numba for that reason. Run the tests before you raise the cap.
"""

import gc
import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import event, typed_passes, untyped_passes
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from ..support import clock
from ..support.notes import FOLLOWER, say

# Reference counting would cost an atomic operation for each array in each call.
OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
_DIGEST_BYTES = 32
_SILENT_SECONDS = 4.0


# Passes for what no kernel has: `with`, closures, loops over tuples and whole-array expressions.
_NEEDLESS_PASSES = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
)


class _OptimisedOnce(JITCodeLibrary):
    """Numba runs LLVM's optimiser three times. This tidies each function, then optimises once."""

    def _builder(self) -> Any:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        # Kernels hold hundreds of short loops. Unrolling those is slow, and gains nothing.
        options.loop_unrolling = options.loop_interleaving = options.slp_vectorization = False
        return binding.create_pass_builder(self._codegen._tm, options)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._builder())

    def _optimize_final_module(self) -> None:
        builder = self._builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkedOnly(_OptimisedOnce):
    """The code of a function that Python never calls. It is only linked into its callers.

    Numba would optimise it and make machine code of it, and then do both again in each caller.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class KernelCompiler(Compiler):
    library_class = _OptimisedOnce

    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        library = self.library_class(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *more)

    def define_pipelines(self) -> list[Any]:
        (manager,) = super().define_pipelines()
        manager.passes = [one for one in manager.passes if one[0] not in _NEEDLESS_PASSES]
        manager.finalize()
        return [manager]


class _HelperCompiler(KernelCompiler):
    library_class = _LinkedOnly


class _OneIntegerType(CPUDispatcher):
    """Numba alone compiles a function again for each constant and width of integer it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(numba.types.unliteral, args)
        widened = [numba.int64 if kind == numba.int32 else kind for kind in plain]
        return super().get_call_template(widened, kws)


def helper(function: Any, options: dict[str, Any]) -> Any:
    """A function that only kernels call."""
    options = options | {"nopython": True, "no_cpython_wrapper": True}
    return _OneIntegerType(function, targetoptions=options, pipeline_class=_HelperCompiler)


def _is_whole(path: str) -> bool:
    try:
        data = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(data[:-_DIGEST_BYTES]).digest() == data[-_DIGEST_BYTES:]


class _CheckedFiles(IndexDataCacheFile):
    """Numba loads a damaged file without a check, and then crashes. So each ends with its digest,
    and one that is not whole counts as absent."""

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(content.getvalue() + hashlib.sha256(content.getvalue()).digest())

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


class _QuickCache(FunctionCache):
    """Before it loads a kernel, Numba imports all that it could ever compile, which takes a second.

    Finished code needs only its runtime. The compiler makes those imports itself, if it runs.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # on a full disk the kernel still runs, and is compiled again later
            super().save_overload(signature, compiled)


def check_cached_files(compiled: Any) -> None:
    """Make a kernel's disk cache notice damaged files, and load without the compiler's imports."""
    compiled._cache.__class__ = _QuickCache
    compiled._cache._cache_file.__class__ = _CheckedFiles


class _WhileCompiling(event.Listener):
    """Tells the user once our kernels have been compiling for long enough to wonder.

    It also holds back Python's garbage collector, which would take a tenth of that time.
    """

    def __init__(self) -> None:
        self._depth, self._spent, self._latest, self._collects = 0, 0.0, 0.0, True

    def _take(self, happening: Any, change: int) -> None:
        """A compilation starts (1) or ends (-1). `_depth` counts those of our cached kernels."""
        before, now = self._spent, clock.now()
        self._spent, self._latest = before + (now - self._latest if self._depth else 0.0), now
        if before <= _SILENT_SECONDS < self._spent and not os.environ.get(FOLLOWER):
            say("Compiling kernels, which can take a minute. They are kept for later commands.")
        # Users' own Numba code comes here too, and some of it, like `objmode`, has no cache.
        if isinstance(getattr(happening.data["dispatcher"], "_cache", None), _QuickCache):
            self._collects = self._collects if self._depth else gc.isenabled()
            self._depth += change
            (gc.enable if self._collects and not self._depth else gc.disable)()

    def on_start(self, happening: Any) -> None:
        self._take(happening, 1)

    def on_end(self, happening: Any) -> None:
        self._take(happening, -1)


event.register("numba:compile", _WhileCompiling())
