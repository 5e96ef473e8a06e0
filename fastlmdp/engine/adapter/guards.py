"""The compiler of users' code: Numba's own, which refuses what checking.py could not see.

That is a write outside an array, a draw that no seed reaches, and an attribute that loses digits.
"""

import linecache
import math
import random
import re
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import ir
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import AnalysisPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.extending import register_jitable

from ...support.errors import InputError
from .structs import Struct

DROP_IT = "drop compiled=True to run it in Python"
# NumPy names whose indices Numba does not always check, so that they could write anywhere.
_UNCHECKED = {"flat", "take", "take_along_axis", "put", "at", "as_strided"}
_GLOBAL_GENERATORS = (np.random.RandomState, random.Random)
_WITH_DOMAINS = ("sqrt", "log", "log2", "log10", "log1p")
_HINTS = {
    "GeneratorType_integers": "Numba's rng.integers needs both ends, as in rng.integers(0, n)",
    "attribute 'choice'": "Numba has no rng.choice. Use np.searchsorted(p.cumsum(), rng.random())",
}
_WIDENING = (types.Boolean, types.Integer, types.Float, types.Complex)


def checked_jit(function: Any) -> Any:
    """Compile with the guards, and no disk cache, which would miss edits to what it uses."""
    return numba.njit(**OPTIONS)(function)


def _raising(function: Any) -> Any:
    @register_jitable
    def checked(*arguments: Any) -> Any:
        result = function(*arguments)
        if math.isfinite(arguments[0]) and not math.isfinite(result):
            raise ValueError("math domain error")
        return result

    return checked


_MATH = ModuleType("math")
vars(_MATH).update(vars(math), **{name: _raising(getattr(math, name)) for name in _WITH_DOMAINS})


def with_domain_errors(value: Any) -> Any:
    """Swap `math`, or its root or logs, for ones that raise as in Python. Numba's never raise."""
    if value is math:
        return _MATH
    return next(
        (getattr(_MATH, one) for one in _WITH_DOMAINS if value is getattr(math, one)), value
    )


class CannotCompile(InputError):
    """Its message has the place in the user's code."""


def refusal(code: CodeType, line: int | None, cause: str) -> CannotCompile:
    line = line or code.co_firstlineno
    text = linecache.getline(code.co_filename, line).strip()
    return CannotCompile(
        f"cannot compile {code.co_name} ({code.co_filename}, line {line}: `{text}`): {cause}. "
        f"Change that, or {DROP_IT}"
    )


def _in_words(kind: Any) -> str:
    if isinstance(kind, types.Array):
        order = {"C": "", "F": " in Fortran order", "A": " with gaps"}[kind.layout]
        access = "" if kind.mutable else "read-only "
        return f"a {access}{kind.ndim}-d array of {kind.dtype}{order}"
    return str(types.unliteral(kind))


def _keeps(field: Any, value: Any, typing: Any) -> bool:
    """Whether an attribute of the type `field` holds the type `value`. Numbers may only widen."""
    ranks = [
        next((rank for rank, kind in enumerate(_WIDENING) if isinstance(one, kind)), None)
        for one in (field, value)
    ]
    if ranks[0] is not None and ranks[1] is not None:
        return ranks[1] <= ranks[0]
    if isinstance(field, types.BaseTuple) and isinstance(value, types.BaseTuple):
        pairs = zip(field, value, strict=False)
        return len(field) == len(value) and all(_keeps(*pair, typing) for pair in pairs)
    return not isinstance(value, types.Optional) and bool(typing.can_convert(value, field))


def _objection(part: Any, type_of: Any, typing: Any) -> str | None:
    """Why this piece of Numba's typed code would not do what it does in Python, or None."""
    if isinstance(part, ir.SetAttr) and isinstance(owner := type_of[part.target.name], Struct):
        field, value = owner.field_dict[part.attr], type_of[part.value.name]
        if not _keeps(field, value, typing):
            return (
                f"the attribute {part.attr} changes its type, from {_in_words(field)} in __init__ "
                f"to {_in_words(value)}"
            )
    operation = part.op if isinstance(part, ir.Expr) else None
    names = []
    if operation == "getattr" and not isinstance(type_of[part.value.name], Struct):
        names.append(part.attr)
    if operation == "call":  # a function counts by what it is, under whatever name it was imported
        function = getattr(type_of[part.func.name], "typing_key", None)
        names.append(getattr(function, "__name__", ""))
        is_bound = isinstance(getattr(function, "__self__", None), _GLOBAL_GENERATORS)
        if is_bound or str(getattr(function, "__module__", "")).startswith("numpy.random"):
            return "this draws from Numba's own generator, which no seed reaches, so use `rng`"
    for name in _UNCHECKED.intersection(names):
        return f"Numba does not check the indices of `{name}`, so use brackets"
    return None


@register_pass(mutates_CFG=False, analysis_only=True)
class _Guard(AnalysisPass):
    _name = "fastlmdp_guard"

    def __init__(self) -> None:
        AnalysisPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for statement in block.body:
                part = statement.value if isinstance(statement, ir.Assign) else statement
                if cause := _objection(part, state.typemap, state.typingctx):
                    raise refusal(state.func_id.code, statement.loc.line, cause)
        return False


class _CheckingCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Guard, NopythonTypeInference)
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        """Numba wraps only its own errors, so that of the innermost function comes out as it is."""
        try:
            return super().compile_extra(function)
        except CannotCompile:
            raise
        except Exception as error:
            code, place = function.__code__, getattr(error, "loc", None)
            line = place.line if place and place.filename == code.co_filename else None
            raise refusal(code, line, _cause(error)) from error


def _cause(error: Exception) -> str:
    """The first paragraph of one of Numba's messages, without its colours and its preamble."""
    text = re.sub(r"\x1b\[\d+m|Failed in \w+ mode pipeline.*\n", "", str(error))
    text = re.split(r"\n\s*\n(?! *>>>)|During:", text.strip())[0]
    text = re.sub(r"Function\(<[^>]*?(\S+)(?: at \w+)?>\)", r"\1", text).replace(">>>", "")
    hints = [hint for words, hint in _HINTS.items() if words in text]
    return hints[0] if hints else " ".join(text.split()).rstrip(".")


OPTIONS = {"boundscheck": True, "error_model": "python", "pipeline_class": _CheckingCompiler}
