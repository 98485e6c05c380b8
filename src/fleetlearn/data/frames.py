"""Camera frames, which the log keeps apart from its rows, as numbered PNG files in a table."""

import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float, Int
from PIL import Image

from fleetlearn.data.files import damaged, reading
from fleetlearn.data.journal import Journal

ImageShape = tuple[int, int, int]
"""Height, width and channels."""

_PNGS = pa.list_(pa.binary())


def split_images(
    flat: Float[np.ndarray, "rows obs"], cameras: Sequence[ImageShape]
) -> tuple[Float[np.ndarray, "rows numbers"], list[np.ndarray]]:
    """Cut flat observations into their numbers and each camera's pictures, without copying."""
    edges = flat.shape[1] - np.cumsum([math.prod(shape) for shape in reversed(cameras)], dtype=int)
    numbers, *pixels = np.split(flat, edges[::-1], axis=1)
    return numbers, [part.reshape(-1, *shape) for part, shape in zip(pixels, cameras, strict=True)]


class Frames:
    """Each entry holds one picture from every camera, and an episode's final ones if it ended."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._journal = folder, Journal(folder)
        self._count: int | None = None

    def append(
        self, images: Sequence[np.ndarray], final_images: Sequence[np.ndarray], human: np.ndarray
    ) -> Int[np.ndarray, " rows"]:
        """Store these, and return their numbers. A crash may leave some that no row names."""
        if self._count is None:
            self._count = int((self._journal.bookmark() or {}).get("count", 0))
        numbers = self._count + np.arange(len(images[0]))
        self._count += len(numbers)
        columns = {
            "frame": numbers,
            "human": human,
            "images": _encode(images),
            "final_images": _encode(final_images),
        }
        self._journal.append(pa.record_batch(columns), {"count": np.array(self._count)})
        return numbers

    def seal(self) -> None:
        self._journal.seal()

    def reader(self) -> FrameReader:
        return FrameReader(self._folder, self._journal.follow())


class FrameReader:
    """Goes through the frames once, so each number asked for must be above the last."""

    def __init__(self, folder: Path, tables: Iterator[pa.Table | None]) -> None:
        self._folder, self._tables = folder, tables
        self._part, self._first = pa.table({}), 0

    def read(self, number: int) -> tuple[np.ndarray, np.ndarray | float] | None:
        """Return all cameras' pixels, and the final ones or else NaN. None if they were dropped."""
        while number >= self._first + len(self._part):
            # The first None may only close what an earlier look at the folder found.
            if (part := next(self._tables) or next(self._tables)) is None:
                raise damaged(self._folder, f"frame {number} is missing")
            self._first, self._part = self._first + len(self._part), part
        images, final = (self._part[n][number - self._first] for n in ("images", "final_images"))
        if not images.is_valid:
            return None
        with reading(self._folder):
            return _decode(images.as_py()), _decode(final.as_py()) if final.is_valid else math.nan


def without_autonomous_pictures(table: pa.Table) -> pa.Table:
    """Blank the pictures of the rows that no person drove. The rows keep their places."""
    for name in {"images", "final_images", "jpeg"}.intersection(table.column_names):
        kept = pc.if_else(table["human"], table[name], None)
        table = table.set_column(table.column_names.index(name), name, kept)
    return table


def _encode(cameras: Sequence[np.ndarray]) -> pa.Array:
    rows = zip(*cameras, strict=True)
    return pa.array([None if np.isnan(r[0].flat[0]) else list(map(_png, r)) for r in rows], _PNGS)


def _png(image: np.ndarray) -> bytes:
    # PNG has no five-channel mode, so all but RGB is stored as a wider grey picture.
    plane = image if image.shape[2] == 3 else image.reshape(len(image), -1)
    content = io.BytesIO()
    Image.fromarray(plane.astype(np.uint8)).save(content, "png", compress_level=1)
    return content.getvalue()


def _decode(pngs: Sequence[bytes]) -> np.ndarray:
    images = [np.asarray(Image.open(io.BytesIO(png), formats=["png"])) for png in pngs]
    return np.concatenate(images, axis=None)
