"""Keeping a live run within its disk."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from fleetlearn.data.frames import without_autonomous_pictures
from fleetlearn.data.journal import Journal
from fleetlearn.errors import FleetlearnError
from fleetlearn.live.recorder import Recorder

_BEAT_SECONDS = 0.5
_LEAST_FREE_BYTES = 256 * 2**20
"""Enough to seal the log and record the stop."""
_BEATS_PER_AUDIT = 4


class Storage:
    """Short of room, old autonomous pictures go first, and then old versions. Steps never do."""

    def __init__(self, recorder: Recorder, budget_bytes: float) -> None:
        self._recorder, self._folder, self._budget = recorder, recorder.folder, budget_bytes
        self._views = Journal(self._folder.views_folder)
        self._unthinned = {self._views: 0, Journal(self._folder.steps.frames_folder): 0}
        self._worker = ThreadPoolExecutor(1)
        self._notice: str | None = None
        """The fault that a shortage has raised."""

    async def keep(self) -> None:
        # Cancelling a task does not stop its thread. Leaving this block waits for it, so that
        # it never writes to a journal that is being closed.
        with self._worker:
            try:
                while True:
                    await self._audit()
                    for _ in range(_BEATS_PER_AUDIT):
                        await asyncio.sleep(_BEAT_SECONDS)
                        await self._aside(self._store)
            except OSError as error:
                self._recorder.fail(error)
            except FleetlearnError as error:
                self._recorder.fault = str(error)

    def close(self) -> None:
        """Call this once `keep` has ended."""
        with suppress(OSError):
            self._store()
            self._views.seal()

    async def _aside[T](self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._worker.submit(work))

    def _store(self) -> None:
        """It takes the frames itself, so that a job cancelled before it starts loses none."""
        if frames := self._recorder.frames[:]:
            del self._recorder.frames[: len(frames)]
            self._views.append(pa.RecordBatch.from_pylist(frames))

    async def _audit(self) -> None:
        recorder = self._recorder
        shortage = await self._aside(self._shortage)
        if shortage and not self._notice:
            shortage = await self._make_room()
        if shortage and not recorder.fault:
            self._notice = recorder.fault = f"The fleet is stopped, as {shortage}."
            # As a stop, it outlasts the shortage until an operator lifts it.
            recorder.event("stopped", robot=None, reason=recorder.fault)
        # Room does not mend a log that has failed to be written meanwhile.
        elif not shortage and recorder.fault == self._notice:
            self._notice = recorder.fault = None

    async def _make_room(self) -> str | None:
        """Return the shortage, if it remains."""
        await self._aside(self._seal)
        while await self._aside(self._thin_a_part) or self._delete_a_version():
            if not await self._aside(self._shortage):
                return None
        return await self._aside(self._shortage)

    def _shortage(self) -> str | None:
        path = self._folder.path
        if shutil.disk_usage(path).free < _LEAST_FREE_BYTES:
            return f"the disk of {path} is full. Make room, and then lift the stop"
        if self._budget < float("inf") and _size(path) > self._budget:
            return (
                f"{path} has outgrown its disk budget, and nothing in it can be spared. Start the "
                "server again with --resume and a larger --disk-budget"
            )
        return None

    def _seal(self) -> None:
        """Only sealed parts can be rewritten, and a small budget may be less than one."""
        self._views.seal()
        self._folder.steps.seal_frames()

    def _thin_a_part(self) -> bool:
        for journal, part in sorted(self._unthinned.items(), key=lambda item: item[1]):
            if journal.revise(without_autonomous_pictures, part):
                self._unthinned[journal] += 1
                return True
        return False

    def _delete_a_version(self) -> bool:
        standing = self._recorder.standing
        needed = standing.live, max(standing.versions, default=None)
        for version in self._folder.policy_versions():
            if version not in needed:
                self._recorder.event("deleted", version=version)
                self._folder.policy_file(version).unlink()
                return True
        return False


def _size(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # The log seals and renames as this looks.
            total += path.stat().st_size
    return total
