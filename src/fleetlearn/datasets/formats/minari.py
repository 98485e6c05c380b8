"""Minari's data sets, in HDF5, Arrow or Parquet."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from gymnasium.spaces import Box, Dict, Discrete, Space, Text

from fleetlearn.datasets.formats.arrow_cells import decode_pictures, describe, leaves, to_numpy
from fleetlearn.datasets.formats.episodic import Episode, Episodic
from fleetlearn.datasets.formats.hdf5 import datasets_in, episodes_in, numbered, open_hdf5
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import NO_NUMBERS, Column
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.entries import entries_of
from fleetlearn.robots.spaces import Spaces

_REWARDS = "rewards"


class Minari(Episodic):
    format = "minari"

    def __init__(self, path: Path, options: DataOptions, folder: Path) -> None:
        """`folder` holds metadata.json."""
        super().__init__(path, options)
        metadata = json.loads((folder / "metadata.json").read_bytes())
        seen, done = (_space(json.loads(metadata[f"{n}_space"])) for n in ("observation", "action"))
        with suppress(FleetlearnError):  # Spaces that no task could have are inferred instead.
            self.spaces = Spaces(seen, done)
        self.columns = _columns("observations", seen) | _columns("actions", done)
        self.with_final = list(_columns("observations", seen))
        self.columns |= dict.fromkeys([_REWARDS, "terminations", "truncations"], Column())
        self.frames, self._file = metadata.get("total_steps"), None
        if metadata.get("data_format", "hdf5") == "hdf5":
            self._file = open_hdf5(folder / "main_data.hdf5")
            self._names = numbered(self._file, "episode")
        else:
            self._folder = folder
            self._names = sorted((p.name for p in folder.iterdir() if p.name.isdigit()), key=int)
        self.columns |= self._describe_infos(self._names[0]) if self._names else {}
        if (stated := metadata.get("total_episodes", 0)) > len(self._names):
            self.warnings["missing_episodes"] = (
                f"Only {len(self._names):,} of its {stated:,} episodes are there."
            )

    def episodes(self, names: Sequence[str]) -> Iterator[Episode]:
        if self._file is None:
            stored: Iterator[Episode] = (self._from_arrow(one, names) for one in self._names)
        else:
            stored = episodes_in(self._file, self._names, names, _REWARDS)
        for episode in stored:
            arrays = {n: self._plain(n, a, episode.length) for n, a in episode.arrays.items()}
            yield episode._replace(arrays=arrays)

    def _plain(self, name: str, array: Any, length: int) -> Any:
        if name.startswith("infos/") and array.shape[0] == length + 1:
            return array[0 : length + 1][1:]  # The first is the reset's.
        if self.columns[name].is_picture and len(array.shape) < 3:
            return decode_pictures(file.tobytes() for file in array[0 : array.shape[0]])
        return array

    def _from_arrow(self, episode: str, names: Sequence[str]) -> Episode:
        stored, arrays = self._load(episode), {}
        length = max(len(stored[_REWARDS]) - 1, 0)
        for name in filter(stored.__contains__, names):
            column = self.columns[name]
            flat = to_numpy(stored[name], Column((column.size,) if column.shape else ()))
            values = flat.reshape(len(flat), *column.shape)
            padded = name not in self.with_final and not name.startswith("infos/")
            arrays[name] = values[:length] if padded else values
        return Episode(f"episode {episode}", length, arrays)

    def _load(self, episode: str) -> dict[str, pa.Array]:
        tables = [
            pq.ParquetFile(file).read(use_threads=False)
            if file.suffix == ".parquet"
            else pa.ipc.open_file(file.read_bytes()).read_all()
            for file in sorted((self._folder / episode).glob("part-*"))
        ]
        # A Tuple's members are numbers here, and `_index_0` in HDF5.
        found = leaves(pa.concat_tables(tables), "/")
        return {"/".join(map(_member, name.split("/"))): array for name, array in found.items()}

    def _describe_infos(self, episode: str) -> dict[str, Column]:
        if self._file is None:
            found = {name: describe(array) for name, array in self._load(episode).items()}
        else:
            arrays = datasets_in(self._file[episode])
            found = {name: Column.of(a.shape[1:], a.dtype) for name, a in arrays.items()}
        return {name: column for name, column in found.items() if name.startswith("infos/")}


def _member(key: object) -> str:
    return f"_index_{key}" if str(key).isdigit() else str(key)


def _columns(root: str, space: Space) -> dict[str, Column]:
    return {
        "/".join((root, *entry.keys)): Column(fault=NO_NUMBERS)
        if entry.space.shape is None
        else Column(entry.space.shape, is_picture=bool(entry.image))
        for entry in entries_of(space)
    }


def _space(content: dict[str, Any]) -> Space:
    match content["type"]:
        case "Box":
            low, high = (np.array(content[end], content["dtype"]) for end in ("low", "high"))
            return Box(low, high, tuple(content["shape"]), content["dtype"])
        case "Discrete":
            return Discrete(content["n"], start=content["start"])
        case "MultiDiscrete":
            return Box(0, np.array(content["nvec"]) - 1, dtype=np.int64)
        case "Dict":
            return Dict([(key, _space(part)) for key, part in content["subspaces"].items()])
        case "Tuple":
            return Dict([(_member(k), _space(part)) for k, part in enumerate(content["subspaces"])])
    return Text(1)
