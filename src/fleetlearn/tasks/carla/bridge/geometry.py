"""A map's lanes and an actor's box, as plain numbers. CARLA's frame is left-handed, ours is not."""

import math
from collections import defaultdict
from itertools import chain
from typing import Any

import carla

_SPACING = 1.0
_UNPAINTED = carla.LaneMarkingType.NONE, carla.LaneMarkingType.Curb, carla.LaneMarkingType.Grass

_LaneId = tuple[int, int, int]


def pose(location: carla.Vector3D, rotation: carla.Rotation) -> list[float]:
    return [location.x, -location.y, -math.radians(rotation.yaw)]


def body(actor: carla.Actor, box: carla.BoundingBox) -> list[float]:
    """Return the pose of the box's centre, its length and width, and the speed."""
    transform, velocity = actor.get_transform(), actor.get_velocity()
    # `transform` overwrites its argument, so it gets a copy.
    centre = transform.transform(carla.Location(box.location))
    size = [2 * box.extent.x, 2 * box.extent.y]
    return [*pose(centre, transform.rotation), *size, math.hypot(velocity.x, velocity.y)]


def survey(town: carla.Map) -> dict[str, Any]:
    """Return each driving lane with the numbers of those it leads to, and the spawn points."""
    topology = town.get_topology()
    points: dict[_LaneId, list[carla.Waypoint]] = defaultdict(list)
    # Either source by itself can miss a lane: a very short one, or a dead end.
    for point in chain(town.generate_waypoints(_SPACING), *topology):
        points[_lane_of(point)].append(point)
    onward: dict[_LaneId, list[carla.Waypoint]] = defaultdict(list)
    for start, next_start in topology:
        if _lane_of(next_start) != _lane_of(start):
            onward[_lane_of(start)].append(next_start)

    numbers = {lane: number for number, lane in enumerate(points)}
    lanes = []
    for lane, along in points.items():
        # Where traffic keeps right, the lanes of positive number run against their road's `s`.
        along.sort(key=lambda point: point.s, reverse=along[0].lane_id > 0)
        lanes.append(
            {
                "points": [_cross_section(point) for point in along + onward[lane][:1]],
                "exits": [numbers[_lane_of(point)] for point in onward[lane]],
            }
        )
    spawns = [pose(spawn.location, spawn.rotation) for spawn in town.get_spawn_points()]
    return {"lanes": lanes, "spawns": spawns}


def _lane_of(point: carla.Waypoint) -> _LaneId:
    return point.road_id, point.section_id, point.lane_id


def _cross_section(point: carla.Waypoint) -> list[float]:
    """Return the pose, the width, and whether a line is painted on the left and on the right."""
    painted = [
        not point.is_junction and marking is not None and marking.type not in _UNPAINTED
        for marking in (point.left_lane_marking, point.right_lane_marking)
    ]
    return [*pose(point.transform.location, point.transform.rotation), point.lane_width, *painted]
