"""Tables of text, as programs and spreadsheets save them."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fleetlearn.datasets.formats.boundaries import Rows
from fleetlearn.datasets.formats.csv_header import HEADER_LINES, find_header
from fleetlearn.datasets.formats.table import Table
from fleetlearn.datasets.formats.text_cells import (
    CellError,
    describe_cells,
    read_cells,
    shows_decimal_comma,
)
from fleetlearn.datasets.names import plain
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.source import Column
from fleetlearn.errors import FleetlearnError

_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**19


class CsvTable(Table):
    format = "csv"

    def __init__(self, path: Path, options: DataOptions) -> None:
        super().__init__(path, options)
        with pa.input_stream(path) as file:
            head = file.read(_HEAD_BYTES)
        lines = head.splitlines(keepends=True)[: -1 if len(head) == _HEAD_BYTES else None]
        header = find_header([line.decode("utf-8-sig", errors="replace") for line in lines])
        if header is None or b"\0" in head:
            raise self.complaint(
                f"has no row of column names, with numbers below it, in its first {HEADER_LINES} "
                "lines. Save it as UTF-8 CSV with a header, such as episode,obs_0,obs_1,action."
            )
        self._header, self._offset = header, sum(map(len, lines[: header.lines]))
        self._places = {name: place for place, name in enumerate(header.names) if name}
        self._decimal_comma = any(shows_decimal_comma(c) for row in header.sample for c in row)
        uses = Counter(map(plain, header.names))
        self.columns = {
            name: describe_cells([row[place] for row in header.sample])
            if uses[plain(name)] == 1
            else Column(fault="so has another column. Give each a name of its own.")
            for name, place in self._places.items()
        }
        self.find_episode_columns()

    def scan(self, names: Sequence[str], rows: int) -> Iterator[Rows]:
        for batch in self._batches():
            if len(batch := self._without_filler(batch)):
                yield {name: self._read(batch.column(self._places[name]), name) for name in names}

    def _batches(self) -> Iterator[pa.RecordBatch]:
        header, ragged = self._header, []
        places = [str(place) for place in range(len(header.names))]

        def judge(row: Any) -> str:
            if row.text.strip(header.separator + ' \t"\x1a')[:1] in ("", "#"):
                return "skip"
            ragged.append(row)
            return "error"

        with pa.input_stream(self.path) as file:
            file.read(self._offset)
            try:
                yield from header.sample and pyarrow.csv.open_csv(
                    file,
                    pyarrow.csv.ReadOptions(
                        column_names=places, use_threads=False, block_size=_BLOCK_BYTES
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=header.separator,
                        newlines_in_values=True,
                        invalid_row_handler=judge,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(places, pa.string()), check_utf8=False
                    ),
                )
            except pa.ArrowInvalid:
                if not ragged:
                    raise
                raise self.complaint(
                    f"has a row with {ragged[0].actual_columns} cells, and not {len(places)}: "
                    f"{ragged[0].text!r:.80}. Mend or remove it."
                ) from None

    def _without_filler(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Drop rows of empty cells, and the header where joined files repeat it."""
        filler = pa.scalar(True)
        for cells, name in zip(batch.columns, self._header.names, strict=True):
            idle = pc.is_in(pc.ascii_trim(cells, " \t\ufeff"), pa.array(["", name]))
            if not pc.any(filler := pc.and_(filler, idle)).as_py():
                return batch
        return batch.filter(pc.invert(filler))

    def _read(self, cells: pa.Array, name: str) -> Any:
        try:
            return read_cells(cells, self.columns[name], decimal_comma=self._decimal_comma)
        except CellError as error:
            cell = cells[error.row].as_buffer().to_pybytes().decode(errors="replace")
            raise self._locate(cell, name, str(error)) from None

    def _locate(self, cell: str, name: str, reason: str) -> FleetlearnError:
        place, header = self._places[name], self._header
        with io.TextIOWrapper(pa.input_stream(self.path), "utf-8", "replace", "") as file:
            rows = csv.reader(islice(file, header.lines, None), delimiter=header.separator)
            next((row for row in rows if row[place : place + 1] == [cell]), None)
        return self.complaint(
            f"has {cell!r:.60} for {name} in line {header.lines + rows.line_num}, which {reason}"
        )
