"""Noticing a robot that makes no progress, with no knowledge of its task."""

import numpy as np
from jaxtyping import Bool, Float

from fleetlearn.data.files import Arrays

_LEAST_PROGRESS = 0.03
"""As a share of the range that this robot has seen."""


class Stall:
    """A robot has stalled when its mean observation stays where it was.

    Means are compared, between two halves of a window, so that noise and dithering do not count.
    With a leading axis in `shape`, it follows that many robots in step.
    Its large arrays are replaced and never changed, so that a snapshot need not copy them.
    """

    def __init__(self, steps: int, *shape: int) -> None:
        """With 0 `steps` it never stalls."""
        self._half = -(-steps // 2)
        self._low = self._high = np.full(shape, np.nan, np.float32)
        self._sum = np.full(shape, np.nan)
        self.restart()

    def restart(self) -> None:
        self.stalled: Bool[np.ndarray, "*robots"] = np.zeros(self._sum.shape[:-1], bool)
        self._count, self._earlier = 0, np.full_like(self._sum, np.nan)

    def add(self, observation: Float[np.ndarray, "*robots obs"]) -> None:
        """Take in a step. One of NaN counts as progress."""
        self._low, self._high = np.fmin(self._low, observation), np.fmax(self._high, observation)
        total = observation.astype(float)
        if self._count:
            total += self._sum
        self._sum, self._count = total, self._count + 1
        if self._count == self._half:
            mean, self._count = self._sum / self._half, 0
            moved, seen = abs(mean - self._earlier), self._high.astype(float) - self._low
            self.stalled = (moved <= _LEAST_PROGRESS * seen).all(axis=-1)
            self._earlier = mean

    def snapshot(self) -> Arrays:
        return {f"stall.{name}": np.asarray(value) for name, value in vars(self).items()}

    def restore(self, snapshot: Arrays) -> None:
        vars(self).update({name: snapshot[f"stall.{name}"] for name in vars(self)})
