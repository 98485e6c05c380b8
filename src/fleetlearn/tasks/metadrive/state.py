"""What a supervisor may know of a car and the road round it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

SIGHT = 40.0
"""How far along the road anything is noticed, in metres. The lidar reaches 50."""

_LANES = 3
"""The through lanes. Beside a ramp the road has a fourth, which leads nowhere."""
_BEND_SIGHT = 10.0
_STOPS = np.arange(0.0, 31.0, 1.5)
"""The distances ahead at which two cars' paths are compared."""
_HALF_LENGTH = 2.26
_HALF_WIDTH = 0.93
_MARGIN = 0.35
_CONE_RADIUS = 0.2


class CarState(NamedTuple):
    """In metres, seconds and radians. Left is positive, as it is for steering.

    A gap is the free length from bumper to bumper along the route: `SIGHT` if there is nothing,
    and zero or less if something is alongside or there is no such lane. One lidar scan shows where
    others are but not how fast they go, so only `crossing_gap` depends on that.
    """

    x: float
    y: float
    heading: float
    speed: float
    edge_distance: float
    """From the car's centre to the nearer edge of its three lanes. Negative outside."""
    heading_error: float
    """The turn that would align the car with its lane 1 m ahead."""
    lane_offset: float
    """How far to the left the centre of the nearest lane of the route is."""
    lane_width: float
    lane: float
    """0 for the left lane, 1 for the middle and 2 for the right."""
    curvature: float
    """One over the radius of the tightest bend here or just ahead."""
    path_gap: float
    """Ahead, along the line that the car is on. It ignores cones that close the whole road."""
    lane_gap: float
    left_gap: float
    right_gap: float
    left_rear_gap: float
    right_rear_gap: float
    crossing_gap: float
    """To the path of a car that will cross or join this one's at about the same time."""
    touching: float
    """1 while in contact with another car, and otherwise 0."""


_Route = list[tuple[float, list[Any]]]


class _Obstacle(NamedTuple):
    ahead: float
    across: float
    """To the right of the centre of the leftmost lane."""
    half_length: float
    half_width: float


def read_state(car: Any, neighbours: Sequence[Any]) -> CarState:
    """Describe MetaDrive's vehicle `car`, given the objects within reach of its lidar."""
    lanes, position, heading = (
        car.navigation.current_ref_lanes[:_LANES],
        car.position,
        car.heading_theta,
    )
    width = lanes[0].width
    along, across = lanes[0].local_coordinates(position)
    index = min(max(round(across / width), 0), len(lanes) - 1)
    lane = lanes[index]
    error = math.remainder(
        lane.heading_theta_at(lane.local_coordinates(position)[0] + 1) - heading, math.tau
    )
    route = list(_route(car.navigation, along))
    bends = [road[min(index, len(road) - 1)] for start, road in route if start < _BEND_SIGHT]
    obstacles = [found for thing in neighbours if (found := _locate(thing, route))]
    (left, left_rear), (own, _), (right, right_rear) = (
        _gaps(obstacles, i * width) if 0 <= i < len(lanes) else (0.0, 0.0)
        for i in (index - 1, index, index + 1)
    )
    drift = math.sin(lanes[0].heading_theta_at(along) - heading)
    values = (
        *position,
        heading,
        car.speed,
        min(across + width / 2, (len(lanes) - 0.5) * width - across),
        error,
        across - index * width,
        width,
        index,
        max((1 / bend.radius for bend in bends if bend.radius), default=0.0),
        _path_gap(_avoidable(obstacles, width), across, drift),
        own,
        left,
        right,
        left_rear,
        right_rear,
        _crossing_gap(car, neighbours, route, across),
        car.crash_vehicle,
    )
    return CarState(*map(float, values))


def _route(navigation: Any, along: float) -> Iterator[tuple[float, list[Any]]]:
    """Yield the roads in sight, each with the distance from the car to its start."""
    nodes, graph = navigation.checkpoints, navigation.map.road_network.graph
    start = -along
    for i in range(nodes.index(navigation.current_road.start_node), len(nodes) - 1):
        road = graph[nodes[i]][nodes[i + 1]][:_LANES]
        yield start, road
        start += road[0].length
        if start > SIGHT:
            return


def _locate(thing: Any, route: _Route) -> _Obstacle | None:
    position = thing.position
    for place, (start, road) in enumerate(route):
        lane = road[0]
        along, across = lane.local_coordinates(position)
        # The first road is extended backwards, to find what comes from behind.
        earliest = -15.0 if place == 0 else -0.5
        if earliest <= along <= lane.length and -1 < across / lane.width < len(road):
            if not hasattr(thing, "navigation"):
                radius = min(max(thing.LENGTH, thing.WIDTH), 1.0)
                return _Obstacle(start + along, across, radius, radius)
            turn = thing.heading_theta - lane.heading_theta_at(along)
            cos, sin = abs(math.cos(turn)) / 2, abs(math.sin(turn)) / 2
            length, width = thing.LENGTH, thing.WIDTH
            return _Obstacle(
                start + along, across, cos * length + sin * width, sin * length + cos * width
            )
    return None


def _gaps(obstacles: list[_Obstacle], centre: float) -> tuple[float, float]:
    """Return the gaps ahead and behind in the lane at `centre`."""
    front = rear = SIGHT
    for obstacle in obstacles:
        if abs(obstacle.across - centre) < obstacle.half_width + _HALF_WIDTH + _MARGIN:
            gap = abs(obstacle.ahead) - obstacle.half_length - _HALF_LENGTH
            if obstacle.ahead > 0:
                front = min(front, gap)
            else:
                rear = min(rear, gap)
    return front, rear


def _avoidable(obstacles: list[_Obstacle], width: float) -> list[_Obstacle]:
    """Some ramps have cones across every lane, and the only way on is to knock one over."""
    cones = [obstacle for obstacle in obstacles if obstacle.half_width <= _CONE_RADIUS]
    closed = {round(cone.across / width) for cone in cones}
    if closed.issuperset(range(_LANES)):
        return [obstacle for obstacle in obstacles if obstacle not in cones]
    return obstacles


def _path_gap(obstacles: list[_Obstacle], across: float, drift: float) -> float:
    """A car at an angle to the road is taken to hold it for 6 m, and then to straighten."""
    gaps = (
        obstacle.ahead - obstacle.half_length - _HALF_LENGTH
        for obstacle in obstacles
        if obstacle.ahead > _HALF_LENGTH
        and abs(obstacle.across - across - drift * min(obstacle.ahead - obstacle.half_length, 6.0))
        < obstacle.half_width + _HALF_WIDTH + _MARGIN
    )
    return min([SIGHT, *gaps])


def _crossing_gap(car: Any, neighbours: Sequence[Any], route: _Route, across: float) -> float:
    own_roads = {road[0] for _, road in route}
    gap, own_path = SIGHT, None
    for other in neighbours:
        if not hasattr(other, "navigation") or other.speed < 1.0:
            continue
        lane = other.navigation.current_ref_lanes[0]
        if lane in own_roads:
            continue
        if own_path is None:
            own_path = _path(route, across)
        along, its_across = lane.local_coordinates(other.position)
        # Its path starts at its tail, which can be in the way too.
        its_path = _path(list(_route(other.navigation, along - 3.0)), its_across)
        ours, theirs = np.nonzero(np.linalg.norm(own_path[:, None] - its_path, axis=-1) < 2.6)
        # Too late to give way once in its path, as is so with any car that follows.
        if not len(ours) or _STOPS[ours[0]] < 2.0:
            continue
        lead = _STOPS[ours] / max(car.speed, 5.0) - (_STOPS[theirs] - 3.0) / max(other.speed, 4.0)
        if ((lead > -2.0) & (lead < 1.0)).any():
            gap = min(gap, _STOPS[ours[0]] - _HALF_LENGTH)
    return gap


def _path(route: _Route, across: float) -> Float[np.ndarray, "stops 2"]:
    points = []
    for stop in _STOPS.tolist():
        start, road = next((part for part in reversed(route) if part[0] <= stop), route[0])
        points.append(tuple(road[0].position(stop - start, across)))
    return np.array(points)
