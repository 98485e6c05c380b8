"""Parquet files, read a few rows at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fleetlearn.datasets.formats.arrow_cells import describe, leaves, to_numpy
from fleetlearn.datasets.formats.boundaries import Rows
from fleetlearn.datasets.formats.table import Table
from fleetlearn.datasets.formats.text_cells import CellError
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import Column, interpreting
from fleetlearn.errors import FleetlearnError

_SAMPLE_ROWS = 64
_BUFFER_BYTES = 2**16


class ParquetTable(Table):
    format = "parquet"

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        self.columns = describe_parquet(path)
        self.find_episode_columns()

    def scan(self, names: Sequence[str], rows: int) -> Iterator[Rows]:
        return scan_parquet(self.path, {name: self.columns[name] for name in names}, rows)


def describe_parquet(path: Path) -> dict[str, Column]:
    with _open(path) as file:
        empty = pa.RecordBatch.from_pylist([], file.schema_arrow)
        sample = next(file.iter_batches(_SAMPLE_ROWS, use_threads=False), empty)
        return {name: describe(array) for name, array in leaves(sample).items()}


def scan_parquet(path: Path, columns: Mapping[str, Column], rows: int) -> Iterator[Rows]:
    with _open(path) as file:
        start = 0
        for batch in file.iter_batches(rows, columns=list(columns), use_threads=False):
            arrays, values = leaves(batch), {}
            for name, column in columns.items():
                try:
                    values[name] = to_numpy(arrays[name], column)
                except CellError as error:
                    place = f"for {name} in row {start + error.row:,}"
                    raise FleetlearnError(f"{path} has a value {place}, which {error}") from None
            start += len(batch)
            yield values


@contextmanager
def _open(path: Path) -> Iterator[pq.ParquetFile]:
    with interpreting(path), pa.OSFile(str(path)) as file:
        # Without a buffer, a whole row group is read at once, and one may hold the whole file.
        yield pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
