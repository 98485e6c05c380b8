"""One camera's video files."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import av
import numpy as np

from fleetlearn.exporting.lerobot.pictures import Picture
from fleetlearn.exporting.lerobot.statistics import Tally

# Full colour resolution takes any size, and keeps a small picture's small things their colour.
_PIXELS = "yuv444p"
# Training reads single frames at random, so every second one is a key frame, as in LeRobot.
_OPTIONS = {"crf": "18", "g": "2", "preset": "veryfast"}
_TALLIED_PIXELS = 256


class Video(ExitStack):
    """`begin` each file, and `close` it."""

    def __init__(self, size: tuple[int, int], fps: int, expected_frames: int) -> None:
        super().__init__()
        self._size, self._fps, self._rng = size, fps, np.random.default_rng(0)
        self.tally = Tally(3, expected_frames * _TALLIED_PIXELS)
        self.file_bytes = 0

    def begin(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = av.open(self.enter_context(path.open("wb")), "w", format="mp4")
        self.enter_context(self._file)
        (height, width), self.file_bytes = self._size, 0
        self._stream = self._file.add_stream(
            "libx264", self._fps, _OPTIONS, height=height, width=width, pix_fmt=_PIXELS
        )
        self.callback(self._encode, None)

    def add(self, picture: Picture | None) -> None:
        """None is black."""
        pixels = np.zeros((*self._size, 3), np.uint8) if picture is None else picture
        self._encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24"))
        rows, columns = self._rng.integers(self._size, size=(_TALLIED_PIXELS, 2)).T
        self.tally.add(pixels[rows, columns] / np.float32(255))

    def feature(self) -> dict[str, Any]:
        height, width = self._size
        info: dict[str, Any] = {"height": height, "width": width, "channels": 3, "fps": self._fps}
        info |= {"codec": "h264", "pix_fmt": _PIXELS, "is_depth_map": False}
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in info.items()} | {"has_audio": False},
        }

    def _encode(self, frame: av.VideoFrame | None) -> None:
        packets = self._stream.encode(frame)
        self.file_bytes += sum(packet.size for packet in packets)
        self._file.mux(packets)
