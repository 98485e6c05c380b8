"""Finding the observed entries that wrap round, from their values alone."""

import math

import numpy as np
from jaxtyping import Array, Bool, Float

_SLACK = 0.01


def find_angles(numbers: Float[np.ndarray, "labels obs"]) -> Bool[np.ndarray, " obs"]:
    """An angle fills one turn. Its change in a step is small, or else a whole turn either way."""
    turns = np.ptp(numbers, axis=0) / math.tau
    angles, changes = np.abs(turns - 1) < _SLACK, np.abs(turns / 2 - 1) < _SLACK
    changes[changes] = (np.cos(numbers[:, changes]) > 0).all(axis=0)
    return angles | changes


def wrap[Angles: (np.ndarray, Array)](angles: Angles) -> Angles:
    """Bring NumPy's or JAX's angles within half a turn of zero."""
    return (angles + math.pi) % math.tau - math.pi
