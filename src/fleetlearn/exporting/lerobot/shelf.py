"""Room on disk for what is read in one order and written in another."""

from array import array
from typing import IO


class Shelf:
    """Numbers what is put on it from zero. Memory grows by eight bytes for each."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._edges = file, array("q", [0])

    def put(self, content: bytes) -> int:
        self._file.seek(self._edges[-1])
        self._edges.append(self._edges[-1] + self._file.write(content))
        return len(self._edges) - 2

    def get(self, place: int) -> bytes:
        self._file.seek(self._edges[place])
        return self._file.read(self._edges[place + 1] - self._edges[place])
