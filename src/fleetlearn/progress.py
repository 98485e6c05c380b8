"""Progress and time left on standard error: bars in a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

_SECONDS_BETWEEN_LINES = 10.0


class Progress:
    """Shows nested stages of work. A quiet one shows nothing."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self._bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._drawn = self._console.is_terminal and not quiet
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    @contextmanager
    def stage(self, title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Show a stage while it lasts, and yield the function that advances it."""
        bar = self._bars.add_task(title, total=total, completed=done)
        if self._drawn:
            self._bars.start()

        def advance(amount: int) -> None:
            self._bars.advance(bar, amount)
            if not self._drawn and time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
                self._print_line()

        try:
            yield advance
        finally:
            self._bars.remove_task(bar)
            if self._drawn and not self._bars.tasks:
                self._bars.stop()

    def _print_line(self) -> None:
        self._last_line = time.monotonic()
        stages = []
        for task in self._bars.tasks:
            left = task.time_remaining
            estimate = "" if left is None else f", {timedelta(seconds=left)} left"
            stages.append(f"{task.description} {task.completed:.0f}/{task.total}{estimate}")
        self.say(" | ".join(stages))
