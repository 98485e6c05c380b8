"""Progress and time left on standard error: bars in a terminal, plain lines elsewhere."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

_SECONDS_BETWEEN_LINES = 10.0
_SECONDS_TO_JUDGE = 2.0
"""How long a stage must have run for its pace to say anything about the time left."""


@dataclass(kw_only=True)
class _Stage:
    title: str
    total: int
    done: int
    first: tuple[float, int] | None = None
    """The time and count at the first advance. The pace is taken from there, since what comes
    before is compiling, pretraining or the work of an earlier sitting."""

    def advance(self, amount: int, now: float) -> None:
        self.done += amount
        if self.first is None:
            self.first = now, self.done

    def report(self, now: float) -> str | None:
        """Return None while there is no time left to tell."""
        if self.first is None:
            return None
        elapsed, gained = now - self.first[0], self.done - self.first[1]
        if gained <= 0 or elapsed < _SECONDS_TO_JUDGE:
            return None
        left = round(elapsed / gained * (self.total - self.done))
        if left <= 0:
            return None
        return f"{self.title} {self.done}/{self.total}, {timedelta(seconds=left)} left"


class Progress:
    """Shows nested stages of work. A quiet one shows nothing."""

    def __init__(self, *, quiet: bool = False, clock: Callable[[], float] = time.monotonic) -> None:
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
        self._drawn = self._console.is_interactive and not quiet
        self._clock = clock
        self._stages: list[_Stage] = []
        self._last_line = clock()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True, emoji=False)

    @contextmanager
    def stage(self, title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
        """Show a stage while it lasts, and yield the function that advances it."""
        stage = _Stage(title=title, total=total, done=done)
        self._stages.append(stage)
        bar = self._bars.add_task(title, total=total, completed=done)
        if self._drawn:
            self._bars.start()

        def advance(amount: int) -> None:
            if self._drawn:
                self._bars.advance(bar, amount)
            elif amount:
                stage.advance(amount, self._clock())
                self._print_line()

        try:
            yield advance
        finally:
            self._stages.remove(stage)
            self._bars.remove_task(bar)
            if self._drawn and not self._stages:
                self._bars.stop()

    def _print_line(self) -> None:
        now = self._clock()
        if now - self._last_line < _SECONDS_BETWEEN_LINES:
            return
        if reports := [report for stage in self._stages if (report := stage.report(now))]:
            self._last_line = now
            self.say(" | ".join(reports))
