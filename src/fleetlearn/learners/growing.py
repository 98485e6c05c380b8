"""Storage for data sets that only ever grow."""

import math

import numpy as np
from jaxtyping import Float

from fleetlearn.policies.vision import Sight
from fleetlearn.robots.spaces import Spaces


class Growing:
    """An array that doubles its storage as it fills."""

    def __init__(self, dtype: type | np.dtype, *row_shape: int) -> None:
        self._storage: np.ndarray = np.empty((0, *row_shape), dtype)
        self.rows = self._storage

    def extend(self, rows: np.ndarray) -> None:
        start, end = len(self.rows), len(self.rows) + len(rows)
        if end > len(self._storage):
            self._storage = np.empty_like(self._storage, shape=(2 * end, *rows.shape[1:]))
            self._storage[:start] = self.rows
        self._storage[start:end] = rows
        self.rows = self._storage[:end]


class Observations:
    """Numbers as float32, and pictures as bytes at the size that the encoder takes."""

    def __init__(self, spaces: Spaces) -> None:
        self._cameras = spaces.cameras
        nothing = Sight.of(np.empty((0, spaces.observation_size), np.float32), spaces.cameras)
        parts = nothing.numbers, *nothing.images
        self._parts = [Growing(part.dtype, *part.shape[1:]) for part in parts]
        self.row_bytes = sum(part.itemsize * math.prod(part.shape[1:]) for part in parts)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, picks: np.ndarray) -> Sight:
        numbers, *images = (part.rows[picks] for part in self._parts)
        return Sight(numbers, tuple(images))

    @property
    def numbers(self) -> Float[np.ndarray, "rows numbers"]:
        return self._parts[0].rows

    def extend(self, flat: Float[np.ndarray, "rows obs"]) -> None:
        numbers, images = Sight.of(flat, self._cameras)
        for part, rows in zip(self._parts, (numbers, *images), strict=True):
            part.extend(rows)
