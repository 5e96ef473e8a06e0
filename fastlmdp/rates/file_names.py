"""The names of the files that a figure and its fits are saved in."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from .fit import Fit

_LONGEST_FILTER = 48  # characters of a file's name


def file_names(fits: Sequence[Fit], only: Mapping[str, list[Any]]) -> tuple[str, str]:
    """The names, without suffixes, of the figure and its fits. `only` has the values kept."""
    metric, against, kept = fits[0]["metric"], fits[0]["against"], filter_name(only)
    if against is None and any(fit["metric"] == "regret" for fit in fits):
        return f"rates{kept}", f"fits{kept}"
    metric = "regret" if any(fit["metric"] == "regret" for fit in fits) else metric
    name = re.sub(r"\W", "-", f"{metric}-by-{against}" if against else metric)
    return f"{name}{kept}", f"{name}-fits{kept}"


def filter_name(only: Mapping[str, list[Any]]) -> str:
    """The part of a file's name that shows `only`. A hash keeps apart filters that read alike."""
    if not only:
        return ""
    pairs = sorted({f"{key}={value}" for key, values in only.items() for value in values})
    words = re.sub(r"[^A-Za-z0-9_]+", "-", " ".join(pairs))[:_LONGEST_FILTER].strip("-")
    return f"-only-{words}-{hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:8]}"
