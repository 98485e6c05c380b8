"""A town's lanes, from the bridge's survey: the graph to plan on, and the shapes to draw."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.birdseye import Birdseye
from fleetlearn.tasks.carla.route import Line, Route, pairs

_SAME_PLACE = 0.01


class _Lane:
    def __init__(self, points: list[list[float]], exits: list[int]) -> None:
        x, y, heading, width, *self._painted = np.array(points).T
        self.centre: Line = x + 1j * y
        self.exits = exits
        leftward = width / 2 * 1j * np.exp(1j * heading)
        self._edges = self.centre + leftward, self.centre - leftward

    def outline(self) -> Line:
        left, right = self._edges
        return np.concatenate([left, right[::-1]])

    def paint(self) -> Iterator[Line]:
        for edge, painted in zip(self._edges, self._painted, strict=True):
            for is_painted, run in groupby(range(len(edge)), painted.__getitem__):
                if is_painted:
                    yield edge[list(run)]


class Town:
    """Its graph links the points of each lane, and each lane's end to the lanes that go on."""

    def __init__(self, survey: dict[str, Any]) -> None:
        lanes = [_Lane(**lane) for lane in survey["lanes"]]
        self.spawns = [complex(x, y) for x, y, _ in survey["spawns"]]
        self.birdseye = Birdseye(
            roads=[pairs(lane.outline()) for lane in lanes],
            lanes=[pairs(line) for lane in lanes for line in lane.paint()],
        )
        self._points = np.concatenate([lane.centre for lane in lanes])
        firsts = np.cumsum([0, *(len(lane.centre) for lane in lanes)])
        links = []
        for lane, first, last in zip(lanes, firsts, firsts[1:] - 1, strict=False):
            links += [(point, point + 1) for point in range(first, last)]
            links += [(last, firsts[onward]) for onward in lane.exits]
        tails, heads = np.array(links).T
        lengths = np.abs(self._points[heads] - self._points[tails])
        self._graph = csr_array((lengths, (tails, heads)), shape=(firsts[-1], firsts[-1]))

    def plan(self, start: complex, goal: complex) -> Route:
        """Return the shortest way by the lanes nearest to both places. It changes no lane."""
        distances, previous, _ = dijkstra(
            self._graph, indices=self._nearest(start), min_only=True, return_predecessors=True
        )
        path = [min(self._nearest(goal), key=distances.__getitem__)]
        if not 0 < distances[path[0]] < np.inf:
            raise FleetlearnError(
                f"No route leads from ({start.real:.0f}, {-start.imag:.0f}) to ({goal.real:.0f}, "
                f"{-goal.imag:.0f}) on the server's map. Use the town as CARLA ships it."
            )
        while previous[path[-1]] >= 0:
            path.append(previous[path[-1]])
        return Route(self._points[path[::-1]])

    def _nearest(self, place: complex) -> np.ndarray:
        """There are several points where lanes fork or join."""
        distances = np.abs(self._points - place)
        return np.flatnonzero(distances < distances.min() + _SAME_PLACE)
