"""Where the videos come from: a run's cameras, or else what its robots showed their operators."""

import io
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import numpy as np
import pyarrow as pa
from jaxtyping import Int, UInt8
from PIL import Image

from fleetlearn.data.files import damaged, reading
from fleetlearn.data.frames import ImageShape
from fleetlearn.data.journal import Journal
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.step_log import StepLog
from fleetlearn.datasets.names import plain
from fleetlearn.exporting.lerobot.shelf import Shelf

Picture = UInt8[np.ndarray, "h w 3"]
Places = Int[np.ndarray, " rows"]

DROPPED = -1
"""The place of a picture without which its step's observation is not whole."""
_BLANK = -2
"""The place of a picture that a step can do without."""
_PREFIX = "observation.images."


class Pictures(Protocol):
    sizes: dict[str, tuple[int, int]]
    """Each video's height and width, by its feature's name."""

    def locate(self, log: StepLog, rows: pa.Table) -> Places: ...

    def read(self, place: int) -> list[Picture] | None:
        """Return one picture for each video, or None if there is nothing to show."""
        ...


class Cameras:
    """Channels that are not RGB become several videos: in threes if they can, or else grey."""

    def __init__(
        self,
        folder: RunFolder,
        shapes: Sequence[ImageShape],
        names: Sequence[str] | None,
        shelf: Shelf,
    ) -> None:
        self._path, self._shapes, self._shelf = folder.path, shapes, shelf
        self._places = {log: self._shelve(log) for log in (folder.demonstrations, folder.steps)}
        self.sizes: dict[str, tuple[int, int]] = {}
        for name, shape in zip(_distinct(names, len(shapes)), shapes, strict=True):
            count = len(_as_rgb(np.empty(shape, np.uint8)))
            suffixes = [f".{part}" for part in range(count)] if count > 1 else [""]
            self.sizes |= {_PREFIX + name + suffix: shape[:2] for suffix in suffixes}

    def locate(self, log: StepLog, rows: pa.Table) -> Places:
        numbers, places = rows["frame"].to_numpy(), self._places[log]
        if numbers.min() < 0 or not len(places):
            raise damaged(log.frames_folder, "its frames are missing")
        # A run that is still going has taken more since they were shelved.
        return np.where(numbers < len(places), places.take(numbers, mode="clip"), DROPPED)

    def read(self, place: int) -> list[Picture]:
        pictures = []
        with reading(self._path):
            for camera, shape in enumerate(self._shapes):
                png = Image.open(io.BytesIO(self._shelf.get(place + camera)), formats=["png"])
                pictures += _as_rgb(np.asarray(png).reshape(shape))
        return pictures

    def _shelve(self, log: StepLog) -> Places:
        places = []
        for table in Journal(log.frames_folder).tables():
            for pngs in table["images"].to_pylist():
                places.append(min(map(self._shelf.put, pngs)) if pngs else DROPPED)
        return np.array(places, int)


class Views:
    """A robot sends a frame only when it has a new one, so each step shows its latest."""

    def __init__(self, folder: RunFolder, shelf: Shelf) -> None:
        self._log, self._shelf = folder.steps, shelf
        self.sizes: dict[str, tuple[int, int]] = {}
        sent: dict[int, dict[int, int]] = defaultdict(dict)
        for table in Journal(folder.views_folder).tables():
            for view in table.to_pylist():
                sent[view["robot"]][view["tick"]] = self._shelve(view["jpeg"])
        self._sent = {
            robot: np.array([(-1, _BLANK), *sorted(places.items())]).T.copy()
            for robot, places in sent.items()
        }

    def locate(self, log: StepLog, rows: pa.Table) -> Places:
        robots, ticks = rows["robot"].to_numpy(), rows["tick"].to_numpy()
        found = np.full(len(rows), _BLANK)
        for robot, (times, places) in self._sent.items() if log is self._log else ():
            own = robots == robot
            found[own] = places[times.searchsorted(ticks[own], "right") - 1]
        return found

    def read(self, place: int) -> list[Picture] | None:
        if place == _BLANK or not (image := _open_jpeg(self._shelf.get(place))):
            return None
        return [np.asarray(image.resize((width, height))) for height, width in self.sizes.values()]

    def _shelve(self, jpeg: bytes | None) -> int:
        if jpeg and not self.sizes and (image := _open_jpeg(jpeg)):
            self.sizes = {_PREFIX + "view": (image.height, image.width)}
        return self._shelf.put(jpeg) if jpeg else _BLANK


def _open_jpeg(jpeg: bytes) -> Image.Image | None:
    """The server stores what a robot sends, and one torn frame must not cost the whole run."""
    with suppress(OSError, Image.DecompressionBombError):
        return Image.open(io.BytesIO(jpeg), formats=["jpeg"]).convert("RGB")
    return None


def _as_rgb(image: UInt8[np.ndarray, "h w c"]) -> list[Picture]:
    coloured = image.repeat(3, axis=2) if image.shape[2] % 3 else image
    return np.split(coloured, coloured.shape[2] // 3, axis=2)


def _distinct(names: Sequence[str] | None, count: int) -> list[str]:
    """The names become folders."""
    safe = list(dict.fromkeys(filter(None, map(plain, names or ["camera"]))))
    return safe if len(safe) == count else [f"camera_{place}" for place in range(count)]
