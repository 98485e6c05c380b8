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
    """

    def __init__(self, steps: int, *shape: int) -> None:
        """With 0 `steps` it never stalls."""
        self._half = -(-steps // 2)
        self._low, self._high, self._sum, self._earlier = np.full((4, *shape), np.nan)
        self.restart()

    def restart(self) -> None:
        self.stalled: Bool[np.ndarray, "*robots"] = np.zeros(self._sum.shape[:-1], bool)
        self._count, self._earlier[...] = 0, np.nan

    def add(self, observation: Float[np.ndarray, "*robots obs"]) -> None:
        """Take in a step. One of NaN counts as progress."""
        np.fmin(self._low, observation, out=self._low)
        np.fmax(self._high, observation, out=self._high)
        self._sum = self._sum + observation if self._count else observation.astype(float)
        self._count += 1
        if self._count == self._half:
            mean, self._count = self._sum / self._half, 0
            moved = abs(mean - self._earlier)
            self.stalled = (moved <= _LEAST_PROGRESS * (self._high - self._low)).all(axis=-1)
            self._earlier = mean

    def snapshot(self) -> Arrays:
        return {f"stall.{name}": np.array(value) for name, value in vars(self).items()}

    def restore(self, snapshot: Arrays) -> None:
        vars(self).update({name: snapshot[f"stall.{name}"].copy() for name in vars(self)})
