"""A table with one frame in each row, whose episodes must be found from its columns."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from jaxtyping import Int

from fleetlearn.datasets.formats.boundaries import Boundaries, Layout, Rows
from fleetlearn.datasets.source import Block, Source

_MAX_UNSORTED_BYTES = 2**31


class Table(Source):
    @abstractmethod
    def scan(self, names: Sequence[str], rows: int) -> Iterator[Rows]:
        """Yield these columns in the order of the file."""

    def find_episode_columns(self) -> None:
        """Call it once the columns are known."""
        self._boundaries = Boundaries(self)
        self.episode_columns = self._boundaries.columns

    @cached_property
    def layout(self) -> Layout:
        return self._boundaries.find(self.scan)

    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        (ends, order), start = self.layout, 0
        for values in self.scan(names, rows) if order is None else self._sort(names, rows, order):
            last = np.zeros(len(values[names[0]]), bool)
            first, stop = np.searchsorted(ends, [start, start + len(last)], side="right")
            last[ends[first:stop] - start - 1] = True
            start += len(last)
            yield Block(values, last)

    def _sort(
        self, names: Sequence[str], rows: int, order: Int[np.ndarray, " rows"]
    ) -> Iterator[Rows]:
        if 4 * len(order) * sum(self.columns[name].size for name in names) > _MAX_UNSORTED_BYTES:
            raise self.complaint(
                f"has its rows out of order, and over {_MAX_UNSORTED_BYTES // 2**30} GiB is too "
                f"much to sort. Sort it by {' and '.join(self.episode_columns)}."
            )
        whole = {n: np.empty((len(order), *self.columns[n].shape), np.float32) for n in names}
        places, start = np.argsort(order), 0
        for values in self.scan(names, rows):
            stop = start + len(values[names[0]])
            for name in names:
                whole[name][places[start:stop]] = values[name]
            start = stop
        for start in range(0, len(order), rows):
            yield {name: whole[name][start : start + rows] for name in names}
