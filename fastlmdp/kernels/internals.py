"""All that leans on Numba's private names: leaner compiling, and a cache that notices damage.

pyproject.toml caps the version of Numba for that reason. Run the tests before you raise the cap.
"""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import ir
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import build_definitions, replace_vars
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.untyped_passes import InlineInlinables

from .cache import say_compiling

# Reference counting would cost an atomic operation for each array in each call.
OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
_DIGEST_BYTES = 32


class _NotUnrolled(JITCodeLibrary):
    """A learner's loop holds hundreds of short ones. Unrolling those is slow, and gains nothing."""

    def _optimize_final_module(self) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_interleaving = options.slp_vectorization = False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkedOnly(JITCodeLibrary):
    """The code of a function that Python never calls.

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


@register_pass(mutates_CFG=False, analysis_only=False)
class _DropAliases(FunctionPass):
    """Pasting a function in gives each argument another name, and so copies a world many times.

    LLVM takes long to see through those copies. A name that is only ever set to one of the loop's
    arguments, or to a part of one, is replaced by the first name of that value.
    """

    _name = "fastlmdp_drop_aliases"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        blocks, definitions = state.func_ir.blocks, build_definitions(state.func_ir.blocks)

        def original(variable: Any) -> Any:
            """None unless its value is the same throughout the call."""
            value, *others = definitions[variable.name]
            if isinstance(value, ir.Var) and not others:
                return original(value)
            is_part = isinstance(value, ir.Expr) and value.op == "getattr"
            is_fixed = isinstance(value, ir.Arg) or (is_part and original(value.value))
            return variable if is_fixed and not others else None

        aliases = {
            one.target.name: first
            for block in blocks.values()
            for one in block.find_insts(ir.Assign)
            if isinstance(one.value, ir.Var) and (first := original(one.target))
        }
        for block in blocks.values():
            block.body = [
                one for one in block.body
                if not (isinstance(one, ir.Assign) and one.target.name in aliases)
            ]  # fmt: skip
        replace_vars(blocks, aliases)
        state.func_ir._definitions = build_definitions(blocks)
        return True


class LoopCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (passes,) = super().define_pipelines()
        passes.add_pass_after(_DropAliases, InlineInlinables)
        passes.finalize()
        return [passes]

    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        library = _NotUnrolled(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *more)


class HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *more)


class _OneIntegerType(CPUDispatcher):
    """Numba alone compiles a function again for each constant and width of integer it is given."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        plain = map(numba.types.unliteral, args)
        widened = [numba.int64 if kind == numba.int32 else kind for kind in plain]
        return super().get_call_template(widened, kws)


def helper(function: Any, options: dict[str, Any]) -> Any:
    """A function that only kernels call."""
    options = options | {"nopython": True, "no_cpython_wrapper": True}
    return _OneIntegerType(function, targetoptions=options, pipeline_class=HelperCompiler)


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

    def load(self, key: Any) -> Any:
        if (found := super().load(key)) is None:
            say_compiling()
        return found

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


def check_cached_files(compiled: Any) -> None:
    compiled._cache.__class__ = _QuickCache
    compiled._cache._cache_file.__class__ = _CheckedFiles
