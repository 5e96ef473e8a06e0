"""The names of curves and axes. Only a spec's [labels] hold mathematics; all else stays text."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..support.choices import MATHEMATICS
from .data import METRICS

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}",
        "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}",
    }
)  # fmt: skip


def literal(text: str) -> str:
    """Text that Matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def latex(text: str) -> str:
    return text.translate(_LATEX)


@dataclass(frozen=True)
class Namer:
    """Makes names to show. `escape`, such as `latex`, keeps text from being read as markup."""

    labels: Mapping[str, str] = field(default_factory=dict)
    escape: Callable[[str], str] = str

    def text(self, value: Any) -> str:
        shown = f"{value:.6g}" if type(value) is float else str(value)
        return self.escape("".join(one if one.isprintable() else " " for one in shown))

    def name(self, key: str, default: str | None = None) -> str:
        if key not in self.labels:
            return self.text(default or key)
        parts = MATHEMATICS.split(self.labels[key])  # every second one is mathematics
        return "".join(
            part if i % 2 else self.escape(re.sub(r"\\\$", "$", part))
            for i, part in enumerate(parts)
        )

    def metric(self, key: str) -> str:
        return self.name(key, key.replace("_", " ") if key in (*METRICS, "policy_gap") else None)

    def values(self, parameters: Mapping[str, Any]) -> str:
        return ", ".join(f"{self.name(key)}={self.text(one)}" for key, one in parameters.items())

    def curve(self, learner: str, parameters: Mapping[str, Any], metric: str | None = None) -> str:
        name = self.name(learner) + (f" ({self.values(parameters)})" if parameters else "")
        return name if metric in (None, "regret") else f"{name}, {self.metric(str(metric))}"
