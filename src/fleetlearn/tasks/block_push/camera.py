"""The overhead picture, drawn without OpenGL."""

import cmath
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Complex, Float, UInt8

from fleetlearn.tasks.block_push.contact import SIDE, Cube

OBSTACLE_SIDE = 3 * SIDE
GOAL_RADIUS = 0.12

FIELD_OF_VIEW = 1.08
"""The workspace runs from −1 to 1."""
FLOOR_COLOUR, TABLE_COLOUR, OBSTACLE_COLOUR = (60, 60, 65), (215, 205, 185), (120, 85, 60)
GOAL_COLOUR, CUBE_COLOUR = (90, 190, 110), (40, 80, 210)


class Camera(NamedTuple):
    offset: complex
    twist: complex
    """Its angle turns the picture, and its length zooms out."""
    light: Float[np.ndarray, " 3"]
    shading: complex

    @classmethod
    def jostled(cls, rng: np.random.Generator) -> Self:
        return cls(
            offset=complex(*rng.uniform(-0.03, 0.03, 2)),
            twist=cmath.rect(rng.uniform(0.98, 1.02), rng.uniform(-0.035, 0.035)),
            light=rng.uniform(0.8, 1.05) * rng.uniform(0.96, 1.04, 3),
            shading=complex(*rng.uniform(-0.06, 0.06, 2)),
        )

    def shoot(self, cube: Cube, goal: complex, size: int) -> UInt8[np.ndarray, "size size 3"]:
        pixel = 2 * FIELD_OF_VIEW / size
        axis = (np.arange(size, dtype=np.float32) + 0.5) * pixel - FIELD_OF_VIEW
        points = (axis - 1j * axis[:, None]) * self.twist + self.offset
        layers = (
            (TABLE_COLOUR, _from_square(points, 2.0)),
            (OBSTACLE_COLOUR, _from_square(points, OBSTACLE_SIDE)),
            (GOAL_COLOUR, abs(points - goal) - GOAL_RADIUS),
            (CUBE_COLOUR, _from_square((points - cube.centre) * cmath.rect(1, -cube.angle), SIDE)),
        )
        picture = _plane(FLOOR_COLOUR)
        for colour, distance in layers:
            cover = np.clip(0.5 - distance / pixel, 0, 1)
            picture = picture + cover * (_plane(colour) - picture)
        picture *= self.light[:, None, None] * (1 + (points * self.shading).real)
        return np.moveaxis(picture.clip(0, 255).round(), 0, -1).astype(np.uint8, order="C")


def _plane(colour: tuple[int, int, int]) -> Float[np.ndarray, "3 1 1"]:
    return np.array(colour, np.float32)[:, None, None]


def _from_square(points: Complex[np.ndarray, "h w"], side: float) -> Float[np.ndarray, "h w"]:
    return np.maximum(abs(points.real), abs(points.imag)) - side / 2
