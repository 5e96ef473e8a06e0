"""Progress on stderr: a bar in a terminal, and occasional plain lines elsewhere."""

import sys

from ..support.notes import Patience, duration, say

_FIRST_LINE = 5.0  # seconds


class Progress:
    def __init__(self, total: int, shown: bool, unit: str = "runs") -> None:
        self._unit = unit
        self._total, self._shown, self._bar = total, shown, None
        self._patience, self._first_result = Patience(_FIRST_LINE), (0.0, 0)  # seconds, count
        if shown and sys.stderr.isatty():
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                unit,
                progress.TimeElapsedColumn(),
                "left:",
                progress.TimeRemainingColumn(),
                console=console.Console(stderr=True),
                transient=True,
                speed_estimate_period=600,
            )
            self._task = self._bar.add_task("", total=total)
            self._bar.start()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, done: int) -> None:
        elapsed, done = self._patience.elapsed, min(done, self._total)
        if not self._first_result[1]:  # the time before it went into compiling and planning
            self._first_result = elapsed, done
        if self._bar:
            self._bar.update(self._task, completed=done)
        elif self._shown and self._patience.is_up():  # true at ever longer intervals
            seconds, runs = elapsed - self._first_result[0], done - self._first_result[1]
            left = f", about {duration(seconds * (self._total - done) / runs)} left" if runs else ""
            say(f"{done:,} of {self._total:,} {self._unit} in {duration(elapsed)}{left}")
