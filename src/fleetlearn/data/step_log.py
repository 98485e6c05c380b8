"""The log of steps, written behind the fleet's back and read one part at a time."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Self

import numpy as np
import pyarrow as pa

from fleetlearn.data.files import Arrays, reading
from fleetlearn.data.frames import Frames, ImageShape, split_images
from fleetlearn.data.journal import SEAL_BYTES, Journal
from fleetlearn.data.step_tables import from_arrow, to_arrow
from fleetlearn.data.steps import Mode, Steps

_FLUSH_SECONDS = 0.4
_BATCH_BYTES = 8 * 2**20
"""So many bytes of observations are flushed early. At twice as many, the writer must wait."""
_BOOKMARKS_IN_A_BATCH = 4
"""A large fleet's batch is larger still, or it would be mostly its bookmark."""

Keep = Callable[[Steps], np.ndarray]


class StepLog:
    """Iterate over it to read all but the pictures. Enter it to write."""

    def __init__(self, folder: Path, *, seal_bytes: int = SEAL_BYTES) -> None:
        self.folder = folder
        self.frames_folder = folder / "_frames"
        self._journal = Journal(folder, seal_bytes=seal_bytes)
        self._frames = Frames(self.frames_folder)
        self._cameras: Sequence[ImageShape] = ()
        self._pending: list[Steps] = []
        self._pending_bytes, self._batch_bytes = 0, _BATCH_BYTES
        self._bookmark: Arrays = {}
        self._handing_over, self._flushing = threading.Lock(), threading.Lock()
        self._due, self._closing = threading.Event(), threading.Event()
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Steps]:
        return map(self._decode, self._journal.tables())

    def pieces(self, rows: int) -> Iterator[Steps]:
        """Read as iterating does, but no more than so many rows at a time."""
        return map(self._decode, self._journal.pieces(rows))

    def whole(self, keep: Keep | None = None) -> Iterator[Steps]:
        """Read the rows, or those to `keep`, with the pictures back in their observations."""
        return self.follow(keep)()

    def follow(self, keep: Keep | None = None) -> Callable[[], Iterator[Steps]]:
        """Return a function that, like `whole`, reads what is new since its last call."""
        tables, frames = self._journal.follow(), self._frames.reader()

        def read() -> Iterator[Steps]:
            while (table := next(tables)) is not None:
                steps = self._decode(table)
                rows = np.flatnonzero(keep(steps)) if keep else np.arange(len(steps))
                if "frame" in table.column_names:
                    for row, number in zip(rows, table["frame"].to_numpy()[rows], strict=True):
                        if pixels := frames.read(number):
                            yield _with_pixels(steps[row : row + 1], *pixels)
                elif len(rows):
                    yield steps[rows]

        return read

    def with_cameras(self, cameras: Sequence[ImageShape]) -> Self:
        """Say, before writing, which pictures the observations end with."""
        self._cameras = cameras
        return self

    def bookmark(self) -> Arrays | None:
        """Return what the writer needs to go on after the last stored step."""
        return self._journal.bookmark()

    def __enter__(self) -> Self:
        # A thread keeps the promise of a flush each second while a supervisor or training blocks.
        self._closing.clear()
        self._flusher = threading.Thread(target=self._keep_flushing, daemon=True)
        self._flusher.start()
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._closing.set()
        self._due.set()
        self._flusher.join()
        self.flush()
        self._frames.seal()
        self._journal.seal()

    def append(self, steps: Steps, bookmark: Arrays) -> None:
        with self._handing_over:
            self._pending.append(steps)
            self._pending_bytes += steps.observation.nbytes
            self._bookmark = bookmark
        if self._failure or self._pending_bytes > 2 * self._batch_bytes:
            self.flush()
        elif self._pending_bytes > self._batch_bytes:
            self._due.set()

    def flush(self) -> None:
        """Return once everything appended so far is on disk."""
        with self._flushing:
            if self._failure:
                raise self._failure
            with self._handing_over:
                taken, bookmark = self._pending, self._bookmark
                self._pending, self._pending_bytes = [], 0
                self._due.clear()
            if taken:
                bookmark_bytes = sum(array.nbytes for array in bookmark.values())
                self._batch_bytes = max(_BATCH_BYTES, _BOOKMARKS_IN_A_BATCH * bookmark_bytes)
                try:
                    self._journal.append(self._encode(Steps.concatenate(taken)), bookmark)
                except BaseException as error:
                    # Later steps must not be stored after a gap, or after a torn record.
                    self._failure = error
                    raise

    def seal_frames(self) -> None:
        with self._flushing:
            self._frames.seal()

    def _encode(self, rows: Steps) -> pa.RecordBatch:
        if not self._cameras:
            return to_arrow(rows)
        seen, images = split_images(rows.observation, self._cameras)
        final, final_images = split_images(rows.final_observation, self._cameras)
        # The frames go to disk first, so that no row names one that a crash has lost.
        numbers = self._frames.append(images, final_images, rows.mode == Mode.HUMAN)
        table = to_arrow(replace(rows, observation=seen, final_observation=final))
        return table.append_column("frame", pa.array(numbers))

    def _decode(self, table: pa.Table) -> Steps:
        with reading(self.folder):
            return from_arrow(table)

    def _keep_flushing(self) -> None:
        with suppress(Exception):  # `append` raises it in the fleet's own thread.
            while not self._closing.is_set():
                self._due.wait(_FLUSH_SECONDS)
                self.flush()


def _with_pixels(row: Steps, *pixels: np.ndarray | float) -> Steps:
    seen, final = np.broadcast_arrays(*pixels)
    return replace(
        row,
        observation=np.hstack([row.observation, seen[None]], dtype=np.float32),
        final_observation=np.hstack([row.final_observation, final[None]], dtype=np.float32),
    )
