"""The log of steps, written behind the fleet's back and read one part at a time."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Self

from fleetlearn.data.files import Arrays, reading
from fleetlearn.data.journal import Journal
from fleetlearn.data.step_tables import from_arrow, to_arrow
from fleetlearn.data.steps import Steps

_FLUSH_SECONDS = 0.4
_MAX_PENDING_BYTES = 8 * 2**20


class StepLog:
    """Iterate over it to read. Enter it to write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._journal = Journal(folder)
        self._pending: list[tuple[Steps, Arrays]] = []
        self._flushing = threading.Lock()
        self._closing = threading.Event()
        self._failure: BaseException | None = None

    def __iter__(self) -> Iterator[Steps]:
        return self.parts()

    def parts(self, *, newest_first: bool = False) -> Iterator[Steps]:
        for table in self._journal.tables(newest_first=newest_first):
            with reading(self.folder):
                steps = from_arrow(table)
            yield steps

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
        self._flusher.join()
        self.flush()
        self._journal.seal()

    def append(self, steps: Steps, bookmark: Arrays) -> None:
        self._pending.append((steps, bookmark))
        if self._failure or len(self._pending) * steps.observation.nbytes > _MAX_PENDING_BYTES:
            self.flush()

    def flush(self) -> None:
        """Return once everything appended so far is on disk."""
        with self._flushing:
            if self._failure:
                raise self._failure
            if taken := self._pending[:]:
                del self._pending[: len(taken)]
                try:
                    rows = Steps.concatenate([steps for steps, _ in taken])
                    self._journal.append(to_arrow(rows), bookmark=taken[-1][1])
                except BaseException as error:
                    # Later steps must not be stored after a gap, or after a torn record.
                    self._failure = error
                    raise

    def _keep_flushing(self) -> None:
        with suppress(Exception):  # `append` raises it in the fleet's own thread.
            while not self._closing.wait(_FLUSH_SECONDS):
                self.flush()
