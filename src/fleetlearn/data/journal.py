"""An append-only table that survives a crash.

Its open end is an Arrow stream, which is sealed into a Parquet file as it grows. A record may
carry a bookmark: a few arrays that are stored, or lost, together with its rows.
"""

import base64
import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from fleetlearn.data.files import (
    Arrays,
    damaged,
    pack_arrays,
    reading,
    sync_folder,
    unpack_arrays,
    write_atomically,
)

SEAL_BYTES = 16 * 2**20
_BOOKMARK = b"fleetlearn.bookmark"
_RECORD_START = re.compile(rb"(?=\xff{4}...\x00)", re.DOTALL)
"""Arrow's continuation marker, and then the length of a header."""

_OpenEnd = tuple[io.BufferedWriter, pa.RecordBatchStreamWriter]


class Journal:
    """The numbered parts of one table in `folder`. One process writes; any may read."""

    def __init__(self, folder: Path, *, seal_bytes: int = SEAL_BYTES) -> None:
        self._folder = folder
        self._seal_bytes = seal_bytes
        self._open_end: _OpenEnd | None = None

    def append(self, batch: pa.RecordBatch, bookmark: Arrays | None = None) -> None:
        """Add rows, which are on disk when this returns."""
        notes = {_BOOKMARK: base64.b64encode(pack_arrays(bookmark))} if bookmark else None
        file, writer = self._open_end or self._open(batch.schema)
        try:
            writer.write_batch(batch, custom_metadata=notes)
            file.flush()
            os.fsync(file.fileno())
        except OSError:
            # The record may be torn, and none that followed it in this stream could be read.
            with suppress(OSError):
                self._close()
            raise
        if file.tell() >= self._seal_bytes:
            self.seal()

    def seal(self) -> None:
        """Turn the open end, ours or one that a crash left, into Parquet."""
        self._close()
        number = self._count_sealed()
        if (table := self._read_stream(number)) is not None:
            self._write_sealed(number, table)
        for stream in self._folder.glob("_part-*.arrows"):
            stream.unlink()

    def tables(self, *, newest_first: bool = False) -> Iterator[pa.Table]:
        """Read one part at a time, so that memory does not grow with the table."""
        numbers = range(self._count_sealed() + 1)
        for number in reversed(numbers) if newest_first else numbers:
            if (table := self._read(number)[0]) is not None:
                yield table

    def pieces(self, rows: int) -> Iterator[pa.Table]:
        """Read no more than so many rows at a time, and never hold a whole sealed part."""
        sealed = self._count_sealed()
        for path in map(self._sealed, range(sealed)):
            with reading(path):
                file = pq.ParquetFile(path, page_checksum_verification=True, buffer_size=2**16)
                yield from map(pa.table, file.iter_batches(rows, use_threads=False))
        if (open_end := self._read(sealed)[0]) is not None:
            yield from map(pa.table, open_end.to_batches(rows))

    def follow(self) -> Iterator[pa.Table | None]:
        """Yield rows as another process appends them, and None whenever there are no more yet."""
        number = seen = 0
        self._count_sealed()
        while True:
            table, sealed = self._read(number)
            if table is not None and len(table) > seen:
                yield table.slice(seen)
                seen = len(table)
            if sealed:
                number, seen = number + 1, 0
            elif not self._sealed(number).exists():
                yield None

    def revise(self, change: Callable[[pa.Table], pa.Table], number: int) -> bool:
        """Rewrite the sealed part of this number. Return False if there is none."""
        if (table := self._read_sealed(number)) is not None:
            self._write_sealed(number, change(table))
        return table is not None

    def bookmark(self) -> Arrays | None:
        """Return the bookmark of the last whole record."""
        for table in self.tables(newest_first=True):
            with reading(self._folder):
                return unpack_arrays(base64.b64decode(table.schema.metadata[_BOOKMARK]))
        return None

    def _open(self, schema: pa.Schema) -> _OpenEnd:
        self.seal()
        self._folder.mkdir(parents=True, exist_ok=True)
        file = self._stream(self._count_sealed()).open("wb")
        self._open_end = file, pa.ipc.new_stream(file, schema)
        sync_folder(self._folder)
        return self._open_end

    def _close(self) -> None:
        if self._open_end is not None:
            file, self._open_end = self._open_end[0], None
            file.close()

    def _sealed(self, number: int) -> Path:
        return self._folder / f"part-{number:06d}.parquet"

    def _stream(self, number: int) -> Path:
        # Parquet readers pass over names that start with an underscore.
        return self._folder / f"_part-{number:06d}.arrows"

    def _count_sealed(self) -> int:
        present = set(self._folder.glob("part-" + "[0-9]" * 6 + ".parquet"))
        streams = [int(path.stem[-6:]) for path in self._folder.glob("_part-*.arrows")]
        for number in range(max([len(present), *streams])):
            if not self._sealed(number).exists():
                raise damaged(self._folder, f"{self._sealed(number).name} is missing")
        return len(present)

    def _write_sealed(self, number: int, table: pa.Table) -> None:
        content = io.BytesIO()
        # Looking for a dictionary among observations takes most of the time, and finds none.
        options = {"compression": "zstd", "use_dictionary": False, "write_page_checksum": True}
        pq.write_table(table, content, write_batch_size=2**16, **options)
        write_atomically(self._sealed(number), content.getvalue())

    def _read(self, number: int) -> tuple[pa.Table | None, bool]:
        """Return a part in whichever form it has, and whether that is the sealed one."""
        # The stream comes first: a writer may seal it at any moment, but never unseals.
        if not self._sealed(number).exists() and (table := self._read_stream(number)) is not None:
            return table, False
        table = self._read_sealed(number)
        return table, table is not None

    def _read_sealed(self, number: int) -> pa.Table | None:
        if not (path := self._sealed(number)).exists():
            return None
        with reading(path):
            return pq.ParquetFile(path, page_checksum_verification=True).read()

    def _read_stream(self, number: int) -> pa.Table | None:
        try:
            content = self._stream(number).read_bytes()
        except FileNotFoundError:
            return None
        source = pa.BufferReader(content)
        batches, notes, whole = [], None, 0
        with suppress(StopIteration, OSError, pa.ArrowException):
            reader = pa.ipc.open_stream(source)
            while True:
                whole = source.tell()
                batch, its_notes = reader.read_next_batch_with_custom_metadata()
                batch.validate(full=True)
                batches.append(batch)
                notes = its_notes
        # A crash can tear only the last record. Skipping any other would lose all that follow.
        if _holds_record(content, after=whole):
            raise damaged(self._stream(number), f"a record at byte {whole:,} cannot be read")
        if not batches:
            return None
        table = pa.Table.from_batches(batches)
        return table.replace_schema_metadata({**(table.schema.metadata or {}), **dict(notes or {})})


def _holds_record(content: bytes, after: int) -> bool:
    for match in _RECORD_START.finditer(content, after + 1):
        with suppress(EOFError, OSError, pa.ArrowException):
            pa.ipc.read_message(pa.py_buffer(content)[match.start() :])
            return True
    return False
