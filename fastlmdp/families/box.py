"""A class with continuous unknowns: a function from parameters to a model, and their ranges."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ..kernels.jit import Floats
from ..model.lmdp import LMDP, sizes_of
from ..model.model_class import ModelClass
from ..support.cache import Cache
from ..support.errors import InputError, TooLargeError
from ..support.errors import unknown as unknown_name
from ..support.interrupt import breathe
from ..support.parameters import Parameters, Real, Whole, typed

MOST_UNKNOWNS, SIZE = 12, 256  # SIZE is the default number of models in a learner's list
Size = Annotated[Whole, Field(ge=16, le=100_000)]
Ranges = dict[str, tuple[float, float]]
_INNER_PROBES, _MOST_CORNERS = 16, 32
_INSET = 1e-9  # of a range; a function need not be defined on the very edge


class Box:
    """All models that a function gives while its unknown parameters lie in their ranges.

    It stands wherever a class of models does, in `learn`, `lower_bound` and `fit_model`. A learner
    with a list gets a sample of the models that the episodes still allow, which is drawn again as
    those become fewer.

    Parameters
    ----------
    function : callable
        It takes the parameters as keywords, and returns one LMDP, always of the same sizes.
    unknown : dict
        The range (low, high) of each unknown parameter. There may be up to 12.
    known : dict, optional
        The values of the function's other parameters.
    size : int
        The number of models in a learner's list.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> def arms(p):
    ...     dynamics = [[[[[0.5], [0.5]], [[1 - p], [p]]]]]
    ...     return fl.LMDP(
    ...         prior=[1], side=[[1]], initial=[[1]], dynamics=dynamics, reward=[0, 1], horizon=1
    ...     )
    >>> box = fl.Box(arms, unknown={"p": (0, 1)})
    >>> run = fl.learn(box, truth={"p": 0.6}, learner="omle-informed", episodes=10**6, batch=0.1)
    >>> run["policy_gap"][-1].as_py()
    0.0
    """

    def __init__(
        self,
        function: Callable[..., LMDP],
        unknown: Mapping[str, Sequence[float]],
        known: Mapping[str, Any] | None = None,
        size: int = SIZE,
    ) -> None:
        if not callable(function):
            raise InputError(f"a box needs a function that returns a model, not {function!r}")
        self.function, self.size = function, typed("size", size, Size)
        self.unknown = checked_ranges(unknown, Parameters(function))
        self.known = typed("known", {} if known is None else known, dict[str, Any])
        for name in self.known.keys() & self.unknown.keys():
            raise InputError(f"{name} is both known and unknown")
        self._low, self._high = np.array(list(self.unknown.values())).T
        # Inside the package a *point* has each unknown as a share of its range, from 0 to 1.
        self._centre = self._called(self.parameters_at(np.full(len(self.unknown), 0.5)))
        self._probes = ModelClass([self._centre, *self.models_at(self.probe_points())])
        self._derived = Cache(4)  # results that are computed from the box, such as lower bounds

    def __repr__(self) -> str:
        ranges = (f"{name} in [{low:g}, {high:g}]" for name, (low, high) in self.unknown.items())
        return f"Box({', '.join(ranges)})"

    def probe_points(self) -> Floats:
        """Fixed points, whose models identify the box. Corners test the function's limits."""
        rng, count = np.random.default_rng(0), len(self.unknown)
        corners = np.array(list(itertools.product([_INSET, 1 - _INSET], repeat=count)))
        inner = rng.random((_INNER_PROBES, count))
        return np.concatenate([inner, rng.permutation(corners)[:_MOST_CORNERS]])

    def values_at(self, points: Floats) -> Floats:
        return (self._low + points * (self._high - self._low)).clip(self._low, self._high)

    def parameters_at(self, point: Floats) -> dict[str, float]:
        return dict(zip(self.unknown, self.values_at(point).tolist(), strict=True))

    def models_at(self, points: Floats) -> list[LMDP]:
        breathe()  # hears Ctrl-C
        rows = self.values_at(points).tolist()
        return [self.model(dict(zip(self.unknown, row, strict=True))) for row in rows]

    def model(self, parameters: Mapping[str, Any]) -> LMDP:
        model = self._called(parameters)
        # One layout object means equal sizes, except for the contexts.
        if model.layout is not self._centre.layout or model.contexts != self._centre.contexts:
            for name, own, usual in zip(
                sizes_of(model)._fields, sizes_of(model), sizes_of(self._centre), strict=True
            ):
                if own != usual:
                    raise InputError(
                        f"{self._place(parameters)} has {name} = {own}, but the model at the "
                        f"box's centre has {name} = {usual}. The sizes must not change"
                    )
        return model

    def _called(self, parameters: Mapping[str, Any]) -> LMDP:
        try:
            model = self.function(**{**self.known, **parameters})
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{self._place(parameters)} fails: {cause}") from error
        if not isinstance(model, LMDP):
            raise InputError(
                f"{self._place(parameters)} gives a {type(model).__name__}, but the function of a "
                "box must return one LMDP"
            )
        return model

    def _place(self, parameters: Mapping[str, Any]) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in parameters.items())
        return f"{getattr(self.function, '__name__', 'the function')}({values})"

    def truth(self, given: Any, base_seed: int, seed: int) -> dict[str, float]:
        """A value for each unknown. The seed draws those that are not `given`."""
        given = {} if given is None else given
        if not isinstance(given, Mapping):
            raise InputError(f"on a box, truth is a dict of values for its unknowns, not {given!r}")
        point = np.random.default_rng([base_seed, seed, 1]).random(len(self.unknown))
        checked = {name: value_inside(self.unknown, name, given[name]) for name in given}
        return self.parameters_at(point) | checked


def checked_ranges(given: Any, parameters: Parameters) -> Ranges:
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"unknown must give a range for some parameter, not {given!r}")
    if len(given) > MOST_UNKNOWNS:
        raise TooLargeError(f"{len(given)} unknowns is past the limit of {MOST_UNKNOWNS}")
    ranges = {}
    for name, ends in given.items():
        if name not in parameters.named and not parameters.takes_any:
            raise unknown_name("parameter in unknown:", str(name), parameters.named)
        if np.shape(ends) != (2,):
            raise InputError(f"unknown.{name} must be a range [low, high], not {ends!r}")
        low, high = ranges[name] = tuple(typed(f"unknown.{name}", end, Real) for end in ends)
        if not low < high:
            raise InputError(f"the range of {name} is empty: {low:g} is not below {high:g}")
    return ranges


def value_inside(ranges: Mapping[str, Sequence[float]], name: str, value: Any) -> float:
    if name not in ranges:
        raise unknown_name("parameter in truth:", str(name), ranges)
    value, (low, high) = typed(name, value, Real), ranges[name]
    if not low <= value <= high:
        raise InputError(f"the truth {name} = {value:g} is outside its range [{low:g}, {high:g}]")
    return value
