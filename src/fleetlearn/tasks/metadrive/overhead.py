"""The road from above, for a person who drives: the car stays put and points up."""

import cmath
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Complex

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.sketch import ROBOT_COLOUR, Sketch

_SIZE = 384
_METRES = 56.0
"""Across the picture, which so shows about as far ahead as a supervisor notices things."""
_LOOK_AHEAD = 16.0
_STRIDE = 2.0
_GRASS, _ELSEWHERE, _ROUTE, _PAINT = "#cfdcc3", "#aab2ad", "#4a515a", "#f1f3f5"
_TRAFFIC, _OBSTACLE, _GOAL, _GLASS = "#ffd43b", "#ff5a1f", "#40c057", "#1b2430"

_Line = Complex[np.ndarray, " points"]


class _Lane(NamedTuple):
    left: _Line
    right: _Line
    on_route: bool
    divided: bool
    """Whether another lane of its road lies to its left."""


class Overhead:
    """Draws one episode. The lanes are traced once, as that takes longer than a picture."""

    def __init__(self, car: Any) -> None:
        self._car = car
        graph = car.navigation.map.road_network.graph
        route = set(pairwise(car.navigation.checkpoints))
        lanes = [
            _Lane(_trace(lane, -0.5), _trace(lane, 0.5), (start, end) in route, place > 0)
            for start, roads in graph.items()
            for end, road in roads.items()
            for place, lane in enumerate(road)
        ]
        self._lanes = sorted(lanes, key=lambda lane: lane.on_route)
        last = car.navigation.final_road.get_lanes(car.navigation.map.road_network)
        left, right = _trace(last[0], -0.5)[-1], _trace(last[-1], 0.5)[-1]
        self._finish = np.array([left, right])

    def draw(self, things: list[Any]) -> Picture:
        origin, turn = (
            complex(*self._car.position),
            cmath.rect(1, math.pi / 2 - self._car.heading_theta),
        )
        sketch = Sketch((_SIZE, _SIZE), _GRASS, scale=_SIZE / _METRES, centre=_LOOK_AHEAD * 1j)
        near = [
            lane._replace(left=(lane.left - origin) * turn, right=(lane.right - origin) * turn)
            for lane in self._lanes
            if abs(lane.left - origin).min() < _METRES
        ]
        for lane in near:
            sketch.polygon([*lane.left, *lane.right[::-1]], _ROUTE if lane.on_route else _ELSEWHERE)
        for lane in near:
            if lane.on_route and lane.divided:
                for start in range(0, len(lane.left) - 1, 2):
                    sketch.line(lane.left[start : start + 2], _PAINT, 0.18)
        sketch.line((self._finish - origin) * turn, _GOAL, 2.0)
        for thing in things:
            place = (complex(*thing.position) - origin) * turn
            if abs(place) < _METRES and thing is not self._car:
                _draw_thing(sketch, thing, place, cmath.rect(1, thing.heading_theta) * turn)
        _draw_car(sketch, self._car, 0j, 1j, ROBOT_COLOUR)
        return sketch.picture()


def _trace(lane: Any, across: float) -> _Line:
    stops = np.linspace(0, lane.length, math.ceil(lane.length / _STRIDE) + 1).tolist()
    return np.array([complex(*lane.position(stop, across * lane.width)) for stop in stops])


def _draw_thing(sketch: Sketch, thing: Any, place: complex, heading: complex) -> None:
    if hasattr(thing, "navigation"):
        _draw_car(sketch, thing, place, heading, _TRAFFIC)
    elif max(thing.LENGTH, thing.WIDTH) <= 1.0:
        # At its true size, a cone would be a speck.
        sketch.disc(place, 0.5, _OBSTACLE)
    else:
        # A barrier's length lies across its heading.
        sketch.polygon(
            place + heading * _box(max(thing.WIDTH, 0.7), max(thing.LENGTH, 0.7)), _OBSTACLE
        )


def _draw_car(sketch: Sketch, car: Any, place: complex, heading: complex, colour: str) -> None:
    length, width = car.LENGTH, car.WIDTH
    sketch.polygon(place + heading * _box(length + 0.3, width + 0.3), _PAINT)
    sketch.polygon(place + heading * _box(length, width), colour)
    sketch.polygon(place + heading * (_box(length / 6, 0.75 * width) + length / 6), _GLASS)


def _box(length: float, width: float) -> _Line:
    return np.array(
        [complex(x * length, y * width) / 2 for x, y in ((1, 1), (-1, 1), (-1, -1), (1, -1))]
    )
