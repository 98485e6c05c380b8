"""What the simulator knows of the car's surroundings, which a supervisor may read."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fleetlearn.tasks.birdseye import Birdseye, Points, Pose, footprint
from fleetlearn.tasks.carla.route import Line, pairs

AHEAD = np.arange(0.0, 60.0)
"""The metres along the route at which `Surroundings.route` has its points."""
_ROUTE_WIDTH = 3.0


class Body(NamedTuple):
    """A vehicle or a pedestrian, as a box."""

    x: float
    y: float
    heading: float
    length: float
    width: float
    speed: float

    @property
    def place(self) -> complex:
        return complex(self.x, self.y)

    @property
    def forward(self) -> complex:
        return cmath.rect(1, self.heading)

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, self.heading)

    def corners(self) -> Points:
        return footprint(self.pose, self.length, self.width)

    def distance_to(self, points: Line, *, travel: float = 0.0) -> np.ndarray:
        """From the box, or from the strip that it sweeps over the next `travel` metres."""
        local = (points - self.place) / self.forward - travel / 2
        lengthwise = np.maximum(np.abs(local.real) - (self.length + travel) / 2, 0)
        crosswise = np.maximum(np.abs(local.imag) - self.width / 2, 0)
        return np.hypot(lengthwise, crosswise)


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    car: Body
    route: Line
    """From beside the car onwards."""
    vehicles: Sequence[Body] = ()
    walkers: Sequence[Body] = ()

    @property
    def touches_walker(self) -> bool:
        """CARLA turns off the collisions of a pedestrian whom it steers, so no sensor tells."""
        gaps = self.car.distance_to(np.array([one.place for one in self.walkers]))
        return bool((gaps < [one.width / 2 for one in self.walkers]).any())

    def seen_by(self, birdseye: Birdseye) -> dict[str, np.ndarray]:
        return birdseye.observe(
            self.car.pose,
            self.car.speed,
            route=pairs(self.route),
            route_width=_ROUTE_WIDTH,
            vehicles=[body.corners() for body in self.vehicles],
            pedestrians=[body.corners() for body in self.walkers],
        )
