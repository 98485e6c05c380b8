"""Finding the observed entries that wrap round."""

import math

import numpy as np
from jaxtyping import Array, Bool, Float

_SLACK = 0.01


def find_angles(
    observations: Float[np.ndarray, "labels wide"], history: int
) -> Bool[np.ndarray, " wide"]:
    """An angle fills one turn, and has been seen to jump across it in one step.

    Without that jump it may be a joint with stops, whose two ends are far apart.
    """
    angles = np.zeros(observations.shape[1], bool)
    if history > 1:
        now, changes, *_ = np.hsplit(observations, history)
        turns = np.abs(changes) / math.tau
        jumps = (turns.max(axis=0) > 0.9) & (np.median(turns, axis=0) < 0.05)
        angles[: len(jumps)] = jumps & (np.abs(np.ptp(now, axis=0) / math.tau - 1) < _SLACK)
    return angles


def wrap[Angles: (np.ndarray, Array)](angles: Angles) -> Angles:
    """Bring NumPy's or JAX's angles within half a turn of zero."""
    return (angles + math.pi) % math.tau - math.pi
