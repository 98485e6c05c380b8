"""Rows to draw from, at a cost that does not grow with their number."""

import numpy as np
from jaxtyping import Int

Rows = Int[np.ndarray, "*rows"]


class Pool:
    """Stands for the sorted array `rows` without the few in `left_out`, and never builds it."""

    def __init__(self, rows: Rows, left_out: Rows) -> None:
        """Both are sorted. `left_out` may also name rows that are not among `rows`."""
        places = rows.searchsorted(left_out)
        self._rows, self._gaps = rows, places[rows.searchsorted(left_out, "right") > places]

    def __len__(self) -> int:
        return len(self._rows) - len(self._gaps)

    def __getitem__(self, places: Rows) -> Rows:
        kept_before_gaps = self._gaps - np.arange(len(self._gaps))
        return self._rows[places + kept_before_gaps.searchsorted(places, "right")]

    def since(self, row: int) -> Rows:
        return self[np.arange(int(self.count_before(row)), len(self))]

    def count_before(self, row: Rows | int) -> Rows:
        place = self._rows.searchsorted(row)
        return np.asarray(place - self._gaps.searchsorted(place))
