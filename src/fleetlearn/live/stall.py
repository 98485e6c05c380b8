"""Noticing a robot that makes no progress, with no knowledge of its task."""

import numpy as np
from jaxtyping import Float

_LEAST_PROGRESS = 0.03
"""As a share of the range that this robot has seen."""


class Stall:
    """A robot has stalled when it earns nothing, and its mean observation stays where it was.

    Means are compared, between two halves of a window, so that noise and dithering do not count.
    """

    def __init__(self, steps: int, size: int) -> None:
        """With 0 `steps` it never stalls."""
        self._half = -(-steps // 2)
        self._low, self._high = (
            np.full(size, np.inf, np.float32),
            np.full(size, -np.inf, np.float32),
        )
        self._sum = np.zeros(size)
        self.restart()

    def restart(self) -> None:
        self.stalled, self._count = False, 0
        self._earlier: np.ndarray | None = None

    def add(self, observation: Float[np.ndarray, " obs"]) -> None:
        """Take in a step that the policy drove, and that earned nothing."""
        np.minimum(self._low, observation, out=self._low)
        np.maximum(self._high, observation, out=self._high)
        self._sum = self._sum + observation if self._count else observation.astype(float)
        self._count += 1
        if self._count == self._half:
            mean, self._count = self._sum / self._half, 0
            if self._earlier is not None:
                moved = abs(mean - self._earlier)
                self.stalled = bool((moved <= _LEAST_PROGRESS * (self._high - self._low)).all())
            self._earlier = mean
