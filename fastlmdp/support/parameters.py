"""Checking arguments. `typed` checks one value, and all else here applies it."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from .errors import InputError, unknown

MOST_EPISODES = 10**14  # beyond this, binomial draws in doubles drift


def _whole_float_as_int(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[
    int, Field(strict=True, ge=-(2**63), lt=2**63), BeforeValidator(_whole_float_as_int)
]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Switch = Annotated[bool, Field(strict=True)]
Text = Annotated[str, Field(strict=True)]
Count = Annotated[Whole, Field(ge=1)]
Seed = Annotated[Whole, Field(ge=0)]
EpisodeCount = Annotated[Count, Field(le=MOST_EPISODES)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Probability = Annotated[Real, Field(ge=0, le=1)]
FailureChance = Annotated[Real, Field(gt=0, lt=1)]

Function = TypeVar("Function", bound=Callable[..., Any])
_WORDING = {
    "Input should": "must",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "a valid integer": "a whole number",
    "a valid boolean": "true or false",
    "a valid ": "a ",
}
_PLAIN: dict[Any, Any] = {int: Whole, "int": Whole, float: Real, "float": Real}


@functools.lru_cache(maxsize=256)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def typed(name: str, value: Any, kind: Any) -> Any:
    """`value` as the annotated type `kind`, or an error that names the key and the cause."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value}")
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "literal_error" and isinstance(value, str):
            raise unknown(name, value, kind.__args__) from None  # `kind` must be a bare Literal
        cause = problem["msg"]
        for theirs, ours in _WORDING.items():
            cause = cause.replace(theirs, ours)
        raise InputError(f"{name} {cause}, not {value!r}") from None


@functools.lru_cache(maxsize=256)
def _between(low: int, high: int | None) -> Any:
    return Annotated[int, Field(strict=True, ge=low, le=high), BeforeValidator(_whole_float_as_int)]


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`, both included. Whole floats such as 1e6 count."""
    if type(value) is int and low <= value and (high is None or value <= high):
        return value  # a shortcut for speed, since a policy calls this at every step
    return typed(name, value, _between(low, high))


def name_list(key: str, names: Any) -> list[str]:
    """A list of distinct names, from one name or several."""
    listed = typed(key, [names] if isinstance(names, str) else names, list[Text])
    return list(dict.fromkeys(listed))


def checked_window(key: str, window: Any) -> tuple[float, float]:
    if len(ends := typed(key, window, list[Positive])) != 2:
        raise InputError(f"{key} must be two numbers, [low, high], not {window}")
    low, high = ends
    if low >= high:
        raise InputError(f"{key} must be [low, high] with low < high, not {window}")
    return low, high


class Parameters:
    """The parameters of a family, learner or other callable that a user may set by name.

    The engine passes those in `supplies`, so they are left out. Those in `may_supply` may be unset.
    """

    def __init__(
        self, function: Callable[..., Any], supplies: tuple[str, ...] = (),
        may_supply: tuple[str, ...] = (),
    ) -> None:  # fmt: skip
        self._may_supply = may_supply
        listed = inspect.signature(function).parameters.values()
        self.takes_any = any(one.kind is one.VAR_KEYWORD for one in listed)
        self.named = {
            one.name: one
            for one in listed
            if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
            and one.name not in supplies
        }
        self._ours = function.__module__.startswith("fastlmdp.")  # then all annotations are checked

    def check(self, name: str, value: Any, prefix: str = "") -> Any:
        """`value` as the parameter's type. Errors call the parameter `prefix` + `name`."""
        if name not in self.named and not self.takes_any:
            raise unknown("key", prefix + name, (prefix + known for known in self.named))
        one = self.named.get(name)
        if one is not None and value is None and one.default is None:
            return None
        if one is not None and type(value) is float and math.isinf(value) and value == one.default:
            return value  # a results folder stores every default, finite or not
        if one is not None and (self._ours or get_origin(one.annotation) in (Annotated, Literal)):
            return typed(prefix + name, value, one.annotation)
        if one is not None and one.annotation in _PLAIN:
            return typed(prefix + name, value, _PLAIN[one.annotation])
        if value is not None and self.is_whole(name):  # as for `int | None`
            return typed(prefix + name, value, Whole)
        if one is not None and (one.annotation in (bool, "bool") or type(one.default) is bool):
            return typed(prefix + name, value, Switch)
        # With no usable annotation, 1 and 1.0 become one value: a float if the default is one.
        value = typed(prefix + name, value, Any)
        if one is not None and type(one.default) is float and type(value) is int:
            return float(value)
        if (one and type(one.default) is float) or (type(value) is float and abs(value) >= 2**63):
            return value
        return _whole_float_as_int(value)

    def is_whole(self, name: str) -> bool:
        """Whether a parameter is an integer, so that the values of a range must be rounded."""
        kind = getattr(self.named.get(name), "annotation", None)
        if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
            kind = get_args(kind)[0]  # the X of `X | None`
        return kind in (int, "int", "int | None") or (
            get_origin(kind) is Annotated and get_args(kind)[0] is int
        )

    def defaults(self, given: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """The values of the parameters that are not `given`."""
        missing = [one for one in self.named.values() if one.name not in given]
        for one in missing:
            if one.default is one.empty and one.name not in self._may_supply:
                raise InputError(f"{prefix}{one.name} is missing")
        return {one.name: one.default for one in missing if one.default is not one.empty}

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value: checked if it is `given`, and else its default."""
        checked = {name: self.check(name, value) for name, value in given.items()}
        return self.defaults(given) | checked


def checked(function: Function) -> Function:
    """Check a public function's arguments against its annotations."""
    parameters, signature = Parameters(function), inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        # Unlike `|`, `dict` refuses an argument that is given twice.
        return function(
            **parameters.resolve(dict(**signature.bind_partial(*args).arguments, **kwargs))
        )

    return call  # type: ignore[return-value]
