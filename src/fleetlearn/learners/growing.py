"""Storage for data sets that only ever grow."""

import numpy as np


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
