"""Numba's compiler, without the passes that our functions do not need."""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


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


class LoopCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        library = _NotUnrolled(target.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing, target, library, *more)


class HelperCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *more: Any) -> None:
        super().__init__(typing, target, _LinkedOnly(target.codegen(), "helper"), *more)
