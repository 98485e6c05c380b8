"""The Parquet files of frames."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fleetlearn.data.files import Arrays
from fleetlearn.exporting.lerobot.statistics import Tally

_GROUP_BYTES = 2**20


class Tables(ExitStack):
    """`begin` each file, and `close` it. All episodes have the columns of `example`."""

    def __init__(self, example: Arrays, expected_frames: int) -> None:
        super().__init__()
        self._example = {name: _rows(column[:1]) for name, column in example.items()}
        self.tallies = {n: Tally(row.size, expected_frames) for n, row in self._example.items()}
        self._waiting: list[Arrays] = []
        self.file_bytes = self._written_bytes = 0

    def begin(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        schema = _as_table(self._example).schema
        self._file = self.enter_context(pq.ParquetWriter(path, schema, use_dictionary=False))
        self.file_bytes = self._written_bytes = 0
        self.callback(self._write)

    def add(self, columns: Arrays) -> None:
        self._waiting.append(columns)
        self.file_bytes += sum(column.nbytes for column in columns.values())
        if self.file_bytes - self._written_bytes > _GROUP_BYTES:
            self._write()

    def features(self, names: dict[str, Sequence[str] | None]) -> dict[str, Any]:
        return {
            name: {"dtype": row.dtype.name, "shape": [row.size], "names": names.get(name)}
            for name, row in self._example.items()
        }

    def _write(self) -> None:
        waiting, self._waiting, self._written_bytes = self._waiting, [], self.file_bytes
        if waiting:
            columns = {n: _rows(np.concatenate([part[n] for part in waiting])) for n in waiting[0]}
            self._file.write_table(_as_table(columns))
            for name, column in columns.items():
                self.tallies[name].add(column)


def _rows(column: np.ndarray) -> np.ndarray:
    return column.reshape(len(column), -1)


def _as_table(columns: Arrays) -> pa.Table:
    return pa.table({name: _as_array(column) for name, column in columns.items()})


def _as_array(column: np.ndarray) -> pa.Array:
    """LeRobot cannot open a list of one number."""
    values, width = pa.array(column.ravel()), column.shape[1]
    return values if width == 1 else pa.FixedSizeListArray.from_arrays(values, width)
