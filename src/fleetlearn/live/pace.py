"""Keeping something to a rate."""

import math

WATCHING_SECONDS = 1 / 15
"""Between the pictures of a robot that is only watched."""


class Pace:
    def __init__(self, seconds: float = WATCHING_SECONDS) -> None:
        self._seconds, self._due = seconds, -math.inf

    def is_due(self, now: float) -> bool:
        """Asking late brings the next time closer, or a 20 Hz robot would be shown at only 10."""
        if due := now >= self._due:
            self._due = max(self._due + self._seconds, now + self._seconds / 2)
        return due
