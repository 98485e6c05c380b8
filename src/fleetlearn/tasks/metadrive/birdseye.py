"""The same roads, seen as in CARLA's protocol: by bird's-eye masks and the car's speed."""

from itertools import pairwise
from typing import Any

import numpy as np

from fleetlearn.tasks.birdseye import Birdseye, Pose, footprint, observation_space
from fleetlearn.tasks.metadrive.world import Road, outline, trace

_ROUTE_LANES = 3


class BirdseyeRoad(Road):
    """Any of the three through lanes will do, so the route's mask covers them all.

    These maps have no pedestrians. Their mask holds the cones, tripods and barriers instead.
    """

    observation_emphasis = 1.0

    def __init__(self, first_map: int) -> None:
        super().__init__(first_map)
        self.observation_space = observation_space()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        _, info = super().reset(seed=seed, options=options)
        simulator = self._running()
        (sensor,) = simulator.observations.values()
        view = _View(simulator.agent.navigation)
        find_neighbours = simulator.engine.get_sensor("lidar").get_surrounding_objects

        def observe(car: Any) -> dict[str, np.ndarray]:
            sensor.detected_objects = find_neighbours(car)
            return view.observe(car, sensor.detected_objects)

        # In the sensor's place, so that no rays are cast.
        sensor.observe = observe
        return observe(simulator.agent), info


class _View:
    def __init__(self, navigation: Any) -> None:
        graph = navigation.map.road_network.graph
        lanes = [lane for roads in graph.values() for road in roads.values() for lane in road]
        self._birdseye = Birdseye(
            map(outline, lanes), [line for lane in lanes for line in _painted_lines(lane)]
        )
        # MetaDrive measures the way along the left lanes.
        left_lanes = [graph[start][end][0] for start, end in pairwise(navigation.checkpoints)]
        middles = [trace(lane, _ROUTE_LANES // 2) for lane in left_lanes]
        ends = pairwise(np.cumsum([0, *(lane.length for lane in left_lanes)]))
        distances = [np.linspace(*end, len(m)) for end, m in zip(ends, middles, strict=True)]
        self._route, self._distances = np.concatenate(middles), np.concatenate(distances)
        self._route_width = _ROUTE_LANES * left_lanes[0].width

    def observe(self, car: Any, neighbours: list[Any]) -> dict[str, np.ndarray]:
        vehicles = [thing for thing in neighbours if hasattr(thing, "navigation")]
        obstacles = [thing for thing in neighbours if thing not in vehicles]
        return self._birdseye.observe(
            _pose(car),
            car.speed,
            route=self._route[self._distances >= car.navigation.travelled_length],
            route_width=self._route_width,
            vehicles=[footprint(_pose(one), one.LENGTH, one.WIDTH) for one in vehicles],
            # A barrier's length lies across its heading.
            pedestrians=[footprint(_pose(one), one.WIDTH, one.LENGTH) for one in obstacles],
        )


def _painted_lines(lane: Any) -> list[np.ndarray]:
    from metadrive.constants import PGLineType

    sides = zip((-0.5, 0.5), lane.line_types, strict=True)
    return [trace(lane, side) for side, kind in sides if kind != PGLineType.NONE]


def _pose(thing: Any) -> Pose:
    x, y = thing.position
    return Pose(x, y, thing.heading_theta)
