"""Named arrays with one frame in each row, as in an NPZ or a flat HDF5 file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.datasets import names
from fleetlearn.datasets.formats.boundaries import Rows
from fleetlearn.datasets.formats.joined import joined_blocks
from fleetlearn.datasets.formats.table import Table
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import Block, Column, pickle_refusal


class Arrays(Table):
    """Each array has a `shape` and a `dtype`, and is read by slicing its rows."""

    def __init__(self, path: Path, options: DataOptions, arrays: Mapping[str, Any]) -> None:
        super().__init__(path, options)
        self._arrays = dict(arrays)
        self._ends = self._stated_ends()
        self.columns = {name: self._describe(array) for name, array in self._arrays.items()}
        if self._ends is None:
            self.find_episode_columns()
        pickled = [name for name, array in arrays.items() if array.dtype.hasobject]
        if pickled and not self._actions():
            raise pickle_refusal(f"{pickled[0]} in {path}")
        self.frames = next((self._arrays[name].shape[0] for name in self._actions()), None)
        # Only the episodes can tell whether more rows are final observations or a mistake.
        self.with_final = [
            name
            for name, array in self._arrays.items()
            if array.shape[:1] > (self.frames or 0,) and name not in self.episode_columns
        ]

    def scan(self, names: Sequence[str], rows: int) -> Iterator[Rows]:
        total = self.frames or 0
        for name in names:
            if (size := self._arrays[name].shape[0]) != total:
                raise self.complaint(
                    f"has {size:,} rows of {name}, but {total:,} actions. Save one for each frame."
                )
        for start in range(0, total, rows):
            yield {name: self._arrays[name][start : min(start + rows, total)] for name in names}

    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        if self._ends is None and self.layout.order is not None:
            return super().read(names, rows)
        ends = self.layout.ends if self._ends is None else self._ends
        return joined_blocks(self, {name: self._arrays[name] for name in names}, ends, rows)

    def _actions(self) -> list[str]:
        sized = [name for name, array in self._arrays.items() if array.shape]
        given = [pattern.partition("[")[0] for pattern in self.options.action_columns]
        named = [name for pattern in given for name in names.find_named(sized, pattern)]
        return named or names.find_vector(sized, names.ACTION)

    def _stated_ends(self) -> np.ndarray | None:
        """Return the episodes' ends if an array lists them, and take that array out."""
        name = names.find_one(self._arrays, (*names.ENDS, *names.LENGTHS))
        if name is None or self.options.episode_column:
            return None
        self.episode_columns, listed = [name], self._whole(name)
        return listed if names.plain(name) in names.ENDS else listed.cumsum()

    def _whole(self, name: str) -> np.ndarray:
        if (array := self._arrays.pop(name)).dtype.hasobject:
            raise pickle_refusal(f"{name} in {self.path}")
        return array[0 : array.shape[0]]

    def _describe(self, array: Any) -> Column:
        if array.dtype.hasobject:
            return Column(fault=str(pickle_refusal("it")))
        if not array.shape:
            return Column(fault="it is a single value. Name other columns.")
        return Column.of(array.shape[1:], array.dtype)
