"""A webcam, a stream or a video file, through OpenCV."""

import threading
import time
from pathlib import Path

import cv2

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.cell.devices import Fault

_OPENING_SECONDS = 10.0


class OpenCVCamera:
    """OpenCV queues the frames that nobody reads, so a thread takes each one as it comes.

    Once it has failed, the next `read` opens it anew. A file plays in real time.

    Args:
        source: a device's number or path, a stream's address, or a video file.
        latency: the most seconds from a frame's exposure to its arrival.
    """

    def __init__(self, source: int | str, *, latency: float = 0.1) -> None:
        self._source, self._latency = source, latency
        self._news = threading.Condition()
        self._newest: tuple[float, Picture] | None = None
        self._draining = self._closing = False
        self._thread: threading.Thread | None = None
        self.read()

    def read(self) -> Picture:
        since = time.monotonic() + self._latency

        def fresh() -> Picture | None:
            return self._newest[1] if self._newest and self._newest[0] >= since else None

        with self._news:
            if not self._draining:
                self._draining, self._closing = True, False
                self._thread = threading.Thread(target=self._drain, daemon=True)
                self._thread.start()
            self._news.wait_for(
                lambda: fresh() is not None or not self._draining, self._latency + _OPENING_SECONDS
            )
            if (frame := fresh()) is None:
                # The source is left out, as a stream's address may hold a password.
                raise Fault("OpenCV gets no frame. Check the camera's cable and its name.")
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def close(self) -> None:
        self._closing = True
        if self._thread:
            self._thread.join(_OPENING_SECONDS)

    def _drain(self) -> None:
        capture = cv2.VideoCapture()
        try:
            capture.open(self._source)
            is_file = isinstance(self._source, str) and Path(self._source).is_file()
            while not self._closing:
                asked_at = time.monotonic()
                succeeded, frame = capture.read()
                if not succeeded:
                    break
                with self._news:
                    self._newest = asked_at, frame
                    self._news.notify_all()
                if is_file:
                    time.sleep(1 / capture.get(cv2.CAP_PROP_FPS))
        finally:
            capture.release()
            with self._news:
                self._draining = False
                self._news.notify_all()
