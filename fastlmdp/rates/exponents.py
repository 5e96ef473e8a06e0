"""What `fl.fit_rates` and `fastlmdp fit` give."""

from collections.abc import Sequence

import pyarrow as pa

from ..support.errors import InputError
from .bounds import bound_fits
from .data import Data
from .fit import Fit, as_table, fit_all
from .question import Names, Only, Question
from .sources import Source, load


def fit_rates(
    source: Source,
    *,
    worst_over: Names = None,
    best_over: Names = None,
    window: tuple[float, float] | None = None,
    metric: str | None = None,
    against: Names = None,
    exponential: Names = None,
    only: Only = None,
    tune_seeds: int | None = None,
    rates: Sequence[str | float] | None = None,
) -> pa.Table:
    """Fit the exponent p of regret ≈ c · K^p, with a 95% interval and a verdict.

    A keyword that is None is taken from the [fit] table of a results folder, if it is there.

    Parameters
    ----------
    source : str, path, list of paths or table
        A results folder, files of curves, or a table or data frame with the columns episode,
        regret, seed and learner.
    worst_over : str or list of str, optional
        Take the worst mean over these parameters at each K.
    best_over : str or list of str, optional
        Then take the best over these.
    window : (float, float), optional
        The range of K to fit over. By default the upper half of the range of log K, widened to
        three decades if the data allow.
    metric : str, optional
        Any numeric column, in place of regret.
    against : str or list of str, optional
        Fit the final value against this parameter or size, in place of K. Several names, among
        which "episode" is K, give one joint `law`, with an exponent for each. A folder whose spec
        has `plot.bound` also gives the lower bound's law.
    exponential : str or list of str, optional
        The parameters in which the law is an exponential, and not a power.
    only : dict, optional
        Keep only some runs, as in {"learner": "mine", "c": [1, 2]}.
    tune_seeds : int, optional
        This many seeds choose the worst and the best, and the others score that choice.
    rates : list of str or float, optional
        The exponents that a verdict may name. By default "1/2" and "2/3", or none with `against`.
        "log" names a + c · log K, and `log_constant` is then c.

    Returns
    -------
    pyarrow.Table
        A row for each learner, metric and value of the other swept parameters. Among its columns
        are exponent, low, high, verdict, reason and warnings.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> import pyarrow as pa
    >>> rows = [
    ...     {"seed": seed, "episode": 10**j, "regret": (1 + seed) * 10 ** (j / 2)}
    ...     for seed in range(3)
    ...     for j in range(9)
    ... ]
    >>> (fit,) = fl.fit_rates(pa.Table.from_pylist(rows)).to_pylist()
    >>> round(fit["exponent"], 3), fit["verdict"]
    (0.5, '1/2')
    """
    question = Question(
        worst_over, best_over, window, metric, against, only, tune_seeds, rates, exponential
    )
    data = load(source, question=question)
    return as_table(exponents(data, question), ["parameters", "chosen"])


def exponents(data: Data, question: Question) -> list[Fit]:
    fits = fit_all(data, question)
    return fits + bound_fits(data, question, fits) if question.law else _with_slopes(fits)


def _with_slopes(fits: list[Fit]) -> list[Fit]:
    """The fits whose learner has the parameter `against`. Refuses one that is not numeric."""
    for fit in fits:
        if (
            any(isinstance(value, str | bool) for value in fit["against_values"] or ())
            or fit["against"] == "truth"
        ):
            raise InputError(
                f"{fit['against']} is not a quantity, so it has no slope. Plot it instead"
            )
    sloped = [fit for fit in fits if fit["against_values"] != [None]]  # None is a fit along K
    if not sloped:
        raise InputError(f"{fits[0]['learner']} has no {fits[0]['against']}, so it has no slope")
    return sloped
