"""What a plug-in learner may say of itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from ...result_folder.columns import LABELS, MEASURES, TOTAL
from ...result_folder.traits import Traits, traits_by_name
from ...support.errors import InputError, unknown
from ...support.parameters import Parameters, Switch, name_list, typed

_DECLARED = "_fastlmdp_declared"
Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Declared:
    blind: bool | None = None  # for these two, None means a guess from the names: `traits_by_name`
    tuned: Sequence[str] | None = None
    hindsight: bool = False
    logs: Sequence[str] = ()
    recommends: bool = False
    compiled: bool = False

    def traits(self, name: str, own: Parameters) -> Traits:
        """By default it is blind if `name` holds "blind", and `stop` and `explore` are tuned."""
        by_name = traits_by_name(name, None if own.takes_any else own.named)
        return replace(
            by_name,
            blind=by_name.blind if self.blind is None else self.blind,
            tuned=by_name.tuned if self.tuned is None else self.tuned,
            diagnostics=["policy_gap"] if self.recommends else [],
            logs=self.logs,
        )


def declare(
    *,
    blind: bool | None = None,
    hindsight: bool = False,
    tuned: str | Sequence[str] | None = None,
    logs: str | Sequence[str] = (),
    recommends: bool = False,
    compiled: bool = False,
) -> Callable[[Class], Class]:
    """A decorator by which a plug-in learner says more about itself.

    Parameters
    ----------
    blind : bool, optional
        It never uses the symbol, so its blind regret is fitted too.
    hindsight : bool
        Its episodes carry their contexts.
    tuned : str or list of str, optional
        The parameters that a fit takes the best over.
    logs : str or list of str
        Attributes that become result columns.
    recommends : bool
        It has a method recommend(), whose policy gives `policy_gap`.
    compiled : bool
        Numba compiles its `propose` and `observe`. The rows are those that it gives in Python.

    Returns
    -------
    callable
        It marks the class, and gives it back.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> @fl.declare(logs="seen")
    ... class Counter:
    ...     seen = 0
    ...
    ...     def propose(self):
    ...         return [[0, 0, 0]] * 3
    ...
    ...     def observe(self, episodes):
    ...         self.seen += episodes.counts.sum()
    >>> fl.learn(fl.random_family(), learner=Counter, episodes=10)["seen"][-1].as_py()
    10.0
    """
    declared = Declared(
        None if blind is None else typed("blind", blind, Switch),
        None if tuned is None else name_list("tuned", tuned),
        typed("hindsight", hindsight, Switch),
        name_list("logs", logs),
        typed("recommends", recommends, Switch),
        typed("compiled", compiled, Switch),
    )
    for name in declared.logs:
        if name.lower() in (*LABELS, "episode", *MEASURES, TOTAL):  # SQL ignores case
            raise InputError(f"logs names {name}, which is a result column. Rename the attribute")

    def mark(users_class: Class) -> Class:
        own = Parameters(users_class)
        for name in declared.tuned or ():
            if name not in [*own.named, "batch"] and not own.takes_any:
                raise unknown("parameter in tuned", name, own.named)
        if declared.recommends and not callable(getattr(users_class, "recommend", None)):
            raise InputError(f"{users_class.__name__} recommends, but has no recommend method")
        setattr(users_class, _DECLARED, declared)
        return users_class

    return mark


def declared_by(users_class: type) -> Declared:
    return getattr(users_class, _DECLARED, Declared())
