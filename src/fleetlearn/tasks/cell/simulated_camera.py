"""A pinhole camera at a slant over the table, in uneven light, with a noisy sensor."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.block_push.camera import (
    CUBE_COLOUR,
    FLOOR_COLOUR,
    OBSTACLE_COLOUR,
    OBSTACLE_SIDE,
    TABLE_COLOUR,
)
from fleetlearn.tasks.block_push.contact import SIDE, Cube

_HEIGHT, _WIDTH = 480, 640
_FOCAL_PIXELS = 780
_SQUARE = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) / 2
_SHADE = 0.6
"""Of upright faces."""
_SUBPIXEL_BITS = 4


class SimulatedCamera:
    def __init__(self, cube: Callable[[], Cube | None], rng: np.random.Generator) -> None:
        """`rng` mounts it, lights the table and makes the noise."""
        self._cube, self._rng = cube, rng
        self._eye = np.array([*rng.uniform(-0.8, 0.8, 2), rng.uniform(4.8, 5.4)])
        forward = -self._eye / np.linalg.norm(self._eye)
        right = np.cross(forward, [rng.uniform(-0.1, 0.1), 1, 0])
        right /= np.linalg.norm(right)
        self._axes = np.array([right, np.cross(forward, right), forward])
        rows, columns = np.mgrid[-1 : 1 : _HEIGHT * 1j, -1 : 1 : _WIDTH * 1j]
        slope = rng.uniform(-0.15, 0.15) * rows + rng.uniform(-0.15, 0.15) * columns
        tint = rng.uniform(0.65, 1.05) * rng.uniform(0.9, 1.1, 3)
        self.light = ((1 + slope)[..., None] * tint).astype(np.float32)
        # Each frame takes a window of it, which is much quicker than drawing anew.
        self._noise = rng.normal(0, 4, (2 * _HEIGHT, _WIDTH, 3)).astype(np.int8)
        self._scenery = np.full((_HEIGHT, _WIDTH, 3), FLOOR_COLOUR, np.uint8)
        self._draw_block(self._scenery, 2 * _SQUARE, 0, TABLE_COLOUR)
        self._draw_block(self._scenery, OBSTACLE_SIDE * _SQUARE, SIDE, OBSTACLE_COLOUR)

    def read(self) -> Picture:
        frame = self._scenery.copy()
        if cube := self._cube():
            self._draw_block(frame, np.array(cube.corners), SIDE, CUBE_COLOUR)
        lit = cv2.multiply(frame, self.light, dtype=cv2.CV_8U)
        first = self._rng.integers(_HEIGHT)
        return cv2.add(lit, self._noise[first : first + _HEIGHT], dtype=cv2.CV_8U)

    def close(self) -> None:
        pass

    def _draw_block(
        self, frame: Picture, corners: np.ndarray, height: float, colour: Sequence[int]
    ) -> None:
        base, top = self._project(corners, 0), self._project(corners, height)
        outline = cv2.convexHull(np.concatenate([base, top]))
        for polygon, shade in ((outline, _SHADE), (top, 1.0)):
            shaded = [shade * part for part in colour]
            cv2.fillConvexPoly(frame, polygon, shaded, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _project(self, corners: np.ndarray, height: float) -> np.ndarray:
        points = np.column_stack([corners.real, corners.imag, np.full(len(corners), height)])
        seen = (points - self._eye) @ self._axes.T
        pixels = _FOCAL_PIXELS * seen[:, :2] / seen[:, 2:] + (_WIDTH / 2, _HEIGHT / 2)
        return np.round(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)
