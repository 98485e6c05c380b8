"""Frames of video files, by their time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

from fleetlearn.datasets.source import interpreting
from fleetlearn.errors import FleetlearnError

_SEEK_SECONDS = 5.0
"""Up to this far ahead, decoding on is quicker than seeking."""


def video_shape(path: Path) -> tuple[int, int, int]:
    with interpreting(path), _open(path) as container:
        frame = next(container.decode(video=0))
        return frame.height, frame.width, 3


class Player:
    """Keeps one file open, and is quickest when asked for frames in order."""

    def __init__(self, hz: float) -> None:
        self._tolerance = 0.5 / hz
        self._path: Path | None = None
        self._container: Any = None
        self._frames: Iterator[Any] = iter(())
        self._frame: Any = None

    def frame(self, path: Path, seconds: float) -> UInt8[np.ndarray, "height width 3"]:
        with interpreting(path):
            if path != self._path:
                self.close()
                self._path, self._container = path, _open(path)
            ahead = seconds - self._frame.time if self._frame else np.inf
            if not -self._tolerance <= ahead <= _SEEK_SECONDS:
                self._seek(seconds - self._tolerance)
            while self._frame and self._frame.time < seconds - self._tolerance:
                self._frame = next(self._frames, None)
            if not self._frame or self._frame.time > seconds + self._tolerance:
                raise FleetlearnError(
                    f"{path} has no frame at {seconds:.3f} s, so it does not match the data. Copy "
                    "it again, or leave the camera out with --observation-columns."
                )
            return self._frame.to_ndarray(format="rgb24")

    def close(self) -> None:
        if self._container:
            self._container.close()
        self._path = self._container = self._frame = None

    def _seek(self, seconds: float) -> None:
        stream = self._container.streams.video[0]
        self._container.seek(int(max(seconds, 0) / stream.time_base), stream=stream)
        self._frames = self._container.decode(stream)
        self._frame = next(self._frames, None)


def _open(path: Path) -> Any:
    import av

    # Left to guess, FFmpeg would also follow a playlist to other files and hosts.
    return av.open(str(path.resolve()), format="mp4")
