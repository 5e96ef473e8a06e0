"""The errors that users can cause, and helpers that word them."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input: a ValueError whose message names the cause. The command line exits with status 2.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> try:
    ...     fl.hard_family(control_actions=1)
    ... except fl.InputError as error:
    ...     print(error)
    control_actions must be at least 2, so that one can be wrong
    """


class TooLargeError(InputError):
    """An InputError for a problem past a stated limit. The message says what to reduce.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> try:
    ...     fl.random_family(models=10**7)
    ... except fl.TooLargeError as error:
    ...     print(error)
    10,000,000 models is past the limit of 1,100,000. Reduce models.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}. {advice}" if advice else cause)
        self.cause = cause  # a command may follow it with advice of its own


class PastNodeBudget(TooLargeError):
    """Exact planning has visited more beliefs than it may."""


class RunsFailed(RuntimeError):
    """Some runs of a sweep failed; the command line exits with status 1."""


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    """Put `place` before the message of any InputError that is raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a wrong name, with the nearest right one. Most names are in lower case."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return InputError(f"unknown {kind} {name!r}. {hint}Known: {', '.join(choices) or 'none'}")
