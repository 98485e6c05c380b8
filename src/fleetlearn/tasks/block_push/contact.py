"""A flat pusher against a cube that slides and turns on a table.

The push is slow, so the cube moves only while it is touched. Its motion follows the ellipsoidal
limit surface (Lynch, Maekawa and Tanie, 1992), with Coulomb friction at the pusher. Points are
complex numbers.
"""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

SIDE = 0.16
PUSHER_WIDTH = 0.25
FRICTION = 0.3
TURNING_RADIUS = SIDE * (math.sqrt(2) + math.asinh(1)) / 6
"""The mean distance of a square from its centre: the ratio of the table's torque to its force."""

_STRIDE = 0.004
_SWEEPS = 3


class Cube(NamedTuple):
    centre: complex
    angle: float

    @property
    def corners(self) -> list[complex]:
        first = cmath.rect(SIDE / math.sqrt(2), self.angle + math.pi / 4)
        return [self.centre + first * turn for turn in (1, 1j, -1, -1j)]

    def moved(self, shift: complex, turn: float) -> Self:
        """Turn about the origin, then shift."""
        return type(self)(self.centre * cmath.rect(1, turn) + shift, self.angle + turn)


def push(cube: Cube, stroke: complex) -> Iterator[Cube]:
    """Yield the cube's poses as the pusher, aimed at its centre, goes `stroke` past touching."""
    length, heading = cmath.polar(stroke)
    start = cube.centre
    cube = Cube(0j, cube.angle - heading)
    for pose in sweep(cube, min(corner.real for corner in cube.corners), length):
        yield pose.moved(start, heading)


def sweep(cube: Cube, face: float, length: float) -> Iterator[Cube]:
    """Yield poses in the pusher's frame, where its face goes from `face` along the real axis."""
    strides = math.ceil(length / _STRIDE)
    for _ in range(strides):
        face += length / strides
        for _ in range(_SWEEPS):
            corner = min(cube.corners, key=lambda corner: corner.real)
            if corner.real < face and abs(corner.imag) <= PUSHER_WIDTH / 2:
                cube = _give_way(cube, corner - cube.centre, face - corner.real)
        yield cube


def _give_way(cube: Cube, arm: complex, depth: float) -> Cube:
    """Move the cube so that the point at `arm` from its centre advances by `depth`."""
    x, y = arm.real / TURNING_RADIUS, arm.imag / TURNING_RADIUS
    # The sideways force that would make the point stick, as far as friction can give it.
    grip = max(-FRICTION, min(x * y / (1 + x * x), FRICTION))
    torque = x * grip - y
    force = depth / (1 - y * torque)
    return Cube(
        cube.centre + force * complex(1, grip), cube.angle + force * torque / TURNING_RADIUS
    )
