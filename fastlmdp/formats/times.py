"""Times and durations that are written as text. pandas reads them, but may not guess."""

import warnings
from typing import Any

import numpy as np

from ..support.errors import InputError

# As in 31/01/2024. The groups are the text before, number, mark, number, year and the text after.
_DAY_AND_MONTH = r"(^|[ ,])(\d\d?)([/. -])(\d\d?)[/. -](\d{4}|\d\d)($|[ ,T])"
_ZONE = r"\d:\d\d[\d:.,]*\s*(?:[AP]M\s*)?(?:Z|[+-]\d|UTC|GMT)"
# Not taken as durations: a date, a unit that may be months or years, a decimal comma, a word.
_NO_DURATION = r"\d[-/]\d|\d\s*m$|^P[^T]*[MY]|\d,\d|^\D*$"


def times_of(name: str, texts: list[str]) -> np.ndarray:
    """Whole numbers in the order of these times. `name` is that of their column."""
    import pandas as pd

    # pandas would turn the sign of an offset that follows a zone's name.
    written = pd.Series(texts, dtype="str").str.replace(r"(?:GMT|UTC)([+-])", r"\1", regex=True)
    if 0 < (has_zone := written.str.contains(_ZONE)).sum() < len(texts):
        with_zone, without = texts[has_zone.argmax()], texts[has_zone.argmin()]
        raise InputError(f"{name} holds {with_zone!r} with a time zone, and {without!r} without")
    with warnings.catch_warnings(action="ignore"):
        times = pd.to_datetime(
            _year_first(name, written), format="mixed", utc=True, errors="coerce"
        )
        is_time = times.dt.year > 1  # pandas puts a text with no year, such as T1, in the year 1
        if not is_time.all():
            times = pd.to_timedelta(
                written.mask(written.str.contains(_NO_DURATION)), errors="coerce"
            )
    if times.isna().any():
        wrong = texts[is_time.argmin() if is_time.any() else times.isna().argmax()]
        raise InputError(
            f"{name} holds {wrong!r}, but order takes numbers, durations, or times such as "
            "2020-01-31 09:30+01:00. Leave it out if the rows are in order"
        )
    return times.astype("int64").to_numpy()


def _year_first(name: str, written: Any) -> Any:
    """Rewrite dates as Y-M-D. A number above 12, or dots for day first, must show the order."""
    dates = written[written.str.contains(_DAY_AND_MONTH.replace("(", "(?:"))]
    if dates.empty:
        return written
    _, first, mark, second, year, _ = (own for _, own in dates.str.extract(_DAY_AND_MONTH).items())
    is_day_first = (first.astype(int) > 12).any() or (mark == ".").all()
    if is_day_first == (second.astype(int) > 12).any() or (year.str.len() == 2).any():
        raise InputError(
            f"{name} holds {dates.iloc[0]!r}, and does not show which number is the day, the month "
            "and the year. Write dates as 2020-01-31"
        )
    return written.str.replace(
        _DAY_AND_MONTH, r"\1\5-\4-\2\6" if is_day_first else r"\1\5-\2-\4\6", regex=True
    )
