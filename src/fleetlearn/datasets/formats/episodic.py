"""Formats that store each episode apart."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fleetlearn.datasets.source import Block, Source


class Episode(NamedTuple):
    name: str
    length: int
    """How many actions it has."""
    arrays: Mapping[str, Any]
    """Each has a `shape`, and is read by slicing its rows."""


class Episodic(Source):
    @abstractmethod
    def episodes(self, names: Sequence[str]) -> Iterator[Episode]: ...

    def read(self, names: Sequence[str], rows: int) -> Iterator[Block]:
        empty = []
        for episode in self.episodes(names):
            if not episode.length:
                empty.append(episode.name)
                continue
            for name in names:
                self._check(episode, name)
            for start in range(0, episode.length, rows):
                yield self._block(episode, start, min(start + rows, episode.length))
        self.warn_of_empty(empty)

    def _check(self, episode: Episode, name: str) -> None:
        needed = (episode.length + (name in self.with_final), *self.columns[name].shape)
        shape = episode.arrays[name].shape if name in episode.arrays else None
        if shape != needed:
            found = f"{name} of shape {shape}, and not {needed}," if shape else f"no {name}"
            raise self.complaint(
                f"has {found} in {episode.name}. Mend or remove it, or name other columns."
            )

    def _block(self, episode: Episode, start: int, stop: int) -> Block:
        last, values, final = np.zeros(stop - start, bool), {}, {}
        last[-1] = ends = stop == episode.length
        for name, array in episode.arrays.items():
            longer = ends and name in self.with_final
            stretch = array[start : stop + longer]
            values[name] = stretch[: stop - start]
            if longer:
                final[name] = stretch[-1:]
        return Block(values, last, final)
