"""A column's share in an observation or an action, and how it becomes flat float32."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box, Discrete
from jaxtyping import Float
from PIL import Image

from fleetlearn.data.frames import ImageShape
from fleetlearn.datasets.names import short, stem_and_number
from fleetlearn.datasets.source import Column
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.images import image_shape, pixels


@dataclass(frozen=True)
class Part:
    name: str
    column: Column
    entries: range
    """Those of the column that are taken."""
    one_hot: Discrete | None = None
    resized: ImageShape | None = None

    @property
    def picture(self) -> ImageShape | None:
        if not self.column.is_picture:
            return None
        return self.resized or image_shape(Box(0, 255, self.column.shape, np.uint8))

    @property
    def size(self) -> int:
        if self.picture:
            return math.prod(self.picture)
        return int(self.one_hot.n) if self.one_hot else len(self.entries)

    @property
    def title(self) -> str:
        whole = len(self.entries) == self.column.size
        return self.name if whole else f"{self.name}[{self.entries.start}:{self.entries.stop}]"

    @property
    def labels(self) -> list[str]:
        """What to call each number in a message."""
        if self.one_hot:
            return [f"{self.name}={self.one_hot.start + k}" for k in range(self.size)]
        if self.column.size == 1:
            return [self.name]
        names = self.column.names or range(self.column.size)
        return [f"{self.name}[{names[entry]}]" for entry in self.entries]

    def flatten(self, values: np.ndarray) -> np.ndarray:
        if self.picture:
            return self._pixels(values, self.picture)
        flat = values.reshape(len(values), self.column.size)
        flat = flat[:, self.entries.start : self.entries.stop]
        if not self.one_hot:
            return flat
        marks = flat == self.one_hot.start + np.arange(self.size)
        if not (known := marks.any(axis=1)).all():
            raise FleetlearnError(
                f"The column {self.name} holds {flat[~known][0, 0]:g}, which is not in "
                f"{self.one_hot}. Name the right one with --observation-columns."
            )
        return marks

    def _pixels(self, images: np.ndarray, shape: ImageShape) -> np.ndarray:
        top = 1 if images.dtype.kind == "f" and images.max(initial=0) <= 1 else 255
        space = Box(0, top, self.column.shape)
        flat, native = pixels(space, images.astype(np.float32)), image_shape(space)
        if native is None or shape == native:
            return flat
        size, planes = shape[1::-1], np.moveaxis(flat.reshape(-1, *native), 3, 1)
        resized = np.empty((len(images), *shape), np.float32)
        for row, channel in np.ndindex(planes.shape[:2]):
            plane = Image.fromarray(planes[row, channel])
            resized[row, ..., channel] = np.asarray(plane.resize(size, Image.Resampling.BILINEAR))
        return resized.round().reshape(len(images), self.size)


def join(parts: Sequence[Part], values: Mapping[str, np.ndarray]) -> Float[np.ndarray, "rows size"]:
    with np.errstate(over="ignore"):  # What float32 cannot hold is then reported as not finite.
        return np.hstack([part.flatten(values[part.name]) for part in parts], dtype=np.float32)


def entry_names(parts: Sequence[Part]) -> list[str] | None:
    """Return a name for each number, or None unless all have one. A mere count names nothing."""
    names: list[str] = []
    for part in parts:
        if part.column.names:
            names += [part.column.names[entry] for entry in part.entries]
        elif part.size == 1 and len(parts) > 1:
            names.append(short(part.name))
        else:
            return None
    places = [stem_and_number(name) for name in names]
    counted = len({stem for stem, _ in places}) <= 1 and places == sorted(places)
    return None if counted else names
