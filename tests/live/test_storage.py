"""The server's disk work, with each race held open by the test."""

import asyncio
import errno
import os
import resource
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import pandas as pd
import pytest

from fleetlearn.data.journal import Journal
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.errors import FleetlearnError
from fleetlearn.live import storage
from fleetlearn.live.recorder import Recorder


@pytest.fixture
def recorder(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_BEAT_SECONDS", 0)
    return Recorder(RunFolder(tmp_path))


def frames(*ticks):
    return [{"robot": 0, "tick": tick, "human": True, "jpeg": b"\xff"} for tick in ticks]


def stored_after_shutdown(recorder, moment):
    """Shut down as the server does, at this moment, with frames old and new."""

    async def serve():
        keeper = storage.Storage(recorder, budget_bytes=float("inf"))
        keeping = asyncio.create_task(keeper.keep())
        while not moment.is_set():
            await asyncio.sleep(0)
        recorder.frames += frames(2)
        keeping.cancel()
        await asyncio.wait([keeping])
        keeper.close()

    recorder.frames += frames(0, 1)
    asyncio.run(serve())
    return pd.read_parquet(recorder.folder.views_folder).tick.tolist()


def test_a_shutdown_waits_for_the_frames_that_are_being_written(recorder, monkeypatch):
    writing, awaited = threading.Event(), threading.Event()
    append, shutdown = Journal.append, ThreadPoolExecutor.shutdown

    def slowly(*given):
        if threading.current_thread() is not threading.main_thread():
            writing.set()
            awaited.wait()
        append(*given)

    monkeypatch.setattr(Journal, "append", slowly)
    monkeypatch.setattr(
        ThreadPoolExecutor, "shutdown", lambda pool, wait: awaited.set() or shutdown(pool, wait)
    )

    assert stored_after_shutdown(recorder, writing) == [0, 1, 2]


def test_a_shutdown_keeps_the_frames_of_a_job_that_never_began(recorder, monkeypatch):
    queued, submit = threading.Event(), ThreadPoolExecutor.submit

    def only_the_audit(pool, work):
        monkeypatch.setattr(ThreadPoolExecutor, "submit", lambda *_: queued.set() or Future())
        return submit(pool, work)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", only_the_audit)

    assert stored_after_shutdown(recorder, queued) == [0, 1, 2]


def test_room_does_not_clear_a_failure_to_write(recorder, monkeypatch):
    def sizes():
        while not recorder.fault:
            yield 2
        recorder.fail(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
        yield 0
        raise FleetlearnError(f"Still: {recorder.fault}")

    size = sizes()
    monkeypatch.setattr(storage, "_size", lambda _: next(size))

    asyncio.run(storage.Storage(recorder, budget_bytes=1).keep())

    assert "No space left" in recorder.fault


def test_an_event_that_a_full_disk_tore_spoils_none_that_follow(recorder):
    recorder.event("stopped", robot=0)
    (stream,) = recorder.folder.path.rglob("*.arrows")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (stream.stat().st_size + 500, usual[1]))
    try:
        with pytest.raises(FleetlearnError, match="cannot be written"):
            recorder.event("stopped", robot=1, reason="x" * 20_000)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    recorder.event("stopped", robot=2)

    assert [event["robot"] for event in recorder.folder.events()] == [0, 2]
