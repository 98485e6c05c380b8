"""Quick drawing of flat worlds, for the console's live pictures."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from fleetlearn.robots.camera import Picture

ROBOT_COLOUR = "#1c64f2"
"""Nothing else in a picture may be near it, as the console aims from where it finds it."""

_FINENESS = 2
"""Pillow draws jagged edges, so draw this many times larger and shrink."""


class Sketch:
    """Points are complex numbers in the world's units, with x to the right and y up."""

    def __init__(
        self, size: tuple[int, int], ground: str, *, scale: float, centre: complex = 0j
    ) -> None:
        """`scale` is the pixels to a unit, and `centre` the point in the picture's middle."""
        width, height = (side * _FINENESS for side in size)
        self._image = Image.new("RGB", (width, height), ground)
        self._draw = ImageDraw.Draw(self._image)
        self._scale, self._centre = scale * _FINENESS, centre
        self._middle = complex(width - 1, height - 1) / 2

    def polygon(self, corners: Any, colour: str) -> None:
        self._draw.polygon(self._pixels(corners), colour)

    def line(self, points: Any, colour: str, width: float) -> None:
        self._draw.line(self._pixels(points), colour, max(round(width * self._scale), 1))

    def disc(self, centre: complex, radius: float, colour: str) -> None:
        corner = complex(radius, -radius)
        self._draw.ellipse(self._pixels([centre - corner, centre + corner]), colour)

    def picture(self) -> Picture:
        return np.asarray(self._image.reduce(_FINENESS))

    def _pixels(self, points: Any) -> list[float]:
        pixels = (np.asarray(points, complex) - self._centre).conj() * self._scale + self._middle
        return pixels.view(float).tolist()
