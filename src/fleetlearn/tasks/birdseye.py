"""What a car sees in CARLA's protocol: five masks of its surroundings from above, and its speed.

Geometry is in metres, in a right-handed frame seen from above: a heading of 0 is along x, and it
grows to the left. In a mask, the car itself is not drawn. It stays put and points up.
"""

import cmath
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from jaxtyping import Complex
from PIL import Image, ImageDraw

LAYERS = "road", "lanes", "vehicles", "pedestrians", "route"
SIZE = 84
PIXELS_PER_METRE = 2
CAR_ROW = 64
"""The car's centre is this far from the top, so it sees 32 m ahead and 10 m behind."""
SPEED_UNIT = 40 / 3.6

_REACH = 40.0
"""No corner of a mask is further from the car."""
_PAINT_WIDTH = 0.625
"""A little over a pixel, so that no rounding loses a line."""
_LEAST_SIDE = 1.0
"""Anything smaller is drawn at this size, or it could fall between pixels."""
_FINENESS = 4
"""Pillow rounds corners to whole pixels, so shapes are drawn this much finer and then sampled."""
_SCALE = _FINENESS * PIXELS_PER_METRE
_TILE = 32.0
"""The roads are drawn once for each square of this side that the car enters."""
_TILE_REACH = _TILE / 2 + _REACH

Points = Any
"""Pairs of x and y, as an array or a sequence."""
_Line = Complex[np.ndarray, " points"]


class Pose(NamedTuple):
    x: float
    y: float
    heading: float


def observation_space() -> gym.spaces.Dict:
    """`masks` holds `LAYERS` in its last axis. `speed` is 1 at 40 km/h."""
    return gym.spaces.Dict(
        masks=gym.spaces.Box(0, 1, (SIZE, SIZE, len(LAYERS)), np.uint8),
        speed=gym.spaces.Box(0.0, np.inf, (1,)),
    )


def footprint(pose: Pose, length: float, width: float) -> Points:
    """Return the corners of a vehicle or a pedestrian whose centre is at `pose`."""
    front_left = complex(max(length, _LEAST_SIDE), max(width, _LEAST_SIDE)) / 2
    corners = np.array([front_left, -front_left.conjugate(), -front_left, front_left.conjugate()])
    placed = complex(pose.x, pose.y) + cmath.rect(1, pose.heading) * corners
    return placed.view(float).reshape(-1, 2)


class Birdseye:
    """The view of one map, whose `roads` are polygons and whose painted `lanes` are polylines."""

    def __init__(self, roads: Iterable[Points], lanes: Iterable[Points]) -> None:
        surfaces = _Polygons([_line(road) for road in roads])
        paint = _Polygons([_ribbon(_line(lane), _PAINT_WIDTH) for lane in lanes])
        self._tiles = lru_cache(2)(lambda centre: (surfaces.tile(centre), paint.tile(centre)))

    def observe(
        self,
        pose: Pose,
        speed: float,
        *,
        route: Points,
        route_width: float,
        vehicles: Iterable[Points] = (),
        pedestrians: Iterable[Points] = (),
    ) -> dict[str, np.ndarray]:
        """`speed` is in metres a second, and the others on the road are polygons.

        `route` is the centre line of what is left of the route, from about where the car is, with
        a point every few metres. It is drawn until it first leaves the view.
        """
        car = complex(pose.x, pose.y)
        # What a step to the right in a mask is in the world, for a car that points up.
        rightward = cmath.rect(1, pose.heading) * -1j
        corner = car + rightward * complex(-SIZE / 2, CAR_ROW) / PIXELS_PER_METRE
        centre = _TILE * complex(round(pose.x / _TILE), round(pose.y / _TILE))
        masks = [_crop(tile, corner - centre, rightward) for tile in self._tiles(centre)]
        way = _ribbon(_until_out_of_view(_line(route), car, route_width), route_width)
        for polygons in (map(_line, vehicles), map(_line, pedestrians), [way]):
            fine = _fill([(polygon - corner) / rightward for polygon in polygons], SIZE * _FINENESS)
            masks.append(fine.resize((SIZE, SIZE), Image.Resampling.NEAREST))
        return {
            "masks": np.stack([np.asarray(mask) for mask in masks], axis=-1),
            "speed": np.array([abs(speed) / SPEED_UNIT], np.float32),
        }


class _Polygons:
    def __init__(self, polygons: Sequence[_Line]) -> None:
        self._polygons = [polygon for polygon in polygons if len(polygon)]
        self._centres = np.array([polygon.mean() for polygon in self._polygons])
        self._radii = np.array([abs(p - p.mean()).max() for p in self._polygons])

    def tile(self, centre: complex) -> Image.Image:
        near = np.flatnonzero(abs(self._centres - centre) < self._radii + 2**0.5 * _TILE_REACH)
        corner = centre + complex(-_TILE_REACH, _TILE_REACH)
        return _fill([self._polygons[i] - corner for i in near], round(2 * _TILE_REACH * _SCALE))


def _line(points: Points) -> _Line:
    return np.ascontiguousarray(points, float).reshape(-1, 2).view(complex).ravel()


def _until_out_of_view(line: _Line, car: complex, width: float) -> _Line:
    seen = abs(line - car) < _REACH + width / 2
    leaving = np.flatnonzero(seen[:-1] & ~seen[1:])
    return line[: leaving[0] + 2] if len(leaving) else line


def _ribbon(line: _Line, width: float) -> _Line:
    """Return the outline of a line of this width, or nothing if it has no length."""
    line = line[abs(np.diff(line, prepend=np.inf)) > 1e-3]
    if len(line) < 2:
        return line[:0]
    # Pillow fills a polygon's edge too, which widens it by a fine pixel.
    leftward = (width - 1 / _SCALE) / 2 * 1j * np.exp(1j * np.angle(np.gradient(line)))
    return np.concatenate([line + leftward, (line - leftward)[::-1]])


def _fill(polygons: Iterable[_Line], side: int) -> Image.Image:
    """Draw polygons that are given in metres from the top left corner, with y up."""
    image = Image.new("L", (side, side))
    draw = ImageDraw.Draw(image)
    for polygon in polygons:
        if len(polygon):
            draw.polygon((polygon.conj() * _SCALE).view(float).tolist(), 1)
    return image


def _crop(tile: Image.Image, corner: complex, rightward: complex) -> Image.Image:
    """Cut a mask from a tile, given its top left corner in metres from the tile's centre."""
    start = (corner.conjugate() + _TILE_REACH * (1 + 1j)) * _SCALE
    step = rightward.conjugate() * _FINENESS
    affine = step.real, -step.imag, start.real, step.imag, step.real, start.imag
    return tile.transform((SIZE, SIZE), Image.Transform.AFFINE, affine)
