"""Progress on stderr: a bar in a terminal, and occasional plain lines elsewhere."""

import sys
import time
from types import TracebackType
from typing import Self

from ..notes import say

_FIRST_LINE, _LONGEST_SILENCE = 5.0, 300.0  # seconds


def duration(seconds: float) -> str:
    for unit, size in [("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)]:
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


class Progress:
    def __init__(self, total: int, shown: bool) -> None:
        self._total, self._shown, self._bar = total, shown, None
        self._started, self._next_line = time.monotonic(), _FIRST_LINE
        if shown and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                "runs",
                progress.TimeElapsedColumn(),
                "left:",
                progress.TimeRemainingColumn(),
                console=console.Console(stderr=True),
                transient=True,
                speed_estimate_period=600,
            )
            self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, done: int) -> None:
        elapsed, done = time.monotonic() - self._started, min(done, self._total)
        if self._bar:
            self._bar.update(self._task, completed=done)
        elif self._shown and elapsed >= self._next_line:
            self._next_line = elapsed + min(elapsed, _LONGEST_SILENCE)
            left = f", about {duration(elapsed * (self._total - done) / done)} left" if done else ""
            say(f"{done:,} of {self._total:,} runs in {duration(elapsed)}{left}")
