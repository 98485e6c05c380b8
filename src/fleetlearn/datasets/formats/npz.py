"""NumPy's archives, and the rollouts that `imitation` saves in them. Nothing is unpickled."""

import math
import zipfile
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from fleetlearn.datasets import names
from fleetlearn.datasets.formats.arrays import Arrays
from fleetlearn.datasets.options import DataOptions

_IMITATION = {"obs", "acts", "indices", "terminal"}


class Npz(Arrays):
    format = "npz"

    def __init__(self, path: Path, options: DataOptions) -> None:
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.endswith(".npy")]
            arrays = {name.removesuffix(".npy"): _Member(archive, name) for name in members}
        super().__init__(path, options, arrays)

    def _stated_ends(self) -> np.ndarray | None:
        if not _IMITATION.issubset(self._arrays):
            stated = super()._stated_ends()
            return self._unstack() if stated is None else stated
        self.format, self.episode_columns = "imitation", ["indices"]
        del self._arrays["terminal"]  # It has one entry for each episode, true at time limits too.
        return np.append(self._whole("indices").astype(int), self._arrays["acts"].shape[0])

    def _unstack(self) -> np.ndarray | None:
        """Join the first two axes if they are episodes and steps."""
        arrays, actions = self._arrays, self._actions()
        seen = names.find_vector(arrays, names.OBSERVATION) or self.options.observation_columns
        shape: tuple[int, ...] = arrays[actions[0]].shape[:2] if actions else ()
        if len(shape) < 2 or shape[1] < 2 or names.find_one(arrays, names.EPISODE):
            return None
        fitting = shape, (shape[0], shape[1] + 1)
        stacked = {name for name, array in arrays.items() if array.shape[:2] in fitting}
        if not (seen and all(name in stacked and len(arrays[name].shape) > 2 for name in seen)):
            return None
        self._arrays = {name: array for name, array in arrays.items() if name in stacked}
        for array in self._arrays.values():
            array.shape = (array.shape[0] * array.shape[1], *array.shape[2:])
        self.warnings["stacked_episodes"] = (
            f"The first two axes are read as {shape[0]:,} episodes of {shape[1]:,} steps."
        )
        return shape[1] * np.arange(1, shape[0] + 1)


class _Member:
    """One array of an archive. `np.load` could only read all of it."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._path, self._name = str(archive.filename), name
        self._file: IO[bytes] | None = None
        with archive.open(name) as file:
            old = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if old else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = read_header(file)
            self._start = file.tell()

    def __getitem__(self, rows: slice) -> np.ndarray:
        if self._by_column:
            return self._all[rows]
        file, size = self._file or self._open(), self.dtype.itemsize * math.prod(self.shape[1:])
        file.seek(self._start + rows.start * size)
        content = file.read((rows.stop - rows.start) * size)
        self._file = file if rows.stop < self.shape[0] else file.close()
        return np.frombuffer(content, self.dtype).reshape(rows.stop - rows.start, *self.shape[1:])

    @cached_property
    def _all(self) -> np.ndarray:
        with self._open() as file:
            return npy.read_array(file, allow_pickle=False).reshape(self.shape)

    def _open(self) -> IO[bytes]:
        with zipfile.ZipFile(self._path) as archive:
            return archive.open(self._name)
