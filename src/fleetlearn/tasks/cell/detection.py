"""Finding the cube by its hue, which shadows and the light's strength leave alone."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.block_push.camera import FIELD_OF_VIEW
from fleetlearn.tasks.block_push.contact import SIDE, Cube
from fleetlearn.tasks.cell.devices import Fault

Mask = Bool[np.ndarray, "height width"]

_HUE_TOLERANCE = 25
_LEAST_SATURATION, _LEAST_VALUE = 0.4, 0.12
_SPECK = np.ones((5, 5), np.uint8)
_LARGEST_CLUTTER = 0.25
"""As a share of the cube's area."""
_LEAST_SIDE, _MOST_SIDE = 0.85 * SIDE, 1.6 * SIDE
"""Of its outline, which takes in the upright faces that the camera sees."""
_LEAST_FILL = 0.75


class Blob(NamedTuple):
    """A patch, and the smallest rectangle round it. Pixels are column + 1j * row."""

    mask: Mask
    centre: complex
    sides: tuple[float, float]
    angle: float


def of_hue(picture: Picture, hue: float) -> Mask:
    hues, saturations, values = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2HSV))
    # OpenCV counts hue in steps of two degrees.
    is_near = abs((2 * np.arange(256) - hue + 180) % 360 - 180) <= _HUE_TOLERANCE
    is_vivid = (saturations >= 255 * _LEAST_SATURATION) & (values >= 255 * _LEAST_VALUE)
    return is_near[np.asarray(hues, np.uint8)] & is_vivid


def only_blob(mask: Mask) -> Blob:
    cleaned = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, _SPECK)
    outlines, _ = cv2.findContours(cleaned, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not outlines:
        raise Fault("The cube is lost. Put it in the workspace, in good light and in full view.")
    *others, largest = sorted(outlines, key=cv2.contourArea)
    if others and cv2.contourArea(others[-1]) > _LARGEST_CLUTTER * cv2.contourArea(largest):
        raise Fault("Two things have the cube's colour. Take the other one away.")
    centre, (length, width), degrees = cv2.minAreaRect(largest)
    filled = cv2.drawContours(np.zeros_like(cleaned), [largest], 0, [1], cv2.FILLED)
    return Blob(filled.astype(bool), complex(*centre), (length, width), math.radians(degrees))


def find_cube(overhead: Picture, hue: float) -> tuple[Cube, Mask]:
    """Return its pose in the workspace, and its pixels in the picture from straight above."""
    blob, size = only_blob(of_hue(overhead, hue)), len(overhead)
    pixel = 2 * FIELD_OF_VIEW / size
    fits = all(_LEAST_SIDE <= side * pixel <= _MOST_SIDE for side in blob.sides)
    if not fits or blob.mask.sum() < _LEAST_FILL * math.prod(blob.sides):
        raise Fault("The cube has the wrong outline. Take away whatever hides or touches it.")
    return Cube(to_workspace(blob.centre, size), -blob.angle), blob.mask


def to_workspace[T: (complex, np.ndarray)](pixel: T, size: int) -> T:
    """For a picture from straight above that is `size` pixels wide."""
    return ((pixel + 0.5 + 0.5j) * 2 / size - 1 - 1j).conjugate() * FIELD_OF_VIEW
