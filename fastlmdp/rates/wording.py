"""What the printed table and the LaTeX table say alike."""

from collections.abc import Mapping
from typing import Any


def decimals(value: float | None) -> str:
    return "-" if value is None else f"{value:z.3f}"


def is_exact(low: float, high: float) -> bool:
    """Whether an interval holds nothing but rounding."""
    return high - low <= 1e-9 * max(abs(low), 1)


def verdict(fit: Mapping[str, Any]) -> str:
    """A reader cannot know what "other" is other than, so a table names the rates."""
    if fit["verdict"] != "other":
        return fit["verdict"]
    return f"not {' or '.join(fit['rates'])}" if fit["rates"] else "one power law"
